"""Every transport on loopback, with a real broker, and the limits on a peer."""

import json
import socket
from contextlib import ExitStack, closing

import pytest
from device_samples import LEC
from network_support import free_port, wait_for

from twaa_uwb_localization.devices import tally
from twaa_uwb_localization.devices.settings import DriverSettings, split_ports
from twaa_uwb_localization.devices.transports import sockets
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.inputs import driver as limits
from twaa_uwb_localization.live.inputs import radios as radios_module
from twaa_uwb_localization.live.inputs.radios import Radios
from twaa_uwb_localization.live.notices import Announcer
from twaa_uwb_localization.site import Body, Mount, Site

LINKS = b'{"links":[{"A":"1782","R":"2.6"}]}'


class Port:
    """Reads one port. `heard` gathers its reports."""

    def __init__(self, stack, device, address, site=None, **settings):
        self._stack, self.heard = stack, []
        self.number = free_port(socket.SOCK_DGRAM if address == "udpin" else socket.SOCK_STREAM)
        url = address if "://" in address else f"{address}://127.0.0.1:{self.number}"
        self.radios = stack.enter_context(closing(Radios([DriverSettings(device, url, **settings)], site)))
        self.driver = self.radios.drivers[0]
        self._kind = socket.SOCK_DGRAM if address == "udpin" else socket.SOCK_STREAM
        self.radios.start(lambda _, report: self.heard.append(report), queues=False)

    def peer(self):
        wait_for(lambda: not self.driver.port.fault)
        peer = self._stack.enter_context(socket.socket(type=self._kind))
        peer.settimeout(20)
        peer.connect(("127.0.0.1", self.number))
        return peer

    def tags(self, count):
        wait_for(lambda: self.radios.next(0) or len(self.heard) >= count)
        return [report.tag for report in self.heard]


@pytest.fixture
def port():
    with ExitStack() as stack:
        yield lambda *words, **settings: Port(stack, *words, **settings)


def message(tag):
    return json.dumps({"tag": tag, "ranges": {"A0": 1.5}}).encode()


def test_a_bridge_is_awaited_started_and_called_again(port):
    bridge = port("dwm3001", "socket")
    wait_for(lambda: "cannot connect to socket://" in bridge.driver.fault())
    with socket.create_server(("127.0.0.1", bridge.number)) as server:
        server.settimeout(20)
        server.accept()[0].close()
        with server.accept()[0] as device:
            assert device.recv(100) == b"INITF\r\n"
    assert bridge.driver.counts["connections"] == 2


def test_each_connection_has_its_own_parser_and_name(port):
    server = port("makerfabs", "tcpin")
    first, second = server.peer(), server.peer()
    first.sendall(b"GET / HTTP/1.1\r\n\r\n" + LINKS * 2 + LINKS[:20])
    server.tags(1)
    second.sendall(LINKS * 2)
    server.tags(2)
    first.sendall(LINKS[20:])
    assert server.tags(3) == ["127.0.0.1", "127.0.0.1-2", "127.0.0.1"]
    first.close()
    server.peer().sendall(LINKS * 2)
    assert server.tags(4)[3] == "127.0.0.1"


def test_a_tag_that_falls_asleep_in_a_message_is_no_fault_of_the_port(port):
    server = port("json", "tcpin")
    peer = server.peer()
    peer.sendall(message("T0"))
    server.tags(1)
    peer.sendall(message("T0")[:20])
    wait_for(lambda: "sends no json ranges" in server.driver.fault(patience=0))
    peer.close()
    wait_for(lambda: not server.driver.fault(patience=0))


def test_two_nameless_peers_are_not_mixed_into_the_only_tag(port, caplog):
    server = port("dwm1001", "tcpin", Site({}, {"cart": Body({"chest": Mount()})}))
    first, second = server.peer(), server.peer()
    first.sendall(LEC)
    server.tags(1)
    second.sendall(LEC * 2)
    wait_for(lambda: server.driver.counts["refused"] == 2)
    assert server.tags(1) == ["chest"] and caplog.text.count("another peer is chest") == 1


