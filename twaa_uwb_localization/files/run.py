"""A run: everything recorded on one walk, from a ranges file, a run folder or a bag."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.files.fields.layout import Layout, parse_fields
from twaa_uwb_localization.files.logs.bearings import read_bearings
from twaa_uwb_localization.files.logs.external import external_owners, read_external, write_external
from twaa_uwb_localization.files.logs.imu import read_imu, write_imu
from twaa_uwb_localization.files.logs.mixed import is_mixed, read_mixed
from twaa_uwb_localization.files.logs.positions import read_truth
from twaa_uwb_localization.files.logs.ranges import no_ranges, read_ranges, write_ranges
from twaa_uwb_localization.files.logs.tdoa import is_tdoa, read_tdoa, write_tdoa
from twaa_uwb_localization.files.logs.tum import read_tum, write_tum
from twaa_uwb_localization.files.run_parts import (
    NONE,
    Outputs,
    Recording,
    Sources,
    by_body,
    heard_tags,
    is_bag,
    is_file_source,
    named_sources,
    orientation_status,
)
from twaa_uwb_localization.files.site import check_placed, read_draft, write_site
from twaa_uwb_localization.odometry import travels
from twaa_uwb_localization.records import ImuLog, OrientationStatus, PositionLog, Run, Trajectory
from twaa_uwb_localization.site import Site

__all__ = ["Run", "is_bag", "read_run", "write_run"]

_MEASUREMENTS = ("ranges.csv", "tdoa.csv")
_SITES = ("site.yaml", "anchors.csv", "anchors.yaml")
_POSES = (".tum", ".csv")
_PER_BODY = {"truth": _POSES, "orientation": _POSES, "odometry": _POSES, "imu": (".csv",)}
_PER_BODY["external"] = (".csv", ".tum")
_WRITERS: dict[str, Any] = {"imu": write_imu, "external": write_external}
_EXTERNAL = re.compile(r"external(?:\.(.+))?\.(?:csv|tum)")
_FOLDER_FILES = (
    *_MEASUREMENTS,
    *_SITES,
    "frames.npz",
    *(f"{kind}*{suffix}" for kind, suffixes in _PER_BODY.items() for suffix in suffixes),
)
_OTHER_CLOCK = 120.0  # s between the ranges and external positions, which may come before or after them
_BAG_FILES = ("metadata.yaml", "*.mcap", "*.db3", "*.zstd")

_log = logging.getLogger(__name__)


def read_run(path: Path, *, outputs: bool = False, **choices: Any) -> Recording:
    """Read a run; `choices` are the fields of `Sources`.

    With `outputs`, a bag's recorded results are read too, and it need hold neither ranges nor a site.
    """
    path, sources = Path(path), Sources(**choices)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not sources.device:
        sources.refuse("is for a terminal log, which --device names", "log_rate")
    elif path.is_dir() or is_bag(path):
        sources.refuse(f"is for a saved terminal log, and {path} is not one", "device")
    if is_bag(path):
        from twaa_uwb_localization.files.bags.run import read_bag_run  # slow to import

        run = read_bag_run(path, sources, outputs)
    else:
        sources.refuse(f"is for bags, and {path} is not one", "range_topics", "namespace", "receive_times")
        if path.is_file() and not sources.external and (named := _EXTERNAL.fullmatch(path.name)):
            sources = replace(sources, external=f"{named[1]}={path}" if named[1] else path)
        run = _read_measurements(path, sources)
    return _add_files(run, path, sources, outputs)


def part_of_run(path: Path) -> str | None:
    """What a file of this name would be read as, if its folder is a run."""
    name = path.name.lower()
    part = name.partition(".")[0]
    is_read = name in (*_MEASUREMENTS, *_SITES) or name.endswith(_PER_BODY.get(part, ()))
    return (
        part if is_read and (_within(path.parent, _MEASUREMENTS) or _external_bodies(path.parent)) else None
    )


def write_run(folder: Path, run: Run) -> None:
    write_site(folder / "site.yaml", run.site, copy_maps=True)
    if len(run.ranges.time) or not (run.tdoa or run.external):
        write_ranges(folder / "ranges.csv", run.ranges)
    if run.tdoa:
        write_tdoa(folder / "tdoa.csv", run.tdoa)
    for kind, (suffix, *_) in _PER_BODY.items():
        for body, part in getattr(run, kind).items():
            name = f"{kind}{suffix}" if len(run.site.bodies) == 1 else f"{kind}.{body}{suffix}"
            if Path(name).name != name:
                raise InputError(f"the body name {body!r} cannot be part of a file name")
            _WRITERS.get(kind, write_tum)(folder / name, part)


def _read_measurements(path: Path, sources: Sources) -> Recording:
    """The site with the ranges, the time differences, or both. External positions can do without."""
    ranges_file, tdoa_file = (_within(path, [name]) for name in _MEASUREMENTS)
    external = named_sources(sources.external)
    is_alone = (
        not (ranges_file or tdoa_file) if path.is_dir() else path in (Path(file) for _, file in external)
    )
    if is_alone and not (external or _external_bodies(path)):
        raise InputError(
            f"{path} is neither a run nor a bag: "
            "it has no ranges.csv, tdoa.csv, external.csv or metadata.yaml"
        )
    if sources.device:
        from twaa_uwb_localization.files.logs import terminal  # slow to import

    site, layout = Site({}, {}), sources.layout
    if site_file := sources.site or _within(path, _SITES):
        site = (
            check_placed(read_draft(site_file), site_file) if sources.site_needed else read_draft(site_file)
        )
    elif sources.site_needed and not is_alone:
        site = Site(terminal.read_stated_anchors(path) if sources.device else {}, {})
        if not site.anchors:
            raise InputError(f"{path} does not say where the anchors are: give --site")

    ranges, tdoa = no_ranges(), None
    if is_alone:
        sources.refuse(
            "describes ranges, and none are read: see --pose-fields", "fields", "range_unit", "device"
        )
        named = [*_external_bodies(path), *(body for body, _ in external)]
        site = site.with_bodies([*filter(None, named), *_shared_external(path, sources)[1]])
    elif sources.device:
        sources.refuse("has no use with --device, whose format is known", "fields", "range_unit")
        ranges = terminal.read_device_log(path, sources.device, site, sources.log_rate, layout.time_unit)
    elif not (sources.fields or tdoa_file) and is_mixed(ranges_file or path):
        return read_mixed(ranges_file or path, site, sources)
    elif ranges_file and tdoa_file:
        unmapped, maps_tdoa = replace(layout, fields={}), "difference" in layout.fields
        ranges = read_ranges(ranges_file, site, unmapped if maps_tdoa else layout)
        tdoa = read_tdoa(tdoa_file, site, layout if maps_tdoa else unmapped)
    elif tdoa_file or (not ranges_file and is_tdoa(path, layout)):
        tdoa = read_tdoa(tdoa_file or path, site, layout)
    else:
        ranges = read_ranges(ranges_file or path, site, layout)
    outputs = Outputs(has_frames=(path / "frames.npz").exists())
    return Recording(site.with_bodies(heard_tags(ranges, tdoa)), ranges, tdoa=tdoa, outputs=outputs)


def _add_files(run: Recording, path: Path, sources: Sources, outputs: bool) -> Recording:
    """Read the parts that come from files of their own, named by the user or found in the run's folder."""
    files = {kind: _body_files(kind, run, path, sources) for kind in _PER_BODY}
    time = run.tdoa.time if run.tdoa and not len(run.ranges.time) else run.ranges.time
    layout = Layout(time_unit=sources.time_unit or "", span=(time[0], time[-1]) if len(time) else None)
    if not files["imu"]:
        sources.refuse("names the columns of an IMU file, and none is read", "imu_fields")
    if not (outputs or any(named for kind, named in files.items() if kind != "imu")):
        sources.refuse("names the columns of a file of poses, and none is read", "pose_fields")
    parts: dict[str, Any] = {}
    for kind, named in reversed(files.items()):  # with no ranges, the external positions set the clock
        fields = parse_fields((sources.imu_fields if kind == "imu" else sources.pose_fields) or "")
        own = replace(layout, fields=fields)
        parts[kind] = {body: _read_part(kind, file, body, run.site, own) for body, file in named.items()}
        if not layout.span and (logs := [*run.external.values(), *parts["external"].values()]):
            layout = replace(
                layout, span=(min(log.time[0] for log in logs), max(log.time[-1] for log in logs))
            )
    status = {body: orientation_status(run.site, body, from_file=True) for body in files["orientation"]}
    # An orientation that moves in a frame of its own is odometry. One in the site's frame is the answer.
    chosen = by_body(sources.odometry, list(run.site.bodies), "--odometry")
    for body, poses in parts["orientation"].items():
        if body not in chosen and status[body] == OrientationStatus.RELATIVE and travels(poses):
            parts["odometry"].setdefault(body, poses)
    bearings = _file(sources.bearings, path)
    inputs = [path, sources.site, bearings, *(file for named in files.values() for file in named.values())]
    inputs += [file for pattern in (*_FOLDER_FILES, *_BAG_FILES) for file in path.glob(pattern)]
    inputs += [floor.map.path for floor in run.site.storeys if floor.map]
    whole: dict[str, Any] = {kind: getattr(run, kind) | found for kind, found in parts.items()}
    return replace(
        run,
        **whole,
        orientation_status=run.orientation_status | status,
        bearings=read_bearings(bearings) if bearings else run.bearings,
        inputs=tuple(Path(file) for file in inputs if file),
    )


