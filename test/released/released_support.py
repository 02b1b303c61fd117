"""Reading what the commands write and print, without the package's own readers."""

import csv
import re

import numpy as np


def column(path, name, kind=float):
    with path.open() as file:
        return np.array([kind(row[name] or "nan") for row in csv.DictReader(file)])


def figures(table, row):
    """The lengths or angles in the row that starts with these words."""
    (line,) = [line for line in table.splitlines() if " ".join(line.split()).startswith(row + " ")]
    return [float(number) for number in re.findall(r"(-?[\d.]+) (?:m|deg)\b", line)]


def position_error(path, truth):
    """The median over one fix a round."""
    errors = np.column_stack([column(path, axis) for axis in "xyz"]) - truth[::2, 1:4]
    return np.median(np.linalg.norm(errors, axis=1))


def bearing_error(path, truth):
    """The median in degrees, where most frames with a signal have a bearing."""
    errors = column(path, "angle") - truth
    assert np.isfinite(errors).sum() > 0.7 * np.isfinite(truth).sum()
    return np.degrees(np.nanmedian(np.abs(errors)))
