import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# Read once, when a message class is first imported: must be set before any ROS import.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# With several workers, two groups go first and run one test at a time. Those in `real_time` race the clock or
# share a port. Those in `waiting` wait for other processes, for as long as it takes. All other tests only
# compute: they go file by file, on the time that these two leave.
NICENESS = {"real_time": 0, "waiting": 5, "computing": 15}
GROUPS = {  # by test, else by file, else by fixture, else by folder
    "test_the_live_commands_run": "real_time",
    "test_a_healthy_hall_with_four_anchors_a_round_is_ok_on_every_node": "real_time",
    "test_demo.py": "real_time",
    "test_replay.py": "real_time",
    "test_without_ros.py": "waiting",
    "test_map_to_odom.py": "computing",
    "test_protocols.py": "computing",
    "chromium": "real_time",
    "graph": "waiting",
    "mosquitto": "real_time",
    "devices": "real_time",
    "live": "real_time",
    "nodes": "waiting",
}
USUAL_NICENESS = pytest.StashKey[int]()


def group_of(item):
    names = (item.originalname, item.path.name, *sorted(item.fixturenames), item.path.parent.name)
    return next((GROUPS[name] for name in names if name in GROUPS), "computing")


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist would begin with the groups that have the most tests


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        config.stash[USUAL_NICENESS] = os.nice(0)
        items.sort(key=lambda item: NICENESS[group_of(item)])
        for item in items:
            group = group_of(item)
            item.add_marker(pytest.mark.xdist_group(item.path.stem if group == "computing" else group))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A worker cannot take its priority back, and in this order it never needs to."""
    if (usual := item.config.stash.get(USUAL_NICENESS, None)) is not None:
        os.nice(max(usual + NICENESS[group_of(item)] - os.nice(0), 0))


@pytest.fixture(scope="session")
def recordings():
    """The folder of public recordings, which are not part of the repository."""
    folder = os.environ.get("TWAA_RECORDINGS", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TWAA_RECORDINGS to the folder of public recordings (docs/benchmarks.md)")
    return Path(folder)


@pytest.fixture
def graph(tmp_path):
    """A private ROS domain in which to start nodes."""
    from ros_support import open_graph

    with open_graph(tmp_path) as graph:
        yield graph


@pytest.fixture
def mosquitto(tmp_path):
    """An MQTT broker on loopback, not yet started."""
    from network_support import MOSQUITTO, Mosquitto

    if not MOSQUITTO:
        pytest.skip("the MQTT tests need mosquitto")
    broker = Mosquitto(tmp_path)
    yield broker
    broker.kill()


@pytest.fixture(scope="session")
def chromium():
    api = pytest.importorskip("playwright.sync_api")
    pytest.importorskip("viser")
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if not program:
        pytest.skip("the view's tests need Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def tab(chromium):
    """A page in a real browser. `tab.fetched` lists all that it has asked for."""
    page = chromium.new_page(viewport={"width": 900, "height": 600})
    page.set_default_timeout(120_000)
    page.fetched = []
    page.on("request", lambda request: page.fetched.append(request.url))
    yield page
    page.close()
