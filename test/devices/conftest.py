import pytest
from fake_devices import Cable, FakeHeimdall


@pytest.fixture
def cable(tmp_path):
    """Not yet plugged in."""
    cable = Cable(tmp_path / "tty")
    yield cable
    cable.unplug()


@pytest.fixture
def heimdall():
    servers = []

    def make(answer):
        servers.append(FakeHeimdall(answer))
        return servers[-1]

    yield make
    for server in servers:
        server.close()
