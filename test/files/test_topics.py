import pytest

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.topics import POSE, RangeTopics, body_topic, check_topic


def test_a_body_topic():
    assert body_topic("robot_1", POSE) == "robot_1/pose"


@pytest.mark.parametrize("name", ["1", "my robot", "fork-lift", "a/b", "Zoë", "robot\n"])
def test_a_body_name_that_ros_would_refuse(name):
    with pytest.raises(InputError, match="cannot be part of a ROS topic"):
        body_topic(name, POSE)


def test_a_pattern_gives_each_pair_its_topic():
    assert RangeTopics("/t{tag}/a{anchor}").pairs(["1"], ["2", "3"]) == {
        "/t1/a2": ("1", "2"),
        "/t1/a3": ("1", "3"),
    }


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        ("/uwb/{tag}", "must look like"),
        ("/{tags}/{anchor}", "must look like"),
        ("/{anchor}", "need {tag}"),
        ("/{tag}{anchor}", "same name"),
    ],
)
def test_a_pattern_that_cannot_work(pattern, problem):
    with pytest.raises(InputError, match=problem):
        RangeTopics(pattern).pairs(["1", "11"], ["1", "11"])


def test_a_numeric_id_cannot_start_part_of_a_topic():
    with pytest.raises(InputError, match="no digit first"):
        check_topic("/uwb/4/range")
