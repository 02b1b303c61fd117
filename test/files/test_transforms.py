import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from twaa_uwb_localization import transforms
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Trajectory
from twaa_uwb_localization.transforms import Missing, TransformBuffer, orientations_at, poses_at, yaw_of

ORIGIN = (0.0, 0.0, 0.0)


def turn(yaw):
    return (0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))


def spinning(times):
    """Yaw and x both equal the time."""
    times = np.array(times, float)
    return Trajectory(times, np.outer(times, [1, 0, 0]), np.array([turn(time) for time in times]))


def buffer_of(times, horizon=10.0):
    buffer = TransformBuffer(horizon)
    for time in times:
        buffer.add("odom", "base_link", time, ORIGIN, turn(time))
    return buffer


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        (0.5, Missing.NEVER),
        (1.0, 1.0),
        (1.04, 1.0),  # fresh: held, although a later sample is there
        (1.1, 1.1),
        (1.6, Missing.NEVER),  # in a gap
        (2.04, 2.0),
        (2.06, Missing.NOT_YET),
    ],
)
def test_the_rule_for_an_orientation(stamp, expected):
    found = buffer_of([1.0, 1.2, 2.0]).orientation("odom", "base_link", stamp)
    assert found is expected if isinstance(expected, Missing) else found == pytest.approx(turn(expected))


@given(st.lists(st.floats(0.001, 0.8), min_size=1, max_size=10), st.lists(st.floats(-1, 9), min_size=1))
def test_live_and_offline_agree(steps, stamps):
    times = np.cumsum(steps)
    buffer, offline = buffer_of(times.tolist()), orientations_at(spinning(times), np.array(stamps))
    for stamp, expected in zip(stamps, offline, strict=True):
        live = buffer.orientation("odom", "base_link", stamp)
        np.testing.assert_allclose(np.nan if isinstance(live, Missing) else live, expected, atol=1e-9)


def test_a_chain_up_and_down_the_tree_matches_scipy():
    random = np.random.default_rng(0)
    turns = {child: Rotation.from_quat(random.normal(size=4)) for child in "abcd"}
    shifts = {child: random.normal(size=3) for child in turns}
    buffer = TransformBuffer()
    for parent, child in (("root", "a"), ("a", "b"), ("root", "c"), ("c", "d")):
        buffer.add("/" + parent, child, 1.0, shifts[child], turns[child].as_quat(), static=child in "bc")
    b, d = turns["a"] * turns["b"], turns["c"] * turns["d"]
    between = shifts["c"] + turns["c"].apply(shifts["d"]) - shifts["a"] - turns["a"].apply(shifts["b"])

    whole = buffer.trajectory("b", "d")
    for found in (buffer.orientation("b", "d", 1.0), whole.orientation[0]):
        assert (Rotation.from_quat(found).inv() * b.inv() * d).magnitude() < 1e-9
    np.testing.assert_allclose(whole.position[0], b.inv().apply(between))
    np.testing.assert_allclose(buffer.position("b", "d", 1.0), whole.position[0])
    assert buffer.fixed("b", "d") is None
    np.testing.assert_allclose(buffer.fixed("a", "b").position[0], shifts["b"])


def test_frames_that_are_unconnected_or_in_a_loop():
    buffer = buffer_of([1.0])
    buffer.add("base_link", "odom", 1.0, ORIGIN, turn(0))
    assert buffer.orientation("map", "base_link", 1.0) is Missing.UNCONNECTED


def test_a_late_sample_is_sorted_in_and_a_restarted_clock_starts_afresh():
    buffer = buffer_of([5.0, 5.4, 5.2])
    assert buffer.orientation("odom", "base_link", 5.21) == pytest.approx(turn(5.2))
    buffer.add("odom", "base_link", 0.0, ORIGIN, turn(0))
    assert buffer.orientation("odom", "base_link", 5.21) is Missing.NOT_YET


def test_the_buffer_is_bounded(monkeypatch):
    monkeypatch.setattr(transforms, "MAX_SAMPLES", 100)
    monkeypatch.setattr(transforms, "MAX_FRAMES", 1)
    assert buffer_of(np.arange(0, 5, 0.1), horizon=1.0).trajectory("odom", "base_link").time[0] > 3
    flooded = buffer_of(np.arange(1000) * 1e-4)
    assert len(flooded.trajectory("odom", "base_link").time) <= 100
    with pytest.raises(InputError, match="more than 1 tf frames"):
        flooded.add("odom", "other", 0.0, ORIGIN, turn(0))


@pytest.mark.parametrize("orientation", [(0, 0, 0, 0), (np.nan, 0, 0, 1)])
def test_a_transform_that_is_no_rotation_is_refused(orientation):
    with pytest.raises(InputError, match="base_link"):
        TransformBuffer().add("odom", "base_link", 0.0, ORIGIN, orientation)


def test_a_truth_is_interpolated_but_never_held_or_bridged():
    found = poses_at(spinning([0, 0.1, 0.2, 0.3, 2, 2.1]), np.array([-0.01, 0.01, 1.0, 2.1, 2.11]))
    expected = [np.nan, 0.01, np.nan, 2.1, np.nan]
    np.testing.assert_allclose(found.position[:, 0], expected)
    np.testing.assert_allclose(yaw_of(found.orientation), expected)


def test_a_slow_truth_is_still_interpolated():
    assert poses_at(spinning([0, 1, 2, 3]), np.array([1.5])).position[0, 0] == pytest.approx(1.5)


def test_interpolation_takes_the_short_way_when_the_quaternion_changes_sign():
    poses = spinning([0.0, 0.2])
    poses.orientation[1] *= -1
    assert yaw_of(orientations_at(poses, np.array([0.1])))[0] == pytest.approx(0.1)
