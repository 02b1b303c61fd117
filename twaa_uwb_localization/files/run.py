"""A run: everything recorded on one walk, from a ranges file, a run folder or a bag."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bearings import read_bearings
from twaa_uwb_localization.files.ranges import read_ranges, write_ranges
from twaa_uwb_localization.files.run_parts import (
    NONE,
    Outputs,
    Recording,
    Sources,
    by_body,
    is_bag,
    is_file_source,
    orientation_status,
)
from twaa_uwb_localization.files.site import read_site, write_site
from twaa_uwb_localization.files.tum import read_tum, write_tum
from twaa_uwb_localization.records import Run

__all__ = ["Run", "is_bag", "read_run", "write_run"]

_FOLDER_FILES = ("site.yaml", "ranges.csv", "frames.npz", "truth*.tum", "orientation*.tum")
_BAG_FILES = ("metadata.yaml", "*.mcap", "*.db3", "*.zstd")


def read_run(path: Path, *, outputs: bool = False, **choices: Any) -> Recording:
    """Read a run; `choices` are the fields of `Sources`.

    With `outputs`, a bag's recorded results are read too, and it need hold neither ranges nor a site.
    """
    path, sources = Path(path), Sources(**choices)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        from twaa_uwb_localization.files.bag_run import read_bag_run  # slow to import

        run = read_bag_run(path, sources, outputs)
    else:
        run = _read_tables(path, sources)
    return _add_files(run, path, sources)


def write_run(folder: Path, run: Run) -> None:
    write_site(folder / "site.yaml", run.site)
    write_ranges(folder / "ranges.csv", run.ranges)
    for kind, trajectories in (("truth", run.truth), ("orientation", run.orientation)):
        for body, trajectory in trajectories.items():
            name = f"{kind}.tum" if len(run.site.bodies) == 1 else f"{kind}.{body}.tum"
            if Path(name).name != name:
                raise InputError(f"the body name {body!r} cannot be part of a file name")
            write_tum(folder / name, trajectory)


def _read_tables(path: Path, sources: Sources) -> Recording:
    if path.suffix == ".bag":
        raise InputError(
            f"{path} is a ROS 1 bag: convert it with `rosbags-convert --src {path} --dst FOLDER`"
        )
    if sources.range_topics:
        raise InputError(f"--range-topics is for bags, and {path} is not one")
    ranges, site = (path / "ranges.csv", path / "site.yaml") if path.is_dir() else (path, None)
    if not ranges.exists():
        raise InputError(f"{path} is neither a run nor a bag: it has no ranges.csv and no metadata.yaml")
    site = sources.site or site
    if not site:
        raise InputError(f"{path} does not say where the anchors are: give --site")
    outputs = Outputs(has_frames=(path / "frames.npz").exists())
    return Recording(read_site(site), read_ranges(ranges), outputs=outputs)


def _add_files(run: Recording, path: Path, sources: Sources) -> Recording:
    """Read the parts that come from files of their own, named by the user or found in the run's folder."""
    truths, orientations = (_pose_files(kind, run, path, sources) for kind in ("truth", "orientation"))
    status = {body: orientation_status(run.site, body, from_file=True) for body in orientations}
    bearings = _file(sources.bearings, path)
    inputs = [path, sources.site, bearings, *truths.values(), *orientations.values()]
    inputs += [file for pattern in (*_FOLDER_FILES, *_BAG_FILES) for file in path.glob(pattern)]
    return replace(
        run,
        truth=run.truth | {body: read_tum(file) for body, file in truths.items()},
        orientation=run.orientation | {body: read_tum(file) for body, file in orientations.items()},
        orientation_status=run.orientation_status | status,
        bearings=read_bearings(bearings) if bearings else run.bearings,
        inputs=tuple(Path(file) for file in inputs if file),
    )


def _pose_files(kind: str, run: Run, path: Path, sources: Sources) -> dict[str, Path]:
    bodies = list(run.site.bodies)
    chosen = by_body(getattr(sources, kind), bodies, f"--{kind}")
    if path.is_dir() and not is_bag(path):
        names = {file.name for file in path.iterdir()}
        found = {body: path / name for body in bodies if (name := f"{kind}.{body}.tum") in names}
        if f"{kind}.tum" in names and not found and not chosen:
            owner = run.site.body_of_tag()
            moving = {owner[tag] for tag in run.ranges.tags if tag in owner} or set(bodies)
            if len(moving) > 1:
                raise InputError(f"{path / kind}.tum could be any body's: name it {kind}.{bodies[0]}.tum")
            found = {moving.pop(): path / f"{kind}.tum"}
        chosen = {**found, **chosen}
    return {body: file for body, source in chosen.items() if (file := _file(source, path))}


def _file(source: str | Path | None, run: Path) -> Path | None:
    """The file that a source names; None if it is absent, or a bag's topic or frame."""
    if not source or source == NONE or (is_bag(run) and not is_file_source(source)):
        return None
    if not Path(source).exists():
        hint = "" if is_file_source(source) else f", and only a bag has topics, which {run} is not"
        raise InputError(f"{source} does not exist{hint}")
    return Path(source)
