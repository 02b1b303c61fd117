import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from evo.tools.file_interface import read_tum_trajectory_file
from position_support import SPREAD, loops, rms, site_of, walk

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.model import KIND, start_graph
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.models import save_model, shipped_models
from twaa_uwb_localization.files.run import read_run, write_run
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.transforms import poses_at


def command(*words):
    return main([str(word) for word in words])


@pytest.fixture
def folder(tmp_path):
    run = walk(site_of(SPREAD, (0.8, 1.2)), loops(100), 0.02, lambda azimuth: 0.25 + 0.1 * np.cos(azimuth))
    write_run(tmp_path / "run", run)
    write_run(tmp_path / "blind", replace(run, truth={}))
    return tmp_path


def test_calibrate_then_locate(folder, capsys):
    assert command("calibrate", folder / "run", "--out", folder / "model.onnx") == 0
    assert "held-out" in capsys.readouterr().out
    assert "Every azimuth round the tag was covered" in (folder / "model.html").read_text()
    assert (
        command("locate", folder / "run", "--model", folder / "model.onnx", "--out", folder / "out.tum") == 0
    )
    assert rms(read_tum_trajectory_file(folder / "out.tum").positions_xyz - loops(100).position) < 0.05


def test_calibrate_without_a_truth_saves_the_trackers_offsets(folder, capsys):
    assert command("calibrate", folder / "blind", "--out", folder / "model.onnx") == 0
    assert "No truth" in capsys.readouterr().out
    assert (
        command("locate", folder / "blind", "--model", folder / "model.onnx", "--out", folder / "out.csv")
        == 0
    )
    assert rms(read_positions(folder / "out.csv")["robot"].position - loops(100).position) < 0.15


def test_runs_with_and_without_a_truth_are_not_mixed(folder, capsys):
    assert command("calibrate", folder / "run", folder / "blind", "--out", folder / "model.onnx") == 1
    assert "blind" in capsys.readouterr().err


def test_a_bad_model_is_one_line_and_keeps_the_old_output(folder, capsys):
    (folder / "text.onnx").write_text("not a model")
    save_model(folder / "bare.onnx", start_graph().build({"error": "features"}, KIND, {}))
    (folder / "out.csv").write_text("old")
    for model in ("missing.onnx", "text.onnx", "bare.onnx", next(shipped_models().glob("doa*.onnx"))):
        assert command("locate", folder / "run", "--model", folder / model, "--out", folder / "out.csv") == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert str(model) in line
    assert (folder / "out.csv").read_text() == "old"


def test_locate_does_not_import_ros(folder):
    words = ["locate", str(folder / "run"), "--out", str(folder / "out.csv")]
    script = "import sys; from twaa_uwb_localization.cli.main import main\n"
    script += f"sys.exit(main({words}) or 'rclpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


HORIZONTAL_RMSE = {  # m, by run or by data set; 0.4 for the others
    "lias-fast": 0.15,
    "hanyang-los-1": 0.6,
    "plaza-2": 1.2,
    "rcv-2": np.inf,  # the anchors are in a line
    "cmu-cic0": 0.7,  # its truth is only an odometry, bent to the ranges
    "frisbee": 1.6,  # its truth is only a path between cones
    "ghent-16": 0.6,  # most paths are blocked
    "murp": 0.8,  # the anchors are on one small robot
    "rtt": 1.6,  # Wi-Fi
    "intel": 6.0,  # Wi-Fi, whose distant ranges read over 10 m long
}


def test_real_runs_are_located_and_evo_reads_them(recordings, tmp_path):
    for run in sorted((recordings / "uwb").iterdir()):
        assert command("locate", run, "--out", tmp_path / "out.tum") == 0
        track = read_tum_trajectory_file(tmp_path / "out.tum")
        assert track.check()[0]
        error = track.positions_xyz - poses_at(read_run(run).truth["robot"], track.timestamps).position
        limit = HORIZONTAL_RMSE.get(run.name) or HORIZONTAL_RMSE.get(run.name.partition("-")[0], 0.4)
        assert np.sqrt(np.nanmean(error[:, :2] ** 2) * 2) < limit, run.name


@pytest.mark.parametrize("method", ["ls", "tracker"])
def test_real_anchors_in_a_line_are_ambiguous(recordings, tmp_path, method):
    assert command("locate", recordings / "uwb/rcv-2", "--method", method, "--out", tmp_path / "out.csv") == 0
    assert set(read_positions(tmp_path / "out.csv")["robot"].status) <= {
        FixStatus.AMBIGUOUS,
        FixStatus.NO_FIX,
    }


def test_the_report_never_replaces_the_model(folder, capsys):
    assert command("calibrate", folder / "run", "--out", folder / "both", "--report", folder / "both") == 1
    assert "would both be" in capsys.readouterr().err