def _read_part(
    kind: str, file: Path, body: str, site: Site, layout: Layout
) -> ImuLog | PositionLog | Trajectory:
    part: ImuLog | PositionLog | Trajectory
    if kind == "truth":
        part = read_truth(file, body, layout)
    elif kind == "external":
        part = read_external(file, body, layout, site.bodies[body].tags)
    else:
        part = read_imu(file, layout) if kind == "imu" else read_tum(file, layout)
    slack = _OTHER_CLOCK * (kind == "external")
    if layout.span and (part.time[0] > layout.span[1] + slack or part.time[-1] < layout.span[0] - slack):
        spans = (part.time[0], part.time[-1], *layout.span)
        _log.warning("%s is on another clock: it spans %.1f to %.1f s, the run %.1f to %.1f s", file, *spans)
    return part


def _body_files(kind: str, run: Run, path: Path, sources: Sources) -> dict[str, Path]:
    bodies, suffixes = list(run.site.bodies), _PER_BODY[kind]
    if kind == "external" and (shared := _external_by_rows(run.site, path, sources)):
        return shared
    chosen = by_body(getattr(sources, kind), bodies, f"--{kind}")
    if path.is_dir() and not is_bag(path):
        names = {file.name for file in path.iterdir()}
        found = {
            body: path / name
            for suffix in reversed(suffixes)
            for body in bodies
            if (name := f"{kind}.{body}{suffix}") in names
        }
        if not found and not chosen and (file := _within(path, [kind + suffix for suffix in suffixes])):
            owner = run.site.body_of_tag()
            moving = {owner[tag] for tag in heard_tags(run.ranges, run.tdoa) if tag in owner} or set(bodies)
            if len(moving) > 1:
                raise InputError(f"{file} could be any body's: name it {kind}.{bodies[0]}{file.suffix}")
            found = {moving.pop(): file}
        chosen = {**found, **chosen}
    return {body: file for body, source in chosen.items() if (file := _file(source, path))}


