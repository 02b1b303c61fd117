"""twaa-uwb demo"""

import re
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass, replace
from hashlib import file_digest
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING

from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.cli.stopping import stop_request
from twaa_uwb_localization.cli.view import add_view_flags, view_from_flags
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.nodes import has_ros
from twaa_uwb_localization.nodes.starting.isolation import private_domain
from twaa_uwb_localization.nodes.starting.processes import STARTED, NodeProcess
from twaa_uwb_localization.settings import Settings, setting
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.view.settings import ViewSettings

if TYPE_CHECKING:
    from twaa_uwb_localization.sim.scenario import Simulation

BAG, RUN, REPORT, BEARINGS = "bag", "run", "report.html", "bearings.csv"
SITE, MODEL = "config/demo_site.yaml", "models/range_simulated.onnx"  # fitted to that site's anchors
BUILDING = "config/building_site.yaml"
ALONE = (
    "This install has no ROS, so the nodes' chain runs in one process. "
    "The first run compiles it, which can take a minute."
)
RECEIPT = ".demo"  # the checksums of what the last demo wrote, which the next one may replace
START_PATIENCE = 900.0  # s
# On a busy machine the demo runs late, but drops nothing.
PATIENT = {"max_delay": 600.0} | dict.fromkeys(
    ("bearing_wait", "motion_wait", "orientation_wait", "pose_wait", "range_wait"), 10.0
)


@dataclass(frozen=True)
class DemoSettings(Settings):
    duration: float = setting(20.0, "length of the walk", unit="s", limits=(1.0, 86400.0))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default="twaa-demo",
        metavar="DIR",
        help="for the recording and the report (default: twaa-demo)",
    )
    sites = parser.add_mutually_exclusive_group()
    sites.add_argument("--site", type=Path, help="a site file, in place of the demo's room")
    sites.add_argument(
        "--building",
        dest="site",
        action="store_const",
        const=share_folder() / BUILDING,
        help="the example with two storeys, their maps and zones",
    )
    add_flags(parser, DemoSettings)
    add_flags(parser, SimulationSettings)
    add_view_flags(parser, optional=True)


def run(args: Namespace) -> None:
    duration, simulation = from_flags(args, DemoSettings).duration, from_flags(args, SimulationSettings)
    shown, out, name = view_from_flags(args), args.out, _walk_name()
    site, model = (args.site.absolute(), "") if args.site else (share_folder() / SITE, share_folder() / MODEL)
    _check_replaceable(out)
    if args.site:
        _simulation(site, simulation)  # refuses an unusable site before any node starts
    out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the partial folder goes too
    with TemporaryDirectory(dir=out, prefix=".partial-") as folder:
        scratch = Path(folder).resolve()
        try:
            if name == BAG:
                with private_domain(), stop_request() as stop:
                    shown = _run_nodes(scratch, site, model, duration, simulation, shown, stop)
            else:
                _run_alone(scratch / RUN, _simulation(site, simulation), duration)
        except (KeyboardInterrupt, InputError):
            if (scratch / BAG).exists() and STARTED in (scratch / "sim_node.log").read_text():
                _keep(scratch / BAG, out)
                print(f"Stopped. The walk so far is in {out / BAG}", file=sys.stderr)
            raise
        _keep(scratch / name, out)
    walk, methods = [str((out / name).absolute())], []
    if name == RUN:  # which holds no positions
        walk += [f"--model={model}"] if model else []
        walk += [f"--bearings={out / RUN / BEARINGS}"] if (out / RUN / BEARINGS).exists() else []
        methods = ["--method", "tracker"]
    status = main(["evaluate", *walk, *methods, f"--out={out / REPORT}", "--title", "Simulated wearer"])
    (out / RECEIPT).write_text(_checksums(out))
    if shown and not status:
        sys.stdout.flush()
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in asdict(shown).items()]
        status = main(["view", *walk, "--play", *flags])
    if status:
        sys.exit(status)


def _simulation(site: Path, settings: SimulationSettings) -> "Simulation":
    from twaa_uwb_localization.files.site import read_site
    from twaa_uwb_localization.sim.scenario import Simulation

    return Simulation(read_site(site), settings)


