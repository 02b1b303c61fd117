import numpy as np

from twaa_uwb_localization.site import FREE, OCCUPIED, Map

CELL, BORDER = 0.1, 3.0


def drawing(length, width, walls=(), gaps=(), outer=True):
    """Walls and gaps are boxes: x0, y0, x1, y1. The outer wall lies just outside the length and width."""
    cells = np.full([round((side + 2 * BORDER) / CELL) for side in (width, length)], FREE, np.int8)
    shell = [((-0.2, -0.2, length + 0.2, width + 0.2), OCCUPIED), ((0, 0, length, width), FREE)] * outer
    for box, value in [*shell, *((box, OCCUPIED) for box in walls), *((box, FREE) for box in gaps)]:
        cells[window(*box)] = value
    return Map(cells, CELL, (-BORDER, -BORDER, 0.0))


def window(*box):
    x0, y0, x1, y1 = (round((value + BORDER) / CELL) for value in box)
    return slice(y0, y1), slice(x0, x1)
