"""The nodes under load, as separate processes on loopback. All input is simulated.

python benchmarks/node_load.py                  every case but the soak, in about two minutes
python benchmarks/node_load.py --case soak      15 minutes
"""

import argparse
import gc
import math
import os
import struct
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.serialization import serialize_message
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import CorrelationFrame, Ranges

from twaa_uwb_localization.evaluation.table import Table
from twaa_uwb_localization.files.site import read_site, write_site
from twaa_uwb_localization.nodes import qos
from twaa_uwb_localization.nodes.isolation import private_domain
from twaa_uwb_localization.nodes.processes import NodeProcess
from twaa_uwb_localization.nodes.sim_messages import messages_of
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.sim.scenario import Simulation
from twaa_uwb_localization.sim.settings import SimulationSettings

NODES = ("doa_node", "ranging_node", "solver_node", "marker_node")
CHAIN = ("correlation", "bearing", "ranges", "ranges_corrected")
KINDS = {"ranges": Ranges, "correlation": CorrelationFrame, "/tf": TFMessage}
DEMO = read_site(share_folder() / "config" / "demo_site.yaml")


@dataclass(frozen=True)
class Case:
    title: str
    seconds: float
    lap: float  # s of walk, which is repeated under new stamps
    settings: SimulationSettings
    bodies: int = 1


# Three gateways share the 1000 frames a second.
FULL_RATE = SimulationSettings(range_rate=100, frame_rate=1000 / 3, orientation="relative")
CASES = {
    "idle": Case("idle", 10, 10, SimulationSettings(range_rate=0, frame_rate=0)),
    "rate": Case("1 kHz frames, 100 Hz ranges", 20, 20, FULL_RATE),
    "bodies": Case(
        "100 bodies at 10 Hz", 15, 5, SimulationSettings(range_rate=10, frame_rate=0, pose_rate=1), 100
    ),
    "overload": Case(
        "overload: 12 kHz of rounds", 10, 1, SimulationSettings(range_rate=1000, frame_rate=0), 12
    ),
    "soak": Case("soak, at 1 kHz and 100 Hz", 900, 60, FULL_RATE),
}


def crowd(count):
    """The demo's site with that many copies of its wearer."""
    ((name, body),) = DEMO.bodies.items()
    (tag,) = body.tags.values()
    more = {f"{name}{i}": replace(body, tags={f"T{i}": tag}, frame=f"base{i}") for i in range(1, count)}
    return replace(DEMO, bodies=DEMO.bodies | more)


def script(case, site):
    """Each message's time, topic, and bytes before and after its stamp."""
    stretch = Simulation(site, case.settings).advance(case.lap)
    lap = []
    for stamp, topic, message in messages_of(stretch, site, 0.0):
        if topic in KINDS:
            data, place = serialize_message(message), 8 if topic == "/tf" else 4
            lap.append((stamp, topic, data[:place], data[place + 8 :]))
    return lap


