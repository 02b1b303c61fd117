from dataclasses import replace

import bag_support as msg
import numpy as np
import pytest
from bag_support import EPOCH, write_bag

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bags import typestore
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.records import OrientationStatus
from twaa_uwb_localization.transforms import yaw_of

SITE = "anchors: {A0: [0, 0, 2], A1: [5, 0, 2]}\nbodies: {robot: {tags: {T0: }}}"
STEPS = np.arange(40) / 10
LATENCY = 0.02


def stream(topic, make, stamps=EPOCH + STEPS):
    return [(topic, EPOCH + step + LATENCY, make(stamp)) for step, stamp in zip(STEPS, stamps, strict=True)]


def rounds(topic="/ranges", stamps=EPOCH + STEPS, value=2.0):
    return stream(topic, lambda stamp: msg.ranges(stamp, "T0", {"A0": value, "A1": 3.0}), stamps)


def truth(stamps=EPOCH + STEPS, topic="/robot/truth", frame="map"):
    return stream(topic, lambda stamp: msg.pose(stamp, (1, 2, 3), frame=frame), stamps)


@pytest.fixture
def read(tmp_path_factory):
    def read(*streams, site=SITE, site_topic="/site", **choices):
        entries = [(site_topic, EPOCH, msg.text(site))] * bool(site) + [
            entry for part in streams for entry in part
        ]
        return read_run(write_bag(tmp_path_factory.mktemp("run") / "bag", entries), **choices)

    return read


def test_a_bag_describes_itself(read):
    run = read(rounds(), truth(), stream("/bearing", lambda stamp: msg.bearing(stamp, 0.3)))
    assert list(run.site.anchors) == list(run.ranges.anchors) == ["A0", "A1"]
    np.testing.assert_allclose(run.ranges.time - EPOCH, np.repeat(STEPS, 2), atol=1e-6)
    assert (run.ranges.range.tolist(), run.ranges.ends_round.tolist()) == ([2, 3] * 40, [False, True] * 40)
    assert run.truth["robot"].position[0].tolist() == [1, 2, 3]
    assert (run.bearings.angle.tolist(), run.orientation, run.ranges.rx_power) == ([0.3] * 40, {}, None)
    assert {"metadata.yaml", "bag.mcap"} <= {path.name for path in run.inputs}


def test_bytes_that_a_serializer_left_unused_behind_a_message_are_passed_over(read):
    message = msg.ranges(EPOCH + 4, "T0", {"A0": 7.0})
    data = bytes(typestore().serialize_cdr(message, message.__msgtype__)) + b"\x7f" * 16
    assert read(rounds(), [("/ranges", EPOCH + 4, data)]).ranges.range[-1] == 7


def test_bad_messages_are_skipped_and_optional_arrays_stay_in_step(read, caplog):
    messages = [
        msg.ranges(EPOCH, "T0", {"A0": 1.0}),
        msg.ranges(EPOCH, "T0", {"A0": 9.0}, rx_power=[-1, -2]),
        b"\x00\x01\x00\x00junk",
        msg.ranges(EPOCH, "T0", {"A1": 2.0}, rx_power=[-80]),
        msg.ranges(EPOCH, "T0", {}),
        msg.ranges(EPOCH, "T0", {"A0": 3.0}),
    ]
    log = read([("/ranges", EPOCH, message) for message in messages]).ranges
    assert (log.range.tolist(), log.ends_round.any()) == ([1, 2, 3], False)
    np.testing.assert_array_equal(log.rx_power, [np.nan, -80, np.nan])
    assert "skipped 2 of 6 messages on /ranges" in caplog.text


@pytest.mark.parametrize("frame", ["", "a", "ab", "abc", "abcd"])
def test_range_topics_of_the_sites_pairs(read, frame):
    topics = {"/uwb/T0/A0": 1.5, "/uwb/T0/A1": 2.5, "/uwb/A0/T0": 9.0, "/uwb/T9/A0": 9.0}
    entries = [
        (topic, EPOCH, msg.single_range(EPOCH - value, value, frame)) for topic, value in topics.items()
    ]
    log = read(entries, range_topics="/uwb/{tag}/{anchor}").ranges
    assert (log.range.tolist(), [log.anchors[anchor] for anchor in log.anchor]) == ([2.5, 1.5], ["A1", "A0"])


