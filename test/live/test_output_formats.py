"""What MAVLink and NMEA say of a pose, and which fixes become one."""

import math
import sys
import time

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from output_support import degrees, fix_at, gga_place, in_site, read_nmea
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.geodesy import geodetic
from twaa_uwb_localization.live.outputs import latest
from twaa_uwb_localization.live.outputs.latest import Latest, carried
from twaa_uwb_localization.live.outputs.mavlink import Mavlink
from twaa_uwb_localization.live.outputs.nmea import sentences
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Origin

NOON = 1799064000.1  # of 4 January 2027
X_NORTH = Origin(48.1173, 11.5167, 520.0, math.pi / 2)
METRES = st.floats(-2000, 2000)


def decoded(data):
    link = pytest.importorskip("pymavlink.dialects.v20.ardupilotmega").MAVLink(None)
    return {message.get_type(): message for message in link.parse_buffer(data)}


@given(
    st.builds(Origin, st.floats(-90, 90), st.floats(-180, 180), st.floats(-400, 5000), st.floats(-4, 4)),
    st.tuples(METRES, METRES, st.floats(-50, 300)),
)
@example(X_NORTH, (200, 100, 3))
@example(Origin(40.7, -74.0, 10.0, 1.0), (200, 100, 3))
@example(Origin(-33.9, 151.2, 40.0, -2.0), (200, 100, 3))
@example(Origin(-0.2, -78.5, 2850.0, 3.0), (200, 100, 3))
@example(Origin(0.0, 0.0), (-5, -5, 0))
@example(Origin(-16.8, 180.0), (5, 0, 0))
@example(Origin(-90.0, 0.0, 2835.0), (5, 1, 0))
@example(Origin(48.0, -11.0), (1e-5, -1e-5, 0))  # a hair below whole degrees
def test_a_place_anywhere_on_earth_agrees_with_proj(origin, position):
    assert in_site(origin, *geodetic(origin, np.array(position))) == pytest.approx(position, abs=0.001)
    text = read_nmea(sentences(origin, NOON, carried(fix_at(position), 0.0)))
    assert in_site(origin, *gga_place(text["GGA"])) == pytest.approx(position, abs=0.006)
    assert (degrees(*text["RMC"][2:4]), degrees(*text["RMC"][4:6])) == gga_place(text["GGA"])[:2]


def test_nmea_turns_the_course_and_the_heading_by_the_origin():
    fix = fix_at(velocity=(0, 0.5144, 0), yaw=math.radians(-30), yaw_sigma=0.1)
    text = read_nmea(sentences(X_NORTH, NOON, carried(fix, 0.0)))
    assert (text["GGA"][0], text["GGA"][5], text["RMC"][1]) == ("120000.10", "1", "A")
    assert text["RMC"][6:9] == ["1.00", "270.0", "040127"] and text["HDT"] == ["30.0", "T"]
    assert text["GGA"][7] == "0.2"


def test_nmea_leaves_out_what_is_unknown():
    text = read_nmea(sentences(X_NORTH, NOON, carried(fix_at(velocity=math.nan), 0.1)))
    assert "HDT" not in text and text["RMC"][6:8] == ["", ""] and text["GGA"][5] == "1"
    text = read_nmea(sentences(X_NORTH, NOON, None))
    assert set(text) == {"GGA", "RMC"} and (text["GGA"][5], text["RMC"][1], text["RMC"][11]) == (
        "0",
        "V",
        "N",
    )
    assert text["GGA"][1] == text["GGA"][3] == text["RMC"][2] == text["RMC"][4] == ""


