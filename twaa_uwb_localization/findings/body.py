"""What one body's ranges and fixes show."""

import math
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.estimation.integrity.travel import lateness
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.findings import causes, culprit, impossible, sensor_faults, tally, wording
from twaa_uwb_localization.findings.anchors import AT_TIMES, FEW, OFTEN, pooled, spreads
from twaa_uwb_localization.records import FixStatus, Floats

TROUBLE = 0.25  # m: an anchor's RMS misfit at which a culprit is sought
LASTING = 0.9  # the share of the sums that outlasts a window, so they span half a minute too
KIT_ROUND = 4  # anchors
FIRST_SPACING, LIVE_SPACING = 0.125, 0.25  # s between snapshots, so a live history spans half a minute
LIVE_SNAPSHOTS = 32  # of those, which keeps a search quick


class Line(NamedTuple):
    """Words that may hold a share, as `{}`. Several bodies' counts add up to one line."""

    words: str
    part: float = 0.0
    whole: float = 0.0


class BodyHealth:
    """Sums since the start, or since `clear`; and snapshots of the path, which outlast that.

    A `live` one drops old snapshots, so that a fault that ends is forgotten.
    """

    def __init__(self, solver: Solver, live: bool) -> None:
        self._solver, self._names, self.live = solver, list(solver.site.anchors), live
        self._tally, self.sums = np.zeros(1, tally.TALLY), np.zeros(len(self._names), tally.SUMS)
        self._past = self.sums.copy()
        self._latest = np.zeros(len(self._names), tally.LATEST)
        self._latest["reading"]["time"] = self._tally["taken_at"] = -np.inf
        self._tally["spacing"], self._tally["widest"] = FIRST_SPACING, LIVE_SPACING if live else np.inf
        self.statuses, self._frozen_before = self._tally["statuses"][0], np.zeros(len(self._names))
        self._body = solver.site.bodies[solver.body]
        self.tags, self.heights = len(self._body.tags), solver.site.z_bounds(solver.body)
        self._cause: causes.Cause | None = None
        self._verdict, self._judged_at, self._vetted_at = culprit.Verdict(culprit.NOTHING), 0, 0

    def record(self, solution: Solution) -> None:
        tally.add(self._tally, self.sums, self._latest, solution.fixes, solution.rows)

    def vet(self, *parts: Records) -> None:
        """Mark these fixes as inconsistent while all measurements are known to be wrong in one way."""
        for fixes in parts if self.spoiled else ():
            fixes["status"][fixes["status"] != FixStatus.NO_FIX] = FixStatus.INCONSISTENT

    def clear(self) -> None:
        self._past.view(float)[:] = LASTING * self.lately.view(float)
        self.sums[:] = self.statuses[:] = self._tally["rounds"] = 0
        self._tally["no_heading"] = self._tally["unsolved_count"] = self._tally["common"] = 0
        self._frozen_before = self._solver.anchors["watch"]["frozen"].copy()

    @property
    def lately(self) -> Records:
        return pooled([self._past, self.sums], len(self.sums))

    def share(self, *statuses: FixStatus) -> float:
        return self.statuses[[*statuses]].sum() / max(self.statuses.sum(), 1)

    @property
    def spoiled(self) -> bool:
        """Whether a mistake is known that spoils all its fixes."""
        return bool(self._cause and self._cause.certain)

    @property
    def located(self) -> bool:
        return bool(self._fixes) and not self.spoiled

    @property
    def heard(self) -> np.ndarray:
        """By anchor."""
        return self.sums["heard"] + self.sums["referred"] > 0

    @property
    def in_reach(self) -> np.ndarray:
        """The anchors that it should hear, since it hears a further one.

        Many kits range to four anchors of their own choice, so a round of just four misses none.
        """
        heard, rounds = self.heard, self._tally["rounds"][0]
        if not (self.located and rounds):
            return np.full(len(heard), rounds > 0)
        if round(self.sums["heard"].sum() / rounds / self.tags) == KIT_ROUND:
            return heard
        distance = np.linalg.norm(self.places - self._tally["place"], axis=1)
        return distance < (distance[heard].max() if heard.sum() >= KIT_ROUND else np.inf)

    @property
    def frozen(self) -> Floats:
        """The share of each anchor's ranges."""
        count = self._solver.anchors["watch"]["frozen"] - self._frozen_before
        return np.where(count >= FEW, count / np.maximum(self.sums["heard"], 1), 0.0)

    @property
    def places(self) -> Floats:
        return self._solver.anchors["position"]

    def history(self, most: int) -> Records:
        step = math.ceil(max(self._kept, 1) / most)
        return self._tally["history"][0, (self._kept - 1) % step : self._kept : step]

    # A search takes tens of milliseconds, so it waits for trouble and for a changed history.
    # Each need is zero with no trouble, and one or more when its search is due.

    def cause_need(self) -> float:
        if not self._kept or causes.fit_their_fixes(self.history(causes.MOST_SNAPSHOTS), self.places):
            self._cause = None
            return 0.0
        return self._news_since(self._vetted_at)

    def seek_cause(self) -> None:
        """Look for what is wrong with all the measurements alike, if that is due."""
        if self.cause_need() >= 1:
            self._cause = causes.find(self.history(causes.MOST_SNAPSHOTS), self.places, *self.heights)
            self._vetted_at = self._taken

    def culprit_need(self) -> float:
        return self._news_since(self._judged_at) if self._troubled else 0.0

    @property
    def verdict(self) -> culprit.Verdict:
        """The latest, while the trouble lasts and the history still holds what it rests on."""
        holds = self._troubled and self._taken - self._judged_at <= self._kept
        if holds and self._verdict.kind == culprit.OFFSET and self.share(FixStatus.NO_FIX) > 0.5:
            holds = not self._guesses()  # with so few fixes, an offset is a poorer guess than those
        return self._verdict if holds else culprit.Verdict(culprit.NOTHING)

    @verdict.setter
    def verdict(self, verdict: culprit.Verdict) -> None:
        self._verdict, self._judged_at = verdict, self._taken

    def findings(self, blamed: bool) -> list[Line]:
        """Its own problems. `blamed` says whether an anchor that it hears is a suspect."""
        if not (rounds := self.statuses.sum()):
            return []
        lost, doubtful = self.share(FixStatus.NO_FIX) > 0.5, self.share(FixStatus.INCONSISTENT) > AT_TIMES

        def without_fix(words: str) -> Line:
            return Line(f"no fix in {{}} of rounds: {words}", self.statuses[FixStatus.NO_FIX], rounds)

        if self._cause and self._cause.certain:
            return [without_fix(self._cause.words) if lost else Line(self._cause.words)]
        if lost and (too_few := self._too_few()):
            return [without_fix(too_few)]
        faults, found = self._faults(), []
        if (lost and self.verdict.kind == culprit.NOTHING) or (doubtful and not (faults or blamed)):
            faults = self._guesses() or faults
        if lost:
            kind = "differences" if self.sums["referred"].any() else "ranges"
            found.append(without_fix(f"the {kind} do not fit the anchors' positions"))
        for status, limit, words in (
            (FixStatus.INCONSISTENT, AT_TIMES, wording.inconsistent(bool(faults or blamed))),
            (FixStatus.AMBIGUOUS, OFTEN, wording.AMBIGUOUS),
            (FixStatus.POOR_GEOMETRY, OFTEN, wording.POOR_GEOMETRY),
        ):
            if self.share(status) > limit and self.heard.any():
                found.append(Line(words, self.statuses[status], rounds))
        return found + [Line(words) for words in sensor_faults.findings(self._solver.memory[0]) + faults]

    def notices(self) -> list[Line]:
        """What was left out of its result."""
        found, effects = [], []
        if any(any(tag.position[:2]) for tag in self._body.tags.values()):
            effects.append("horizontal lever arms are taken as zero and added to the covariance")
        if self.sums["offset_only"].any():
            effects.append("only what needs no orientation is corrected")
        if effects and (unknown := self._tally["no_heading"][0]) > AT_TIMES * self._fixes:
            words = f"the heading is unknown in {{}} of fixes, where {' and '.join(effects)}"
            found.append(Line(words, unknown, self._fixes))
        return found + [Line(words) for words in sensor_faults.notices(self._solver.memory[0])]

    @property
    def _fixes(self) -> float:
        return self.statuses[FixStatus.OK :].sum()

    @property
    def _kept(self) -> int:
        return self._tally["kept"][0]

    @property
    def _taken(self) -> int:
        return self._tally["taken"][0]

    def _news_since(self, taken: int) -> float:
        return 3 * (self._taken - taken) / self._kept

    @property
    def _troubled(self) -> bool:
        if self._kept < FEW or self.spoiled or self.frozen.max() > AT_TIMES:
            return False
        return bool(
            self.share(FixStatus.INCONSISTENT) > AT_TIMES
            or self.share(FixStatus.NO_FIX) > OFTEN
            or spreads(self.sums).max() > TROUBLE
            or abs(self._tally["common"][0]) > culprit.LEAST_FAULT * self._fixes
        )

    def _faults(self) -> list[str]:
        """Those that are no single anchor's."""
        memory = self._solver.memory.view(np.recarray)[0]
        found = wording.of_site(self.verdict, self._names)
        if memory.monitor.mirrored_yaw:
            found.append(
                "the orientation does not fit: its yaw turns against the course. Is it north-east-down?"
            )
        if late := lateness(memory.monitor):
            found.append(
                f"ranges come in bursts, so stamps may be {late:.1f} s late: is a port buffering them?"
            )
        return found

    def _guesses(self) -> list[str]:
        """What can be said of measurements that do not fit, short of a certain cause or a culprit."""
        words = impossible.describe(self.history(LIVE_SNAPSHOTS), self.places, self._names)
        mostly = self.share(FixStatus.NO_FIX, FixStatus.INCONSISTENT) > 0.5
        return [words] * bool(words) + ([self._cause.words] if self._cause and mostly else [])

    def _too_few(self) -> str:
        """Of the latest round with no fix."""
        rows = self._tally["unsolved"][0, : self._tally["unsolved_count"][0]]
        if (rows["reference"] >= 0).any():
            return "fewer than four anchors are heard" * (len(np.unique(rows["anchor"])) < 3)
        return "fewer than three anchors give ranges" * (
            len(np.unique(rows["anchor"][rows["range"] > 0])) < 3
        )
