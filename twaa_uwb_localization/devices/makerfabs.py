"""The Wi-Fi sketch of Makerfabs' ESP32 UWB boards: {"links":[{"A":"1782","R":"2.6"}]}, once a second."""

from typing import Any

from twaa_uwb_localization.devices.json_stream import JsonProtocol
from twaa_uwb_localization.devices.protocol import Reading, Report

SETTLED = 1.03  # times an anchor's previous range
LONGEST_RISE = 10  # records


class Makerfabs(JsonProtocol):
    """The sketch smooths each anchor's ranges, starting from zero. They are held back while they rise."""

    hex_ids = True
    advice = "the sketch connects by TCP, and only once: use tcpin://, and reset the tag after this starts"

    def __init__(self) -> None:
        super().__init__()
        self._rising: dict[str, tuple[float, int]] = {}  # the last range, and the records left to wait

    def _read_object(self, value: Any) -> list[Report]:
        ranges = {f"{int(link['A'], 16):X}": float(link["R"]) for link in value["links"]}
        before, self._rising = self._rising, {}
        for anchor, metres in ranges.items():
            last, left = before.get(anchor, (0.0, LONGEST_RISE + 1))
            if 0 < metres < 1e6:
                self._rising[anchor] = metres, max(left - 1, 0) if metres > SETTLED * last else 0
        settled = [Reading(anchor, metres) for anchor, (metres, left) in self._rising.items() if not left]
        reports = self._report("", settled)
        self.notice = (
            "the tag's smoothed ranges are still rising" if self._rising and not settled else self.notice
        )
        return reports
