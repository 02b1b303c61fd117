"""What the ranging and solver nodes share: each body's ranges, in order, held until they need not wait."""

import math
from collections import deque
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.estimation.rows import blank_ranges
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.nodes.base.node import BaseNode
from twaa_uwb_localization.nodes.inputs.sites import load_site, served
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.messages.rows import RowReader
from twaa_uwb_localization.nodes.settings import SiteSettings
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.transforms import CLOCK_JUMP

MOST_WAITING = 4096  # messages of one body
SILENCE = 3.0  # s, or as many times the tag's usual pause


class Arrival(NamedTuple):
    time: float  # its stamp
    arrived: float  # on the steady clock
    message: Any  # Ranges or Tdoa
    rows: Records


@dataclass
class Inbox:
    waiting: deque[Arrival] = field(default_factory=deque)
    newest: float = -math.inf  # stamp
    last_arrival: float = -math.inf
    pauses: deque[float] = field(default_factory=lambda: deque([0.0], 2))  # the last ones of over a second


class StageNode(BaseNode):
    """A wait ends once later stamps pass its bound, or after that long on the steady clock if none come."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        chosen = self.read_settings(SiteSettings)
        self.whole_site = load_site(chosen)
        self.site = served(self.whole_site, chosen)
        bodies = self.site.bodies
        self.ranged = [name for name, body in bodies.items() if body.tags and self.site.anchors]
        placed = {*self.ranged, *(name for name, body in bodies.items() if body.external_topic)}
        if not placed:
            raise InputError(f"{chosen.site} needs anchors, and a body with a tag; or an external_topic")
        self.reader = RowReader(self.whole_site)
        self.inboxes = {name: Inbox() for name in bodies if name in placed}
        self._held: set[str] = set()  # the bodies with ranges waiting
        self._started = math.inf
        self.every(0.05, self.tick)

    def read_rows(self, message: Any) -> Records:
        raise NotImplementedError

    def must_wait(self, body: str, arrival: Arrival, waited: float) -> bool:
        raise NotImplementedError

    def process(self, body: str, arrival: Arrival) -> None:
        raise NotImplementedError

    def restart(self, body: str) -> None:
        """Forget a body's past, as when the clock has jumped back."""
        self.release(body, everything=True)
        self.inboxes[body].newest = -math.inf

    def on_ranges(self, message: Any) -> None:
        body = self.reader.body(message)
        if not (inbox := self.inboxes.get(body)):
            return  # another process serves it
        if strangers := self.reader.drop_strangers(message):
            self.health.counts["ranges to unknown anchors"] += len(strangers)
            self.warn("unknown anchor", f"the site has no anchor {strangers[0][:40]!r}")
        if not (message.header.stamp.sec or message.header.stamp.nanosec):
            message.header.stamp = self.get_clock().now().to_msg()
        rows, time, now = self.read_rows(message), convert.seconds(message.header.stamp), monotonic()
        if time < inbox.newest - CLOCK_JUMP:
            self.health.counts["clock jumps"] += 1
            self.restart(body)
        if 1 < now - inbox.last_arrival < math.inf:
            inbox.pauses.append(now - inbox.last_arrival)
        inbox.newest, inbox.last_arrival = max(inbox.newest, time), now
        inbox.waiting.append(Arrival(time, now, message, rows))
        self.release(body)

    def release(self, body: str, everything: bool = False) -> None:
        inbox = self.inboxes[body]
        while inbox.waiting:
            first = inbox.waiting[0]
            waited = max(inbox.newest - first.time, monotonic() - first.arrived)
            if not everything and len(inbox.waiting) < MOST_WAITING and self.must_wait(body, first, waited):
                self._held.add(body)
                return
            self.process(body, inbox.waiting.popleft())
        self._held.discard(body)

    def release_held(self) -> None:
        for body in list(self._held):
            self.release(body)

    def tick(self) -> None:
        self.release_held()

    def silent_bodies(self) -> list[str]:
        now = monotonic()
        self._started = min(self._started, now)
        return [
            body
            for body, inbox in self.inboxes.items()
            if body in self.ranged
            and now - max(inbox.last_arrival, self._started) > SILENCE * max(1.0, min(inbox.pauses))
        ]

    def diagnose(self) -> None:
        silent = listed(self.silent_bodies())
        self.warn_while("silent bodies", silent and f"no ranges for {silent}")

    def close(self) -> None:
        for body in list(self._held):
            self.release(body, everything=True)


def practice_round(site: Site) -> Records:
    """Ranges to run through a spare stage, so that Numba compiles before the real ones come."""
    anchors = np.array([anchor.position for anchor in site.anchors.values()])[:8]
    rows = blank_ranges(len(anchors))
    rows["anchor"] = np.arange(len(anchors))
    rows["range"] = np.linalg.norm(anchors - anchors.mean(axis=0), axis=1)
    rows["ends_round"][-1] = True
    return rows
