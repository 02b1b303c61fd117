"""A connection to a serial bridge, and the TCP and UDP ports that tags send to."""

import socket
import time
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from selectors import EVENT_READ, DefaultSelector

from twaa_uwb_localization.devices.transports.base import READ_SIZE, RETRY_PERIOD, Peer, Piece, Transport
from twaa_uwb_localization.network.address import Address, endpoint

CONNECT_TIMEOUT = 2.0  # s
MOST_CONNECTIONS = 500  # Windows can wait on 512
IDLE = 60.0  # s of silence, after which a connection gives way to a new one that finds no room
REBOOT = 2.0  # s of silence, after which a host's new connection is the same tag again
MOST_AT_ONCE = 256  # datagrams
UDP_BUFFER = 1 << 22  # bytes, as far as the system allows


class _Socket(Transport):
    def __init__(self, address: Address) -> None:
        super().__init__(str(address))
        self._address, self._selector = address, DefaultSelector()

    def receive(self, timeout: float) -> list[Piece]:
        if not self.fault:
            ready = [key.fileobj for key, _ in self._selector.select(timeout)]
            return [piece for each in ready if isinstance(each, socket.socket) for piece in self._read(each)]
        try:
            self._socket = self._open()
        except OSError as error:
            verb = "listen on" if self.is_shared else "connect to"
            self.fault = f"cannot {verb} {self.path}: {error.strerror or error}"
            time.sleep(RETRY_PERIOD)
            return []
        self._watch(self._socket)
        self.fault = ""
        return [] if self.is_shared else [Piece(Peer(self.path, self.path), b"")]

    def close(self) -> None:
        self.fault = f"lost {self.path}: waiting for it to come back"
        for key in list(self._selector.get_map().values()):
            self._forget(key.data)

    @abstractmethod
    def _open(self) -> socket.socket: ...

    @abstractmethod
    def _read(self, ready: socket.socket) -> list[Piece]: ...

    def _watch(self, one: socket.socket) -> None:
        one.setblocking(False)
        self._selector.register(one, EVENT_READ, one)

    def _forget(self, one: socket.socket) -> None:
        self._selector.unregister(one)
        one.close()

    @property
    def _family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self._address.host else socket.AF_INET


class Bridge(_Socket):
    def send(self, peer: Peer, data: bytes) -> None:
        with suppress(OSError):  # the next read finds a lost connection
            self._socket.send(data)

    def _open(self) -> socket.socket:
        return _kept_alive(socket.create_connection(self._address[1:3], CONNECT_TIMEOUT))

    def _read(self, ready: socket.socket) -> list[Piece]:
        if data := _received(ready):
            return [Piece(Peer(self.path, self.path), data)]
        self.close()
        time.sleep(RETRY_PERIOD)
        return []


@dataclass
class _Connection:
    host: str
    address: str
    heard: float
    peer: Peer | None = None  # from its first byte on


class TcpServer(_Socket):
    is_shared = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._connections: dict[socket.socket, _Connection] = {}
        self._ended: list[Piece] = []

    def receive(self, timeout: float) -> list[Piece]:
        ended, self._ended = self._ended, []
        return ended or super().receive(timeout)

    def send(self, peer: Peer, data: bytes) -> None:
        for one in self._sockets_of(peer):
            with suppress(OSError):
                one.send(data)

    def drop(self, peer: Peer) -> None:
        for one in self._sockets_of(peer):
            self._hang_up(one)

    def _open(self) -> socket.socket:
        return socket.create_server(self._address[1:3], family=self._family, backlog=MOST_CONNECTIONS)

    def _read(self, ready: socket.socket) -> list[Piece]:
        if ready is self._socket:
            self._accept()
        elif connection := self._connections.get(ready):
            if data := _received(ready):
                connection.heard, is_new = time.monotonic(), not connection.peer
                peer = connection.peer = connection.peer or Peer(
                    self._name(connection.host), connection.address
                )
                return [Piece(peer, b"")] * is_new + [Piece(peer, data)]
            self._hang_up(ready)
        return []

    def _accept(self) -> None:
        try:
            one, (host, port, *_) = self._socket.accept()
        except OSError as error:  # such as too many open files
            self.notice = f"{self.path} cannot take a connection: {error.strerror}"
            time.sleep(0.01)
            return
        now, held = time.monotonic(), self._connections
        if len(held) >= MOST_CONNECTIONS:
            self.notice = f"{self.path} has {MOST_CONNECTIONS} connections: dropping idle or further ones"
            idlest = min(held, key=lambda each: (bool(held[each].peer), held[each].heard))
            if held[idlest].peer and now - held[idlest].heard < IDLE:
                one.close()
                return
            self._hang_up(idlest)
        self._watch(one)  # with no keep-alive: some tags never connect again, so must outlast a gap
        held[one] = _Connection(host, endpoint(host, port), now)

    def _name(self, host: str) -> str:
        """A tag that reboots leaves its old connection open. Only one that still sends is another tag."""
        since = time.monotonic() - REBOOT
        taken = {each.peer.name for each in self._connections.values() if each.peer and each.heard > since}
        names = (f"{host}-{number}" if number > 1 else host for number in count(1))
        return next(name for name in names if name not in taken)

    def _sockets_of(self, peer: Peer) -> list[socket.socket]:
        return [one for one, connection in self._connections.items() if connection.peer == peer]

    def _hang_up(self, one: socket.socket) -> None:
        self._forget(one)
        if peer := self._connections.pop(one).peer:
            self._ended.append(Piece(peer, None))


class UdpServer(_Socket):
    is_shared = has_messages = True

    def _open(self) -> socket.socket:
        one = socket.socket(self._family, socket.SOCK_DGRAM)
        with suppress(OSError):
            one.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER)
        try:
            one.bind(self._address[1:3])
        except OSError:
            one.close()
            raise
        return one

    def _read(self, ready: socket.socket) -> list[Piece]:
        """A peer is named without its port, which may change with each datagram."""
        pieces: list[Piece] = []
        with suppress(OSError):
            for _ in range(MOST_AT_ONCE):
                data, (host, port, *_rest) = ready.recvfrom(READ_SIZE)
                pieces += [Piece(Peer(host, endpoint(host, port)), data)] * bool(data)
        return pieces


def _received(one: socket.socket) -> bytes:
    try:
        return one.recv(READ_SIZE)
    except OSError:
        return b""


def _kept_alive(one: socket.socket) -> socket.socket:
    """So that a bridge that loses its power is missed within 10 s."""
    with suppress(OSError):
        one.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in {
            "TCP_KEEPIDLE": 5,
            "TCP_KEEPALIVE": 5,
            "TCP_KEEPINTVL": 1,
            "TCP_KEEPCNT": 5,
        }.items():
            if hasattr(socket, name):
                one.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return one
