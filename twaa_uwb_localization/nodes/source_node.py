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
MOST_REPORTS = 15  # from each node; with remapped topics, the matches may never add up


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
        self._latest: dict[str, dict[str, str]] = {}  # each awaited node's values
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
        return [node for node in self._awaited if not self._reports[node]]

    def _all_matched(self) -> bool:
        """Whether each publisher knows all its readers. Until it does, they lose what it sends."""
        readers: Counter[str] = Counter()
        matches = [(item.topic_name, item.get_subscription_count()) for item in self.publishers]
        for values in self._latest.values():
            for key, value in values.items():
                match key.split():
                    case ["received", topic]:
                        readers[self.resolve_topic_name(topic)] += 1
                    case ["subscribers", topic]:
                        matches.append((self.resolve_topic_name(topic), int(value)))
        waited_long = all(count >= MOST_REPORTS for count in self._reports.values())
        return waited_long or all(count >= readers[topic] for topic, count in matches)

    def _on_report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if (node := status.name.partition(":")[0]) in self._awaited:
                self._reports[node] += 1
                self._latest[node] = {item.key: item.value for item in status.values}

    def _start_if_ready(self) -> None:
        has_time = self._clock_out or self.now()  # simulated time reads 0 until it starts
        if has_time and not self._absent() and self._all_matched():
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
