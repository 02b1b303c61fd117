"""Which fixes map to odom follows, and what ends it. Most fixes are made up, so that every doubt occurs."""

import math

import numpy as np
import pytest
from localiser_racks import CASES, lookups
from robot_support import HALL

from twaa_uwb_localization.estimation.rows import AMBIGUOUS, COASTING, INCONSISTENT, OK, blank_fixes
from twaa_uwb_localization.geometry import about_z
from twaa_uwb_localization.nodes.solver.map_to_odom import MapToOdom, Wheels

DOUBTS = {
    "the ranges do not fit": {"status": INCONSISTENT},
    "a mirror image": {"status": AMBIGUOUS},
    "vague": {"sigma": 2.0},
    "the fixes are vague": {"yaw_sigma": 0.3, "sigma": 0.49},
    "the heading is not known": {"yaw_sigma": math.nan, "sigma": 0.49},
}


class Drive:
    """Along the site's x axis, where the odometry's frame lies too."""

    def __init__(self):
        self.link, self.time, self.x, self.zero = MapToOdom(HALL.bodies["robot"]), 0.0, 0.0, 0.0
        assert self.go(1.0) == [0.0] * 10

    @property
    def wheels(self):
        return Wheels(self.time, (self.x - self.zero, 0.0, 0.0), about_z(0.0), False)

    def go(self, seconds, speed=0.5, *, off=0.0, status=OK, sigma=0.05, yaw_sigma=0.02):
        """The fixes lie `off` to the left. Returns how far from the robot each transform places it."""
        errors = []
        for _ in range(round(10 * seconds)):
            self.time, self.x = self.time + 0.1, self.x + 0.1 * speed
            self.fix = fix = blank_fixes(1)[0]
            fix["time"], fix["status"], fix["position"] = self.time, status, (self.x, off, 0)
            fix["covariance"], fix["yaw_sigma"] = np.eye(3) * sigma**2 / 2, yaw_sigma
            fix["odometry_origin"], fix["odometry_yaw"] = (self.zero, off, 0), 0 * yaw_sigma
            link = self.link.place(fix, self.wheels)
            errors.append(link and round(math.dist(link.apply(self.wheels.position), (self.x, 0, 0)), 6))
        return errors


@pytest.mark.parametrize("why", DOUBTS)
def test_it_is_held_through_doubt_and_follows_again(why):
    drive = Drive()
    assert drive.go(5.0, off=1.0, **DOUBTS[why]) == [0.0] * 50
    assert why in drive.link.fault and drive.link.held_for == pytest.approx(5.0)
    assert drive.link.offset(drive.fix) == pytest.approx((0, -1.0))
    assert drive.go(0.1, off=0.1) == [0.1] and not drive.link.fault


@pytest.mark.parametrize("doubt", [{"status": INCONSISTENT}, {"sigma": 1.0}], ids=str)
def test_fixes_that_stay_in_doubt_are_followed_once_the_odometry_is_less_certain(doubt):
    errors = Drive().go(60.0, off=0.4, **doubt)
    assert errors[50] == 0.0 and errors[-1] == 0.4


def test_fixes_that_only_grow_vague_are_followed():
    drive = Drive()
    assert [drive.go(0.1, off=off, sigma=2.0)[0] for off in (0.05, 0.1, 0.15)] == [0.05, 0.1, 0.15]


def test_a_surer_place_is_taken_even_with_no_heading():
    drive = Drive()
    drive.go(0.1, off=0.45, sigma=0.45)
    assert drive.go(0.2, sigma=0.2, yaw_sigma=math.nan) == [0.0] * 2 and "heading" in drive.link.fault


def test_a_second_of_good_fixes_elsewhere_is_no_carry():
    drive = Drive()
    for _ in range(3):
        assert drive.go(1.0, off=4.0, yaw_sigma=math.nan) + drive.go(0.1, yaw_sigma=math.nan) == [0.0] * 11


def test_good_fixes_that_stay_elsewhere_end_it_until_there_is_a_heading():
    drive = Drive()
    assert drive.go(2.0, 0.0, off=4.0, yaw_sigma=math.nan)[14:] == [None] * 6
    assert "carried" in drive.link.fault
    assert drive.go(0.1, off=4.0, yaw_sigma=0.3) == [4.0] and not drive.link.fault


@pytest.mark.parametrize("state", [*DOUBTS.values(), {"status": COASTING}, {"yaw_sigma": math.nan}], ids=str)
def test_an_initial_pose_holds_at_once_in_any_state(state):
    drive = Drive()
    drive.go(3.0, off=4.0, **state)
    drive.link.give((drive.x, 0.2, 0.0), 0.0, 0.1, drive.wheels)
    assert drive.go(1.0, 0.0, off=4.0, **state) == [0.2] * 10


def test_a_held_transform_outlasts_a_gap_and_a_reset_of_the_odometry():
    drive = Drive()
    drive.go(5.0, status=AMBIGUOUS, sigma=3.0)
    assert drive.link.place(drive.fix, None) is None and "no tf from odom to base_link" in drive.link.fault
    drive.zero = drive.x
    assert drive.go(1.0, 0.0, off=4.0, status=AMBIGUOUS, sigma=3.0) == [0.0] * 10


@pytest.mark.parametrize("case", ["Racks", "Bursts", "Both"])
@pytest.mark.parametrize("seed", range(100, 104))
def test_every_lookup_of_a_simulated_drive_is_answered_within_half_a_metre(case, seed):
    time, error, _ = lookups(CASES[case], seed, 60.0)
    assert time[0] < CASES[case].clear_until and (error < 0.5).all()