@pytest.mark.parametrize(
    "choices",
    [
        {"range_topics": "/tof/{anchor}"},
        {"range_topics": "/other"},
        {"truth": "/mocap"},
        {"orientation": "/robot"},
        {"bearings": "/ranges"},
        {"imu": "/ranges"},
        {"odometry": "/ranges"},
        {"namespace": "absent"},
        {"fields": "range=ranges"},
    ],
)
def test_a_wrong_topic_gets_the_list(read, choices):
    with pytest.raises(InputError, match=r"It holds /ranges \(Ranges, 40\), /site \(String, 1\)"):
        read(rounds(), **choices)


def test_a_bag_without_a_site_asks_for_one(read):
    with pytest.raises(InputError, match="give --site"):
        read(rounds(), site="")


def test_namespaces(read):
    first, second = rounds("/hall/ranges", value=1.0), rounds("/yard/ranges", value=5.0)
    assert read(first, site_topic="/hall/site").ranges.range[0] == 1
    with pytest.raises(InputError, match="/hall/ranges and /yard/ranges: choose one with --namespace"):
        read(first, second, site_topic="/yard/site")
    run = read(first, second, truth(topic="/hall/robot/truth"), site_topic="/yard/site", namespace="yard")
    assert (run.ranges.range[0], run.truth) == (5, {})


def test_one_namespace_never_borrows_from_another(read):
    run = read(rounds("/hall/ranges"), stream("/yard/bearing", lambda stamp: msg.bearing(stamp, 0.3)))
    assert run.bearings is None


@pytest.mark.parametrize(
    ("reference", "yaw", "status"),
    [("odom", 0.7, OrientationStatus.RELATIVE), ("map", 1.7, OrientationStatus.SITE)],
)
def test_an_orientation_through_tf(read, reference, yaw, status):
    run = read(
        rounds(),
        stream("/tf", lambda stamp: msg.tf(stamp, "map", "odom", yaw=1.0)),
        stream("/tf", lambda stamp: msg.tf(stamp, "odom", "footprint", yaw=0.5)),
        stream(
            "/tf", lambda stamp: msg.tf(stamp, "base_link", "wheel"), 0 * STEPS
        ),  # its clock is no concern
        [("/tf_static", EPOCH + 2, msg.tf(0, "footprint", "base_link", yaw=0.2))],
        site=SITE.replace("tags", f"reference: {reference}, tags"),
    )
    np.testing.assert_allclose(yaw_of(run.orientation["robot"].orientation), [yaw] * 40)
    assert (run.orientation_status["robot"], run.ranges.time[0]) == (status, EPOCH)


@pytest.mark.parametrize(
    "make",
    [
        lambda stamp: msg.imu(stamp, 0.9),
        lambda stamp: msg.odometry(stamp, (1, 1, 0), 0.5),
        lambda stamp: msg.pose(stamp, (1, 1, 0), 0.5),
    ],
)
def test_an_orientation_from_a_topic_is_the_bodys(read, make):
    mount = [("/tf_static", EPOCH, msg.tf(0, "base_link", "imu", yaw=0.4))]
    run = read(
        rounds(), mount, stream("/source", make), site=SITE.replace("tags", "orientation_topic: source, tags")
    )
    np.testing.assert_allclose(yaw_of(run.orientation["robot"].orientation), [0.5] * 40)
    assert run.orientation_status["robot"] == OrientationStatus.RELATIVE


def test_an_imu_without_an_orientation_is_refused(read):
    with pytest.raises(InputError, match="/imu holds no orientation"):
        read(rounds(), stream("/imu", lambda stamp: msg.imu(stamp, 0.0, oriented=False)), orientation="/imu")


def test_a_raw_imu_is_turned_into_the_bodys_axes_and_gives_no_orientation(read):
    mount = [("/tf_static", EPOCH, msg.tf(0, "base_link", "imu", (0.1, 0.2, 0.3), np.pi / 2))]
    raw = stream("/raw", lambda stamp: msg.imu(stamp, 0.0, oriented=False, force=(1, 0, 9), rate=(0, 2, 3)))
    site = SITE.replace("tags", "imu_topic: raw, orientation_topic: raw, tags")
    run = read(rounds(), mount, raw, site=site)
    imu = run.imu["robot"]
    np.testing.assert_allclose(
        np.c_[imu.acceleration, imu.angular_rate], [[0, 1, 9, -2, 0, 3]] * 40, atol=1e-9
    )
    assert (imu.position, imu.time[0], run.orientation, run.odometry) == ((0.1, 0.2, 0.3), EPOCH, {}, {})
    assert read(rounds(), raw, site=site, imu="none").imu == {}
    assert read(rounds(), raw, imu="/raw").imu["robot"].acceleration[0].tolist() == [1, 0, 9]


