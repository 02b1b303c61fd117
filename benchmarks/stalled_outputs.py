"""The memory and the pace of `track` while none of its consumers reads. Linux only; it needs mosquitto.

Simulated tags report through a pseudo-terminal. Standard output, a serial port for MAVLink and a TCP client
for NMEA are never read, and the broker is frozen once it has been reached.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import tty
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

ANCHORS = np.array([(0, 0, 2.5), (7, 0, 2.5), (7, 5, 2.5), (0, 5, 2.5)])
SITE = {
    "anchors": {str(index): {"position": place} for index, place in enumerate(ANCHORS.tolist())},
    "height": [0.9, 1.1],
    "origin": {"latitude": -33.9, "longitude": 151.2},
    "zones": {"west": {"polygon": [[0, 0], [3.5, 0], [3.5, 5], [0, 5]]}},
}
RATE = 5  # Hz


def report(tag, now, rng):
    """A MaUWB's line."""
    place = 3.5 + 3 * np.sin(0.33 * now + tag), 2.5 + 2 * np.sin(0.47 * now + 2 * tag), 1.0
    ranges = ",".join(
        f"{100 * each:.0f}" for each in rng.normal(np.linalg.norm(ANCHORS - place, axis=1), 0.03)
    )
    return (
        f"AT+RANGE=tid:{tag},mask:0F,seq:1,range:({ranges},0,0,0,0),ancid:(0,1,2,3,-1,-1,-1,-1)\r\n".encode()
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=15)
    parser.add_argument("--tags", type=int, default=20)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(subprocess.Popen(list(map(str, words)), **options))
            stack.callback(process.kill)
            return process

        folder, gps, mqtt = Path(stack.enter_context(TemporaryDirectory())), free_port(), free_port()
        (folder / "site.yaml").write_text(json.dumps(SITE))
        (radio, port), (_, autopilot) = os.openpty(), os.openpty()
        tty.setraw(port)
        broker = start(
            shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", mqtt, stderr=subprocess.DEVNULL
        )
        words = f"""track --device mauwb --port {os.ttyname(port)} --site {folder}/site.yaml
            --out {folder}/out.csv --body 10 --mavlink {os.ttyname(autopilot)}
            --nmea tcpin://127.0.0.1:{gps} --mqtt mqtt://127.0.0.1:{mqtt} --home-assistant"""
        track = start(sys.executable, "-m", "twaa_uwb_localization", *words.split(), stdout=subprocess.PIPE)
        while not ((folder / "out.csv").exists() and (folder / "out.csv").stat().st_size > 1000):
            if track.poll() is not None:
                sys.exit("track has ended")
            os.write(radio, report(10, time.time(), rng))
            time.sleep(1 / RATE)
        stack.enter_context(socket.create_connection(("127.0.0.1", gps)))
        broker.send_signal(signal.SIGSTOP)

        log, began, rounds = stack.enter_context((folder / "out.csv").open()), time.monotonic(), 60 * RATE
        log.read()
        print("minute  rounds  fixes  RSS, MB")
        for minute in range(args.minutes):
            for step in range(minute * rounds, (minute + 1) * rounds):
                for tag in range(10, 10 + args.tags):
                    os.write(radio, report(tag, time.time(), rng))
                time.sleep(max(began + (step + 1) / RATE - time.monotonic(), 0))
            memory = psutil.Process(track.pid).memory_info().rss / 1e6
            print(f"{minute + 1:6} {rounds * args.tags:7} {len(log.readlines()):6} {memory:8.1f}", flush=True)


if __name__ == "__main__":
    main()
