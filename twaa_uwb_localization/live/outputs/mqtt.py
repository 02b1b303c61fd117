"""Fixes, zone events and availability, through an MQTT broker."""

import json
import socket
from collections import deque
from contextlib import suppress
from itertools import islice
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any
from urllib.parse import quote

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.outputs.home_assistant import announcements
from twaa_uwb_localization.live.outputs.latest import Pace
from twaa_uwb_localization.network.address import BROKER_PORTS, Address, parse_address
from twaa_uwb_localization.network.broker import Broker
from twaa_uwb_localization.records import GOOD_STATUSES
from twaa_uwb_localization.site import Site

PREFIX = "twaa"
MOST_UNSENT = 2000  # messages; paho's own queue has no limit for QoS 0
MOST_EVENTS = 10_000  # that wait for a broker
SILENCE = (3.0, 120.0)  # s, least and most, after which a body with no good fix is offline
TICK = 0.1  # s
_GOOD = [status.name.lower() for status in GOOD_STATUSES]


def publishing_address(text: str) -> Address:
    """Its topic is the prefix of all ours."""
    address = parse_address(text, list(BROKER_PORTS))
    prefix = address.topic.rstrip("/") or PREFIX
    if {*"+#"} & {*prefix} or prefix.startswith("$") or not prefix.isprintable():
        raise InputError(f"{address} must end in a plain topic to publish under, with no +, # or leading $")
    return address._replace(topic=prefix)


def body_topic(prefix: str, body: str) -> str:
    """An id stays one level of the topic, whatever is in it."""
    return f"{prefix}/{quote(body, safe='', errors='backslashreplace')}"


class Publisher:
    """A fix leaves at once or never. States and events wait for the broker, in bounded room."""

    def __init__(self, address: Address, site: Site, home_assistant: bool) -> None:
        self._prefix, self._site, self._announces = address.topic, site, home_assistant
        self._status = f"{address.topic}/status"
        self._states = {self._status: "online"}  # by topic; the broker retains them
        self._owed: dict[str, None] = {}  # the topics of those that it has yet to get, in order
        self._events: deque[tuple[str, str]] = deque(maxlen=MOST_EVENTS)
        self._paces: dict[str, Pace] = {}  # by each body's topic
        self._given = self._sent = 0
        self._is_ready, self._fault = False, ""
        self._lock, self._stop = Lock(), Event()
        for body in site.bodies:
            self._meet(body)
        self._broker = Broker(address)
        client = self._broker.client
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.on_publish, client.on_message, client.on_socket_close = self._left, self._found, self._lost
        self._broker.start(self._connected)
        Thread(target=self._keep_up, daemon=True).start()

    def tell(self, cells: dict[str, Any]) -> None:
        """Takes a fix as `track` prints it."""
        with self._lock:
            topic = self._meet(cells["body"])
            if self._room():
                self._publish(f"{topic}/fix", json.dumps(cells))
            elif self._is_ready:
                self._fault = f"fixes are not published, since {self._broker.address} does not keep up"
            if cells["status"] in _GOOD:
                self._paces[topic].note(cells["time"])
                if place := {key: cells[key] for key in ("floor", "zone") if key in cells}:
                    self._set(f"{topic}/place", json.dumps(place))
                self._set_availability(topic)
            self._catch_up()

    def tell_event(self, cells: dict[str, Any]) -> None:
        """Takes an entry or an exit, likewise."""
        with self._lock:
            if len(self._events) == MOST_EVENTS:
                self._fault = f"zone events are lost, since over {MOST_EVENTS} wait for the broker"
            self._events.append((f"{self._meet(cells['body'])}/event", json.dumps(cells)))
            self._catch_up()

    def fault(self) -> str:
        """The broker tells of its connection itself."""
        return self._fault

    def close(self) -> None:
        """A broker drops the will of a client that says goodbye."""
        self._stop.set()
        with self._lock:
            self._catch_up()
            for topic in [*self._paces, self._prefix] if self._is_ready else ():
                self._publish(f"{topic}/status", "offline", retain=True)
            self._is_ready = False
        self._broker.close()

    def _meet(self, body: str) -> str:
        if (topic := body_topic(self._prefix, body)) not in self._paces:
            self._paces[topic] = Pace()
            self._set_availability(topic)
            for pair in announcements(self._site, body, topic, self._status) if self._announces else ():
                self._set(*pair)
        return topic

    def _set_availability(self, topic: str) -> None:
        self._set(
            f"{topic}/status", "online" if monotonic() < self._paces[topic].expiry(*SILENCE) else "offline"
        )

    def _set(self, topic: str, payload: str) -> None:
        if self._states.get(topic) != payload:
            self._states[topic], self._owed[topic] = payload, None

    def _room(self) -> int:
        return max(MOST_UNSENT - (self._given - self._sent), 0) if self._is_ready else 0

    def _publish(self, topic: str, payload: str, **options: Any) -> None:
        self._given += 1
        self._broker.client.publish(topic, payload, **options)

    def _catch_up(self) -> None:
        for topic in list(islice(self._owed, self._room())):
            del self._owed[topic]
            self._publish(topic, self._states[topic], retain=True)
        for _ in range(min(len(self._events), self._room())):
            self._publish(*self._events.popleft(), qos=1)

    def _keep_up(self) -> None:
        while not self._stop.wait(TICK):
            with self._lock:
                for topic in self._paces:
                    self._set_availability(topic)
                self._catch_up()

    # The rest runs in the client's thread.

    def _connected(self) -> None:
        """A broker that has restarted may have forgotten the states."""
        client = self._broker.client
        link: Any = client.socket()
        with suppress(OSError):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a fix may wait 40 ms
        client.subscribe(f"{self._prefix}/+/status")
        with self._lock:
            self._owed, self._given = dict.fromkeys(self._states), self._sent
            self._is_ready = not self._stop.is_set()
            self._catch_up()

    def _found(self, client: Any, data: Any, message: Any) -> None:
        """A run that was killed leaves its bodies online, and this one may never hear them."""
        if message.retain and message.payload == b"online":
            with self._lock:
                if message.topic not in self._states and self._room():
                    self._publish(message.topic, "offline", retain=True)

    def _left(self, *_: Any) -> None:
        self._sent += 1

    def _lost(self, *_: Any) -> None:
        self._is_ready = False
