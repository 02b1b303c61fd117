"""A run: everything recorded on one walk, from a ranges file, a run folder or a bag."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bearings import read_bearings
from twaa_uwb_localization.files.ranges import read_ranges
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.files.tum import read_tum
from twaa_uwb_localization.records import Bearings, OrientationStatus, RangeLog, Trajectory
from twaa_uwb_localization.site import Site

Sources = str | Path | Sequence[str | Path] | None
"""Where poses come from: SOURCE for the only body, BODY=SOURCE for each of several, or "none"."""


@dataclass(frozen=True)
class Run:
    site: Site
    ranges: RangeLog
    truth: dict[str, Trajectory] = field(default_factory=dict)
    orientation: dict[str, Trajectory] = field(default_factory=dict)
    orientation_status: dict[str, OrientationStatus] = field(default_factory=dict)
    bearings: Bearings | None = None
    inputs: tuple[Path, ...] = ()  # the files that no output may replace


def read_run(
    path: Path,
    *,
    site: Path | None = None,
    orientation: Sources = None,
    truth: Sources = None,
    bearings: str | Path | None = None,
    range_topics: str | None = None,
) -> Run:
    path = Path(path)
    folder = path.is_dir()
    site_file = site or (path / "site.yaml" if folder else None)
    if not site_file:
        raise InputError(f"{path} needs --site")
    layout = read_site(site_file)
    ranges_file = path / "ranges.csv" if folder else path
    ranges = read_ranges(ranges_file)
    found = {}
    for kind, given in (("orientation", orientation), ("truth", truth)):
        default = path / f"{kind}.tum"
        given = given[0] if isinstance(given, list) else given
        given = given or (default if default.is_file() else None)
        found[kind] = {} if given in (None, "none") else {next(iter(layout.bodies)): read_tum(given)}
    status = {
        name: OrientationStatus.SITE
        if layout.bodies[name].reference in (None, layout.frame)
        else OrientationStatus.RELATIVE
        for name in found["orientation"]
    }
    heard = read_bearings(bearings) if bearings else None
    return Run(layout, ranges, found["truth"], found["orientation"], status, heard, (site_file, ranges_file))
