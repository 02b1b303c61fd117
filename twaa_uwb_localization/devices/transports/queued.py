"""Transports that a thread of their own reads: a broker's topic, and standard input."""

import os
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Thread
from typing import Any

from paho.mqtt.client import MQTTMessage

from twaa_uwb_localization.devices.transports.base import READ_SIZE, Peer, Piece, Transport
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.network.address import Address
from twaa_uwb_localization.network.broker import Broker

MOST_WAITING = 256  # pieces; then the sender waits


class _Queued(Transport):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._pieces: Queue[Piece] = Queue(MOST_WAITING)
        self._is_started = self._is_closed = False

    def close(self) -> None:
        self._is_closed = True

    def _put(self, piece: Piece) -> None:
        while not self._is_closed:
            with suppress(Full):
                return self._pieces.put(piece, timeout=0.1)
        return None

    def _take(self, timeout: float, most: int) -> list[Piece]:
        try:
            first = self._pieces.get(timeout=timeout)
        except Empty:
            return []
        return [first, *(self._pieces.get() for _ in range(min(self._pieces.qsize(), most - 1)))]


class Subscription(_Queued):
    is_shared = has_messages = True

    def __init__(self, address: Address) -> None:
        super().__init__(str(address))
        self._topic, self._levels = address.topic, address.topic.split("/")
        wild = [level for level in self._levels if "+" in level or "#" in level]
        if not address.topic or not set(wild) <= {"+", "#"} or "#" in self._levels[:-1]:
            raise InputError(f"{address} must end in a topic, such as /tags, /tags/+/ranges or /tags/#")
        self._broker = Broker(address, tell=lambda _: None)  # the fault is told with all others
        self._broker.client.on_message, self._broker.client.on_subscribe = self._heard, self._answered
        self._refusal = ""

    def receive(self, timeout: float) -> list[Piece]:
        if not self._is_started:
            self._is_started = True
            self._broker.start(lambda: self._broker.client.subscribe(self._topic))
        pieces = self._take(timeout, MOST_WAITING)
        self.fault = self._broker.fault or self._refusal
        return pieces

    def close(self) -> None:
        super().close()
        self._broker.close()

    def _answered(self, client: Any, data: Any, number: int, reasons: Any, properties: Any) -> None:
        self._refusal = f"the broker refuses the topic of {self.path}" if reasons[0].is_failure else ""

    def _heard(self, client: Any, data: Any, message: MQTTMessage) -> None:
        """A message that the broker kept from before may be of any age."""
        if len(message.payload) > READ_SIZE:
            self.notice = f"dropping messages of over {READ_SIZE:,} bytes from {self.path}"
        elif message.payload and not message.retain:
            with suppress(UnicodeDecodeError):
                topic = message.topic
                self._put(Piece(Peer(self._name(topic), topic, topic), bytes(message.payload)))

    def _name(self, topic: str) -> str:
        """What the wildcards stand for."""
        levels = topic.split("/")
        own = [level for level, asked in zip(levels, self._levels, strict=False) if asked in ("+", "#")]
        return "/".join(own + levels[len(self._levels) :]) or topic


class StandardInput(_Queued):
    def __init__(self) -> None:
        super().__init__("standard input")
        self.fault, self._peer = "", Peer("-", self.path)

    def receive(self, timeout: float) -> list[Piece]:
        if not self._is_started:
            self._is_started = True
            Thread(target=self._read, daemon=True).start()
        pieces = self._take(timeout, 1)
        self.has_ended = any(piece.data is None for piece in pieces)
        return pieces

    def _read(self) -> None:
        with suppress(OSError):
            while not self._is_closed and (data := os.read(0, READ_SIZE)):
                self._put(Piece(self._peer, data))
        self._put(Piece(self._peer, None))
