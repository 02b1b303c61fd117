"""Where a stream's bytes go. None queues any: a pose that cannot leave now is of no use later."""

import socket
from contextlib import suppress
from typing import Any, Protocol

from twaa_uwb_localization.devices.transports.serial_port import SerialPort
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.network.address import Address, is_address, parse_address

MOST_READERS = 16
SEND_BUFFER = 16_384  # bytes for each reader; left alone, the system grows it to minutes of poses


class Destination(Protocol):
    @property
    def fault(self) -> str:
        """Empty while all is well."""

    def send(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def open_destination(text: str, baud: int) -> Destination:
    if not is_address(text):
        return SerialLine(text, baud)
    address = parse_address(text, ("udpout", "tcpin"))
    return Datagrams(address) if address.scheme == "udpout" else Readers(address)


def _resolved(address: Address) -> tuple[socket.AddressFamily, Any]:
    """IPv4 where the name has both, since that is what most of these programs listen on."""
    found = socket.getaddrinfo(address.host, address.port)
    family, *_, place = min(found, key=lambda each: each[0] != socket.AF_INET)
    return family, place


class Datagrams:
    def __init__(self, address: Address) -> None:
        self.fault, self._address = "", address
        self._route: tuple[socket.socket, Any] | None = None

    def send(self, data: bytes) -> None:
        if not data:
            return
        try:
            if not self._route:
                family, place = _resolved(self._address)
                self._route = socket.socket(family, socket.SOCK_DGRAM), place
                self._route[0].setblocking(False)
                self._route[0].setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)  # usual for NMEA
            self._route[0].sendto(data, self._route[1])
            self.fault = ""
        except OSError as error:
            self.fault = f"cannot send to {self._address}: {error.strerror}"

    def close(self) -> None:
        if self._route:
            self._route[0].close()


class Readers:
    """A TCP server. A reader that falls behind is cut off, and may connect again."""

    def __init__(self, address: Address) -> None:
        self.fault, self._address = "", address
        self._readers: list[socket.socket] = []
        try:
            family, place = _resolved(address)
            self._server = socket.create_server(place, family=family)
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}") from error
        self._server.setblocking(False)

    def send(self, data: bytes) -> None:
        with suppress(OSError):
            for _ in range(MOST_READERS):
                self._admit(self._server.accept()[0])
        for reader in [reader for reader in self._readers if not self._takes(reader, data)]:
            self._readers.remove(reader)
            reader.close()

    def close(self) -> None:
        for each in (self._server, *self._readers):
            each.close()

    def _admit(self, reader: socket.socket) -> None:
        if len(self._readers) >= MOST_READERS:
            self.fault = f"{self._address} has turned a reader away: it serves at most {MOST_READERS}"
            reader.close()
            return
        self._readers.append(reader)
        reader.setblocking(False)
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
        reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _takes(self, reader: socket.socket, data: bytes) -> bool:
        try:
            with suppress(BlockingIOError):
                reader.recv(65_536)  # an autopilot talks too, and must not be held up
            with suppress(BlockingIOError):
                if reader.send(data) == len(data):
                    return True
            self.fault = f"{self._address} has cut off a reader that had stopped reading"
        except OSError:  # it has left
            pass
        return False


class SerialLine:
    """Opened again whenever it goes away."""

    def __init__(self, path: str, baud: int) -> None:
        self._port, self._slow = SerialPort(path, baud), ""
        self._port.open()

    @property
    def fault(self) -> str:
        return self._port.fault or self._slow

    def send(self, data: bytes) -> None:
        port = self._port
        if (not port.fault or port.open()) and data and not port.offer(data):
            self._slow = f"{port.path} takes poses too slowly: raise the baud rate, or send at a lower rate"

    def close(self) -> None:
        self._port.close()