@pytest.mark.parametrize("frame", ["", "abc", "abcd", "a_longer_name"])
@pytest.mark.parametrize("little_endian", [True, False])
def test_an_imus_numbers_are_found_in_any_encoding(read, frame, little_endian):
    sample = msg.imu(EPOCH + 0.5, 1.0, frame, force=(1, 2, 3), rate=(4, 5, 6))
    data = bytes(typestore().serialize_cdr(sample, sample.__msgtype__, little_endian=little_endian))
    absent = replace(sample, linear_acceleration_covariance=np.full(9, -1.0))
    imu = read(rounds(), [("/imu", EPOCH, item) for item in (absent, data[:-9], data)], imu="/imu").imu[
        "robot"
    ]
    assert np.c_[imu.time - EPOCH, imu.acceleration, imu.angular_rate].tolist() == [[0.5, 1, 2, 3, 4, 5, 6]]


def drive(parent="odom", child="base_link"):
    return stream("/tf", lambda stamp: msg.tf(stamp, parent, child, (stamp - EPOCH, 0, 0)))


def wheels(topic="/wheels", **frames):
    return stream(topic, lambda stamp: msg.odometry(stamp, (stamp - EPOCH, 0, 0), 0.0, **frames))


TURNING_IMU = [
    ("/tf_static", EPOCH, msg.tf(0, "base_link", "imu", (1, 0, 0))),
    *stream("/imu", lambda stamp: msg.imu(stamp, stamp - EPOCH)),
]


@pytest.mark.parametrize(
    ("entries", "body", "choices", "expected"),
    [
        (drive(), "", {}, True),
        (drive() + TURNING_IMU, "", {"orientation": "/imu"}, True),
        (wheels(), "orientation_topic: wheels,", {}, True),
        (wheels(), "", {"odometry": "/wheels"}, True),
        (drive(), "", {"odometry": "none"}, False),
        (TURNING_IMU, "orientation_topic: imu,", {}, False),
        (drive("map"), "reference: map,", {}, False),
        (drive("map", "odom") + drive() + drive("earth", "map"), "reference: earth,", {}, False),
        (wheels(frame="map"), "orientation_topic: wheels,", {}, False),
        (wheels(child="robot_uwb"), "orientation_topic: wheels,", {}, False),
    ],
)
def test_odometry_is_travel_in_a_frame_of_its_own(read, entries, body, choices, expected):
    odometry = read(rounds(), entries, site=SITE.replace("tags", f"{body} tags"), **choices).odometry
    assert bool(odometry) == expected
    if expected:
        np.testing.assert_allclose(odometry["robot"].position[:, 0], STEPS, atol=1e-6)


def test_our_own_output_is_refused_as_odometry(read):
    with pytest.raises(InputError, match="solver's own output"):
        read(rounds(), wheels("/robot/odometry", frame="map", child="robot_uwb"), odometry="/robot/odometry")


def test_tdoa_stands_in_for_ranges(read):
    run = read(stream("/tdoa", lambda stamp: msg.tdoa(stamp, "T0", [("A1", "A0", 0.5), ("A2", "A1", -1.0)])))
    log = run.tdoa
    assert [log.anchors[index] for index in (*log.anchor[:2], *log.reference[:2])] == ["A1", "A2", "A0", "A1"]
    np.testing.assert_allclose(log.time - EPOCH, np.repeat(STEPS, 2), atol=1e-6)
    assert (log.difference.tolist(), log.tags, len(run.ranges.time)) == ([0.5, -1] * 40, ("T0",), 0)


def test_a_range_beyond_its_own_bounds_is_left_out(read, caplog):
    cases = [(5, (1, 9)), (0.5, (1, 9)), (np.inf, (1, 9)), (20, (0, 9)), (30, (0, 0)), (9, (1, 9))]
    entries = [("/A0", EPOCH, msg.single_range(EPOCH, value, "A0", bounds)) for value, bounds in cases]
    assert read(entries, range_topics="/{anchor}").ranges.range.tolist() == [5, 30, 9]
    assert "left out 3 ranges" in caplog.text
    humble = bytes(typestore().serialize_cdr(entries[0][2], "sensor_msgs/msg/Range"))[:-4]
    assert read([entries[0], ("/A0", EPOCH, humble)], range_topics="/{anchor}").ranges.range.tolist() == [
        5,
        5,
    ]
    assert read(entries, range_topics="/A0", fields="anchor=header.frame_id").ranges.range.tolist() == [
        5,
        30,
        9,
    ]


