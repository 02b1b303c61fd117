"""One body's measurements in, its fixes out. Nodes and commands both use this."""

import mmap
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.estimator import run
from twaa_uwb_localization.estimation.filter import bands, state
from twaa_uwb_localization.estimation.filter.motion.imu import STILL_RATE
from twaa_uwb_localization.estimation.memory import ANCHOR, ESTIMATOR
from twaa_uwb_localization.estimation.rounds import Rounds
from twaa_uwb_localization.estimation.rows import (
    EXTERNAL,
    ODOMETRY,
    SAMPLE,
    blank_fixes,
    blank_ranges,
    in_order,
    joined,
    taken,
)
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.site import IDENTITY, Body, Site
from twaa_uwb_localization.transforms import CLOCK_JUMP

NO_ROWS, NO_ROUNDS = blank_ranges(0), np.empty(0, np.int64)
NO_SAMPLES, NO_STAMPS = np.empty(0, SAMPLE), np.empty(0)


class Solution(NamedTuple):
    fixes: Records  # FIX, one per closed round, with or without a position, and per external position
    rows: Records  # RANGE: the ranges of those rounds, with `rejected` and `residual` set
    forecasts: Records  # FIX, one per stamp that was asked for


class Solver:
    """The result does not depend on how the input is cut up, as long as equal stamps stay together."""

    def __init__(self, site: Site, body: str, settings: SolverSettings) -> None:
        self.site, self.body, self.settings = site, body, settings
        self.walls, self._has_positions = walls_of(site), False
        self.reset()

    def reset(self) -> None:
        """Forget everything, as when the clock jumps back."""
        places = [(anchor.position, -1, np.nan, np.nan, 0) for anchor in self.site.anchors.values()]
        self.anchors = np.array(places, ANCHOR)
        self.memory = _make_estimator(self.site, self.site.bodies[self.body], self.settings)
        self.rewind()

    def rewind(self) -> None:
        """Forget the input, but not the estimate."""
        tags, settings = self.site.bodies[self.body].tags, self.settings
        self.rounds = Rounds(len(tags), len(self.anchors), settings.round_timeout, settings.method == "ls")
        self._samples, self._stamps, self._newest = NO_SAMPLES, NO_STAMPS, -np.inf

    def feed(self, samples: Records) -> None:
        """Queue SAMPLE rows, in order of time. Those up to a range's stamp should come before that range."""
        if self.settings.method == "ls":  # which needs odometry only to say where its frame lies
            samples = taken(samples, samples["kind"] == ODOMETRY)
        if len(samples):
            queued = self._samples
            self._has_positions = self._has_positions or EXTERNAL in samples["kind"]
            self._samples = joined(queued, samples)
            if len(queued) and samples["time"][0] <= queued["time"][-1]:
                self._samples = in_order(self._samples)

    def ask(self, stamps: Floats | None) -> None:
        """Have the pose forecast at each of these stamps, once the ranges have come that far."""
        if stamps is not None:
            self._stamps = np.concatenate([self._stamps, stamps])

    def add(self, rows: Records) -> Solution:
        """Take RANGE rows in order of time."""
        if len(rows):
            times = rows["time"]
            if times[0] < self._newest - CLOCK_JUMP:
                self.reset()
            self._newest = max(self._newest, times[-1])
        rows, ends = self.rounds.add(rows)
        due = self._due(rows["time"][-1]) if len(self._stamps) and len(rows) else NO_STAMPS
        return self.solve(rows, ends, due)

    def settle(self, time: float) -> Solution:
        """No further range will be stamped `time` or earlier, so catch up to there."""
        time = self._before_open_round(time)
        return self.solve(NO_ROWS, NO_ROUNDS, self._due(time), time)

    def flush(self, settled: float = -np.inf) -> Solution:
        """Solve the open round, because the input has ended or paused. `settled` is as in `settle`."""
        return self.solve(*self.rounds.flush(), self._due(np.inf), settled)

    def forecast(self, time: float, settled: float) -> Records:
        """One FIX: the pose at `time` by what has come so far. `settled` is as in `settle`."""
        return self.solve(NO_ROWS, NO_ROUNDS, np.array([time]), self._before_open_round(settled)).forecasts

    def solve(
        self, rows: Records, ends: Ints, stamps: Floats = NO_STAMPS, settled: float = -np.inf
    ) -> Solution:
        """Solve rounds that `Rounds` has grouped."""
        room = len(ends)
        if self._has_positions:
            reach = bisect_right(self._samples["time"], rows["time"].max(initial=settled))
            room += int(np.count_nonzero(self._samples["kind"][:reach] == EXTERNAL))
        fixes = blank_fixes(room + len(stamps))
        if len(stamps):
            fixes["time"][room:] = stamps
        used, made = run(
            self.memory, self.anchors, *self.walls, rows, ends, self._samples, fixes, len(stamps), settled
        )
        if used:
            self._samples = self._samples[used:]
        return Solution(fixes[:made], rows, fixes[room:])

    def _before_open_round(self, time: float) -> float:
        pending = self.rounds.pending
        return min(time, pending["time"][0] - 1e-6) if len(pending) else time

    def _due(self, time: float) -> Floats:
        due, self._stamps = np.split(self._stamps, [np.searchsorted(self._stamps, time, side="right")])
        return due


