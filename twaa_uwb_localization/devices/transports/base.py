"""What every transport offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

RETRY_PERIOD = 0.25  # s
READ_SIZE = 65_536  # bytes, which is also the most that a message may have


class Peer(NamedTuple):
    """The far end of one stream of bytes."""

    name: str  # for a tag that has no other
    address: str  # no two peers share one
    topic: str = ""


@dataclass
class Piece:
    peer: Peer
    data: bytes | None  # empty when a connection begins, and None when it ends


class Transport(ABC):
    """It is opened again whenever it goes away."""

    is_shared: ClassVar[bool] = False  # any number of peers may send, so each is held to limits
    has_messages: ClassVar[bool] = False  # a piece is a datagram or a message, not a part of a stream

    def __init__(self, path: str) -> None:
        self.path = path
        self.fault = f"{path} is not open yet"  # empty while it is open
        self.has_ended = False  # for good
        self.notice = ""  # of something that it turned away

    @abstractmethod
    def receive(self, timeout: float) -> list[Piece]:
        """As soon as anything arrives. A failure takes a moment, so that a loop of them stays idle."""

    @abstractmethod
    def close(self) -> None: ...

    def send(self, peer: Peer, data: bytes) -> None:  # noqa: B027
        """Where there is a way back to the device."""

    def drop(self, peer: Peer) -> None:  # noqa: B027
        """Hang up, where there is a connection."""
