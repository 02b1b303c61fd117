"""`track` on one core, fed by many simulated tags through a broker on loopback. Linux; it needs mosquitto.

load: the fixes that are lost, and their latency.  restart: how soon they return after the broker is killed.
work: CPU time a message, and the longest pause, with no broker, so that a busy machine does not matter.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

ANCHORS = {
    f"A{index}": place
    for index, place in enumerate(
        [(0, 0, 3), (15, 0, 2.5), (30, 0, 3), (30, 20, 2.5), (15, 20, 3), (0, 20, 2.5)]
    )
}
SITE = {"anchors": {name: {"position": place} for name, place in ANCHORS.items()}, "height": [0.5, 1.5]}
RATE = 5  # Hz
SETTLING = 3  # s of full load before the measuring begins


def walks(tags, seconds):
    """The true places and the ranges, by round and tag."""
    rng, time = np.random.default_rng(0), np.arange(seconds * RATE)[:, None] / RATE
    phases = rng.uniform(0, 2 * np.pi, (2, tags))
    x, y = 15 + 13 * np.sin(0.07 * time + phases[0]), 10 + 8 * np.sin(0.11 * time + phases[1])
    places = np.stack([x, y, np.ones_like(x)], axis=-1)
    ranges = np.linalg.norm(places[:, :, None] - np.array([*ANCHORS.values()]), axis=-1)
    return places, rng.normal(ranges, 0.05).round(3)


def message(tag, stamp, ranges):
    """Each tag has a clock of its own, in milliseconds."""
    own = round(1000 * (stamp + 97 * tag))
    return json.dumps(
        {"tag": f"T{tag}", "time": own, "ranges": dict(zip(ANCHORS, ranges.tolist(), strict=True))}
    )


class Bench:
    """The broker, the senders and `track`, which has the last core to itself."""

    def __init__(self, stack):
        self._stack, self.lines = stack, []
        self._folder = Path(stack.enter_context(TemporaryDirectory()))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        (self._folder / "site.yaml").write_text(json.dumps(SITE))
        settings = f"listener {self._port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
        (self._folder / "broker.conf").write_text(settings)
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[-1:])
        words = (
            f"track --device json --port mqtt://127.0.0.1:{self._port}/tags/+ --site {self._folder}/site.yaml"
        )
        self.track = self._start(sys.executable, "-m", "twaa_uwb_localization", *words.split(), stdout=-1)
        os.sched_setaffinity(0, cores[:-1] or cores)
        threading.Thread(target=self._read, daemon=True).start()
        self.start_broker()
        while not self.lines:
            if self.track.poll() is not None:
                sys.exit("track has ended")
            self.client.publish("tags/first", message(-1, time.monotonic(), walks(1, 1)[1][0, 0]))
            time.sleep(0.5)

    def start_broker(self):
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self.broker = self._start(program, "-c", self._folder / "broker.conf", stderr=subprocess.DEVNULL)
        self.client = Client(CallbackAPIVersion.VERSION2)
        while True:
            try:
                self.client.connect("127.0.0.1", self._port, keepalive=3600)
                break
            except ConnectionRefusedError:
                time.sleep(0.01)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.loop(1.0)

    def send(self, ranges):
        """Each tag in its turn, evenly spread. Returns when each message left, by round and tag."""
        sent, began = np.empty(ranges.shape[:2]), time.monotonic()
        for (step, tag), _ in np.ndenumerate(sent):
            time.sleep(max(began + (step + tag / sent.shape[1]) / RATE - time.monotonic(), 0))
            sent[step, tag] = now = time.monotonic()
            self.client.publish(f"tags/T{tag}", message(tag, now, ranges[step, tag]))
        return sent

    def _start(self, *words, **options):
        process = self._stack.enter_context(subprocess.Popen(list(map(str, words)), **options))
        self._stack.callback(process.kill)
        return process

    def _read(self):
        for line in self.track.stdout:
            self.lines.append((time.monotonic(), line))


@contextmanager
def running():
    cores = os.sched_getaffinity(0)
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        yield Bench(stack)


def load(tags, seconds):
    places, ranges = walks(tags, SETTLING + seconds)
    with running() as bench:
        track = psutil.Process(bench.track.pid)
        before = sum(track.cpu_times()[:2])
        sent, count = bench.send(ranges), -1
        while count < (count := len(bench.lines)):
            time.sleep(1)
        used, memory = sum(track.cpu_times()[:2]) - before, track.memory_info().rss / 1e6
    fixes = {f"T{tag}": [] for tag in range(tags)}
    for heard, line in bench.lines:
        fix = json.loads(line)
        fixes.get(fix["body"], []).append((heard, fix["x"], fix["y"]))
    whole = [tag for tag in range(tags) if len(fixes[f"T{tag}"]) == len(sent)]
    print(f"load: {tags} tags at {RATE} Hz; {sent.size} messages, {sum(map(len, fixes.values()))} fixes")
    print(f"  {100 * used / (SETTLING + seconds):.0f}% of a core, {memory:.0f} MB")
    if whole:  # only a tag that lost nothing can be paired up in order
        out = np.array([fixes[f"T{tag}"] for tag in whole], float).swapaxes(0, 1)[SETTLING * RATE :]
        latency = 1000 * (out[..., 0] - sent[SETTLING * RATE :, whole])
        error = np.linalg.norm(out[..., 1:] - places[SETTLING * RATE :, whole, :2], axis=-1)
        print(
            "  latency, ms: median {:.1f}, 99% {:.1f}, worst {:.1f}".format(
                *np.percentile(latency, [50, 99, 100])
            )
        )
        print(f"  {np.mean(latency <= 50):.2%} within 50 ms; RMSE {100 * np.sqrt(np.mean(error**2)):.1f} cm")


def restart(tags, _):
    ranges, waits = walks(tags, 60)[1], []
    with running() as bench:
        for outage in (0.3, 2.5, 10.7):
            bench.send(ranges[:RATE])
            bench.broker.kill()
            time.sleep(outage)
            began, before = time.monotonic(), len(bench.lines)
            bench.start_broker()
            while len(bench.lines) == before and time.monotonic() - began < 30:
                bench.send(ranges[RATE : RATE + 1])
            waits.append(f"{bench.lines[before][0] - began:.1f} s" if bench.lines[before:] else "never")
    print(f"restart: after 0.3, 2.5 and 10.7 s without a broker, fixes were back in {', '.join(waits)}")


def work(tags, seconds):
    from twaa_uwb_localization.correction.settings import LocateSettings
    from twaa_uwb_localization.devices.settings import DriverSettings
    from twaa_uwb_localization.devices.transports.base import Peer, Piece
    from twaa_uwb_localization.files.logs.positions import fix_cells
    from twaa_uwb_localization.files.site import parse_site
    from twaa_uwb_localization.live.inputs.driver import Driver
    from twaa_uwb_localization.live.inputs.timeline import Timeline
    from twaa_uwb_localization.live.tracker import Tracker
    from twaa_uwb_localization.view.scene import HEALTH_WINDOW
    from twaa_uwb_localization.view.solved import close_window

    site, timeline, now, ranges = parse_site(json.dumps(SITE)), Timeline(), 0.0, walks(tags, seconds)[1]
    driver = Driver(DriverSettings("json", "-"), site, lambda: now, lambda: now)
    tracker = Tracker(
        site, None, LocateSettings(), lambda one, fix, _: json.dumps(fix_cells(one.body, fix, site))
    )
    tracker.pipeline.warm_up()
    costs, pauses = [], []
    for step, tag in np.ndindex(ranges.shape[:2]):
        now = (step + tag / tags) / RATE
        pieces = [Piece(Peer(f"T{tag}", f"T{tag}"), message(tag, now, ranges[step, tag]).encode())]
        driver.port.receive = lambda _, pieces=pieces: pieces
        marks = [time.process_time()]
        for arrival in driver.poll():
            timeline.add(*arrival)
        reports = timeline.take(now)
        marks.append(time.process_time())
        for report in reports:
            tracker.add(*report)
        costs.append(np.diff([*marks, began := time.process_time()]))
        if step and not (tag or step % (HEALTH_WINDOW * RATE)):
            breaks = [began]
            with tracker.health.yielding_to(lambda breaks=breaks: breaks.append(time.process_time())):
                close_window(tracker.health)
            pauses.append(np.diff([*breaks, time.process_time()]))
    reading, solving = 1e6 * np.mean(costs[tags:], axis=0)
    print(f"work: CPU time a message: {reading:.0f} µs to read, {solving:.0f} µs to solve and write")
    total, longest = 1000 * np.median([*map(sum, pauses)]), 1000 * max(map(max, pauses))
    print(f"  the findings take {total:.0f} ms each time, and hold up a fix for at most {longest:.0f} ms")


def main():
    parts = {"load": load, "restart": restart, "work": work}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--tags", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    for name in [args.only] if args.only else parts:
        parts[name](args.tags, args.seconds)


if __name__ == "__main__":
    main()
