"""What the monitor remembers. It holds no stamps, only ages, so it runs backward as well as forward."""

import numpy as np

LINKS = 4  # further tags share a record with these

# Of each anchor.
WATCH = np.dtype(
    [
        ("count", "f8"),  # of residuals since it was last silent
        ("heard", "f8"),  # on the monitor's clock
        ("misfit", "f8"),  # its residual, smoothed
        ("learned", "f8"),  # the offset that was taken off first
        ("residual", "f8"),  # the latest
        ("counts", "i8"),  # whether it is in use, and not set aside as the one at fault
        ("away", "f8", 3),  # the direction to the tag
        ("value", "f8", LINKS),  # each link's latest range
        ("repeats", "i8", LINKS),  # how often that has come again; negative once it counts as frozen
        ("place", "f8", (LINKS, 3)),  # where the body was when it first came
        ("frozen", "f8"),  # how many ranges were rejected for that
    ]
)

MONITOR = np.dtype(
    [
        ("time", "f8"),  # of the latest round
        ("clock", "f8"),  # time in operation, with outages cut short
        ("fixes", "f8"),
        ("assessed", "f8"),  # on that clock
        ("common", "f8"),  # the ranges' offset and scale
        ("scale", "f8"),
        ("noise", "f8"),  # mean size of the jump between an anchor's residuals
        ("gain", "f8"),  # with which the latest was smoothed
        ("misfit", "f8"),  # held at its peaks
        ("unexplained", "f8"),  # the part of it that no wall explains
        ("suspicion", "f8"),  # the share of recent time in which ranges were too short
        ("largest", "f8"),  # of any anchor's misfit, held likewise
        ("refuted", "?"),  # by the latest ranges, whatever is held
        ("inconsistent", "?"),
        ("side_known", "?"),  # the bounds have ruled out the mirror image since the body left the plane
        ("widening", "f8", (3, 3)),
        ("changing", "f8"),  # share of recent ranges that differed from their link's last
        ("position", "f8", 3),  # of the latest fix
        ("waypoint", "f8", 3),  # of the tags, a stride back
        ("waypoint_clock", "f8"),
        ("waypoint_yaw", "f8"),
        ("velocity", "f8", 3),  # over the latest stride
        ("strides", "f8"),
        ("with_course", "f8", 2),  # mean unit vector at the course less the given yaw
        ("against_course", "f8", 2),  # and at their sum
        ("mirrored_yaw", "?"),
        ("gap", "f8"),  # mean time between rounds
        ("gap_squared", "f8"),
        ("bunched", "f8"),  # share of rounds that followed the last almost at once
    ],
    align=True,
)
