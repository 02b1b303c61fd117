"""Floors outside the filter: in files, scores and findings."""

from dataclasses import replace

import numpy as np

from twaa_uwb_localization.evaluation.comparison import Comparison
from twaa_uwb_localization.files.logs.positions import fixes_from_poses, read_positions, write_positions
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import Trajectory
from twaa_uwb_localization.site import Beacon, Floor, Site

FLOORS = {"-1": Floor(-3), "010": Floor(0), "top": Floor(3)}
SITE = Site({"A": Beacon((0, 0, 2))}, {}, height=(0.5, 1.5), floors=FLOORS).with_bodies(["T"])


def test_floors_are_read_back_and_scored_off_the_stairs(tmp_path):
    z = np.array([-2, -2, -1, 0, 1, 1, 4])
    truth = Trajectory(np.arange(7) / 10, np.outer(z, (0, 0, 1.0)), np.tile([0, 0, 0, 1.0], (7, 1)))
    floors = ["-1", "-1", "top", "", "010", "top", "top"]
    write_positions(tmp_path / "out.csv", [replace(fixes_from_poses("T", truth), floor=np.array(floors))])
    read = read_positions(tmp_path / "out.csv")
    assert read["T"].floor.tolist() == floors

    comparison = Comparison(SITE, {"T": truth})
    comparison.add_positions("given", read)
    assert comparison.place_table().rows == [["T", "given", "80.0%"]]


def test_the_search_for_faults_allows_every_floor():
    assert Pipeline(SITE).track("T").health.heights == (-2.5, 4.5)
