"""The parser of each family of serial devices."""

from twaa_uwb_localization.devices.dw1000 import Dw1000
from twaa_uwb_localization.devices.dwm1001 import Dwm1001
from twaa_uwb_localization.devices.dwm3001 import Dwm3001
from twaa_uwb_localization.devices.linktrack import LinkTrack
from twaa_uwb_localization.devices.mauwb import MaUwb
from twaa_uwb_localization.devices.protocol import Protocol
from twaa_uwb_localization.devices.trek1000 import Trek1000

PROTOCOLS: dict[str, type[Protocol]] = {
    "dwm1001": Dwm1001,
    "dwm3001": Dwm3001,
    "linktrack": LinkTrack,
    "mauwb": MaUwb,
    "dw1000": Dw1000,
    "trek1000": Trek1000,
}
