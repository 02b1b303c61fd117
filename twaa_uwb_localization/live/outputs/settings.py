"""The settings of the outputs."""

from dataclasses import dataclass

from twaa_uwb_localization.settings import Settings, setting

DESTINATIONS = "udpout://HOST:PORT, tcpin://HOST:PORT or a serial port"
BAUDS = (300, 12_000_000)


@dataclass(frozen=True)
class OutputSettings(Settings):
    mavlink: str = setting("", f"send the pose to PX4 or ArduPilot, at {DESTINATIONS}")
    # PX4 needs over 5 Hz, and ArduPilot drops a pose that comes within 20 ms of the last.
    mavlink_rate: float = setting(30.0, "of the poses", unit="Hz", limits=(1, 50))
    mavlink_baud: int = setting(115200, "of its serial port", limits=BAUDS)
    mavlink_system: int = setting(1, "the vehicle's system id", limits=(1, 255))
    nmea: str = setting("", f"send a GPS receiver's sentences to {DESTINATIONS}")
    nmea_rate: float = setting(10.0, "of the sentences", unit="Hz", limits=(0.1, 50))
    nmea_baud: int = setting(115200, "of its serial port", limits=BAUDS)
    body: str = setting("", "the body that --mavlink and --nmea serve, where there are several")
    mqtt: str = setting("", "publish fixes, zone events and availability to mqtt[s]://HOST:PORT/PREFIX")
    home_assistant: bool = setting(False, "announce each body to Home Assistant, through --mqtt")
