"""A connection to an MQTT broker that is made again whenever it is lost."""

import logging
import os
import re
import ssl
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.network.address import CA_FILE, PASSWORD, PASSWORD_FILE, Address

KEEP_ALIVE = 5  # s; a broker that vanishes without a word is given up after twice this
RETRY_PERIOD = 1  # s
PATIENCE = 1.0  # s for the last messages to leave

log = logging.getLogger(__name__)


class Broker:
    """Set up `client`, then `start`. `tell` gets one notice of a loss, and one of the return."""

    def __init__(self, address: Address, tell: Callable[[str], object] = log.warning) -> None:
        self.address, self._tell = address, tell
        self.fault = f"{address} is not connected yet"  # empty while it is
        self._is_told = self._is_closing = False
        self._on_connect: Callable[[], object] = lambda: None
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        if address.user:
            client.username_pw_set(address.user, _password(address.user))
        if address.scheme == "mqtts":
            client.tls_set_context(_verifying_context())
        client.reconnect_delay_set(RETRY_PERIOD, RETRY_PERIOD)
        client.on_connect, client.on_connect_fail = self._answered, self._unreachable
        client.on_disconnect = self._lost

    def start(self, on_connect: Callable[[], object]) -> None:
        """`on_connect` runs in the client's thread at each connection: subscribe or announce there."""
        self._on_connect = on_connect
        self.client.connect_async(self.address.host, self.address.port, KEEP_ALIVE)
        self.client.loop_start()

    def close(self) -> None:
        """A connection attempt cannot be interrupted, so it is not waited for."""
        self._is_closing = True
        self.client.disconnect()
        stopping = Thread(target=self.client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(0.0 if self.fault else PATIENCE)

    def _answered(self, client: Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            advice = f"set {PASSWORD} or {PASSWORD_FILE}"
            if not client.username:
                advice = f"write USER@HOST in the address, and {advice}"
            elif client.password:
                advice = "check the user's name and the password"
            is_login = reason in ("Not authorized", "Bad user name or password")
            self._fail(f"{self.address} refuses us: {str(reason).lower()}" + f"; {advice}" * is_login)
            return
        if self._is_told:
            self._tell(f"{self.address} is connected")
        self.fault, self._is_told = "", False
        self._on_connect()

    def _unreachable(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = f"{error.verify_message.rstrip('.')}; for a private authority, set {CA_FILE}"
        else:
            reason = getattr(error, "strerror", None) or str(error)
        self._fail(f"cannot connect to {self.address}: {reason}")

    def _lost(self, *_: Any) -> None:
        if not self.fault:
            self._fail(f"lost {self.address}: waiting for it to come back")
        elif not self._is_told:
            self._fail(f"{self.address} does not answer as a broker: check the port, and mqtt or mqtts")

    def _fail(self, fault: str) -> None:
        self.fault = fault
        if not (self._is_told or self._is_closing):
            self._is_told = True
            self._tell(fault)


def _password(user: str) -> str | None:
    """A variable that ends in the user's name comes first, so that two brokers need not share a password."""
    for ending in ("_" + re.sub(r"[^A-Z0-9]", "_", user.upper()), ""):
        if password := os.environ.get(PASSWORD + ending):
            return password
        if path := os.environ.get(PASSWORD_FILE + ending):
            try:
                return Path(path).read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError):  # without the path, which may be the password by mistake
                raise InputError(f"{PASSWORD_FILE + ending} names no UTF-8 file that can be read") from None
    return None


def _verifying_context() -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=os.environ.get(CA_FILE) or None)
    except OSError:
        raise InputError(
            f"{CA_FILE} must name a PEM file of certificates, not {os.environ[CA_FILE]}"
        ) from None