def test_a_datagram_is_a_line_unless_its_sender_ends_lines(port):
    server = port("dw1000", "udpin")
    server.peer().send(b"91,2.63")
    bridge = server.peer()
    for piece in (b"91,1.00\n91,2.6", b"4\n"):
        bridge.send(piece)
    assert server.tags(3) == ["127.0.0.1"] * 3
    assert [report.readings[0].range for report in server.heard] == [2.63, 1.0, 2.64]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ([b"[" * 5000 + b"]" * 5000] * 3, "nested"),
        ([message("x" * 65), message("a\x1bb")], "ids that have over 64"),
        ([message(f"new {number}") for number in range(10)], "new tags beyond 5"),
        ([message("flood")] * 100, "faster than 10 reports"),
    ],
    ids=["nesting", "ids", "tags", "rate"],
)
def test_a_peer_past_a_limit_gets_one_notice_and_the_others_go_on(port, monkeypatch, caplog, bad, words):
    monkeypatch.setattr(limits, "MOST_RATE", 10)
    monkeypatch.setattr(limits, "MOST_TAGS_EACH", 5)
    server = port("json", "udpin")
    rogue = server.peer()
    for data in [*bad, b'{"torn']:
        rogue.send(data)
    server.peer().send(message("good"))
    wait_for(lambda: "good" in server.tags(0))
    assert caplog.text.count(words) == 1 and len(server.heard) < min(len(bad), 50)


def test_connections_are_limited_and_a_flood_is_hung_up_on(port, monkeypatch, caplog):
    monkeypatch.setattr(sockets, "MOST_CONNECTIONS", 2)
    monkeypatch.setattr(limits, "MOST_RATE", 10)
    server = port("json", "tcpin")
    idle, first, second = server.peer(), server.peer(), server.peer()
    assert idle.recv(1) == b""
    first.sendall(message("first"))
    second.sendall(message("second"))
    server.tags(2)
    assert server.peer().recv(1) == b""
    with pytest.raises(ConnectionError):
        while True:
            second.sendall(b"x" * 10_000)
    first.sendall(message("first"))
    assert server.tags(3)[2] == "first"
    assert caplog.text.count("2 connections") == caplog.text.count("faster than") == 1


def test_a_gateway_s_positions_outlast_a_restart_of_its_broker(port, mosquitto, monkeypatch, caplog):
    def publish(client, node, x, **options):
        place = {"position": {"x": x, "y": 2, "z": "NaN", "quality": 70}}
        return client.publish(f"dwm/node/{node}/uplink/location", json.dumps(place), **options)

    client = mosquitto.start().client()
    publish(client, "dead", 9, retain=True, qos=1).wait_for_publish()
    gateway = port("pans", mosquitto.url, Site({}, {"cart": Body({"0x7E21": Mount()})}))
    announcer = Announcer(gateway.radios)
    wait_for(lambda: publish(client, "7e21", 1) and gateway.heard)
    publish(client, "7e21", "1" * 70_000)
    wait_for(lambda: "over 65,536 bytes" in caplog.text)
    assert {report[:3] for report in gateway.heard} == {("0x7E21", (), (1, 2, None, None))}

    for module in (tally, radios_module):
        monkeypatch.setattr(module, "SILENCE", 0.05)
    assert wait_for(announcer.tell_sleepers) == announcer.tell_sleepers() == ["0x7E21"]
    mosquitto.kill()
    wait_for(lambda: announcer.tell_losses() or not gateway.radios.sleepers())
    assert mosquitto.url in announcer.tell({}, False)[0]
    client = mosquitto.start().client()
    wait_for(lambda: publish(client, "7e21", 3) and gateway.heard[-1].position.x == 3)
    assert announcer.tell({}, False) == ()
    assert [caplog.text.count(words) for words in ("asleep", mosquitto.url, "ranges again")] == [1, 3, 1]


def test_a_tag_is_named_after_its_topic(port, mosquitto):
    client = mosquitto.start().client()
    topic = port("dwm1001", f"{mosquitto.url}/uwb/+/raw")
    wait_for(lambda: client.publish("uwb/left/raw", LEC.strip()) and topic.heard)
    assert topic.heard[0].tag == "left"


@pytest.mark.parametrize("topic", ["", "/a/#/b", "/a+"])
def test_a_broker_needs_a_topic(topic):
    with pytest.raises(InputError, match="must end in a topic"):
        Radios([DriverSettings("json", f"mqtt://127.0.0.1:{free_port()}{topic}")], None)


def test_a_node_s_ports_are_split_only_where_one_begins():
    ports = ["mqtt://localhost/my tags,all", "/dev/ttyACM0", "udpin://127.0.0.1:5005"]
    assert split_ports(" ".join(ports)) == split_ports(", ".join(ports)) == ports
