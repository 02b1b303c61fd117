"""What the monitor remembers. It holds no stamps, only ages, so it runs backward as well as forward."""

from typing import Annotated

from twaa_uwb_localization.estimation.structs import Matrix, Triple
from twaa_uwb_localization.records import Floats, Ints

LINKS = 4  # further tags share a record with these


class Watch:
    """Of each anchor."""

    count: float  # of residuals since it was last silent
    heard: float  # on the monitor's clock
    misfit: float  # its residual, smoothed
    learned: float  # the offset that was taken off first
    residual: float  # the latest
    counts: int  # whether it is in use, and not set aside as the one at fault
    away: Triple  # the direction to the tag
    value: Annotated[Floats, LINKS]  # each link's latest range
    repeats: Annotated[Ints, LINKS]  # how often that has come again; negative once it counts as frozen
    place: Annotated[Floats, (LINKS, 3)]  # where the body was when it first came
    frozen: float  # how many ranges were rejected for that


class Monitor:
    time: float  # of the latest round
    clock: float  # time in operation, with outages cut short
    fixes: float
    assessed: float  # on that clock
    common: float  # the ranges' offset and scale
    scale: float
    noise: float  # mean size of the jump between an anchor's residuals
    gain: float  # with which the latest was smoothed
    misfit: float  # held at its peaks
    unexplained: float  # the part of it that no wall explains
    largest: float  # of any anchor's misfit, held likewise
    refuted: bool  # by the latest ranges, whatever is held
    inconsistent: bool
    side_known: bool  # the bounds have ruled out the mirror image since the body left the plane
    widening: Matrix
    changing: float  # share of recent ranges that differed from their link's last
    position: Triple  # of the latest fix
    waypoint: Triple  # of the tags, a stride back
    waypoint_clock: float
    waypoint_yaw: float
    velocity: Triple  # over the latest stride
    strides: float
    with_course: Annotated[Floats, 2]  # mean unit vector at the course less the given yaw
    against_course: Annotated[Floats, 2]  # and at their sum
    mirrored_yaw: bool
    gap: float  # mean time between rounds
    gap_squared: float
    bunched: float  # share of rounds that followed the last almost at once
