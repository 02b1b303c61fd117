"""Sorting the files given to `evaluate` into a recording, estimates and a truth, by what they hold."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.evaluation.comparison import Comparison
from twaa_uwb_localization.files.fields.layout import Layout
from twaa_uwb_localization.files.logs.bearings import read_bearings, sorted_bearings
from twaa_uwb_localization.files.logs.frames import read_frames
from twaa_uwb_localization.files.logs.positions import (
    POSE_ADVICE,
    is_positions_table,
    poses_from_fixes,
    read_positions,
)
from twaa_uwb_localization.files.logs.tum import read_tum
from twaa_uwb_localization.files.run_parts import NONE, Recording, by_body, is_bag
from twaa_uwb_localization.files.site import read_draft
from twaa_uwb_localization.files.tables.columns import has_columns
from twaa_uwb_localization.records import Bearings, BearingStatus, Fixes, Trajectory
from twaa_uwb_localization.site import Site

RUN, POSITIONS, BEARINGS, FRAMES = "ranges", "positions", "bearings", "frames"
_COLUMNS = {RUN: ("time", "anchor"), POSITIONS: ("time", "x", "y", "z"), BEARINGS: ("time", "angle")}


@dataclass
class Inputs:
    estimates: dict[str, dict[str, Fixes] | Bearings]  # by label
    site: Site = field(default_factory=lambda: Site(anchors={}, bodies={}))
    recording: Recording | None = None
    frames: Path | None = None  # a frames file, or the bag or run that has some
    truth: dict[str, Trajectory] = field(default_factory=dict)
    true_bearings: Bearings | None = None
    files: list[Path] = field(default_factory=list)
    description: str = ""

    def comparison(self) -> Comparison:
        """With every result that was recorded or given."""
        comparison = Comparison(self.site, self.truth, self.true_bearings)
        if run := self.recording:
            comparison.add_ranges("raw", run.ranges)
            comparison.add_positions("recorded", run.outputs.fixes)
            if run.outputs.corrected:
                comparison.add_ranges("corrected", run.outputs.corrected)
            if run.bearings:
                comparison.add_bearings("recorded", run.bearings)
            if run.outputs.fused_bearings:
                comparison.add_bearings("fused", run.outputs.fused_bearings, fused=True)
        for label, estimate in self.estimates.items():
            if isinstance(estimate, Bearings):
                comparison.add_bearings(label, estimate)
            else:
                comparison.add_positions(label, estimate)
        return comparison


def read_inputs(
    paths: Sequence[Path],
    truths: Sequence[str],
    site: Path | None,
    read_run: Callable[[Path, list[str]], Recording],
    layout: Layout | None,
    starts_with_run: bool,
) -> Inputs:
    """`read_run` takes the recording's path and the sources of its true poses.

    `layout` is that of the files of positions.
    With `starts_with_run`, the first path is the recording, whatever its header.
    """
    kinds = {paths[0]: RUN} if starts_with_run else {}
    kinds |= {path: kind_of(path, site, layout) for path in paths if path not in kinds}
    paths, truths = _with_truth_apart(list(paths), list(truths), set(kinds.values()))
    kinds = {path: kinds.get(path, RUN) for path in paths}
    runs, frames = ([path for path in kinds if kinds[path] == kind] for kind in (RUN, FRAMES))
    if len(runs) > 1 or len(frames) > 1:
        raise InputError(f"evaluate one recording at a time, not {' and '.join(map(str, runs + frames))}")
    inputs = Inputs({})
    angles = [Path(source) for source in truths if _holds_angles(Path(source))]
    poses = [source for source in truths if Path(source) not in angles]

    if runs:
        inputs.recording = run = read_run(runs[0], poses)
        inputs.site, inputs.truth, inputs.true_bearings = run.site, run.truth, run.outputs.true_bearings
        inputs.files += run.inputs
        time = run.ranges.time if len(run.ranges.time) or not run.tdoa else run.tdoa.time
        layout = layout and replace(layout, span=(time[0], time[-1]) if len(time) else None)
        frames += runs * run.outputs.has_frames
    estimates = {path: kind for path, kind in kinds.items() if kind in (POSITIONS, BEARINGS)}
    inputs.estimates = _read_estimates(estimates, layout)
    if not runs:
        inputs.site = read_draft(site) if site else inputs.site
        _read_true_poses(inputs, poses, layout)
    inputs.frames = frames[0] if frames else None
    if source := next((path for path in [*angles, *frames] if not is_bag(path)), None):
        inputs.true_bearings = _read_true_bearings(source) or inputs.true_bearings
    inputs.files += [*paths, *angles, *filter(None, [site])]
    against = f", against {', '.join(_name(source) for source in truths)}" if truths else ""
    inputs.description = ", ".join(map(_name, paths)) + against
    return inputs


def kind_of(path: Path, site: Path | None = None, layout: Layout | None = None) -> str:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir() or is_bag(path):
        return RUN
    if kind := {".npz": FRAMES, ".tum": POSITIONS}.get(path.suffix.lower()):
        return kind
    if is_positions_table(path, layout) and not has_columns(path, ("anchor", "range")):
        return POSITIONS
    for kind, columns in _COLUMNS.items():
        if has_columns(path, columns):
            return kind
    if site and has_columns(path, ["time"]):  # a column for each anchor
        return RUN
    headers = "; ".join(f"{','.join(columns)} for {kind}" for kind, columns in _COLUMNS.items())
    raise InputError(f"{path} is no bag, .tum or .npz, and has none of these headers: {headers}{POSE_ADVICE}")


def _with_truth_apart(paths: list[Path], truths: list[str], kinds: set[str]) -> tuple[list[Path], list[str]]:
    """Accept `ESTIMATE TRUTH`, and `ESTIMATE --truth RUN`."""
    if len(paths) > 1 and not truths and kinds <= {POSITIONS, BEARINGS}:
        return paths[:-1], [str(paths[-1])]
    if len(truths) == 1 and RUN not in kinds:
        truth = Path(truths[0])
        if truth.is_dir() or is_bag(truth):
            return [*paths, truth], []
    return paths, truths


def _holds_angles(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".npz" or has_columns(path, _COLUMNS[BEARINGS]))


def _name(source: Path | str) -> str:
    """A report gets passed on, so it names files without their folders."""
    return Path(source).resolve().name if Path(source).exists() else str(source)


def _read_estimates(kinds: dict[Path, str], layout: Layout | None) -> dict[str, dict[str, Fixes] | Bearings]:
    stems = Counter([*(path.stem for path in kinds), "recorded"])
    return {
        path.name if stems[path.stem] == 1 else str(path): (
            read_bearings(path) if kind == BEARINGS else read_positions(path, layout)
        )
        for path, kind in kinds.items()
    }


def _read_true_poses(inputs: Inputs, sources: list[str], layout: Layout | None) -> None:
    """From .tum files, or from a positions CSV, which may hold several bodies."""
    named = {body for fixes in inputs.estimates.values() if isinstance(fixes, dict) for body in fixes}
    bodies = sorted(named - {""}) or list(inputs.site.bodies) or [""]
    only = Path(sources[0]) if len(bodies) > 1 and len(sources) == 1 else None
    if only and only.is_file() and is_positions_table(only, layout):
        sources = [f"{body}={only}" for body in bodies]
    tables: dict[Path, dict[str, Fixes]] = {}
    for body, source in by_body(sources, bodies, "--truth").items():
        if source == NONE:
            continue
        inputs.files.append(path := Path(source))
        if not is_positions_table(path, layout):
            inputs.truth[body] = read_tum(path, layout, positions_suffice=True)
            continue
        fixes = tables[path] = tables.get(path) or read_positions(path, layout)
        if own := fixes.get(body) or (len(fixes) == len(bodies) == 1 and next(iter(fixes.values()))):
            inputs.truth[body] = poses_from_fixes(own)


def _read_true_bearings(path: Path) -> Bearings | None:
    if kind_of(path) == BEARINGS:
        return read_bearings(path)
    frames = read_frames(path)
    if frames.angle is None:
        return None
    status = np.where(np.isnan(frames.angle), BearingStatus.NO_SIGNAL, BearingStatus.TRACKING)
    exact = np.zeros(len(status))
    return sorted_bearings(Bearings(frames.time, frames.body, frames.gateway, frames.angle, exact, status))
