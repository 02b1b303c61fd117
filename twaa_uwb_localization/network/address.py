"""Addresses such as udpin://0.0.0.0:5005 and mqtts://user@host/tags/#."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from twaa_uwb_localization.errors import InputError

BROKER_PORTS = {"mqtt": 1883, "mqtts": 8883}
PASSWORD, PASSWORD_FILE, CA_FILE = "TWAA_MQTT_PASSWORD", "TWAA_MQTT_PASSWORD_FILE", "TWAA_MQTT_CA_FILE"

# Not urlsplit, to which a topic's # and ? begin something else.
_ADDRESS = re.compile(
    r"(?P<scheme>\w+)://(?:(?P<user>[^/:]+)@)?(?P<host>\[[\w:.%]+\]|[\w.-]*)(?::(?P<port>[0-9]{1,5}))?"
    r"(?:/(?P<topic>.*))?"
)
_WITH_PASSWORD = re.compile(r"(?:\w+:/*|(?!mqtts?:))[^/:\[]*:(?![0-9]+/|/).*@", re.DOTALL)
_HOST_AND_PORT = re.compile(r"[^/\\]+:[0-9]+(?:/.*)?")


class Address(NamedTuple):
    """It never holds a password, so it is safe to print."""

    scheme: str
    host: str
    port: int
    topic: str = ""
    user: str = ""

    def __str__(self) -> str:
        topic = f"/{self.topic}" if self.topic else ""
        return f"{self.scheme}://{endpoint(self.host, self.port)}{topic}"


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_address(text: str) -> bool:
    """As opposed to the path of a serial port."""
    is_mistyped = text.lower().startswith(("mqtt:", "mqtts:")) or _HOST_AND_PORT.fullmatch(text)
    return "://" in text or bool(is_mistyped)


def parse_address(text: str, schemes: Sequence[str]) -> Address:
    """`schemes` are those that make sense where the text was given."""
    refuse_password(text)
    parts, shown = _ADDRESS.fullmatch(text.strip()), re.sub(r"^(\w+:/+)?.*@", r"\1", text, flags=re.DOTALL)
    scheme = text.strip().partition(":")[0].lower()
    if scheme not in schemes:
        raise InputError(f"{shown} must begin with {' or '.join(f'{each}://' for each in schemes)}")
    is_broker = scheme in BROKER_PORTS
    form = f"{scheme}://HOST:PORT" + ("/TOPIC" if is_broker else "")
    if not parts or (not is_broker and (parts["user"] or parts["topic"])):
        raise InputError(f"{shown} must look like {form}")
    if not parts["host"]:
        advice = ": 127.0.0.1 listens to this computer, 0.0.0.0 to every network" * scheme.endswith("in")
        raise InputError(f"{shown} must name a host, as in {form}{advice}")
    port = int(parts["port"] or BROKER_PORTS.get(scheme, 0))
    if not 0 < port < 65536:
        raise InputError(f"{shown} must name a port from 1 to 65535, as in {form}")
    try:
        parts["host"].encode("idna")
    except UnicodeError:
        raise InputError(f"{shown} has no valid host name") from None
    return Address(
        scheme, parts["host"].strip("[]"), port, parts["topic"] or "", unquote(parts["user"] or "")
    )


def refuse_password(text: str) -> None:
    """Other users can read a command line, and ROS publishes every parameter."""
    if _WITH_PASSWORD.match(text.strip()):
        raise InputError(
            f"an address must not hold a password: write USER@HOST, and set {PASSWORD} or {PASSWORD_FILE}"
        )
