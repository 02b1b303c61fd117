"""One body in the solver node: when its solver runs, and when a pose goes out.

A round gives a fix. With an IMU or odometry the poses are forecasts at that sensor's stamps, while the
filter itself stays behind at the last range, so that a late one still meets its own time.
"""

import math

from twaa_uwb_localization.estimation.rows import Record, Records
from twaa_uwb_localization.estimation.solver import Solution
from twaa_uwb_localization.nodes.base.stage import Inbox
from twaa_uwb_localization.nodes.settings import SolverNodeSettings
from twaa_uwb_localization.nodes.solver.map_to_odom import Wheels
from twaa_uwb_localization.nodes.solver.outputs import BodyOutputs
from twaa_uwb_localization.nodes.solver.samples import InitialPose, Samples
from twaa_uwb_localization.pipeline import Track
from twaa_uwb_localization.transforms import MAX_GAP

MOST_SAMPLES = 1024  # that wait for a range before they are taken in without one
OTHER_CLOCK = 5.0  # s: a sensor that is this far ahead of even a late range keeps another time


class TrackedBody:
    def __init__(
        self, track: Track, outputs: BodyOutputs, inbox: Inbox, settings: SolverNodeSettings
    ) -> None:
        self._track, self._solver, self._inbox, self._settings = track, track.solver, inbox, settings
        self.outputs, self._body = outputs, track.solver.site.bodies[track.solver.body]
        self.filters = track.solver.settings.method == "tracker"
        self.imu_topic = self._body.imu_topic if self.filters else None
        self._begin()

    def _begin(self) -> None:
        self.samples = Samples(self._body.frame, self._settings, self.outputs.map_to_odom is not None)
        self.pose_at = (
            self._pose_due
        ) = -math.inf  # the stamps of the last pose that went out, and of the next
        self.lateness = 0.0  # s by which the last range missed `range_wait`
        self._initial_pose: InitialPose | None = None  # one that waits for a first fix
        self._unplaced_pose: InitialPose | None = None  # one that map to odom has yet to take

    def restart(self) -> None:
        self.close_round()
        self._solver.reset()
        self.outputs.reset()
        self._begin()

    def add_ranges(self, time: float, rows: Records) -> None:
        self.lateness = max(self.samples.moved_at - self._settings.range_wait - time, 0.0)
        if self._initial_pose:
            self.samples.add_initial_pose(time, self._initial_pose)
        self._feed()
        self._publish(self._track.add(rows))

    def move_on(self, time: float) -> None:
        """The IMU or the odometry has reached this stamp, so a pose may be due."""
        if time < self._pose_due or time <= self.pose_at:
            self.trim(time)
            return
        period = 1 / self._settings.pose_rate
        self._pose_due = max(self._pose_due + period, time + period / 2)  # half a period to spare for jitter
        if self._forecasts:
            self._feed()
            self._publish_pose(self._track.forecast(time, self._settled(time))[0])
        else:
            self.trim(time)
            self.outputs.publish_map_to_odom(time, None, self._wheels_at(time), period)

    def trim(self, time: float) -> None:
        """Keep the samples from piling up while neither a range nor a pose calls for them."""
        if len(self.samples) > MOST_SAMPLES:
            self._feed()
            self._solver.settle(self._settled(time))

    def set_initial_pose(self, pose: InitialPose) -> None:
        """It holds for the newest measurement's stamp, since RViz may well be on another clock."""
        self.close_round()
        self._unplaced_pose = pose
        if self.pose_at == -math.inf:
            self._initial_pose = pose
            return
        now = max(self.samples.moved_at if self._forecasts else -math.inf, self._inbox.newest)
        self.samples.add_initial_pose(now, pose)
        self._feed()
        self._solver.settle(now)

    def close_round(self) -> None:
        if len(self._solver.rounds.pending):
            self._publish(self._track.flush())

    def close_stale_round(self, now: float) -> None:
        """`now` is on the steady clock."""
        rounds, inbox = self._solver.rounds, self._inbox
        if len(rounds.pending) and not inbox.waiting and now - inbox.last_arrival > rounds.patience:
            self.close_round()

    @property
    def _forecasts(self) -> bool:
        return self.filters and self.lateness < OTHER_CLOCK

    def _feed(self) -> None:
        if len(self.samples):
            self._solver.feed(self.samples.take())

    def _settled(self, time: float) -> float:
        """The stamp before which no more ranges are expected."""
        waiting = self._inbox.waiting
        return min(time - self._settings.range_wait, waiting[0].time if waiting else math.inf)

    def _publish(self, solution: Solution) -> None:
        start = 0
        for fix in solution.fixes:
            if not (self._forecasts and self.samples.is_moved_at(fix["time"])):
                self._publish_pose(fix)
            self.outputs.publish_fix(fix, solution.rows[start : fix["end"]])
            start = fix["end"]
            if fix["status"]:
                self._initial_pose = None

    def _wheels_at(self, time: float) -> Wheels | None:
        """The odometry, if it flows."""
        return self.samples.wheels if time - self.samples.odometry.newest < MAX_GAP else None

    def _publish_pose(self, fix: Record) -> None:
        time, period = float(fix["time"]), 1 / self._settings.pose_rate if self._forecasts else 0.0
        wheels, pose = self._wheels_at(time), self._unplaced_pose
        if pose and wheels and self.outputs.map_to_odom:
            self.outputs.map_to_odom.give(*self.samples.carried_along(pose), pose.sigma, wheels)
            self._unplaced_pose = None
        if fix["status"]:
            self.pose_at = time
            self.outputs.publish_pose(fix, wheels, period)
        else:
            self.outputs.publish_map_to_odom(time, fix, wheels, period)
