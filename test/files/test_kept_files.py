"""No command destroys a file that it cannot make again, nor leaves one that a run would misread."""

import shutil
from pathlib import Path

import pytest

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.share import share_folder

TRAIN = "train --methods mlp --samples 200 --iterations 1 --out ."


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("kept") / "run", share_folder() / "config" / "demo_site.yaml"
    flags = "--duration 30 --range-rate 4 --frame-rate 1 --imu-rate 0 --orientation site"
    assert main(["simulate", "--site", str(site), "--out", str(folder), *flags.split()]) == 0
    return folder


@pytest.fixture(autouse=True)
def here(walk, tmp_path, monkeypatch):
    shutil.copytree(walk, tmp_path / "run")
    monkeypatch.chdir(tmp_path)


def contents(folder="."):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("survey run --out site.yaml", ["site.yaml", "site.html"]),
        ("calibrate run --kind offsets --out kit.onnx", ["kit.onnx", "kit.html"]),
        ("locate run --method ls --out walk.csv", ["walk.csv"]),
        ("locate run --method ls --out walk.tum", ["walk.tum"]),
        ("doa run --method root_music --out walk.csv", ["walk.csv"]),
        ("evaluate run --method ls", ["report.html"]),
        (TRAIN, ["doa-4x0.3-0.5-mlp.onnx"]),
    ],
)
def test_an_older_file_is_set_aside(command, names, caplog):
    for path in map(Path, names):
        path.write_text("by hand")
        path.with_stem(f"{path.stem}.1").write_text("older still")
    assert main(command.split()) == 0
    assert len(contents()) == 3 * len(names)
    for path in map(Path, names):
        assert path.stat().st_size > 100 and f"the earlier {path} is now" in caplog.text
        kept = [path.with_stem(f"{path.stem}.{number}").read_text() for number in (1, 2)]
        assert kept == ["older still", "by hand"]


def test_a_surveyed_site_is_kept_once_it_is_edited():
    command = ["survey", "run", "--out", "site.yaml"]
    assert main(command) == main(command) == 0
    assert set(contents()) == {"site.yaml", "site.html"}
    edited = Path("site.yaml").read_text() + "# taped on Monday\n"
    Path("site.yaml").write_text(edited)
    assert main(command) == 0
    assert Path("site.1.yaml").read_text() == edited and read_site(Path("site.yaml")).anchors


@pytest.mark.parametrize("command", ["locate run --method ls --out out.csv", "evaluate run --method ls"])
def test_a_result_replaces_its_own_kind(command):
    assert main(command.split()) == 0
    first = contents()
    assert main([*command.split(), "--orientation", "none"]) == 0
    assert contents().keys() == first.keys() and contents() != first


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("locate run --out run/truth.tum", "truth"),
        ("locate run --out link.tum", "truth"),
        ("locate run/ranges.csv --site run/site.yaml --out run/truth.wearer.csv", "truth"),
        ("locate run --out run/odometry.tum", "odometry"),
        ("locate run --out run/tdoa.csv", "tdoa"),
        ("doa run --out run/imu.csv", "imu"),
        ("listen --device dwm1001 --port absent --out run/anchors.csv", "anchors"),
        ("track --device dwm1001 --port absent --site run/site.yaml --out run/ranges.csv", "ranges"),
    ],
)
def test_a_result_cannot_pass_for_a_part_of_a_run(command, part, capsys):
    Path("run/truth.tum").rename("run/truth.csv")
    Path("link.tum").symlink_to("run/truth.tum")
    before = contents("run")
    assert main(command.split()) == 1
    assert f"taken for that run's {part}" in capsys.readouterr().err and contents("run") == before


@pytest.mark.parametrize("name", ["run/positions.csv", "run/truthful.tum", "truth.tum"])
def test_other_names_and_other_folders_are_free(name):
    assert main(["locate", "run", "--method", "ls", "--out", name]) == 0
    assert len(Path(name).read_text().splitlines()) >= 120
