"""Occupancy grids, stored and read as by Nav2's map server: a YAML file and the image that it names."""

import base64
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import replacing
from twaa_uwb_localization.files.tables.text import open_text
from twaa_uwb_localization.site import FREE, OCCUPIED, UNKNOWN, Map, Vector

MOST_CHARACTERS = 10_000  # of a map's YAML
MOST_CELLS = 64_000_000
LONGEST_SIDE = 32_000  # cells
MOST_AREA = 1e6  # m²
MOST_OF_A_SITE = 4  # times the cells and the area of one map
FORMATS = ("PNG", "PPM", "JPEG", "BMP", "GIF", "TIFF", "WEBP")  # PPM includes PGM

_PACKED = "data:image/png;base64,"
_MODES = ("trinary", "scale", "raw")
_TRUTHS = dict.fromkeys(("1", "true", "yes", "y", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "off"), False
)
_OCCUPIED_THRESH, _FREE_THRESH = 0.65, 0.196  # these read the three greys of a saved map rightly
_GREYS = {FREE: 254, UNKNOWN: 205, OCCUPIED: 0}


class Description(NamedTuple):
    """What a map's YAML says."""

    image: Path | io.BytesIO
    resolution: float
    origin: Vector
    negate: bool
    mode: str
    free_thresh: float
    occupied_thresh: float


def read_map(path: Path, others: Sequence[Map] = ()) -> Map:
    """`others` are the site's maps so far, which count towards its limit."""
    return replace(_grid(read_description(path), path, others), path=path.parent.resolve() / path.name)


def map_of(keys: Any, source: object, folder: Path | None, others: Sequence[Map] = ()) -> Map:
    """From the keys of a map's YAML, as text."""
    return _grid(_description(keys, source, folder), source, others)


def write_map(path: Path, plan: Map) -> None:
    """The YAML, and a PNG of the same name."""
    picture, (keys, png) = path.with_suffix(".png"), _encoded(plan)
    with replacing(picture) as scratch:
        scratch.write_bytes(png)
    with replacing(path) as scratch:
        text = yaml.safe_dump({"image": picture.name, **keys}, sort_keys=False, default_flow_style=None)
        scratch.write_text(text, encoding="utf-8")


def packed(plan: Map) -> dict[str, Any]:
    """The keys of its YAML, with the image in place of a path."""
    keys, png = _encoded(plan)
    return {**keys, "image": _PACKED + base64.b64encode(png).decode()}


def located(name: str, folder: Path | None) -> Path:
    if folder is None:
        raise InputError(f"only a site file can name a file such as {name[:80]!r}")
    if not name.strip() or not name.isprintable():
        raise InputError(f"{name[:80]!r} is not the path of a file")
    return folder / expanduser(name.strip().replace("\\", "/"))


def read_description(path: Path) -> Description:
    if path.suffix.lower() in (".pgm", ".png", ".jpg", ".jpeg", ".bmp"):
        raise InputError(f"{path} is a bare image: name the map's YAML, with image, resolution and origin")
    with _readable(path), open_text(path) as file:
        text = file.read(MOST_CHARACTERS + 1)
    try:
        keys = yaml.load(text, yaml.BaseLoader) if len(text) <= MOST_CHARACTERS else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise InputError(f"{path}, line {line + 1}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        keys = None
    return _description(keys, path, path.parent)


def as_pose(words: Any, name: str) -> Vector:
    try:
        numbers = [_float(word) for word in words] if isinstance(words, list) else []
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3) or not math.isfinite(sum(numbers)):
        raise InputError(f"{name} must be x and y in metres, and optionally a yaw in radians")
    return numbers[0], numbers[1], [*numbers, 0.0][2]


@contextmanager
def open_image(file: Path | io.BytesIO) -> Iterator[Image.Image]:
    """Its size is known at once. Its pixels are read when the block uses them."""
    name = file if isinstance(file, Path) else "the map's image"
    with _readable(name), file.open("rb") if isinstance(file, Path) else file as stream:
        try:
            with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
                yield Image.open(stream, formats=FORMATS)
        except InputError:
            raise
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise InputError(f"{name} has over {MOST_CELLS:,} pixels: scale it down") from None
        except (OSError, ValueError, SyntaxError):
            raise InputError(f"{name} is not a whole image in a format such as PNG, PGM or JPEG") from None


