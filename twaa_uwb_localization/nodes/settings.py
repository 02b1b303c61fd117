"""The parameters that only nodes have."""

import math
from dataclasses import dataclass

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.settings import Settings, setting


def names(text: str) -> list[str]:
    """The items of a list written as "a,b"."""
    return [name.strip() for name in text.split(",") if name.strip()]


@dataclass(frozen=True)
class QueueSettings(Settings):
    max_delay: float = setting(
        1.0, "drop and count a message that has queued this long", unit="s", limits=(0.01, 3600.0)
    )


@dataclass(frozen=True)
class SiteSettings(Settings):
    site: str = setting("", "the site file, or a bag that holds one")
    bodies: str = setting("", "the bodies to serve, such as robot,cart; if empty, all")


@dataclass(frozen=True)
class RangeTopicSettings(Settings):
    range_topics: str = setting("", "Range topics such as /uwb/{tag}/{anchor}/range, or a kit's own topic")


@dataclass(frozen=True)
class OrientationSettings(Settings):
    orientation_wait: float = setting(
        0.5, "the longest a range waits for a late orientation", unit="s", limits=(0.0, 60.0)
    )


@dataclass(frozen=True)
class RangingNodeSettings(RangeTopicSettings):
    model: str = setting("", "a range model from `calibrate`; if empty, ranges pass through")
    pose_wait: float = setting(
        0.1, "the longest a range waits for a solver that has fallen behind", unit="s", limits=(0.0, 60.0)
    )


@dataclass(frozen=True)
class SolverNodeSettings(Settings):
    pose_rate: float = setting(
        50.0, "most poses to publish, with an IMU or odometry", unit="Hz", limits=(0.1, 1000.0)
    )
    bearing_wait: float = setting(
        0.05, "the longest a range waits for a bearing that is due", unit="s", limits=(0.0, 60.0)
    )
    motion_wait: float = setting(
        0.05, "likewise for IMU data, odometry or an external position", unit="s", limits=(0.0, 60.0)
    )
    range_wait: float = setting(
        0.5, "how late a range may come and still be applied at its own stamp", unit="s", limits=(0.0, 60.0)
    )


@dataclass(frozen=True)
class TfSettings(Settings):
    publish_tf: bool = setting(True, "publish each body's fix as the frame BODY_uwb")
    publish_map_to_odom: bool = setting(False, "be the robot's localiser: publish map to odom")
    transform_tolerance: float = setting(
        1.0, "how far ahead map to odom is dated, so that it can be looked up", unit="s", limits=(0.0, 10.0)
    )
    initial_pose: str = setting("", "where the robot starts, as x,y,yaw in metres and radians")

    @property
    def start(self) -> tuple[float, float, float] | None:
        if not self.initial_pose.strip():
            return None
        try:
            x, y, yaw = map(float, self.initial_pose.strip("[]() ").replace(",", " ").split())
        except ValueError:
            x = y = yaw = math.nan
        if not (math.isfinite(x + y) and abs(yaw) < 6.3):
            raise InputError(
                "initial_pose must be x,y,yaw in metres and radians, such as 2.0,3.5,1.57, "
                f"not {self.initial_pose[:40]!r}"
            )
        return x, y, yaw


@dataclass(frozen=True)
class MarkerSettings(Settings):
    marker_rate: float = setting(10.0, "how often the markers are drawn", unit="Hz", limits=(0.1, 100.0))
    view: bool = setting(False, "serve the live view to a browser")


@dataclass(frozen=True)
class SourceSettings(Settings):
    wait_for: str = setting("", "start once these nodes are up, such as ranging_node,solver_node")
    rate: float = setting(1.0, "speed of the published clock against real time", limits=(0.01, 100.0))


@dataclass(frozen=True)
class SimNodeSettings(Settings):
    duration: float = setting(0.0, "end after this long; 0 to walk on", unit="s", limits=(0.0, 1e9))
    publish_clock: bool = setting(False, "publish /clock, for nodes on simulated time")


@dataclass(frozen=True)
class PlayerSettings(Settings):
    bag: str = setting("", "the bag to play")
    loop: bool = setting(False, "start again at the end")
    play_bearings: bool = setting(False, "play recorded bearings even if the bag holds their frames")
    skip_map_to_odom: bool = setting(False, "leave out map to odom, because the solver will publish it")
    receive_times: bool = setting(False, "replace every stamp by the time at which it was recorded")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.bag:
            raise InputError("bag must name the bag to play")


@dataclass(frozen=True)
class RecorderSettings(RangeTopicSettings):
    bag: str = setting("", "the bag to write: a folder that does not exist yet")
    topics: str = setting("", "further topics to record, such as /mocap/pose,/imu")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.bag:
            raise InputError("bag must name a new folder to record into")
