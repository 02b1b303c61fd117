"""What all bodies' ranges and fixes say about the installation, in words for an operator.

The bodies share the anchors, so the evidence on each is pooled. What holds for several bodies is said once.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.findings import anchors, culprit, tally, wording
from twaa_uwb_localization.findings.anchors import AT_TIMES, OFTEN
from twaa_uwb_localization.findings.body import LIVE_SNAPSHOTS, BodyHealth, Line
from twaa_uwb_localization.findings.maps import MapCheck
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Site

MOST_NAMED = 3  # bodies in one line
MOST_WITNESSES = 16  # bodies that judge the map


class AnchorHealth(NamedTuple):
    name: str
    ranges: int
    rejected: float  # their share
    offset: float  # m: their mean residual, rejected ones included; NaN with no fix to judge by
    spread: float  # m: the RMS of those that are not wildly off
    state: str  # good, suspect or silent
    words: str  # what seems wrong with a suspect


class Finding(NamedTuple):
    subject: str  # an anchor, the map, or bodies
    words: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.words}"


class SiteHealth:
    """A `live` one is cleared every few seconds. Fixes wait for its searches, so it makes one each time."""

    def __init__(self, site: Site, live: bool = False) -> None:
        self._names, self._live, self._searched = list(site.anchors), live, False
        self._bodies: dict[str, BodyHealth] = {}
        self._map = MapCheck(site)

    def watch(self, solver: Solver) -> BodyHealth:
        self._bodies[solver.body] = BodyHealth(solver, self._live)
        return self._bodies[solver.body]

    def clear(self) -> None:
        """Start the sums afresh."""
        self._searched = False
        for body in self._bodies.values():
            body.clear()

    @property
    def counts(self) -> dict[str, int]:
        """Ranges, rejected ranges, and rounds by status."""
        bodies = self._bodies.values()
        rounds = {each.name.lower(): int(sum(body.statuses[each] for body in bodies)) for each in FixStatus}
        sums = self._sums(bodies)
        return {"ranges": int(sums["heard"].sum()), "rejected": int(sums["rejected"].sum()), **rounds}

    @property
    def silent_anchors(self) -> list[str]:
        return list(compress(self._names, ~self._any(body.heard for body in self._bodies.values())))

    @property
    def missed_anchors(self) -> list[str]:
        """The silent anchors that some body should have heard."""
        near = set(compress(self._names, self._any(body.in_reach for body in self._bodies.values())))
        return [name for name in self.silent_anchors if name in near]

    def anchors(self) -> list[AnchorHealth]:
        """Each of the site's anchors, in its order."""
        suspects, silent = self._suspects(), set(self.silent_anchors)
        sums = self._sums(self._sound() or self._bodies.values())
        with np.errstate(invalid="ignore"):
            offset, spread = anchors.offsets(sums), np.sqrt(sums["squares"] / sums["judged"])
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

    def findings(self) -> list[Finding]:
        """Problems, those of the anchors first; none if all is well."""
        suspects = self._suspects()
        own = {name: body.findings(any(body.heard[[*suspects]])) for name, body in self._bodies.items()}
        found = [Finding(f"anchor {self._names[i]}", words) for i, words in suspects.items()] + merged(own)
        return found + self._of_map()

    def _of_map(self) -> list[Finding]:
        """Only consistent fixes can judge it."""
        bodies = self._sound()[:MOST_WITNESSES] if self._map.room else []
        parts = [one.history(tally.SNAPSHOTS) for one in bodies if one.share(FixStatus.INCONSISTENT) <= OFTEN]
        if parts:
            self._map.add(np.concatenate(parts))
        return [Finding("the map", self._map.words)] * bool(self._map.words)

    def notices(self) -> list[str]:
        """What was left out of the result, one line each."""
        sound = {name: body for name, body in self._bodies.items() if not body.spoiled}
        sums, found = self._sums(sound.values()), []
        if rejected := sums["rejected"].sum():
            whose = listed([*sound], MOST_NAMED)
            found.append(f"{whose}: {rejected:.0f} of {sums['heard'].sum():.0f} ranges were rejected")
        for name, own in zip(self._names, sums, strict=True):
            if 0 < own["absurd"] <= OFTEN * own["heard"]:  # more make the anchor a suspect
                found.append(f"anchor {name}: {wording.of_absurd(own)}")
        if sums["heard"].any() and (silent := self.silent_anchors):
            found.append(f"no ranges from anchor {listed(silent)}")
        return [*found, *map(str, merged({name: body.notices() for name, body in sound.items()}))]

    def _sound(self) -> list[BodyHealth]:
        return [body for body in self._bodies.values() if not body.spoiled]

    def _sums(self, bodies: Iterable[BodyHealth]) -> Records:
        return anchors.pooled((body.sums for body in bodies), len(self._names))

    def _any(self, masks: Iterable[np.ndarray]) -> np.ndarray:
        return sum(masks, np.zeros(len(self._names))) > 0

    def _suspects(self) -> dict[int, str]:
        """The anchors to blame, each with the reason. When in doubt there are none."""
        self._search()
        names, bodies, unexplained = self._names, self._sound(), np.ones(len(self._names), bool)
        found: dict[int, str] = {}
        trusted = [one for one in bodies if one.share(FixStatus.INCONSISTENT, FixStatus.NO_FIX) <= OFTEN]
        sums = self._sums(trusted)
        outliers = {
            i: wording.of_outlier(sums[i]) for i in anchors.outliers(sums, [one.lately for one in trusted])
        }
        for body in bodies:
            verdict, shared = body.verdict, anchors.shared_ids(body.sums, body.tags)
            blamed = wording.of_culprits(verdict, names)
            if shared:
                blamed = {i: wording.one_id(i, verdict, names) for i in shared}
            elif verdict.kind == culprit.OFFSET:
                blamed = {i: outliers.get(i, words) for i, words in blamed.items()}
            stuck = (body.frozen > AT_TIMES) & (body.sums["absurd"] <= OFTEN * body.sums["heard"])
            found |= blamed or {i: wording.frozen(body.frozen[i]) for i in np.flatnonzero(stuck).tolist()}
            if shared or verdict.kind != culprit.NOTHING:  # which puts its other anchors off too
                unexplained &= ~body.heard
        return {i: words for i, words in outliers.items() if unexplained[i]} | found

    def _search(self) -> None:
        if self._searched:
            return
        bodies, self._searched = list(self._bodies.values()), self._live
        if self._live:
            bodies = sorted(bodies, key=lambda body: max(body.cause_need(), body.culprit_need()))[-1:]
        for body in bodies:
            body.seek_cause()
        tried: set[tuple[BodyHealth, ...]] = set()
        for body in bodies:
            if body.culprit_need() >= 1:
                self._seek_culprit(body, tried)

    def _seek_culprit(self, body: BodyHealth, tried: set[tuple[BodyHealth, ...]]) -> None:
        """All who hear the body's worst anchor bear witness. Alone, it can show only a fault of its own."""
        worst = np.argmax(anchors.spreads(body.sums) + body.heard)
        witnesses = tuple(other for other in self._sound() if other.heard[worst] or other is body)
        if len(witnesses) > 1 and witnesses not in tried:
            tried.add(witnesses)
            if (verdict := self._verdict_of(witnesses)).anchors:
                for witness in witnesses:
                    witness.verdict = verdict
                return
        verdict = self._verdict_of((body,))
        overruled = verdict.anchors and len(witnesses) > 1
        body.verdict = culprit.Verdict(culprit.NOTHING) if overruled else verdict

    def _verdict_of(self, bodies: tuple[BodyHealth, ...]) -> culprit.Verdict:
        most = LIVE_SNAPSHOTS if self._live else tally.SNAPSHOTS
        bodies = bodies[:: -(-len(bodies) // most)]
        parts = [body.history(most // len(bodies)) for body in bodies]
        heights = np.repeat([body.heights for body in bodies], list(map(len, parts)), axis=0)
        return culprit.find(np.concatenate(parts), bodies[0].places, *heights.T)


def merged(lines: Mapping[str, Iterable[Line]]) -> list[Finding]:
    """Each of the bodies' lines once, under all whom it concerns."""
    alike: dict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for body, own in lines.items():
        for words, part, whole in own:
            alike[words].append((body, part, whole))
    found = []
    for words, members in alike.items():
        bodies, parts, wholes = zip(*members, strict=True)
        said = words.replace("{}", f"{sum(parts) / sum(wholes):.0%}", 1) if any(wholes) else words
        found.append(Finding(listed(bodies, MOST_NAMED), said))
    return found
