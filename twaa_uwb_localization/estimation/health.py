"""What a body's ranges and fixes say about the installation, in words for an operator."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.estimation import sensor_faults, tally
from twaa_uwb_localization.estimation.integrity.travel import lateness
from twaa_uwb_localization.estimation.rows import Records
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.findings import causes, culprit, impossible, wording
from twaa_uwb_localization.records import FixStatus, Floats

OFTEN, AT_TIMES = 0.3, 0.05  # shares of the fixes or ranges
TROUBLE = 0.25  # m: an anchor's RMS misfit at which a culprit is sought
FAR_OFF, TIMES_USUAL = 0.3, 3.0  # an anchor's RMS misfit in metres, and against the median anchor's
KIT_ROUND = 4  # anchors
FEW = 5  # ranges: too few to judge an anchor by
FIRST_SPACING, LIVE_SPACING = 0.125, 0.25  # s between snapshots, so a live history spans half a minute
LIVE_SNAPSHOTS = 32  # of those, which keeps the search quick
TWICE = 1.6  # an anchor's ranges, against the median anchor's, where two answer to its id


class AnchorHealth(NamedTuple):
    name: str
    ranges: int
    rejected: float  # their share
    offset: float  # m: their mean residual, rejected ones included; NaN with no fix to judge by
    spread: float  # m: the RMS of those that are not wildly off
    state: str  # good, suspect or silent
    words: str  # what seems wrong with a suspect


class Health:
    """Sums since the start, or since `clear`; and snapshots of the path, which outlast that."""

    def __init__(self, solver: Solver) -> None:
        self._solver, self._site, self._body = solver, solver.site, solver.body
        self._names = list(self._site.anchors)
        self._tally, self._sums = np.zeros(1, tally.TALLY), np.zeros(len(self._names), tally.SUMS)
        self._latest = np.zeros(len(self._names), tally.LATEST)
        self._latest["reading"]["time"] = self._tally["taken_at"] = -np.inf
        self._tally["spacing"], self._tally["widest"] = FIRST_SPACING, np.inf
        self._statuses = self._tally["statuses"][0]
        self._frozen_before = np.zeros(len(self._names))
        self._verdict, self._judged_at = culprit.Verdict(culprit.NOTHING), 0
        self._cause: causes.Cause | None = None
        self._vetted_at = 0
        self.may_search = True

    def record(self, solution: Solution) -> None:
        tally.add(self._tally, self._sums, self._latest, solution.fixes, solution.rows)

    def vet(self, fixes: Records, search: bool = True) -> None:
        """Mark these fixes as inconsistent while all measurements are known to be wrong in one way.

        Live fixes cannot wait for a `search`, and go by that of the latest findings.
        """
        cause = self._common_cause() if search else self._cause
        if cause and cause.certain:
            fixes["status"][fixes["status"] != FixStatus.NO_FIX] = FixStatus.INCONSISTENT

    def clear(self) -> None:
        """Start the sums afresh. From now on old snapshots go too, so that a fault that ends is forgotten."""
        self._sums[:] = self._statuses[:] = self._tally["no_heading"] = self._tally["unsolved_count"] = 0
        self._tally["widest"], self._tally["common"] = LIVE_SPACING, 0
        self._tally["spacing"] = min(self._tally["spacing"][0], LIVE_SPACING)
        self._frozen_before = self._solver.anchors["watch"]["frozen"].copy()

    @property
    def counts(self) -> dict[str, int]:
        """Ranges, rejected ranges, and rounds by status."""
        rounds = {status.name.lower(): int(self._statuses[status]) for status in FixStatus}
        return {
            "ranges": int(self._sums["heard"].sum()),
            "rejected": int(self._sums["rejected"].sum()),
            **rounds,
        }

    @property
    def located(self) -> bool:
        """Whether there are fixes, and no mistake is known that spoils them all."""
        return bool(self._statuses[FixStatus.OK :].any()) and not (self._cause and self._cause.certain)

    @property
    def silent_anchors(self) -> list[str]:
        return [self._names[i] for i in np.flatnonzero(self._sums["heard"] + self._sums["referred"] == 0)]

    @property
    def missed_anchors(self) -> list[str]:
        """The silent anchors that should have been heard, since a further one was.

        Many kits range to four anchors of their own choice, so a round of just four misses none.
        """
        heard, rounds = self._sums["heard"], self._statuses.sum()
        if not self.located:
            return self.silent_anchors if rounds else []
        per_tag = heard.sum() / rounds / len(self._site.bodies[self._body].tags)
        if round(per_tag) == KIT_ROUND:
            return []
        distance = np.linalg.norm(self._places - self._tally["place"], axis=1)
        reach = distance[heard > 0].max() if np.count_nonzero(heard) >= KIT_ROUND else np.inf
        near = {name for name, apart in zip(self._site.anchors, distance, strict=True) if apart < reach}
        return [name for name in self.silent_anchors if name in near]

    def findings(self) -> list[str]:
        """Problems, one line each; none if all is well."""
        if not self._statuses.any():
            return []
        share, cause, found = self._shares(), self._common_cause(), []
        no_fix = f"no fix in {share[FixStatus.NO_FIX]:.0%} of rounds: " * bool(share[FixStatus.NO_FIX] > 0.5)
        if cause and cause.certain:
            return [no_fix + cause.words]
        if no_fix and (too_few := self._too_few()):
            return [no_fix + too_few]
        faults = [f"anchor {self._names[i]}: {words}" for i, words in self._suspects().items()]
        faults += self._site_faults()
        doubtful = share[FixStatus.INCONSISTENT] > AT_TIMES
        if no_fix and self._explanation().kind in (culprit.NOTHING, culprit.OFFSET):
            faults = self._guesses() or faults  # with so few fixes, an offset is a poor guess
        elif doubtful and not faults:
            faults = self._guesses()
        if no_fix:
            kind = "differences" if self._sums["referred"].any() else "ranges"
            found.append(f"{no_fix}the {kind} do not fit the anchors' positions")
        if doubtful:
            advice = "" if faults else ": check the anchors' ids and positions, and what blocks their paths"
            found.append(f"{share[FixStatus.INCONSISTENT]:.0%} of fixes are inconsistent{advice}")
        if share[FixStatus.AMBIGUOUS] > OFTEN:
            found.append(
                f"{share[FixStatus.AMBIGUOUS]:.0%} of fixes are ambiguous: the anchors lie near one plane or "
                "line, so narrow the body's height bounds or move an anchor out of it"
            )
        if share[FixStatus.POOR_GEOMETRY] > OFTEN:
            found.append(
                f"{share[FixStatus.POOR_GEOMETRY]:.0%} of fixes have poor geometry: "
                "spread the anchors round the area"
            )
        return found + sensor_faults.findings(self._solver.memory[0]) + faults

    def anchors(self) -> list[AnchorHealth]:
        """Each of the site's anchors, in its order."""
        sums, suspects, silent = self._sums, self._suspects(), set(self.silent_anchors)
        with np.errstate(invalid="ignore"):
            wild = self._wild()
            offset = (sums["misfit"] + sums["wild_misfit"] * (wild > 0)) / (sums["judged"] + wild)
            spread = np.sqrt(sums["squares"] / sums["judged"])
        return [
            AnchorHealth(
                name,
                int(sums["heard"][i]),
                float(sums["rejected"][i] / max(sums["heard"][i], 1)),
                float(offset[i]),
                float(spread[i]),
                "silent" if name in silent else "suspect" if i in suspects else "good",
                suspects.get(i, ""),
            )
            for i, name in enumerate(self._names)
        ]

    def _shares(self) -> Floats:
        return self._statuses / max(self._statuses.sum(), 1)

    @property
    def _places(self) -> Floats:
        return self._solver.anchors["position"]

    def _history(self, most: int = tally.SNAPSHOTS) -> Records:
        kept = self._tally["kept"][0]
        return self._tally["history"][0, : kept : math.ceil(max(kept, 1) / most)]

    def _heights(self) -> tuple[float, float]:
        body = self._solver.memory["body"][0]
        return body["low"][2], body["high"][2]

    def _guesses(self) -> list[str]:
        """What can be said of measurements that do not fit, short of a certain cause or a culprit."""
        words = impossible.describe(self._history(LIVE_SNAPSHOTS), self._places, self._names)
        mostly = self._shares()[[FixStatus.NO_FIX, FixStatus.INCONSISTENT]].sum() > 0.5
        return [words] * bool(words) + ([self._cause.words] if self._cause and mostly else [])

    def _too_few(self) -> str:
        """Of the latest round with no fix."""
        rows = self._tally["unsolved"][0, : self._tally["unsolved_count"][0]]
        if (rows["reference"] >= 0).any():
            return "fewer than four anchors are heard" * (len(np.unique(rows["anchor"])) < 3)
        return "fewer than three anchors give ranges" * (
            len(np.unique(rows["anchor"][rows["range"] > 0])) < 3
        )

    def _wild(self) -> Floats:
        """Each anchor's count. A stray one says nothing of the anchor."""
        return np.where(self._sums["wild"] >= FEW, self._sums["wild"], 0)

    def _spreads(self) -> Floats:
        """Each anchor's RMS misfit, in which a wild range counts as one at the limit."""
        sums, wild = self._sums, self._wild()
        return np.sqrt((sums["squares"] + wild * tally.WILD**2) / np.maximum(sums["judged"] + wild, 1))

    def _frozen(self) -> Floats:
        """The share of each anchor's ranges."""
        count = self._solver.anchors["watch"]["frozen"] - self._frozen_before
        return np.where(count >= FEW, count / np.maximum(self._sums["heard"], 1), 0.0)

    def search_need(self) -> float | None:
        """From 1 the history has changed enough to search anew. None with no trouble."""
        return max(
            (need for need in (self._cause_need(), self._culprit_need()) if need is not None), default=None
        )

    def _cause_need(self) -> float | None:
        kept, taken = self._tally["kept"][0], self._tally["taken"][0]
        if not kept or causes.fit_their_fixes(self._history(causes.MOST_SNAPSHOTS), self._places):
            return None
        return (taken - self._vetted_at) / (kept / 3)

    def _common_cause(self) -> causes.Cause | None:
        """What is wrong with all the measurements alike."""
        if (need := self._cause_need()) is None:
            self._cause = None
        elif need >= 1 and self.may_search:
            self._cause = causes.find(self._history(causes.MOST_SNAPSHOTS), self._places, *self._heights())
            self._vetted_at = self._tally["taken"][0]
        return self._cause

    def _culprit_need(self) -> float | None:
        share, kept, taken = self._shares(), self._tally["kept"][0], self._tally["taken"][0]
        urgent = share[FixStatus.INCONSISTENT] > AT_TIMES or share[FixStatus.NO_FIX] > OFTEN
        common = self._tally["common"][0] / max(self._statuses[FixStatus.OK :].sum(), 1)
        troubled = urgent or self._spreads().max() > TROUBLE or abs(common) > culprit.LEAST_FAULT
        if (
            not troubled
            or kept < FEW
            or (self._cause and self._cause.certain)
            or self._frozen().max() > AT_TIMES
        ):
            return None
        return (taken - self._judged_at) / (kept / 3 if urgent else min(kept, taken / 2))

    def _explanation(self) -> culprit.Verdict:
        """The search takes tens of milliseconds, so it waits for trouble and for a changed history."""
        if (need := self._culprit_need()) is None:
            return culprit.Verdict(culprit.NOTHING)
        kept, taken = self._tally["kept"][0], self._tally["taken"][0]
        if need >= 1 and self.may_search:
            most = LIVE_SNAPSHOTS if self._tally["widest"] == LIVE_SPACING else tally.SNAPSHOTS
            self._verdict = culprit.find(self._history(most), self._places, *self._heights())
            self._judged_at = taken
        outdated = taken - self._judged_at > kept
        return culprit.Verdict(culprit.NOTHING) if outdated else self._verdict

    def _suspects(self) -> dict[int, str]:
        """The anchors to blame, each with the reason. When in doubt there are none."""
        frozen, verdict = self._frozen(), self._explanation()
        found = {
            int(i): f"repeats one value in {frozen[i]:.0%} of its ranges, while the body moves"
            for i in np.flatnonzero(
                (frozen > AT_TIMES) & (self._sums["absurd"] <= OFTEN * self._sums["heard"])
            )
        }
        outliers, blamed = self._outliers(), wording.of_culprits(verdict, self._names)
        if shared := self._shared_ids():
            known = verdict.kind in (culprit.WRONG_ID, culprit.ONE_ID)
            others = {verdict.anchors[0]: self._names[verdict.anchors[1]]} if known else {}
            return {i: wording.one_id(self._names[i], others.get(i, "")) for i in shared}
        if verdict.kind == culprit.OFFSET:
            return {i: outliers.get(i, words) for i, words in blamed.items()}
        return blamed or (found if verdict.kind != culprit.NOTHING else outliers | found)

    def _shared_ids(self) -> list[int]:
        """The anchors that are heard twice as often as the rest, with two ranges in turn."""
        heard, alternations = self._sums["heard"], self._sums["alternations"]
        tags = len(self._site.bodies[self._body].tags)  # only one of them is watched
        leaping = (alternations >= FEW) & (alternations * tags > OFTEN * heard)
        rest = heard[(heard > 0) & ~leaping]
        return np.flatnonzero(leaping & (heard > TWICE * np.median(rest))).tolist() if len(rest) else []

    def _outliers(self) -> dict[int, str]:
        """The anchors that stand out against the fixes, if those can be trusted."""
        sums, spread, share = self._sums, self._spreads(), self._shares()
        if share[FixStatus.INCONSISTENT] + share[FixStatus.NO_FIX] > OFTEN or not self.located:
            return {}
        rejected = sums["rejected"] / np.maximum(sums["heard"], 1)
        usual = np.median(spread[sums["heard"] > 0])
        suspect = (sums["heard"] >= FEW) & ((rejected > OFTEN) | (spread > max(FAR_OFF, TIMES_USUAL * usual)))
        if sums["referred"].any():  # a difference's error falls on both of its anchors
            suspect &= spread == spread.max()
        return {i: wording.of_outlier(sums[i]) for i in np.flatnonzero(suspect).tolist()}

    def _site_faults(self) -> list[str]:
        """Faults that are no single anchor's."""
        memory = self._solver.memory.view(np.recarray)[0]
        found = wording.of_site(self._explanation(), self._names)
        if memory.monitor.mirrored_yaw:
            found.append(
                "the orientation does not fit: its yaw turns against the course. Is it north-east-down?"
            )
        if late := lateness(memory.monitor, memory.config):
            found.append(
                f"ranges come in bursts, so stamps may be {late:.1f} s late: is a port buffering them?"
            )
        return found

    def notices(self) -> list[str]:
        """What was left out of the result, one line each."""
        counts, notices = self.counts, []
        if self._cause and self._cause.certain:
            return []
        if counts["rejected"]:
            notices.append(f"{counts['rejected']} of {counts['ranges']} ranges were rejected")
        for name, sums in zip(self._names, self._sums, strict=True):
            if 0 < sums["absurd"] <= OFTEN * sums["heard"]:  # more make the anchor a suspect
                notices.append(f"anchor {name}: {wording.of_absurd(sums)}")
        if self.silent_anchors:
            notices.append(f"no ranges from anchor {listed(self.silent_anchors)}")
        share = self._tally["no_heading"][0] / max(self._statuses[FixStatus.OK :].sum(), 1)
        effects = []
        if any(any(tag.position[:2]) for tag in self._site.bodies[self._body].tags.values()):
            effects.append("horizontal lever arms are taken as zero and added to the covariance")
        if self._sums["offset_only"].any():
            effects.append("only what needs no orientation is corrected")
        if share > 0.05 and effects:
            notices.append(f"the heading is unknown in {share:.0%} of fixes, where {' and '.join(effects)}")
        return notices + sensor_faults.notices(self._solver.memory[0])


def take_turns(healths: Collection[Health]) -> None:
    """Let only the neediest body search, since live fixes wait meanwhile. All bodies share the anchors."""
    neediest = max(healths, key=lambda health: health.search_need() or 0.0, default=None)
    for health in healths:
        health.may_search = health is neediest
