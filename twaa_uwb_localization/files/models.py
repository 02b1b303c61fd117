"""Model files: ONNX, with a kind and a format version in their metadata."""

from pathlib import Path

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import replacing
from twaa_uwb_localization.learning.graph import FORMAT_VERSION, Network
from twaa_uwb_localization.share import share_folder

MAX_BYTES = 256 * 2**20


def shipped_models() -> Path:
    """The folder of the models that come with the package."""
    return share_folder() / "models"


def save_model(path: Path, network: Network) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(network.onnx)


def load_model(path: Path, kind: str) -> Network:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a model file is at most {MAX_BYTES >> 20} MB")
    network = Network(path.read_bytes())
    try:
        found, version = network.metadata["kind"], int(network.metadata["format_version"])
    except Exception as error:  # onnxruntime's errors share no other base
        raise InputError(f"{path}: not a model written by `train` or `calibrate`, or damaged") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: model format {version} needs a newer release; this reads {FORMAT_VERSION}")
    if found != kind:
        raise InputError(f"{path}: this is a {found} model, where a {kind} model is needed")
    return network
