"""What a body's ranges and fixes say about the installation, in words for an operator."""

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning.rows import Records, blank_ranges
from twaa_uwb_localization.positioning.settings import RangeSettings
from twaa_uwb_localization.positioning.solver import Solution, Solver
from twaa_uwb_localization.positioning.verdict import NO_FIX
from twaa_uwb_localization.records import CorrectionLevel, FixStatus, Floats
from twaa_uwb_localization.site import Site

UNITS = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254, "feet": 0.3048}
OFTEN = 0.3
FEW = 5  # ranges: too few to judge an anchor by

_HEARD, _REJECTED, _JUDGED, _RESIDUAL, _OFFSET_ONLY = range(5)
_NO_HEADING = len(FixStatus)  # counted after the statuses
_OFFSET = int(CorrectionLevel.OFFSET)


class Health:
    """Sums since the start, or since `clear`."""

    def __init__(self, site: Site, body: str) -> None:
        self._site, self._body = site, body
        self._anchors = np.zeros((len(site.anchors), 5))
        self._statuses = np.zeros(len(FixStatus) + 1)
        self._unsolved = blank_ranges(64)  # the latest round with no fix
        self._unsolved_count = 0

    def record(self, solution: Solution) -> None:
        count = _tally(solution.fixes, solution.rows, self._anchors, self._statuses, self._unsolved)
        self._unsolved_count = count or self._unsolved_count

    def clear(self) -> None:
        self._anchors[:] = self._statuses[:] = self._unsolved_count = 0

    @property
    def counts(self) -> dict[str, int]:
        """Ranges, rejected ranges, and rounds by status."""
        heard, rejected = self._anchors[:, [_HEARD, _REJECTED]].sum(axis=0)
        rounds = {status.name.lower(): int(self._statuses[status]) for status in FixStatus}
        return {"ranges": int(heard), "rejected": int(rejected), **rounds}

    @property
    def located(self) -> bool:
        return bool(self._statuses[FixStatus.OK : _NO_HEADING].any())

    @property
    def silent_anchors(self) -> list[str]:
        return [
            name for name, sums in zip(self._site.anchors, self._anchors, strict=True) if not sums[_HEARD]
        ]

    def findings(self) -> list[str]:
        """Problems, one line each; none if all is well."""
        if not self._statuses.any():
            return []
        share = self._statuses / self._statuses[:_NO_HEADING].sum()
        if share[FixStatus.NO_FIX] > 0.5:
            return [f"no fix in {share[FixStatus.NO_FIX]:.0%} of rounds: {self._why_no_fix()}"]
        found = []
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
        for name, (heard, rejected, judged, residual, _) in zip(
            self._site.anchors, self._anchors, strict=True
        ):
            if heard >= FEW and rejected > OFTEN * heard:
                mean = (
                    f", {residual / judged:+.2f} m off on average: is it blocked, or has it moved?"
                    if judged
                    else ""
                )
                found.append(f"anchor {name}: {rejected / heard:.0%} of ranges rejected{mean}")
        return found

    def notices(self) -> list[str]:
        """What was left out of the result, one line each."""
        counts, notices = self.counts, []
        if counts["rejected"]:
            notices.append(f"{counts['rejected']} of {counts['ranges']} ranges were rejected")
        if self.silent_anchors:
            notices.append(f"no ranges from anchor {', '.join(self.silent_anchors)}")
        share = self._statuses[_NO_HEADING] / max(self._statuses[FixStatus.OK : _NO_HEADING].sum(), 1)
        effects = []
        if any(any(tag.position[:2]) for tag in self._site.bodies[self._body].tags.values()):
            effects.append("horizontal lever arms are taken as zero and added to the covariance")
        if self._anchors[:, _OFFSET_ONLY].any():
            effects.append("only what needs no orientation is corrected")
        if share > 0.05 and effects:
            notices.append(f"the heading is unknown in {share:.0%} of fixes, where {' and '.join(effects)}")
        return notices

    def _why_no_fix(self) -> str:
        rows = self._unsolved[: self._unsolved_count]
        if len(np.unique(rows["anchor"][rows["range"] > 0])) < 3:
            return "fewer than three anchors give ranges"
        fits = []
        for unit, metres in UNITS.items():
            fits.append((self._misfit(rows, metres, 1.0), f"the ranges would fit if they were in {unit}"))
            fits.append((self._misfit(rows, 1.0, metres), f"the ranges would fit if the site were in {unit}"))
        misfit, hint = min(fits)
        return (
            f"{hint}; the unit is metres"
            if misfit < np.inf
            else "the ranges do not fit the anchors' positions"
        )

    def _misfit(self, rows: Records, range_scale: float, site_scale: float) -> float:
        """How much of the ranges a fix leaves unexplained, under other units."""
        solver = Solver(self._site, self._body, RangeSettings(), "ls")
        anchors = solver.rig.anchors * site_scale
        solver.rig = solver.rig._replace(anchors=anchors, arms=0 * solver.rig.arms, low=-np.inf, high=np.inf)
        scaled = rows.copy()
        scaled["range"] *= range_scale
        scaled["time"] = scaled["correction"] = 0.0
        fix = np.concatenate([solver.add(scaled).fixes, solver.flush().fixes])[0]
        if fix["status"] == FixStatus.NO_FIX:
            return np.inf
        distance = np.linalg.norm(anchors[rows["anchor"]] - fix["position"], axis=1)
        misfit = np.nanmedian(np.abs(rows["range"] * range_scale / distance - 1))
        return misfit + np.trace(fix["covariance"][:2, :2]) if misfit < 0.2 else np.inf


@compiled
def _tally(fixes: Records, rows: Records, anchors: Floats, statuses: Floats, unsolved: Records) -> int:
    start = count = 0
    for fix in fixes:
        statuses[fix.status] += 1
        statuses[_NO_HEADING] += fix.status != NO_FIX and np.isnan(fix.yaw)
        if fix.status == NO_FIX:
            count = min(fix.end - start, len(unsolved))
            for i in range(count):
                unsolved[i] = rows[start + i]
        start = fix.end
    for row in rows:
        anchors[row.anchor, _HEARD] += 1
        anchors[row.anchor, _REJECTED] += row.rejected
        anchors[row.anchor, _OFFSET_ONLY] += row.level == _OFFSET
        if row.rejected and np.isfinite(row.residual):
            anchors[row.anchor, _JUDGED] += 1
            anchors[row.anchor, _RESIDUAL] += row.residual
    return count
