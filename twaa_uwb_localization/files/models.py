"""Model files: ONNX, with a kind and a format version in their metadata."""

from pathlib import Path

from twaa_uwb_localization.doa.design import ArrayDesign
from twaa_uwb_localization.doa.settings import DoaSettings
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


def doa_folder(settings: DoaSettings) -> Path:
    return Path(settings.models).expanduser() if settings.models else shipped_models()


def doa_model_path(folder: Path, design: ArrayDesign, method: str) -> Path:
    return folder / f"doa-{design.elements}x{design.spacing[0]:g}-{design.spacing[1]:g}-{method}.onnx"


def load_doa_models(settings: DoaSettings) -> list[Network]:
    """Every model of the method in the settings' folder, for whichever array."""
    if settings.method == "root_music":
        return []
    folder = doa_folder(settings)
    paths = sorted(folder.glob(f"*-{settings.method}.onnx"))
    if not paths:
        cause = f"holds no {settings.method} model" if folder.is_dir() else "is not a folder of models"
        raise InputError(f"{folder} {cause}: `twaa-uwb train --out DIR` writes them")
    return [load_model(path, f"doa_{settings.method}") for path in paths]
