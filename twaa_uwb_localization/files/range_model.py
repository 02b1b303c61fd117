"""Range model files."""

from pathlib import Path

from twaa_uwb_localization.files.models import load_model
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.ranging.model import KIND


def read_range_model(path: Path) -> Network:
    return load_model(path, KIND)
