"""A real MQTT broker on loopback, and waiting for what other threads do."""

import getpass
import os
import shutil
import socket
import subprocess
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=20.0):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


class Mosquitto:
    """It keeps its port through `kill` and `start`. `ca_file` verifies it, if it was started with `tls`."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url, self.ca_file = f"mqtt://127.0.0.1:{self.port}", folder / "broker.crt"
        self.process, self._clients = None, []

    def start(self, login=None, tls=False):
        """`login` is the only (user, password) that it lets in."""
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", "set_tcp_nodelay true"]
        if login:
            _run("mosquitto_passwd", "-c", "-b", self.folder / "passwords", *login)
        lines.append(f"password_file {self.folder / 'passwords'}" if login else "allow_anonymous true")
        if tls:
            key = self.folder / "broker.key"
            request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
            names = ["-addext", "subjectAltName=IP:127.0.0.1"]
            _run(*request.split(), *names, "-keyout", key, "-out", self.ca_file)
            lines += [f"certfile {self.ca_file}", f"keyfile {key}"]
        (settings := self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen([MOSQUITTO, "-c", settings], stderr=subprocess.DEVNULL)
        wait_for(self._listens)
        return self

    def kill(self):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()
        self._clients.clear()
        if self.process:
            self.process.kill()
            self.process.wait()

    def client(self, topic=None):
        """Connected, until `kill`. What comes on `topic` is gathered in its `messages`."""
        client, granted = Client(CallbackAPIVersion.VERSION2), []
        client.messages = []
        client.on_message = lambda _, __, message: client.messages.append(message)
        client.on_subscribe = lambda *_: granted.append(True)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        wait_for(client.is_connected)
        if topic:
            client.subscribe(topic)
            wait_for(lambda: granted)
        return client

    def _listens(self):
        assert self.process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def _run(*command):
    subprocess.run(command, check=True, capture_output=True)
