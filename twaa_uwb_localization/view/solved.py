"""What the solver has made, as news for the scene."""

import math
from collections import defaultdict

from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.findings.health import AnchorHealth, SiteHealth
from twaa_uwb_localization.view.scene import FINE, SUSPECT, UNHEARD, Checkup, Lengths, News, Pose, Verdict


def round_news(solver: Solver, fix: Record, rows: Records) -> list[News]:
    anchors, tags = list(solver.site.anchors), list(solver.site.bodies[solver.body].tags)
    ranges: dict[str, dict[str, float]] = {}
    for tag, anchor, length in zip(
        rows["tag"].tolist(),
        rows["anchor"].tolist(),
        (rows["range"] + rows["correction"]).tolist(),
        strict=True,
    ):
        ranges.setdefault(tags[tag], {})[anchors[anchor]] = length
    pose = Pose(
        solver.body,
        float(fix["time"]),
        fix["position"].copy(),
        fix["covariance"].copy(),
        float(fix["yaw"]),
        float(fix["yaw_sigma"]),
        int(fix["status"]),
        frozenset(anchors[anchor] for anchor in rows["anchor"][rows["rejected"]]),
    )
    return [pose, *(Lengths(solver.body, tag, lengths) for tag, lengths in ranges.items())]


def close_window(health: SiteHealth) -> Checkup:
    """Judge the ranges since the last time. Each subject's findings make one line."""
    verdicts, said = {anchor.name: _verdict(anchor) for anchor in health.anchors()}, defaultdict(list)
    for subject, words in health.findings():
        said[subject].append(words)
    health.clear()
    return Checkup("", verdicts, {subject: "; ".join(words) for subject, words in said.items()})


def _verdict(anchor: AnchorHealth) -> Verdict:
    if anchor.state == "silent":
        return Verdict(UNHEARD, "not heard")
    if anchor.state == "suspect":
        return Verdict(SUSPECT, anchor.words)
    if not math.isfinite(anchor.spread):
        return Verdict(UNHEARD, "unjudged, for want of a position")
    # A round with no range to spare always fits, which says nothing.
    return Verdict(FINE, f"fine, {anchor.spread:.2f} m RMS off" if anchor.spread >= 0.005 else "fine")
