"""What every node shares: parameters, guarded subscriptions, diagnostics, start-up and shutdown."""

import gc
import logging
import math
import signal
import sys
import time
import traceback
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Literal

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.exceptions import InvalidTopicNameException
from rclpy.experimental import EventsExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription
from rclpy.task import Future
from rclpy.timer import Timer

from twaa_uwb_localization.errors import InputError, log_handler, one_line
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.base.diagnostics import WARN, Diagnostics
from twaa_uwb_localization.nodes.base.parameters import S, declare_settings
from twaa_uwb_localization.nodes.base.roll_call import answer_roll_calls
from twaa_uwb_localization.nodes.settings import QueueSettings
from twaa_uwb_localization.nodes.starting.processes import FAILED, REFUSED
from twaa_uwb_localization.settings import Spec

STEADY = Clock(clock_type=ClockType.STEADY_TIME)
FOREVER = 1e9  # s
REFUSALS = (
    InputError,
    OSError,
    InvalidTopicNameException,
    rclpy_implementation.RCLError,
    rclpy_implementation.RCLInvalidROSArgsError,
    rclpy_implementation.UnknownROSArgsError,
)


class BaseNode(Node):
    """A node that skips and counts bad input, and reports its health once a second."""

    drops_stale = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.health = Diagnostics()
        self.specs: dict[str, Spec] = {}  # of the parameters declared so far
        self.finished = False
        self.failure: Exception | None = None
        self._searches: list[Callable[[], None]] = []  # for topics whose type is not known yet
        self._diagnostics = self.publisher(DiagnosticArray, "/diagnostics", qos.NEWEST)
        self.every(1.0, self._report)

    def read_settings(self, settings: type[S]) -> S:
        self.specs |= settings.specs()
        return declare_settings(self, settings)

    def publisher(self, kind: type, topic: str, profile: QoSProfile = qos.STREAM) -> Publisher:
        return self.create_publisher(kind, topic, profile)

    def subscribe(
        self,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        profile: QoSProfile = qos.STREAM,
        *,
        raw: bool = False,
    ) -> None:
        """Count the messages, drop stale ones, and skip any for which `callback` raises InputError."""
        drops = self.drops_stale and profile is qos.STREAM
        max_delay = self.read_settings(QueueSettings).max_delay * 1e9 if drops else math.inf
        counts, received = self.health.counts, f"received {topic}"
        counts[received] += 0
        subscriptions: list[Subscription] = []  # the second, if any, is for best-effort publishers
        heard_once: OrderedDict[tuple[int, int], None] = OrderedDict()
        expected = math.inf  # sequence number; it tells nothing where several publishers take turns

        @self._for_executor
        def guarded(message: Any, info: dict[str, Any]) -> None:
            nonlocal expected
            number = info["publication_sequence_number"] or 0
            if len(subscriptions) > 1 and _is_second_copy((info["source_timestamp"], number), heard_once):
                return
            counts[received] += 1
            alone = subscriptions[-1].get_publisher_count() == 1
            if alone and number > expected:  # a queue has overflowed
                self._drop(topic, int(number - expected))
            expected = number + 1 if alone else math.inf
            arrival = info["received_timestamp"]  # zero where the middleware does not tell
            if arrival and time.time_ns() - arrival > max_delay:
                self._drop(topic, 1)
                return
            try:
                callback(message)
            except InputError as error:
                self.skip(topic, error)

        def accept_best_effort(_: object) -> None:
            # A reliable subscriber hears nothing from a best-effort publisher, as many sensors are.
            # The first subscription stays: the executor crashes if one is destroyed with events queued.
            if len(subscriptions) == 1:
                subscriptions.append(
                    self.create_subscription(kind, topic, guarded, qos.LOSSY_STREAM, raw=raw)
                )

        events = SubscriptionEventCallbacks(
            incompatible_qos=accept_best_effort if profile is qos.STREAM else None
        )
        subscriptions.append(
            self.create_subscription(kind, topic, guarded, profile, event_callbacks=events, raw=raw)
        )

    def subscribe_when_published(
        self, topic: str, kinds: Mapping[str, type], callback: Callable[[Any], None], *, raw: bool = False
    ) -> None:
        """Subscribe to a topic that may have any of these types, once a publisher shows which."""
        name = self.resolve_topic_name(topic)

        def look() -> None:
            for publisher in self.get_publishers_info_by_topic(name) if look in self._searches else ():
                if kind := kinds.get(publisher.topic_type):
                    timer.cancel()
                    self._searches.remove(look)
                    self.subscribe(kind, topic, callback, raw=raw)
                    return
                self.warn(f"type of {topic}", f"cannot use {name}: it is a {publisher.topic_type}")

        self.health.counts[f"received {topic}"] += 0
        self._searches.append(look)
        timer = self.every(0.2, look)

    def look_for_publishers(self) -> None:
        for look in list(self._searches):
            look()

    def now(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def every(self, period: float, callback: Callable[[], None]) -> Timer:
        """A timer on the steady clock, which runs on while simulated time stands still."""
        return self.create_timer(period, self._for_executor(callback), clock=STEADY)

    def skip(self, topic: str, error: InputError) -> None:
        self.health.counts["skipped"] += 1
        self.warn(f"skipped {topic}", f"skipped a message on {topic}: {error}")

    def warn(self, kind: str, text: str, level: bytes = WARN) -> None:
        """Show a fault in the diagnostics while it is repeated, and log it when it begins."""
        if self.health.warn(kind, text, level):
            self.get_logger().warning(one_line(text))

    def warn_while(self, kind: str, text: str | Literal[False] | None) -> None:
        """Show a fault for just as long as there is a text."""
        if text:
            self.warn(kind, text)
        else:
            self.health.clear(kind)

    def diagnose(self) -> None:
        """Called before each report, to refresh `health` and to warn of lasting faults."""

    def finish(self) -> None:
        """End the process, once the messages that have already arrived are handled."""
        self.finished = True

    def close(self) -> None:
        """Called once at the end, to release ports, threads and files."""

    def _drop(self, topic: str, count: int) -> None:
        self.health.counts.update({"dropped": count, f"dropped {topic}": count})
        self.warn("overload", f"overloaded: dropping messages on {topic}")

    def _for_executor(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Work round rclpy 7.1's EventsExecutor: it garbles exceptions, and packs a message with its info."""

        @wraps(callback)
        def call(*arguments: Any) -> None:
            try:
                if not self.failure:
                    callback(*(arguments[0] if len(arguments) == 1 else arguments))
            except Exception as error:
                self.failure = error
                self.finish()

        return call

    def _report(self) -> None:
        self.diagnose()
        status = self.health.status(f"{self.get_fully_qualified_name().lstrip('/')}: status")
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def _is_second_copy(key: tuple[int, int], heard_once: OrderedDict[tuple[int, int], None]) -> bool:
    """A reliable publisher reaches both a reliable and a best-effort subscription."""
    if key in heard_once:
        del heard_once[key]
        return True
    heard_once[key] = None
    if len(heard_once) > 2 * qos.DEPTH:
        heard_once.popitem(last=False)
    return False


def run(make_node: Callable[[], BaseNode]) -> None:
    """A node's `main`. Bad input ends it with one line; Ctrl-C and SIGTERM end it quietly."""
    logging.basicConfig(handlers=[log_handler("[%(levelname)s] %(message)s")])
    node = None
    try:
        # rclpy's own handlers would shut ROS down in the middle of a callback.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = make_node()
        _spin(node)
    except REFUSALS as error:
        print("error:", one_line(error), file=sys.stderr)
        sys.exit(FAILED if node else REFUSED)
    except Exception:
        traceback.print_exc()
        sys.exit(FAILED if node else REFUSED)
    finally:
        rclpy.try_shutdown()


def _spin(node: BaseNode) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: node.finish())
    answer_roll_calls(node, node.look_for_publishers)
    executor = EventsExecutor()
    executor.add_node(node)
    stopped, seen = Future(), False

    def stop_if_finished() -> None:
        # Python runs signal handlers only inside a callback, so an idle node needs this timer.
        # Its next tick queues behind all that has arrived.
        nonlocal seen
        if seen and not stopped.done():
            stopped.set_result(None)
        seen = node.finished

    node.create_timer(0.1, stop_if_finished, clock=STEADY)
    gc.freeze()  # a full collection over the imported libraries would stall a callback
    try:
        # In the rclpy wheels, spinning with no timeout hangs.
        executor.spin_until_future_complete(stopped, timeout_sec=FOREVER)
    finally:
        node.close()
        node.destroy_node()
    if node.failure:
        raise node.failure
