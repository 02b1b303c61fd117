"""Ranges in a kit's own message type, in bags of ROS 1 and ROS 2."""

from types import SimpleNamespace as Message

import numpy as np
import pytest
from bag_support import EPOCH
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bags import Bag, typestore
from twaa_uwb_localization.files.bags.definitions import store_from_texts
from twaa_uwb_localization.files.fields.layout import Layout, parse_fields
from twaa_uwb_localization.files.fields.messages import RowConverter
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import parse_site

SITE = "anchors: {A1: [0, 0, 2], '0x1F': [5, 0, 2]}\nbodies: {robot: {tags: {T0: }}}"
KIT = {
    "kit/msg/Peer": "uint16 id\nint32 dis\nfloat32 rssi\nbool fresh",
    "kit/msg/Frame": "std_msgs/Header header\nuint32 uptime\nPeer[] peers",
}
FIELDS = "anchor=peers.id,range=peers.dis"


@pytest.fixture(params=[1, 2], ids=["ros1", "ros2"])
def read(request, tmp_path):
    is_ros1 = request.param == 1
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, text in KIT.items():
        store.register(get_types_from_msg(text, name))
    path, make = tmp_path / ("walk.bag" if is_ros1 else "walk"), store.types
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=8) as writer:
        kinds = {"/kit": "kit/msg/Frame", "/tof/A1": "sensor_msgs/msg/Range"}
        connections = [writer.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()]
        for step in range(3):
            stamp = make["builtin_interfaces/msg/Time"](int(EPOCH) + step, 0)
            header = make["std_msgs/msg/Header"](*[7] * is_ros1, stamp, "radio")
            peers = [
                make["kit/msg/Peer"](1, 1500, -80.0, True),
                make["kit/msg/Peer"](31, 2500, -90.0, step > 0),
            ]
            messages = (
                make["kit/msg/Frame"](header, 500 * step, peers),
                make[kinds["/tof/A1"]](header, 0, 0, 0, 9, 4.5),
            )
            for connection, message in zip(connections, messages, strict=True):
                writer.write(
                    connection, int(EPOCH + step) * 10**9 + 10**7, serialize(message, connection.msgtype)
                )
    (tmp_path / "site.yaml").write_text(SITE)

    def read(**choices):
        return read_run(path, site=tmp_path / "site.yaml", **choices)

    read.path = path
    return read


def test_a_path_passes_through_an_array(read):
    log = read(range_topics="/kit", fields=FIELDS + ",rx_power=peers.rssi", range_unit="mm").ranges
    assert ((log.time - EPOCH).tolist(), log.range.tolist()) == ([0, 0, 1, 1, 2, 2], [1.5, 2.5] * 3)
    assert (log.tags, log.anchors, log.rx_power[1], log.ends_round.sum()) == (("T0",), ("A1", "0x1F"), -90, 3)


def test_a_time_field_and_a_flag_for_fresh_ranges(read):
    log = read(range_topics="kit", fields=FIELDS + ",time=uptime,valid=peers.fresh", time_unit="ms").ranges
    assert log.time.tolist() == [0, 0.5, 0.5, 1, 1]


def test_an_earlier_form_of_a_standard_type_is_read_and_brought_up_to_date(read):
    assert read(range_topics="/tof/{anchor}").ranges.range.tolist() == [4.5] * 3
    with Bag(read.path) as bag:
        data = [bag.as_today(topic, data) for topic, _, data in bag.messages(["/tof/A1"])]
    message = typestore().deserialize_cdr(data[0], "sensor_msgs/msg/Range")
    assert (message.header.frame_id, message.range, message.variance) == ("radio", 4.5, 0)