def _shared_external(path: Path, sources: Sources) -> tuple[Path, tuple[str, ...]]:
    """The file of external positions that is given to no body, and those that its rows name."""
    file, given = None, named_sources(sources.external)
    if len(given) == 1 and not given[0][0]:
        file = _file(given[0][1], path)
    elif not (sources.external or is_bag(path) or any(_external_bodies(path))):
        file = _within(path, ["external.csv"])
    layout = Layout(parse_fields(sources.pose_fields or ""))
    return (file, external_owners(file, layout)) if file else (path, ())


def _external_by_rows(site: Site, path: Path, sources: Sources) -> dict[str, Path]:
    file, names = _shared_external(path, sources)
    owner = site.body_of_tag() | {body: body for body in site.bodies}
    if unknown := [repr(name) for name in names if name not in owner]:
        problem = f"the run has no body or tag {listed(unknown)}, only {listed(list(owner))}"
        if len(unknown) == len(names):
            raise InputError(f"{file}: {problem}")
        _log.warning("skipping rows of %s: %s", file, problem)
    return {owner[name]: file for name in names if name in owner}


def _external_bodies(folder: Path) -> list[str]:
    """Those that the folder's files of external positions name; "" for a file that names none."""
    return [
        named[1] or ""
        for file in sorted(folder.glob("external.*"))
        if (named := _EXTERNAL.fullmatch(file.name))
    ]


def _within(folder: Path, names: Iterable[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).exists()), None)


def _file(source: str | Path | None, run: Path) -> Path | None:
    """The file that a source names; None if it is absent, or a bag's topic or frame."""
    if not source or source == NONE or (is_bag(run) and not is_file_source(source)):
        return None
    if not Path(source).exists():
        hint = "" if is_file_source(source) else f", and only a bag has topics, which {run} is not"
        raise InputError(f"{source} does not exist{hint}")
    return Path(source)
