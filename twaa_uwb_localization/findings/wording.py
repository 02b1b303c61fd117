"""What to tell an operator of an anchor, or of the site."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from twaa_uwb_localization.findings import culprit

BLOCKED = "is it blocked, or has it moved?"
AMBIGUOUS = (
    "{} of fixes are ambiguous: the anchors lie near one plane or line, "
    "so narrow the height bounds or move an anchor out of it"
)
POOR_GEOMETRY = "{} of fixes have poor geometry: spread the anchors round the area"


def inconsistent(explained: bool) -> str:
    return "{} of fixes are inconsistent" + ("" if explained else ": check the anchors' ids and positions")


def frozen(share: float) -> str:
    return f"repeats one value in {share:.0%} of its ranges, while the body moves"


def long_or_short(offset: float) -> str:
    return f"{abs(offset):.1f} m {'long' if offset > 0 else 'short'}"


def of_culprits(verdict: culprit.Verdict, names: Sequence[str]) -> dict[int, str]:
    """The anchors that a verdict blames, each with the reason."""
    kind, blamed, size = verdict
    if kind == culprit.SWAP:
        return {one: f"seems swapped with {names[other]}" for one, other in (blamed, blamed[::-1])}
    if kind == culprit.WRONG_ID:
        return {blamed[0]: f"fits the place of {names[blamed[1]]}, which is silent: check their ids"}
    if kind == culprit.ONE_ID:
        return {blamed[0]: one_id(blamed[0], verdict, names)}
    if kind == culprit.MOVE:
        large = np.flatnonzero(np.abs(size) > np.abs(size).max() / 2)
        way = " and ".join(
            f"{abs(size[i]):.1f} m further along {'-' * int(size[i] < 0)}{'xyz'[i]}" for i in large
        )
        return {blamed[0]: f"fits {way}: check its position"}
    if kind == culprit.OFFSET:
        return {blamed[0]: f"reads about {long_or_short(size[0])}: {BLOCKED}"}
    return {}


def of_site(verdict: culprit.Verdict, names: Sequence[str]) -> list[str]:
    """What a verdict says that is no single anchor's fault."""
    kind, blamed, size = verdict
    if kind == culprit.EITHER_SWAP:
        return [
            "two anchors seem swapped: either {} and {}, or {} and {}".format(*(names[i] for i in blamed))
        ]
    if kind == culprit.HEIGHT:
        return [f"the ranges fit a height of {size[0]:.1f} m, outside the body's height bounds"]
    if kind == culprit.NOTHING and abs(size[0]) > culprit.LEAST_FAULT:
        return [f"all ranges are about {long_or_short(size[0])}: calibrate the antenna delay"]
    return []


def one_id(anchor: int, verdict: culprit.Verdict, names: Sequence[str]) -> str:
    kind, blamed, _ = verdict
    known = kind in (culprit.WRONG_ID, culprit.ONE_ID) and blamed[0] == anchor
    other = f", and the other fits the place of {names[blamed[1]]}, which is silent" if known else ""
    return f"two anchors seem to share the id {names[anchor]}{other}: give each its own"


def of_outlier(sums: Any) -> str:
    """`sums` are one anchor's."""
    words = f"{sums['rejected'] / sums['heard']:.0%} of ranges rejected"
    if sums["wild"] > sums["rejected"] / 2:
        return (
            f"{words}, and {sums['wild']:.0f} read {sums['wild_misfit'] / sums['wild']:+.0f} m off on average"
        )
    if sums["absurd"] > sums["rejected"] / 2:
        return f"{words}: {of_absurd(sums)}"
    if sums["judged"]:
        mean, rms = sums["misfit"] / sums["judged"], np.sqrt(sums["squares"] / sums["judged"])
        return f"{words}, {mean:+.2f} m off on average ({rms:.2f} m RMS): {BLOCKED}"
    return words


def of_absurd(sums: Any) -> str:
    count = (
        f"{sums['absurd']:.0f} ranges are absurd, such as" if sums["absurd"] > 1 else "one range is absurd,"
    )
    return (
        f"{count} {sums['worst']:.10g} m at {sums['worst_at']:.3f} s: "
        "look in the log for a garbled line, or for the kit's code for a failed exchange"
    )
