import numpy as np
import pytest

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.evaluation.comparison import Comparison
from twaa_uwb_localization.evaluation.metrics import range_errors, true_angles
from twaa_uwb_localization.records import Bearings, Fixes, FixStatus, RangeLog, Trajectory
from twaa_uwb_localization.site import Beacon, Body, Mount, Site

NAN = np.nan
LEFT = (0, 0, np.sqrt(0.5), np.sqrt(0.5))  # facing +y
TIMES = np.arange(11) / 10
TRUTH = {"robot": Trajectory(TIMES, np.outer(TIMES, [1, 0, 0]), np.tile(LEFT, (11, 1)))}
SITE = Site(
    {"A0": Beacon((-3, 1, 4))},
    {"robot": Body({"T0": Mount((1, 0, 0))})},
    {"G0": Beacon((-1, np.sqrt(3), 0)), "G1": Beacon((0, -5, 0))},
)


def fixes(time, error, status):
    time, ones = np.array(time, float), np.ones(len(time))
    covariance = np.tile(np.eye(3) * 0.18**2, (len(time), 1, 1))
    return Fixes(
        "robot", time, np.outer(time, [1, 0, 0]) + error, covariance, -3 * ones, ones, np.array(status)
    )


def bearings(time, gateway, angle):
    ones = np.ones(len(time))
    return Bearings(
        np.array(time), np.full(len(time), ""), np.array(gateway), np.array(angle), 0.06 * ones, ones
    )


def only_row(table):
    (row,) = table.rows
    return dict(zip(table.header, row, strict=True))


def test_position_figures():
    comparison = Comparison(SITE, TRUTH)
    error = [[0.3, 0.4, 0], [0, 0, 1.2], [50, 0, 0], [50, 0, 0]]
    status = [FixStatus.OK, FixStatus.AMBIGUOUS, FixStatus.NO_FIX, FixStatus.OK]
    comparison.add_positions("ls", {"robot": fixes([0.05, 0.55, 0.6, 2.0], error, status)})
    assert only_row(comparison.position_table()) == {
        "Body": "robot",
        "Method": "ls",
        "RMSE 3D": "0.919 m",
        "Horizontal": "0.354 m",
        "Height": "0.849 m",
        "Median": "0.850 m",
        "95th pct": "1.165 m",
        "Yaw RMSE": "98.1 deg",  # from 90 to -171.9 degrees, the short way
        "In 95% interval": "66.7%",
        "Rounds": "4",
        "With a fix": "75.0%",
        "Ambiguous": "25.0%",
    }
    assert comparison.notices() == [
        "The truth does not cover 33% of the fixes of robot (ls); those are not scored."
    ]


def test_mostly_ambiguous_fixes_are_pointed_out():
    comparison = Comparison(SITE, TRUTH)
    comparison.add_positions("ls", {"robot": fixes([0.5], 0, [FixStatus.AMBIGUOUS])})
    assert "are ambiguous" in comparison.notices()[0]


def test_a_truth_on_another_clock_is_refused():
    with pytest.raises(InputError, match=r"ls spans 500\.0 to 500\.0 s, but the truth 0\.0 to 1\.0 s"):
        Comparison(SITE, TRUTH).add_positions("ls", {"robot": fixes([500], 0, [FixStatus.OK])})


def test_range_errors_use_the_lever_arm_and_the_tags_frame():
    tag, anchor = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 0])
    log = RangeLog(np.zeros(4), tag, anchor, np.array([5.25, NAN, 5, 5]), ("T0", "stray"), ("A0", "stray"))
    errors = range_errors(log, SITE, TRUTH)
    np.testing.assert_allclose(
        [errors.error, errors.azimuth, errors.elevation], [[0.25], [np.pi / 2], [np.arctan2(4, 3)]], 1e-6
    )


def test_true_bearings_follow_from_the_true_pose():
    angles = [true_angles(np.zeros(1), "", gateway, SITE, TRUTH)[0] for gateway in ("G0", "G1", "")]
    np.testing.assert_allclose(np.degrees(angles), [30, NAN, NAN])


def test_bearing_figures():
    time, gateway = [0.0, 0.1, 0.2, 0.3], ["G0"] * 4
    comparison = Comparison(SITE, {}, bearings(time, gateway, [0.5, 0.5, 0.5, NAN]))
    comparison.add_bearings("hsnn", bearings(time, gateway, [0.6, 0.3, NAN, 1.0]))
    row = only_row(comparison.bearing_table())
    assert (row["RMSE"], row["In 95% interval"], row["With a bearing"]) == ("9.1 deg", "50.0%", "66.7%")
