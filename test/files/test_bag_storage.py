"""Bags whose files or metadata hold something that has no bearing on their ranges."""

import sqlite3
from contextlib import closing

import pytest
import yaml
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from twaa_uwb_localization.files.run import read_run

STORAGES = {"mcap": rosbag2.StoragePlugin.MCAP, "db3": rosbag2.StoragePlugin.SQLITE3}


@pytest.fixture(params=STORAGES)
def file(request, folder):
    store = get_typestore(Stores.ROS2_HUMBLE)
    make, kind = store.types, "sensor_msgs/msg/Range"
    with rosbag2.Writer(folder / "bag", version=8, storage_plugin=STORAGES[request.param]) as writer:
        other = writer.add_connection("/other", "kit/msg/Odd", msgdef="", rihs01="RIHS01_" + "0" * 64)
        ranges = writer.add_connection("/7B00", kind, typestore=store)
        for second in (1, 2, 3):
            header = make["std_msgs/msg/Header"](make["builtin_interfaces/msg/Time"](second, 0), "")
            writer.write(
                ranges, second * 10**9, store.serialize_cdr(make[kind](header, 0, 0, 0, 9, second), kind)
            )
            writer.write(other, second * 10**9, b"\0\1\0\0\0")
    return next((folder / "bag").glob("*." + request.param))


def ranges_in(path, folder):
    return read_run(path, site=folder / "site.yaml", range_topics="/{anchor}").ranges.range.tolist()


def test_a_type_that_the_recorder_could_not_define_costs_no_other_topic(file, folder):
    if file.suffix == ".mcap":
        before, data = b"kit/msg/Odd\7\0\0\0ros2msg", file.read_bytes()
        assert before in data
        file.write_bytes(data.replace(before, before.replace(b"ros2msg", b"unknown")))
    else:
        with closing(sqlite3.connect(file)) as database, database:
            query = "UPDATE message_definitions SET encoding = 'unknown' WHERE topic_type = 'kit/msg/Odd'"
            assert database.execute(query).rowcount == 1
    assert ranges_in(file, folder) == ranges_in(file.parent, folder) == [1, 2, 3]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (
            "offered_qos_profiles",
            "- {history: 1, depth: 7, reliability: 1, durability: 2, liveliness: 1, deadline: &zero {sec: 0, "
            "nsec: 0}, lifespan: *zero, liveliness_lease_duration: *zero, "
            "avoid_ros_namespace_conventions: no}",
        ),
        ("offered_qos_profiles", "- history: keep_some"),
        ("type_description_hash", "RIHS01_" + "1" * 64),
        ("name", "/renamed"),
    ],
    ids=lambda value: value[:20],
)
def test_the_files_outrank_the_metadata(file, folder, key, value):
    metadata = yaml.safe_load((path := file.with_name("metadata.yaml")).read_text())
    for topic in metadata["rosbag2_bagfile_information"]["topics_with_message_count"]:
        topic["topic_metadata"][key] = value
    path.write_text(yaml.safe_dump(metadata))
    assert ranges_in(file.parent, folder) == [1, 2, 3]
