"""The data sets of Wi-Fi round-trip times. Their truth has no orientation."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from clones import Clone
from run_folder import CENTRED_TAG, range_table, save_run, site_of
from scipy.io import loadmat
from tracks import upright

RTT_ANCHORS = {  # the laboratory's, from the set's spreadsheets
    1: (0.495, 15.47, 0),
    2: (0.495, 20.607, 0),
    5: (18.135, 20.607, 0),
    6: (17.359, 14.603, 0),
    7: (22.874, 19.093, 0),
    8: (10.325, 21.827, 0),
}
INTEL_PLAN_ROWS = slice(400, 1664)  # of the drawing's 2048, those that show the office
INTEL_INK = 110  # of 255 in green: walls are drawn darker than this


def intel(clone: Clone, walk: str, folder: Path) -> None:
    """The height is the truth's. The walks share one office."""
    rows = np.loadtxt(clone.open(f"FtmPE/data/{walk}/{walk}.csv"), delimiter=",")
    site = site_of({int(row[8]): row[5:8] for row in rows}, CENTRED_TAG, [rows[0, 3]] * 2)
    ranges = range_table(rows[:, 0], rows[:, 8].astype(int), rows[:, 4])
    save_run(folder, site, upright(rows[:, 0], rows[:, 1:4]), ranges)
    _save_intel_map(clone, folder)


def _save_intel_map(clone: Clone, folder: Path) -> None:
    """The floor plan's darkest ink, at half its resolution, as a Nav2 map."""
    source = clone.open("FtmPE/data/Office1_80MHz/Office1_80MHz_VenueFile.mat")
    venue = loadmat(source, simplify_cells=True)["cfgVenue"]
    pixel = float(np.ptp(venue["xMinMax"])) / 2047
    ink = venue["I"][INTEL_PLAN_ROWS, :, 1] < INTEL_INK
    wall = ink.reshape(-1, 2, 1024, 2).mean(axis=(1, 3)) >= 0.5
    pixels = np.where(wall[::-1], 0, 254).astype(np.uint8).tobytes()
    (folder / "map.pgm").write_bytes(f"P5\n1024 {len(wall)}\n255\n".encode() + pixels)
    corner = [venue["xMinMax"][0], venue["yMinMax"][0] + INTEL_PLAN_ROWS.start * pixel, 0]
    placing = {"resolution": round(2 * pixel, 6), "origin": np.round(corner, 3).tolist()}
    shades = {"negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
    (folder / "map.yaml").write_text(yaml.safe_dump({"image": "map.pgm"} | placing | shades))


def rtt(clone: Clone, path: str, folder: Path) -> None:
    """A phone that moves at under 0.1 m/s between surveyed points, in a plane."""
    rows = pd.read_csv(clone.open(f"raw_data/{path}.csv"))
    time, place = rows.iloc[:, 0].to_numpy() / 1000, rows.filter(like="Ground Truth").to_numpy()
    if place.shape[1] == 1:
        place = np.array([json.loads(cell) for cell in place[:, 0]])
    ranges = []
    for anchor in RTT_ANCHORS:
        true, heard = (rows[f"AP{anchor} {kind} Distance (m)"].to_numpy() for kind in ("True", "RTT"))
        ranges.append(range_table(time, anchor, heard)[(true > 0) & (heard != 0)])
    save_run(folder, site_of(RTT_ANCHORS, CENTRED_TAG, (0, 0)), upright(time, place), pd.concat(ranges))