def test_a_site_without_bodies_gets_them_from_the_topics(read):
    entries = [(f"/uwb/{tag}/A0", EPOCH, msg.single_range(EPOCH, 2.0)) for tag in ("left", "right")]
    run = read(
        entries, truth(topic="/left/truth"), site=SITE.partition("\n")[0], range_topics="{tag}/{anchor}"
    )
    assert (list(run.site.bodies), list(run.truth)) == (["left", "right"], ["left"])
    assert list(read(rounds(), site="", site_needed=False).site.bodies) == ["T0"]


def test_fused_bearings_are_an_output_and_keep_their_kind(read):
    run = read(
        rounds(), stream("/bearing_fused", lambda stamp: msg.bearing(stamp, 3.0, planar=True)), outputs=True
    )
    assert run.bearings is None and run.outputs.fused_bearings.planar.tolist() == [True] * 40


@pytest.mark.parametrize("source", ["/mocap", "marker", "tf:marker", "world:marker"])
def test_a_truth_is_brought_into_the_sites_frame(read, source):
    placed = [("/tf_static", EPOCH, msg.tf(0, "map", "world", (10, 0, 0), np.pi / 2))]
    moving = stream("/tf", lambda stamp: msg.tf(stamp, "world", "marker", (1, 2, 3)))
    run = read(rounds(), placed, moving, truth(topic="/mocap", frame="world"), truth=source)
    np.testing.assert_allclose(run.truth["robot"].position, [[8, 1, 3]] * 40)


def test_a_truth_topic_does_not_follow_the_solvers_own_transform(read, caplog):
    solved = stream("/tf", lambda stamp: msg.tf(stamp, "map", "odom", (10, 0, 0)))
    assert read(rounds(), solved, truth(frame="odom")).truth["robot"].position[0, 0] == 1
    assert "in frame 'odom', which is taken to be the site's" in caplog.text


@pytest.mark.parametrize(
    ("stamps", "notice"),
    [
        (0 * STEPS, "are zero"),
        (np.where(STEPS < 1, 0, EPOCH + STEPS), "are zero"),
        (500 + STEPS, "are on another clock"),
        (EPOCH + STEPS % 2, "jump back in time"),
        (EPOCH + 0 * STEPS, "stand still"),
    ],
)
def test_receive_times_replace_unusable_stamps(read, caplog, stamps, notice):
    run = read(rounds(stamps=stamps), truth())
    np.testing.assert_allclose(run.ranges.time[::2] - EPOCH, STEPS + LATENCY, atol=1e-6)
    assert run.truth["robot"].time[0] == EPOCH
    assert f"the stamps on /ranges {notice}: using receive times" in caplog.text


def test_a_shared_simulated_clock_is_kept_at_any_speed(read, caplog):
    run = read(rounds(stamps=5 * STEPS), truth(5 * STEPS)[30:])
    assert (run.ranges.time[0], run.truth["robot"].time[0], caplog.text) == (0, 15, "")


def test_receive_times_on_request(read):
    assert read(rounds(), receive_times=True).ranges.time[0] == pytest.approx(EPOCH + LATENCY, abs=1e-6)


def test_a_foreign_bag_holds_what_its_converted_run_does(recordings):
    folder = recordings / "uwb/tiers-parallel1"
    choices = {"range_topics": "/uwb/tof/{tag}/{anchor}/distance", "truth": "/vrpn_client_node/uwb_01/pose"}
    run = read_run(recordings / "bags/tiers-parallel1", site=folder / "site.yaml", **choices)
    converted = read_run(folder)
    np.testing.assert_allclose(run.truth["robot"].position, converted.truth["robot"].position, atol=1e-5)
    ours, theirs = (
        log.range[log.anchor == log.anchors.index("n_1")] for log in (run.ranges, converted.ranges)
    )
    np.testing.assert_allclose(ours[: len(theirs)], theirs, atol=1e-4)