def _make_estimator(site: Site, body: Body, settings: SolverSettings) -> Records:
    # Most hypotheses are never used, and untouched pages of a mapping take no memory.
    memory = np.frombuffer(mmap.mmap(-1, ESTIMATOR.itemsize), ESTIMATOR)
    values = vars(Config()) | vars(settings)
    memory["config"] = tuple(values[name] for name in ESTIMATOR["config"].names or ())
    memory["tracks"], memory["bias_scale"] = settings.method == "tracker", 1.0
    memory["noise_level"] = max(settings.range_sigma, values["start_noise"]) ** 2
    memory["blocked_share"] = values["blocked_share"]
    memory["body"]["coarseness"] = memory["granted"] = memory["sensors"]["stretch"] = memory["sensors"][
        "bunch"
    ] = 1
    memory["sensors"]["was_reset"], memory["sensors"]["odometry_step"] = True, 0.02  # a usual rate
    memory["sensors"]["sway"] = STILL_RATE**2
    memory["hint"]["time"], memory["sense"] = np.nan, 1.0
    for name in ("time", "decayed_at", "fitted_at", "heard_at", "given_at", "yaw_seen_at"):
        memory[name] = -np.inf
    memory["challenge_due"] = memory["placed_at"] = memory["placed_until"] = -np.inf
    memory["plane"]["thickness"] = np.inf
    memory["sensors"]["imu"]["time"] = memory["sensors"]["odometry"]["time"] = -np.inf

    rig, tags, gateways = memory["body"], len(body.tags), len(site.gateways)
    edges = bands.edges_of(site, body)
    rig["edges"][0, : len(edges)], rig["bands"] = edges, len(edges) - 1
    rig["has_floors"], rig["obstructed"] = (
        bool(site.floors),
        len(site.floors) > 1 or bool(site.storeys[0].map),
    )
    bounds = [limits or (-np.inf, np.inf) for limits in (body.x, body.y)]
    rig["low"], rig["high"] = np.transpose([*bounds, edges[:2]])
    rig["mounts"][0, :tags] = np.reshape([tag.position for tag in body.tags.values()], (-1, 3))
    rig["array_position"], rig["array_orientation"] = body.array.position, body.array.orientation
    rig["anchors"], rig["links"] = (
        len(site.anchors),
        (links := min(tags, state.MOST_LINKS) if tags > 1 else 0),
    )
    rig["first_bearing"] = state.TAG_OFFSETS + links
    rig["first_slot"] = first = (
        state.TAG_OFFSETS + links + min(gateways, state.MOST_GATEWAYS) + bool(gateways)
    )
    rig["most_slots"] = min(state.MOST_SLOTS, (state.MOST_STATES - first) // (state.LINK_BIASES + links))

    banks = memory["banks"][0]
    banks["motion"], banks["time"], banks["retry_at"] = np.arange(len(banks)), -np.inf, -np.inf
    banks["count"][state.RADIO] = 1
    alone = banks["hypotheses"][state.RADIO, :1]
    alone["dimension"], alone["attitude"], alone["linearised_attitude"] = first, IDENTITY, IDENTITY
    alone["sideslip"] = 0.3
    return memory
