"""What the simulator and the player share: publishing a timeline of messages, once its readers are up."""

from collections import Counter
from collections.abc import Iterator
from time import monotonic
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock

from twaa_uwb_localization.nodes import convert, qos
from twaa_uwb_localization.nodes.base import BaseNode
from twaa_uwb_localization.nodes.processes import STARTED
from twaa_uwb_localization.nodes.settings import SourceSettings, names
from twaa_uwb_localization.transforms import CLOCK_JUMP

TICK = 0.005  # s
LONGEST_PAUSE = 60.0  # s; a longer gap in a bag is skipped
REPORTS_AWAITED = 2  # a second after the last node is up, they have all discovered each other


class Event(NamedTuple):
    time: float
    publisher: Publisher
    message: Any


class SourceNode(BaseNode):
    """With `publish_clock` the node makes the time; without, it follows its ROS clock."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        settings = self.read_settings(SourceSettings)
        self._rate = settings.rate
        prefix = self.get_namespace().strip("/")
        self._awaited = [f"{prefix}/{node}".lstrip("/") for node in names(settings.wait_for)]
        self._reports: Counter[str] = Counter()
        self._clock_out: Publisher | None = None
        self._events: Iterator[Event] = iter(())
        self._next: Event | None = None
        self._time = self._origin = self._began = 0.0

    def timeline(self, now: float) -> Iterator[Event] | None:
        """The next run of messages, in order of time; None to end."""
        raise NotImplementedError

    def begin(self, publish_clock: bool) -> None:
        if publish_clock:
            self._clock_out = self.publisher(Clock, "/clock", qos.NEWEST)
        if self._awaited:
            self.subscribe(DiagnosticArray, "/diagnostics", self._on_report, qos.NEWEST)
        self._starter = self.every(0.1, self._start_if_ready)

    def diagnose(self) -> None:
        self.health.values["waiting for"] = ", ".join(self._absent()) or "nothing"

    def _absent(self) -> list[str]:
        return [node for node in self._awaited if self._reports[node] < REPORTS_AWAITED]

    def _on_report(self, report: DiagnosticArray) -> None:
        senders = {status.name.partition(":")[0] for status in report.status}
        self._reports.update(senders.intersection(self._awaited))

    def _start_if_ready(self) -> None:
        if not self._absent() and (self._clock_out or self.now()):  # simulated time reads 0 until it starts
            self._starter.cancel()
            self.get_logger().info(STARTED)
            self._restart()
            self.every(TICK, self._tick)

    def _restart(self) -> None:
        events = self.timeline(self.now())
        self._events = events or iter(())
        self._next = next(self._events, None)
        if self._next is None:
            self.finish()
        else:
            self._time = self._origin = self._next.time if self._clock_out else self.now()
            self._began = monotonic()

    def _tick(self) -> None:
        now = self._origin + (monotonic() - self._began) * self._rate if self._clock_out else self.now()
        if self.finished:
            return
        if self._next is None or now < self._time - CLOCK_JUMP:
            self._restart()
            return
        if self._clock_out and self._next.time > self._time + LONGEST_PAUSE:
            now = self._time = self._origin = self._next.time
            self._began = monotonic()
        self._time = min(now, self._time + 20 * TICK * self._rate)  # a late tick catches up in steps
        if self._clock_out:
            self._clock_out.publish(Clock(clock=convert.stamp(self._time)))
        while self._next and self._next.time <= self._time:
            self._next.publisher.publish(self._next.message)
            self.health.counts["published"] += 1
            self._next = next(self._events, None)
