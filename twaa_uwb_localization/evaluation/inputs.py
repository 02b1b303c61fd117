"""Sorting the files given to `evaluate` into a run, estimates and a truth, by what they hold."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.evaluation.comparison import Comparison
from twaa_uwb_localization.files.bearings import read_bearings, sorted_bearings
from twaa_uwb_localization.files.frames import read_frames
from twaa_uwb_localization.files.positions import poses_from_fixes, read_positions
from twaa_uwb_localization.files.run_parts import NONE, by_body, is_bag
from twaa_uwb_localization.files.tables import has_columns
from twaa_uwb_localization.files.tum import read_tum
from twaa_uwb_localization.records import Bearings, BearingStatus, Fixes, Trajectory

RUN, POSITIONS, BEARINGS, FRAMES = "run", "positions", "bearings", "frames"
Estimates = dict[str, dict[str, Fixes] | Bearings]  # by label

_COLUMNS = {RUN: ("time", "tag", "anchor"), POSITIONS: ("time", "x", "y", "z"), BEARINGS: ("time", "angle")}


def kind_of(path: Path) -> str:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir() or is_bag(path) or path.suffix == ".bag":
        return RUN
    if path.suffix.lower() == ".npz":
        return FRAMES
    if path.suffix.lower() == ".tum":
        return POSITIONS
    for kind, columns in _COLUMNS.items():
        if has_columns(path, columns):
            return kind
    headers = "; ".join(f"{','.join(columns)} for {kind}" for kind, columns in _COLUMNS.items())
    raise InputError(f"{path} is no bag, .tum or .npz, and its header has none of: {headers}")


def read_estimates(paths: Sequence[Path]) -> Estimates:
    """Each is labelled with its file's name, or with its whole path where names repeat."""
    stems = Counter(path.stem for path in paths)
    estimates: Estimates = {}
    for path in paths:
        label = path.stem if stems[path.stem] == 1 else str(path)
        estimates[label] = read_bearings(path) if kind_of(path) == BEARINGS else read_positions(path)
    return estimates


def add_estimates(comparison: Comparison, estimates: Estimates) -> None:
    for label, estimate in estimates.items():
        if isinstance(estimate, Bearings):
            comparison.add_bearings(label, estimate)
        else:
            comparison.add_positions(label, estimate)


def read_truths(sources: Sequence[str], estimates: Estimates) -> tuple[dict[str, Trajectory], list[Path]]:
    """True poses by body where there is no run to ask, and the files that they came from."""
    bodies = sorted(
        {body for fixes in estimates.values() if isinstance(fixes, dict) for body in fixes} - {""}
    )
    if len(sources) == 1 and Path(sources[0]).exists():
        named = read_positions(Path(sources[0])) if Path(sources[0]).suffix.lower() == ".csv" else {}
        if len(named) > 1:
            return {body: poses_from_fixes(fixes) for body, fixes in named.items()}, [Path(sources[0])]
    files = {
        body: Path(file) for body, file in by_body(sources, bodies or [""], "--truth").items() if file != NONE
    }
    return {body: _poses(file, body) for body, file in files.items()}, list(files.values())


def _poses(path: Path, body: str) -> Trajectory:
    if path.suffix.lower() != ".csv":
        return read_tum(path)
    fixes = read_positions(path)
    if len(fixes) > 1 and body not in fixes:
        raise InputError(f"{path} has no body {body!r}")
    return poses_from_fixes(fixes.get(body) or fixes.popitem()[1])


def read_true_bearings(path: Path) -> Bearings | None:
    """From a bearings file, or from the `angle` of a frames file."""
    if kind_of(path) == BEARINGS:
        return read_bearings(path)
    frames = read_frames(path)
    if frames.angle is None:
        return None
    status = np.where(np.isnan(frames.angle), BearingStatus.NO_SIGNAL, BearingStatus.TRACKING)
    exact = np.zeros(len(status))
    return sorted_bearings(Bearings(frames.time, frames.body, frames.gateway, frames.angle, exact, status))