@pytest.mark.parametrize("turn", [None, math.pi / 2, -2.5])
def test_mavlink_is_north_east_down_and_forward_right_down(turn):
    attitude = Rotation.from_euler("ZYX", [0.7, 0.2, -0.3])
    spread = np.array([[0.01, 0.005, 0.002], [0.005, 0.04, -0.003], [0.002, -0.003, 0.09]])
    fix = fix_at(covariance=spread, orientation=attitude.as_quat(), yaw=0.7, yaw_sigma=0.1, tilt_sigma=0.02)
    fix["resets"] = 259
    data = Mavlink(turn and Origin(1.0, 2.0, 3.0, turn), 7).encode(NOON, carried(fix, 0.0))
    pose = decoded(data)["VISION_POSITION_ESTIMATE"]

    to_ned = Rotation.from_euler("xz", [math.pi, math.pi / 2]) * Rotation.from_euler("z", turn or 0.0)
    assert to_ned.apply([0, 0, 1]) == pytest.approx([0, 0, -1])
    assert [pose.x, pose.y, pose.z] == pytest.approx(to_ned.apply([2.6, 3.3, 1.0]))
    expected = to_ned * attitude * Rotation.from_euler("x", math.pi)
    assert [pose.yaw, pose.pitch, pose.roll] == pytest.approx(expected.as_euler("ZYX"))
    covariance = np.diag([0, 0, 0, 0.0004, 0.0004, 0.01])
    covariance[:3, :3] = to_ned.as_matrix() @ spread @ to_ned.as_matrix().T
    assert pose.covariance == pytest.approx(covariance[np.triu_indices(6)], abs=1e-7)
    assert (data[0], pose.usec, pose.reset_counter, pose.get_srcSystem()) == (0xFD, NOON * 1e6, 3, 7)


def test_mavlink_says_that_a_heading_is_unknown_and_has_no_pose_without_a_fix():
    link = Mavlink(None, 1)
    pose = decoded(link.encode(NOON, carried(fix_at(), 0.0)))["VISION_POSITION_ESTIMATE"]
    assert (pose.x, pose.y, pose.z) == pytest.approx((3.3, 2.6, -1.0))
    assert pose.yaw == 0 and pose.covariance[20] > 3 and np.isfinite(pose.covariance).all()
    assert link.encode(NOON + 0.5, None) == b""
    assert set(decoded(link.encode(NOON + 1.5, None))) == {"HEARTBEAT"}


def test_without_pymavlink_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymavlink.dialects.v20", None)
    with pytest.raises(InputError, match=r"pip install '\.\[mavlink\]'"):
        Mavlink(None, 1)


class Clock:
    def __init__(self):
        self.now = time.time()

    def time(self):
        return self.now

    def monotonic(self):
        return self.now - 1e9


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(latest, "time", clock := Clock())
    return clock


@pytest.mark.parametrize(("period", "lifetime"), [(0.05, 0.5), (0.5, 1.25), (1.0, 2.0), (10.0, 2.0)])
def test_a_fix_is_carried_to_the_next_but_not_through_a_silence(clock, period, lifetime):
    source = Latest("cart")
    for _ in range(3):
        clock.now += period
        source.tell("cart", fix_at((0, 0, 0), time=clock.now, velocity=(1, 0, 0)))
    fresh = source.pose()
    clock.now += lifetime - 0.01
    source.tell("cart", fix_at(status=FixStatus.COASTING, time=clock.now))
    source.tell("box", fix_at(time=clock.now))
    assert source.pose().position == pytest.approx([lifetime - 0.01, 0, 0], abs=1e-4)
    assert (source.pose().covariance.diagonal() > fresh.covariance.diagonal() + 0.04).all()
    clock.now += 0.02
    assert source.pose() is None


@pytest.mark.parametrize("status", [FixStatus.AMBIGUOUS, FixStatus.INCONSISTENT])
def test_a_doubtful_fix_ends_the_poses_at_once(clock, status):
    source = Latest("cart")
    source.tell("cart", fix_at())
    source.tell("cart", fix_at(status=status))
    assert source.pose() is None and status.name.lower() in source.fault()
    source.tell("cart", fix_at())
    assert source.pose()


def test_a_fix_from_a_backlog_is_no_pose(clock):
    source = Latest("cart")
    source.tell("cart", fix_at(time=clock.now - 3))
    assert source.pose() is None


def test_an_unnamed_body_is_served_only_while_it_is_alone(clock):
    source = Latest("")
    source.tell("T0", fix_at())
    assert source.pose() and not source.fault()
    source.tell("T1", fix_at())
    source.tell("T0", fix_at())
    assert source.pose() is None and "--body" in source.fault()


def test_a_body_that_is_never_heard_is_named(clock):
    source = Latest("T7")
    source.tell("T0", fix_at())
    assert not source.fault()
    clock.now += 6
    assert "'T7' has had no fix" in source.fault()