def _run_alone(folder: Path, simulation: "Simulation", duration: float) -> None:
    """The simulator and the direction stage. `evaluate` then runs the correction and the solver."""
    from twaa_uwb_localization.doa.estimator import DoaEstimator
    from twaa_uwb_localization.doa.settings import DoaSettings
    from twaa_uwb_localization.files.logs.bearings import write_bearings
    from twaa_uwb_localization.files.logs.frames import RUN_FILE, read_frames
    from twaa_uwb_localization.files.models import load_doa_models
    from twaa_uwb_localization.files.simulated import write_simulated_run

    print(ALONE, file=sys.stderr)
    write_simulated_run(folder, simulation, duration)
    if (folder / RUN_FILE).exists():
        estimator = DoaEstimator(DoaSettings(), load_doa_models(DoaSettings()))
        write_bearings(folder / BEARINGS, estimator.run(read_frames(folder)))


def _run_nodes(
    folder: Path,
    site: Path,
    model: Path | str,
    duration: float,
    simulation: SimulationSettings,
    shown: ViewSettings | None,
    stop: Event,
) -> ViewSettings | None:
    """Returns the view's settings with the address that it took, at which an open page will look again."""
    from tqdm import tqdm

    common = PATIENT | {"site": site}
    readers: dict[str, dict[str, object]] = {
        "doa_node": {},
        "ranging_node": {"model": model} if model else {},
        "solver_node": {},
        "marker_node": asdict(shown) | {"view": True} if shown else {},
        "recorder_node": {"bag": folder / BAG},
    }
    source = asdict(simulation) | {"duration": duration, "wait_for": ",".join(readers)}
    nodes: list[NodeProcess] = []
    try:
        for name, parameters in ({"sim_node": source} | readers).items():
            nodes.append(NodeProcess(name, folder / f"{name}.log", common | parameters))
        simulator = nodes[0]
        print("Starting the nodes. The first run compiles them, which can take a minute.", file=sys.stderr)
        deadline = time.monotonic() + START_PATIENCE
        while STARTED not in simulator.output:
            _pause(nodes, stop)
            if time.monotonic() > deadline:
                raise InputError("the nodes did not find each other: is UDP on loopback blocked?")
        if shown and (url := re.search(r"http://(\S+)", (folder / "marker_node.log").read_text())):
            print(f"The live view is at {url[0]}", file=sys.stderr)
            shown = replace(shown, address=url[1]) if shown.address == ViewSettings.address else shown
        bar_format = "Simulated walk: {bar} {n:.0f} of {total:.0f} s"
        with tqdm(total=duration, bar_format=bar_format, leave=False, disable=None) as bar:
            while simulator.process.poll() != 0:
                bar.update(min(_pause(nodes, stop), duration - bar.n))
    finally:
        # In the order of the data, so that each node finishes what the one before has sent.
        statuses = [node.stop() for node in nodes]
    if stop.is_set():
        raise KeyboardInterrupt
    for node, status in zip(nodes, statuses, strict=True):
        if status:
            raise _failure(node)
    return shown


def _pause(nodes: list[NodeProcess], stop: Event, seconds: float = 0.2) -> float:
    """Ctrl-C is polled for, since a library that its exception lands in may swallow it."""
    time.sleep(seconds)
    if stop.is_set():
        raise KeyboardInterrupt
    for node in nodes:
        if node.process.poll():
            raise _failure(node)
    return seconds


def _failure(node: NodeProcess) -> InputError:
    last_words = node.output.strip().rpartition("\n")[2]
    return InputError(f"{node.name} ended with status {node.process.returncode}: {last_words}")


def _walk_name() -> str:
    return BAG if has_ros() else RUN


def _check_replaceable(out: Path) -> None:
    taken = [
        name for name in (_walk_name(), REPORT, RECEIPT) if (out / name).exists() or (out / name).is_symlink()
    ]
    written = (out / RECEIPT).read_text(errors="replace").splitlines() if (out / RECEIPT).is_file() else []
    if taken and not set(_checksums(out).splitlines()) <= set(written):
        raise InputError(f"{out / taken[0]} exists, and is not as a demo left it: choose another --out")


def _checksums(out: Path) -> str:
    walk = out / _walk_name()
    lines = ["# What twaa-uwb demo wrote here, and may replace.\n"]
    for path in filter(Path.is_file, [out / REPORT, walk, *sorted(walk.rglob("*"))]):
        with path.open("rb") as file:
            lines.append(f"{file_digest(file, 'sha256').hexdigest()}  {path.relative_to(out)}\n")
    return "".join(lines)


def _keep(walk: Path, out: Path) -> None:
    _check_replaceable(out)
    if (out / walk.name).exists():
        rmtree(out / walk.name)
    (out / REPORT).unlink(missing_ok=True)
    walk.rename(out / walk.name)
    (out / RECEIPT).write_text(_checksums(out))
