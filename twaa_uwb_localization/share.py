"""Where models/, config/, launch/ and msg/ are, in any kind of install and without ROS."""

from pathlib import Path

PACKAGE = "twaa_uwb_localization"


def share_folder() -> Path:
    """The checkout that this module is in, or else share/ of the prefix that it is installed under."""
    above = Path(__file__).resolve().parents
    for folder in [above[1], *(prefix / "share" / PACKAGE for prefix in above)]:
        if (folder / "msg" / "Ranges.msg").is_file():
            return folder
    raise FileNotFoundError(f"share/{PACKAGE} is missing: install the package again")
