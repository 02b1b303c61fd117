"""The bearings and fixes that a bag recorded."""

import math
from array import array
from typing import Any

import numpy as np

from twaa_uwb_localization.files.bags.collectors import Collector
from twaa_uwb_localization.files.bags.reader import Bag
from twaa_uwb_localization.files.fields.names import NameColumn
from twaa_uwb_localization.files.logs.bearings import sorted_bearings
from twaa_uwb_localization.records import Bearings, BearingStatus, Fixes, FixStatus
from twaa_uwb_localization.share import PACKAGE


class BearingCollector(Collector):
    TYPES = (f"{PACKAGE}/msg/Bearing",)

    def __init__(self, bag: Bag, topic: str) -> None:
        super().__init__(bag, topic)
        self._bodies, self._gateways, self._values = NameColumn(), NameColumn(), array("d")

    def add(self, message: Any) -> None:
        heard = BearingStatus(message.status) != BearingStatus.NO_SIGNAL
        self._values.extend(
            (message.angle if heard else math.nan, message.sigma, message.status, message.planar)
        )
        self._bodies.append(message.body)
        self._gateways.append(message.gateway)

    def bearings(self) -> Bearings:
        angle, sigma, status, planar = np.frombuffer(self._values).reshape(-1, 4).T
        bodies, gateways = self._bodies.texts(), self._gateways.texts()
        columns = (angle, sigma, status.astype(np.uint8), planar.astype(bool))
        return sorted_bearings(Bearings(self.clock.times(), bodies, gateways, *columns))


class FixCollector(Collector):
    TYPES = (f"{PACKAGE}/msg/Fix",)

    def __init__(self, bag: Bag, topic: str) -> None:
        super().__init__(bag, topic)
        self._values, self._floors, self._zones = array("d"), NameColumn(), NameColumn()

    def add(self, message: Any) -> None:
        rest = [message.yaw, message.yaw_sigma, FixStatus(message.status), message.resets]
        self._values.fromlist(message.position.tolist() + message.covariance.tolist() + rest)
        self._floors.append(message.floor)
        self._zones.append(message.zone)

    def fixes(self, body: str) -> Fixes:
        order = np.argsort(self.clock.times(), kind="stable")
        rows = np.frombuffer(self._values).reshape(-1, 16)[order]
        covariance, status = rows[:, 3:12].reshape(-1, 3, 3), rows[:, 14].astype(np.uint8)
        columns = (self.clock.times()[order], rows[:, :3], covariance, rows[:, 12], rows[:, 13], status)
        floor, zone = (
            each.texts()[order] if any(each.names) else None for each in (self._floors, self._zones)
        )
        return Fixes(body, *columns, resets=rows[:, 15].astype(int), floor=floor, zone=zone)
