"""An output's name must not promise another format or content than the one that is written."""

from argparse import Namespace
from pathlib import Path

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import STANDARD_OUTPUT

_PAGE, _FOLDER = (".html", ".htm"), ()
WRITES: dict[str, dict[str, tuple[str, ...]]] = {  # by command and flag; a folder has no suffix
    "locate": {"out": (".csv", ".tum"), "visits": (".csv",)},
    "doa": {"out": (".csv",)},
    "listen": {"out": (".csv",)},
    "track": {"out": (".csv",), "log": (".csv",)},
    "calibrate": {"out": (".onnx",), "report": _PAGE},
    "evaluate": {"out": _PAGE},
    "plan": {"out": (".yaml", ".yml")},
    "survey": {"out": (".yaml", ".yml")},
    "simulate": {"out": _FOLDER},
    "train": {"out": _FOLDER},
    "demo": {"out": _FOLDER},
}
STREAMING = ("locate", "doa")  # for these, - is standard output
_RUN_PARTS = {("listen", "out"): "ranges", ("track", "log"): "ranges"}  # the tables that a run may be given

# Any other suffix, such as .txt or .2, says nothing of the format.
_FORMATS = (
    "arrow bag bz2 csv db db3 doc docx feather geojson gif gpx gz h5 hdf5 htm html jpeg jpg json jsonl kitti "
    "kml kmz mat mcap md ndjson npy npz ods onnx parquet pb pcd pdf pickle pkl ply png pt pth sqlite svg tar "
    "tex toml tsv tum xls xlsx xml xz yaml yml zip zst"
)


def check_output_names(args: Namespace) -> None:
    for flag, own in WRITES.get(args.command, {}).items():
        if not (given := getattr(args, flag, None)):
            continue
        kind, suffix = f"a {' or '.join(own)} file" if own else "a folder", Path(given).suffix.lower()
        if str(given) == "-" and not (args.command in STREAMING and flag == "out"):
            raise InputError(f"--{flag} cannot be standard output: name {kind}")
        if suffix not in own and suffix[1:] in _FORMATS.split():
            raise InputError(f"--{flag} {given}: {args.command} writes {kind}, not {suffix}")
        if ".csv" in own:
            _check_run_part(Path(given), flag, _RUN_PARTS.get((args.command, flag)))


def prints_result(args: Namespace) -> bool:
    return args.command in STREAMING and str(args.out) in STANDARD_OUTPUT


def _check_run_part(path: Path, flag: str, own: str | None) -> None:
    from twaa_uwb_localization.files.run import part_of_run

    if (part := part_of_run(path) or part_of_run(path.resolve())) and part != own:
        raise InputError(f"--{flag} {path} would be taken for that run's {part}: choose another name")
