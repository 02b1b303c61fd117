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

REAL_TIME = ("devices", "live", "nodes")  # folders


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """With several workers, a file's tests stay together, and no two that run in real time overlap."""
    for item in items if config.pluginmanager.has_plugin("xdist") else ():
        is_live = {"graph", "chromium"} & {*item.fixturenames} or item.path.parent.name in REAL_TIME
        item.add_marker(pytest.mark.xdist_group("real_time" if is_live else item.path.stem))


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
