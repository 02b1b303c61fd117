"""One body in the solver node: when its solver runs, and when a pose goes out.

A round gives a fix, and so does an external position between rounds. With an IMU or odometry the poses are
forecasts at that sensor's stamps, while the filter itself stays behind at the last range, so that a late one
still meets its own time.
"""

import math
from collections import deque
from time import monotonic

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.solver import Solution
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.nodes.base.stage import Inbox
from twaa_uwb_localization.nodes.settings import SolverNodeSettings
from twaa_uwb_localization.nodes.solver.map_to_odom import Wheels
from twaa_uwb_localization.nodes.solver.outputs import BodyOutputs
from twaa_uwb_localization.nodes.solver.samples import InitialPose, Samples
from twaa_uwb_localization.pipeline import Track
from twaa_uwb_localization.records import PositionLog
from twaa_uwb_localization.transforms import CLOCK_JUMP, MAX_GAP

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
        self.external_topic = self._body.external_topic if self.filters else None
        self.has_tags = bool(self._body.tags)
        self._begin()

    def _begin(self) -> None:
        self.samples = Samples(self._body.frame, self._settings, self.outputs.map_to_odom is not None)
        self.pose_at = (
            self._pose_due
        ) = -math.inf  # the stamps of the last pose that went out, and of the next
        self.lateness = 0.0  # s by which the last range missed `range_wait`
        self._initial_pose: InitialPose | None = None  # one that waits for a first fix
        self._unplaced_pose: InitialPose | None = None  # one that map to odom has yet to take
        self._fixed_at = -math.inf  # the stamp of the last fix
        self._fix_came = 0.0  # when it was made, on the steady clock
        self._positions: deque[tuple[float, float]] = deque()  # each unsolved one's stamp, and when it came
        self._positions_lead = False  # whether they keep a time far ahead of the ranges'

    def restart(self) -> None:
        self.close()
        self.end_stale_visit(math.inf)
        self._solver.reset()
        self.outputs.reset()
        self._begin()

    def add_ranges(self, time: float, rows: Records) -> None:
        if self.samples.positions.newest > time + OTHER_CLOCK:  # they have taken the filter with them
            self.restart()
            self._positions_lead = True
        self.lateness = max(self.samples.moved_at - self._settings.range_wait - time, 0.0)
        if self._initial_pose:
            self.samples.add_initial_pose(time, self._initial_pose)
        self._feed()
        self._publish(self._track.add(rows))

    def add_position(self, one: PositionLog) -> None:
        time, now = float(one.time[0]), monotonic()
        lead = time - self._inbox.newest
        self._positions_lead &= lead > OTHER_CLOCK > now - self._inbox.last_arrival
        if self._positions_lead or lead < -CLOCK_JUMP:
            side = "ahead of" if lead > 0 else "behind"
            raise InputError(f"its stamp is {abs(lead):.1f} s {side} the ranges: check the clocks")
        if time > self.samples.positions.newest:
            if self._initial_pose:
                self.samples.add_initial_pose(time, self._initial_pose)
            self.samples.add_position(one)
            self._positions.append((time, now))

    def solve_positions(self, now: float) -> None:
        """Those before which no range can still come in time. `now` is on the steady clock."""
        wait, inbox = self._settings.range_wait, self._inbox
        due = [time for time, came in self._positions if max(time - inbox.newest, now - came) > wait]
        if due and not inbox.waiting:
            self._settle(due[-1])

    def move_on(self, time: float) -> None:
        """The IMU or the odometry has reached this stamp, so a pose may be due."""
        if time < self._pose_due or time <= self.pose_at:
            self.trim(time)
            return
        period = 1 / self._settings.pose_rate
        self._pose_due = max(self._pose_due + period, time + period / 2)  # half a period to spare for jitter
        if self._forecasts:
            if self._positions:  # a forecast would keep their fixes to itself
                self._settle(self._settled(time))
            self._feed()
            self._publish_pose(self._track.forecast(time, self._settled(time))[0])
        else:
            self.trim(time)
            self.outputs.publish_map_to_odom(time, None, self._wheels_at(time), period)

    def trim(self, time: float) -> None:
        """Keep the samples from piling up while neither a range nor a pose calls for them."""
        if len(self.samples) > MOST_SAMPLES:
            self._settle(self._settled(time))

    def set_initial_pose(self, pose: InitialPose) -> None:
        """It holds for the newest measurement's stamp, since RViz may well be on another clock."""
        self.close_round()
        self._unplaced_pose = pose
        if self.pose_at == -math.inf:
            self._initial_pose = pose
            return
        moved_at = self.samples.moved_at if self._forecasts else -math.inf
        now = max(moved_at, self._inbox.newest, self.samples.positions.newest)
        self.samples.add_initial_pose(now, pose)
        self._settle(now)

    def close(self) -> None:
        """Solve all that has come."""
        self.close_round()
        if self._positions:
            self._settle(self._positions[-1][0])

    def close_round(self) -> None:
        if len(self._solver.rounds.pending):
            self._publish(self._track.flush())

    def close_stale_round(self, now: float) -> None:
        """`now` is on the steady clock."""
        rounds, inbox = self._solver.rounds, self._inbox
        if len(rounds.pending) and not inbox.waiting and now - inbox.last_arrival > rounds.patience:
            self.close_round()

    def end_stale_visit(self, now: float) -> None:
        """`now` is on the steady clock, since the stamps may be on any."""
        if self._fix_came:
            self._track.expire(self._fixed_at + now - self._fix_came)
            self.outputs.publish_events(self._track.events())

    @property
    def _forecasts(self) -> bool:
        return self.filters and self.lateness < OTHER_CLOCK

    def _feed(self) -> None:
        if len(self.samples):
            self._solver.feed(self.samples.take())

    def _settle(self, time: float) -> None:
        self._feed()
        self._publish(self._track.settle(time))

    def _settled(self, time: float) -> float:
        """The stamp before which no more ranges are expected."""
        waiting = self._inbox.waiting
        return min(time - self._settings.range_wait, waiting[0].time if waiting else math.inf)

    def _publish(self, solution: Solution) -> None:
        start = 0
        for fix in solution.fixes:
            if fix["end"] == start and fix["time"] <= self._fixed_at:  # a late position has no fix of its own
                continue
            self._fixed_at, self._fix_came = fix["time"], monotonic()
            if not (self._forecasts and self.samples.is_moved_at(fix["time"])):
                self._publish_pose(fix)
            self.outputs.publish_fix(fix, solution.rows[start : fix["end"]])
            start = fix["end"]
            if fix["status"]:
                self._initial_pose = None
        self.outputs.publish_events(self._track.events())
        while self._positions and self._positions[0][0] <= self._fixed_at:
            self._positions.popleft()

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
