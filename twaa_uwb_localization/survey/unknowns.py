"""The unknowns of a survey, in one vector. The path comes first, as least_squares.py needs."""

import numpy as np

from twaa_uwb_localization.records import Ints


class Unknowns:
    """Where each unknown lies in the one vector."""

    def __init__(self, knots: int, anchors: int, tracks: int, tiles: int) -> None:
        self.size = 0
        self.path = self._block(knots, 4)  # x, y, z, and the yaw of the odometry's frame
        self.anchors = self._block(anchors, 3)
        self.offsets = self._block(anchors + 1)
        self.anchor_offset, self.common_offset = self.offsets[:-1], self.offsets[-1:]
        self.tag_offset = self._block(tracks)
        self.tag_height = self._block(tracks)
        self.odometry_scale = self._block(tracks)
        self.elevation_bias = self._block(1)
        self.power_bias = self._block(1)
        self.excess, self.excess_slope, self.own_excess = self._block(1), self._block(1), self._block(anchors)
        self.wall_delay = self._block(1)  # per metre of wall
        self.slab_delay = self._block(1)
        self.scale = self._block(1)
        self.anchor_height = self._block(1)  # the usual one, among anchors whose height is not given
        self.tile_delay = self._block(tiles)  # by which the walls of one place differ

    def _block(self, *shape: int) -> Ints:
        block = self.size + np.arange(np.prod(shape)).reshape(shape)
        self.size += block.size
        return block
