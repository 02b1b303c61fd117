"""What `plan` may be told of the kit and of the place."""

from dataclasses import dataclass

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.settings import FilterSettings
from twaa_uwb_localization.settings import Settings, setting

MOST_ANCHORS = 200  # placed in one go


@dataclass(frozen=True)
class PlanSettings(Settings):
    ceiling: bool = setting(False, "anchors may hang from the ceiling, as well as on walls")
    nearest: int = setting(0, "the kit ranges only this many anchors, the strongest; 0: all", limits=(0, 100))
    reach: float = setting(60.0, "how far the kit ranges in clear sight", unit="m", limits=(3.0, 1000.0))
    range_sigma: float = setting(
        FilterSettings.range_sigma, "noise of one range", unit="m", limits=(0.001, 0.5)
    )
    target: float = setting(
        0.3, "report the share of the area under this error", unit="m", limits=(0.01, 2.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.nearest < 3:
            raise InputError(f"a position needs three anchors, so nearest cannot be {self.nearest}")
