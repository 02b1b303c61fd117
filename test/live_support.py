"""Stand-in tags that walk through a room, and commands as the processes that a user would start."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np

ANCHORS = {"1A01": (0, 0, 2.5), "0B02": (7, 0, 2.5), "C303": (7, 5, 2.5), "9D04": (0, 5, 2.5)}
PATIENCE = 240  # s, for a machine that has yet to compile


def site_text(bodies="bodies: {cart: {height: [0.9, 1.1], tags: {T0: {position: [0, 0, 0]}}}}"):
    anchors = {name: {"position": list(place)} for name, place in ANCHORS.items()}
    return f"anchors: {json.dumps(anchors)}\n{bodies}\n"


def lec(place, rng):
    """A DWM1001's line, for a tag at this place."""
    ranges = np.linalg.norm(np.subtract(list(ANCHORS.values()), place), axis=1) + rng.normal(0, 0.02, 4)
    parts = (f",AN{i},{name},0.00,0.00,0.00,{ranges[i]:.2f}" for i, name in enumerate(ANCHORS))
    return f"DIST,4{''.join(parts)}\r\n".encode()


def walk(seconds):
    """Loops through the whole room, at about a metre a second."""
    return 3.5 + 3 * np.sin(0.33 * seconds), 2.5 + 2.1 * np.sin(0.47 * seconds + 1), 1.0


@contextmanager
def carried(cable, path, rate=20):
    """A tag on this cable, which is plugged in meanwhile. `path` gives its place by the time of day."""
    done, rng = threading.Event(), np.random.default_rng(0)

    def send():
        while not done.wait(1 / rate):
            cable.send(lec(path(time.time()), rng), wait=False)

    cable.plug()
    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        cable.unplug()


class Command:
    """`twaa-uwb`, whose lines are gathered as they come."""

    def __init__(self, *words, ending=None):
        self._ending = ending
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "twaa_uwb_localization", *map(str, words)], **pipes
        )
        self.out, self.err = [], []
        self._readers = [
            threading.Thread(target=lambda pipe, lines: [lines.append(line) for line in pipe], args=pair)
            for pair in ((self.process.stdout, self.out), (self.process.stderr, self.err))
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.send_signal(self._ending or signal.SIGKILL)  # which Windows lacks
        self.finish()

    @property
    def fixes(self):
        return [json.loads(line) for line in self.out[:]]

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.err
            time.sleep(0.05)

    def url(self):
        self.wait(lambda: "http://" in "".join(self.err))
        return next(word for word in "".join(self.err).split() if word.startswith("http://"))

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()

    def finish(self):
        self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        return self.process.returncode
