"""Addresses, and the connection to a real broker."""

from contextlib import closing

import pytest
from network_support import wait_for

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.network.address import Address, is_address, parse_address
from twaa_uwb_localization.network.broker import Broker

SCHEMES = ("tcpin", "mqtt", "mqtts")


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("tcpin://[::1]:80/", Address("tcpin", "::1", 80)),
        ("MQTT://localhost/a/+/b?/#", Address("mqtt", "localhost", 1883, "a/+/b?/#")),
        ("mqtts://me%40home@localhost//a", Address("mqtts", "localhost", 8883, "/a", "me@home")),
        ("mqtt://localhost:1/a@b", Address("mqtt", "localhost", 1, "a@b")),
    ],
)
def test_addresses(text, address):
    assert parse_address(text, SCHEMES) == address


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tcpin://:80", "must name a host"),
        ("tcpin://localhost", "must name a port"),
        ("tcpin://localhost:70000", "must name a port"),
        ("tcpin://localhost:80/topic", "must look like"),
        ("tcp://localhost:80", "must begin with tcpin://"),
        ("mqtt://a..b", "no valid host"),
        ("mqtt://me:secret@localhost", "TWAA_MQTT_PASSWORD"),
        ("mqtt://me:secret/#@@localhost:1/a", "TWAA_MQTT_PASSWORD"),
        ("me:secret@localhost:1883", "TWAA_MQTT_PASSWORD"),
        ("me:1/secret@localhost", "must begin with"),
        ("mqtt:me@localhost", "must look like"),
        ("mqt://me@home:secret@localhost", "TWAA_MQTT_PASSWORD"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(text, words):
    with pytest.raises(InputError, match=words) as error:
        parse_address(text, SCHEMES)
    assert "secret" not in str(error.value)


def test_a_mistyped_address_is_not_taken_for_a_serial_port():
    assert all(map(is_address, ["udpin:127.0.0.1:5005", "localhost:5005", "localhost:1883/tags"]))
    assert not any(map(is_address, ["COM3", "COM3:", "/dev/serial/by-path/pci-0000:00:14.0-usb-0:1:1", "-"]))


def outcome(url):
    """The first notice, or "connected"."""
    heard = []
    with closing(Broker(parse_address(url, SCHEMES), heard.append)) as broker:
        broker.start(lambda: heard.append("connected"))
        return wait_for(lambda: heard)[0]


def test_a_password_comes_from_the_environment_or_a_file(mosquitto, monkeypatch, tmp_path):
    url = mosquitto.start(login=("me", "sécret")).url.replace("//", "//me@")
    monkeypatch.setenv("TWAA_MQTT_PASSWORD", "wrong")
    assert "refuses us: not authorized" in (notice := outcome(url))
    assert "wrong" not in notice and "check the user's name and the password" in notice
    (tmp_path / "password").write_text("sécret\r\n", "utf-8-sig")
    monkeypatch.setenv("TWAA_MQTT_PASSWORD_FILE_ME", str(tmp_path / "password"))
    assert outcome(url) == "connected"


def test_certificates_are_verified(mosquitto, monkeypatch):
    url = mosquitto.start(tls=True).url.replace("mqtt", "mqtts")
    assert "TWAA_MQTT_CA_FILE" in outcome(url)
    assert "mqtt or mqtts" in outcome(mosquitto.url)
    monkeypatch.setenv("TWAA_MQTT_CA_FILE", str(mosquitto.ca_file))
    assert outcome(url) == "connected"
    assert "mismatch" in outcome(url.replace("127.0.0.1", "localhost"))
