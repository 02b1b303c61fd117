import pytest
from saved_support import CLEAN, SITE

from twaa_uwb_localization.files.run import read_run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "site.yaml").write_text(SITE)
    (tmp_path / "ranges.csv").write_text(CLEAN)
    return tmp_path


@pytest.fixture
def read(folder):
    def read(text, **choices):
        (folder / "saved.txt").write_text(text)
        return read_run(folder / "saved.txt", **{"site": folder / "site.yaml"} | choices)

    return read