def in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip 16 bits."""
    return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if image.mode.startswith("I") else image


@contextmanager
def _readable(name: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


def _float(word: object) -> float:
    return float(word.replace("\N{MINUS SIGN}", "-")) if isinstance(word, str) else math.nan


def _description(keys: Any, source: object, folder: Path | None) -> Description:
    keys = {key.lower(): value for key, value in keys.items()} if isinstance(keys, dict) else {}
    if missing := [key for key in ("image", "resolution", "origin") if not keys.get(key)]:
        raise InputError(f"{source} is not a Nav2 map: it states no {' or '.join(missing)}")

    def word(key: str, default: object = "") -> str:
        if not isinstance(text := keys.get(key) or str(default), str):
            raise InputError(f"{source}: {key} must be a single value")
        return text

    def number(key: str, least: float, most: float, default: object = "") -> float:
        with suppress(ValueError):
            if least <= (value := _float(word(key, default))) <= most:
                return value
        raise InputError(
            f"{source}: {key} must be a number from {least:g} to {most:g}, not {word(key)[:40]!r}"
        )

    mode, negate = word("mode", _MODES[0]).lower(), word("negate", 0).lower()
    if mode not in _MODES:
        raise InputError(f"{source}: mode must be trinary, scale or raw, not {mode[:40]!r}")
    if negate not in _TRUTHS:
        raise InputError(f"{source}: negate must be 0 or 1, not {negate[:40]!r}")
    free, occupied = (
        number("free_thresh", 0, 1, _FREE_THRESH),
        number("occupied_thresh", 0, 1, _OCCUPIED_THRESH),
    )
    resolution, origin = number("resolution", 1e-4, 100), as_pose(keys["origin"], f"{source}: origin")
    name = word("image")
    try:
        packed = name.startswith(_PACKED) and io.BytesIO(base64.b64decode(name.removeprefix(_PACKED)))
    except ValueError:
        raise InputError(f"{source}: its image is damaged") from None
    return Description(
        packed or located(name, folder), resolution, origin, _TRUTHS[negate], mode, free, occupied
    )


def _grid(stated: Description, source: object, others: Sequence[Map]) -> Map:
    with open_image(stated.image) as image:
        _check_size(*image.size, stated.resolution, source, others)
        image = in_eight_bits(image)
        has_alpha = "A" in image.getbands() or "transparency" in image.info
        image = image.convert("RGBA") if has_alpha else image
        cells = _occupancies(stated)[np.asarray(image.convert("L"))[::-1]]
        if has_alpha and stated.mode != "raw":
            cells[np.asarray(image.getchannel("A"))[::-1] < 255] = UNKNOWN
    return Map(cells, stated.resolution, stated.origin)


def _check_size(width: int, height: int, resolution: float, source: object, others: Sequence[Map]) -> None:
    cells, area = width * height, width * height * resolution**2
    if cells > MOST_CELLS or max(width, height) > LONGEST_SIDE:
        limit = f"{MOST_CELLS:,} in all and {LONGEST_SIDE:,} a side"
        raise InputError(f"{source} has {width} x {height} cells, and the limit is {limit}: scale it down")
    if area > MOST_AREA:
        size = f"{width * resolution:.0f} x {height * resolution:.0f} m"
        raise InputError(
            f"{source} covers {size}, and the limit is {MOST_AREA / 1e6:g} km²: is its resolution in metres?"
        )
    cells += sum(plan.cells.size for plan in others)
    area += sum(plan.cells.size * plan.resolution**2 for plan in others)
    if cells > MOST_OF_A_SITE * MOST_CELLS or area > MOST_OF_A_SITE * MOST_AREA:
        limit = f"{MOST_OF_A_SITE * MOST_CELLS:,} cells or {MOST_OF_A_SITE * MOST_AREA / 1e6:g} km²"
        raise InputError(f"with {source}, the site's maps have over {limit}")


def _occupancies(stated: Description) -> NDArray[np.int8]:
    """Of each grey. Nav2 works in single precision, which decides a grey that lies on a threshold."""
    grey = np.arange(256, dtype=np.float32)
    if stated.mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)
    darkness = grey / 255 if stated.negate else 1 - grey / 255
    free, occupied = np.float32(stated.free_thresh), np.float32(stated.occupied_thresh)
    between = np.full(256, float(UNKNOWN))
    if stated.mode == "scale" and occupied > free:
        between = np.floor((darkness - free) / (occupied - free) * OCCUPIED + 0.5)
    return np.select([darkness <= free, darkness >= occupied], [FREE, OCCUPIED], between).astype(np.int8)


def _encoded(plan: Map) -> tuple[dict[str, Any], bytes]:
    """In the usual three greys if those can show it, and otherwise raw."""
    cells = np.asarray(plan.cells, np.int8)[::-1].view(np.uint8)
    is_trinary = not ((plan.cells > FREE) & (plan.cells < OCCUPIED)).any()
    greys = np.arange(256, dtype=np.uint8)
    if is_trinary:
        greys[list(_GREYS)] = list(_GREYS.values())
    Image.fromarray(greys[cells]).save(png := io.BytesIO(), "PNG")
    keys = {
        "mode": "trinary" if is_trinary else "raw",
        "resolution": float(plan.resolution),
        "origin": [float(number) for number in plan.origin],
        "negate": 0,
        "occupied_thresh": _OCCUPIED_THRESH,
        "free_thresh": _FREE_THRESH,
    }
    return keys, png.getvalue()
