"""The transport that a `port` names."""

from twaa_uwb_localization.devices.transports.base import Transport
from twaa_uwb_localization.devices.transports.queued import StandardInput, Subscription
from twaa_uwb_localization.devices.transports.serial_port import SerialPort
from twaa_uwb_localization.devices.transports.sockets import Bridge, TcpServer, UdpServer
from twaa_uwb_localization.network.address import BROKER_PORTS, is_address, parse_address

_SOCKETS: dict[str, type[Bridge | TcpServer | UdpServer]] = {
    "socket": Bridge,
    "tcpin": TcpServer,
    "udpin": UdpServer,
}


def make_transport(port: str, baud: int, usual_topic: str = "") -> Transport:
    """Nothing is opened until it is first read."""
    if not is_address(port):
        return StandardInput() if port == "-" else SerialPort(port, baud)
    address = parse_address(port, [*_SOCKETS, *BROKER_PORTS])
    if address.scheme in BROKER_PORTS:
        return Subscription(address._replace(topic=address.topic or usual_topic))
    return _SOCKETS[address.scheme](address)