class Bench:
    """Sends the input, and reads the output straight from the queues, to leave the cores to the nodes."""

    def __init__(self, site, processes):
        self.processes = processes
        self.node = rclpy.create_node("bench", start_parameter_services=False)
        self.inputs = {
            topic: self.node.create_publisher(kind, topic, qos.STREAM) for topic, kind in KINDS.items()
        }
        self.poses = {
            body: self.node.create_subscription(PoseWithCovarianceStamped, f"{body}/pose", print, qos.STREAM)
            for body in site.bodies
        }
        self.diagnostics = self.node.create_subscription(DiagnosticArray, "/diagnostics", print, qos.STREAM)
        self.reports = {}
        self.sent = Counter()
        self.round_sent = {}  # by stamp
        self.latencies = []

    def take(self, subscription, raw):
        while taken := subscription.handle.take_message(subscription.msg_type, raw):
            yield taken

    def await_reports(self, count):
        """Until every node has reported that many more times."""
        heard = Counter()
        list(self.take(self.diagnostics, raw=True))
        while min(heard[name] for name in NODES) < count:
            time.sleep(0.05)
            for process in self.processes:
                assert process.process.poll() is None, process.output
            for report, _ in self.take(self.diagnostics, raw=False):
                name = report.status[0].name.partition(":")[0]
                heard[name] += 1
                self.reports[name] = {item.key: item.value for item in report.status[0].values}

    def await_matches(self):
        """A message sent before its publisher has discovered the reader is lost."""
        self.await_reports(2)
        while not (
            all(publisher.get_subscription_count() for publisher in self.inputs.values())
            and self.reports["doa_node"]["subscribers bearing"] == "2"
            and self.reports["ranging_node"]["subscribers ranges_corrected"] == "1"
        ):
            self.await_reports(1)

    def read_poses(self):
        """A pose leaves when the solver hands it to the middleware, which stamps it then."""
        for subscription in self.poses.values():
            for data, info in self.take(subscription, raw=True):
                left = info["source_timestamp"] * 1e-9
                self.latencies.append(
                    left - self.round_sent[microsecond(*struct.unpack_from("<iI", data, 4))]
                )

    def play(self, case, lap):
        """Returns each node's memory, once a minute and at the end."""
        start, memory, next_read = math.ceil(time.time()), [], 1.0
        for number in range(round(case.seconds / case.lap)):
            for offset, topic, before, after in lap:
                elapsed = number * case.lap + offset
                if elapsed > next_read and case.seconds > 60:
                    self.read_poses()
                    next_read += 1
                if (early := start + elapsed - time.time()) > 0:
                    time.sleep(early)
                # Whole microseconds survive a float's rounding, and so identify the round.
                whole, micro = divmod(round(elapsed * 1e6), 10**6)
                if topic == "ranges":
                    self.round_sent.setdefault(microsecond(start + whole, micro * 1000), time.time())
                self.inputs[topic].publish(before + struct.pack("<iI", start + whole, micro * 1000) + after)
                self.sent[topic] += 1
            memory.append(list(map(megabytes, self.processes)))
        time.sleep(max(start + case.seconds - time.time(), 0))
        return memory


def microsecond(seconds, nanoseconds):
    return seconds * 10**6 + round(nanoseconds / 1000)


def cpu_seconds(node):
    fields = Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(node):
    return (
        int(Path(f"/proc/{node.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
    )


@contextmanager
def running(site):
    with TemporaryDirectory() as folder, private_domain():
        write_site(path := Path(folder, "site.yaml"), site)
        parameters = {"site": path, "model": share_folder() / "models" / "range_simulated.onnx"}
        processes = [NodeProcess(name, Path(folder, f"{name}.log"), parameters) for name in NODES]
        rclpy.init()
        try:
            yield Bench(site, processes)
        finally:
            for process in processes:
                process.stop()
            rclpy.shutdown()


def measure(case):
    site = crowd(case.bodies)
    lap = script(case, site)
    with running(site) as bench:
        bench.await_matches()
        gc.collect()
        gc.disable()
        before, began = list(map(cpu_seconds, bench.processes)), time.monotonic()
        memory = bench.play(case, lap)
        spent = np.subtract(list(map(cpu_seconds, bench.processes)), before) / (time.monotonic() - began)
        bench.await_reports(4 if case is CASES["overload"] else 2)
        bench.read_poses()
        gc.enable()

    rounds, frames = bench.sent["ranges"], bench.sent["correlation"]
    doa = bench.reports["doa_node"]
    bearings = sum(int(doa[status]) for status in ("tracking", "held", "no signal"))
    dropped = sum(
        int(report.get(f"dropped {topic}", 0)) for report in bench.reports.values() for topic in CHAIN
    )
    latencies = np.percentile(bench.latencies, [50, 99, 100]) if bench.latencies else [np.nan] * 3
    flow = [case.title, f"{len(bench.latencies)} of {rounds}", f"{bearings} of {frames}", str(dropped)]
    flow += ["-" if np.isnan(latency) else f"{1000 * latency:.2f} ms" for latency in latencies]
    use = [
        case.title,
        *(
            f"{share:.1%}, {a:.0f} to {b:.0f} MB"
            for share, a, b in zip(spent, memory[0], memory[-1], strict=True)
        ),
    ]
    return flow, use


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--case", choices=CASES, action="append")
    chosen = parser.parse_args().case or [name for name in CASES if name != "soak"]
    flows, uses = zip(*(measure(CASES[name]) for name in chosen), strict=True)
    print(Table(["Case", "Poses", "Bearings", "Dropped", "Median latency", "99th pct", "Worst"], list(flows)))
    print("\nShare of one core, and resident memory after the first and the last lap")
    print(Table(["Case", *NODES], list(uses)))


if __name__ == "__main__":
    main()