def test_a_kits_own_type_is_played_as_ros_2_expects_it(read):
    store = store_from_texts("kit/msg/Frame", KIT)
    with Bag(read.path) as bag:
        *_, data = (bag.as_today(topic, data) for topic, _, data in bag.messages(["/kit"]))
    message = store.deserialize_cdr(data, "kit/msg/Frame")
    assert (message.header.stamp.sec, message.uptime, message.peers[1].dis) == (EPOCH + 2, 1000, 2500)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({}, "--fields.*/kit has header.stamp, header.frame_id, uptime, peers.id, peers.dis"),
        ({"range_topics": "/kit"}, "/kit has no field 'range'.* peers.dis"),
        ({"range_topics": "/kit", "fields": "range=peers.dis"}, "/kit has no field 'anchor'"),
        ({"range_topics": "/kit", "fields": FIELDS + ",tga=x"}, "no use for the field 'tga'"),
        ({"range_topics": "/kit", "fields": FIELDS, "time_unit": "ms"}, "needs the field that it is for"),
        ({"range_topics": "/tof/{anchor}", "time_unit": "ms"}, "--time-unit is for a field"),
    ],
)
def test_a_wrong_mapping_is_named(read, choices, message):
    with pytest.raises(InputError, match=message.replace("header.stamp", "(header.seq, )?header.stamp")):
        read(**choices)


@pytest.mark.parametrize(
    ("fields", "message", "expected"),
    [
        ("range=slots", Message(slots=np.array([0, 2.5, 3])), [("T0", ["A1", "2"], [2.5, 3])]),
        ("A1=a,0x1F=b.0", Message(a=1, b=[2, 9]), [("T0", ["A1", "0x1F"], [1, 2])]),
        (
            "tag=t,range=d",
            Message(t=[0, "U"], anchor=31, d=[1, 2]),
            [("T0", ["0x1F"], [1]), ("U", ["0x1F"], [2])],
        ),
        ("anchor=b,reference=a,difference=d", Message(a=1, b=31, d=0.0), [("T0", ["0x1F"], ["A1"], [0])]),
    ],
)
def test_the_shapes_that_kits_use(fields, message, expected):
    found = RowConverter(Layout(parse_fields(fields)), parse_site(SITE))(message)
    assert [
        (tag, *(columns[name] for name in ("anchor", "reference", "range", "difference") if name in columns))
        for _, tag, columns in found
    ] == expected
    assert found[0].time is None


def test_a_real_ros1_bag_holds_what_its_converted_run_does(recordings):
    folder, fields = recordings / "uwb/isas-1", "anchor=ranges.id,range=ranges.range,valid=ranges.ra"
    choices = {"range_topics": "/rtls_flares", "fields": fields, "imu": "/waveshare_sense_hat_b"}
    run, converted = (
        read_run(recordings / "bags/isas-1/walk.bag", site=folder / "site.yaml", **choices),
        read_run(folder),
    )
    np.testing.assert_allclose(run.ranges.range, converted.ranges.range, atol=1e-4)
    np.testing.assert_allclose(run.imu["robot"].angular_rate, converted.imu["robot"].angular_rate, atol=1e-4)


@pytest.mark.parametrize(
    ("ids", "ranges", "right"),
    [
        ("0 1 2", [1, 2, 3], "0 1 2"),
        ("1 2 3", [1, 2, 3], "1 2 3"),
        ("A1 A2 A3", [1, 2, 3, 0, 0], "A1 A2 A3"),
        ("A1 A2 A3", [0, 1, 2, 3], "A1 A2 A3"),
        ("A1 A2 A3 A4", [1, 0, 2, 3], "A1 A3 A4"),
        ("A1 A2 A3", [0, 1, 2, 0], None),
        ("left right back", [1, 2, 3], None),
    ],
)
def test_a_plain_array_is_numbered_as_the_site_is_or_refused(ids, ranges, right):
    site = parse_site("".join(f"{name}: [{k}, 0, 0]\n" for k, name in enumerate(ids.split())))
    convert = RowConverter(Layout({"range": "d"}), site)
    message = Message(d=np.array(ranges, float))
    if right is None:
        with pytest.raises(InputError, match="which place of d is which anchor's"):
            convert(message)
    else:
        (rows,) = convert(message)
        assert dict(zip(rows.columns["anchor"], rows.columns["range"], strict=True)) == dict(
            zip(right.split(), [1, 2, 3], strict=True)
        )
