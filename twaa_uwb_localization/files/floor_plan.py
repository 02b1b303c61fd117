"""A floor plan: a Nav2 map, or any image with a scale."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.maps import as_pose, in_eight_bits, open_image, read_description
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import OCCUPIED, UNKNOWN, Map

LONGEST_SIDE = 4096  # pixels that a phone can still draw


class FloorPlan(NamedTuple):
    pixels: NDArray[np.uint8]  # RGB or RGBA, top row first
    size: tuple[float, float]  # m
    corner: Floats  # x and y of the lower left one
    yaw: float


def read_floor_plan(name: str, scale: float = 0.0, origin: str = "") -> FloorPlan | None:
    """`scale` is in metres per pixel. A map states its own, and its origin."""
    path, negate = Path(name).expanduser(), False
    is_map = path.suffix.lower() in (".yaml", ".yml")
    if (scale or origin) and (is_map or not name):
        raise InputError("floor_scale and floor_origin are for a floor plan that is a bare image")
    if not name:
        return None
    if is_map:
        file, scale, pose, negate, *_ = read_description(path)
    elif not scale:
        raise InputError(f"{path} needs a floor_scale: the size of a pixel, in metres")
    else:
        file, pose = path, as_pose(origin.replace(",", " ").split() or ["0", "0"], "floor_origin")
    image, (width, height) = _read_image(file)
    pixels = np.asarray(ImageOps.invert(image) if negate else image)
    return FloorPlan(pixels, (width * scale, height * scale), np.array(pose[:2]), pose[2])


def plan_of(grid: Map) -> FloorPlan:
    """Its walls on nothing, so that a floor does not hide the one below."""
    opacity = np.zeros(256, np.uint8)
    opacity[: OCCUPIED + 1], opacity[UNKNOWN] = np.linspace(0, 200, OCCUPIED + 1), 20
    ink = Image.fromarray(opacity[grid.cells[::-1]])
    ink.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    pixels = np.zeros((ink.height, ink.width, 4), np.uint8)
    pixels[..., 3], (rows, columns), (x, y, yaw) = np.asarray(ink), grid.cells.shape, grid.origin
    return FloorPlan(pixels, (columns * grid.resolution, rows * grid.resolution), np.array([x, y]), yaw)


def _read_image(file: Path | io.BytesIO) -> tuple[Image.Image, tuple[int, int]]:
    """On white, and no larger than a browser can draw; with its full size."""
    with open_image(file) as opened:
        image: Any = ImageOps.exif_transpose(opened)
    size = image.size
    image = in_eight_bits(image).convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"), size
