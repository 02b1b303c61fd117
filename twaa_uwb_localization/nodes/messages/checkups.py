"""The anchors' health on /diagnostics: the solver node writes it, and the marker node reads it."""

from collections.abc import Iterator, Mapping
from itertools import islice

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from twaa_uwb_localization.view.scene import FINE, SUSPECT, UNHEARD, Checkup, News, Notices, Verdict

PREFIX = "anchor "
MOST_ANCHORS = 200
RANKS = {"fine": FINE, "not heard": UNHEARD, "unjudged": UNHEARD}  # by their first words


def anchor_values(checkup: Checkup) -> Mapping[str, object]:
    return {PREFIX + name: verdict.words for name, verdict in islice(checkup.anchors.items(), MOST_ANCHORS)}


def diagnostic_news(report: DiagnosticArray, namespace: str) -> Iterator[News]:
    """From the nodes of this package in that namespace."""
    for status in report.status:
        folder, _, name = status.name.rpartition("/")
        if folder == namespace.strip("/") and name.endswith("_node: status"):
            yield Notices(status.name, (status.message,) if status.level != DiagnosticStatus.OK else ())
            anchors = {
                item.key.removeprefix(PREFIX): Verdict(
                    RANKS.get(item.value.partition(",")[0], SUSPECT), item.value
                )
                for item in status.values
                if item.key.startswith(PREFIX)
            }
            yield Checkup(status.name, anchors, {})
