"""The solver node and the bag reader take the same poses for odometry."""

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from node_support import round_at, tf_at, time_of, turned, write_bag, write_site
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Ranges

from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.nodes.messages import convert

# The last stamp of a body's odometry, or else of its rounds, tells where the odometry came from.
STAMPS = {
    "none": np.linspace(100.0, 100.4, 5),
    "topic": np.linspace(100.45, 100.65, 5),
    "tf": np.linspace(100.7, 100.9, 5),
}


def wheels(frame="{}_odom", child="{}_base", speed=0.1):
    def make(body, time):
        message = Odometry(header=convert.header(time, frame.format(body)), child_frame_id=child.format(body))
        message.pose.pose = convert.pose((1 + speed * (time - 100), 0.0, 0.0), turned(0.1 * (time - 100)))
        return message

    return make


def imu(body, time):
    orientation = convert.quaternion(turned(0.1 * (time - 100)))
    return Imu(header=convert.header(time, f"{body}_base"), orientation=orientation)


DRIVES, TURNS = [("{}_odom", "{}_base", 0.1)], [("{}_odom", "{}_base", 0.0)]  # parent, child, speed
CASES = {  # the orientation's topic, the links on tf, and the source of the odometry
    "on_tf": (None, DRIVES, "tf"),
    "localised": (None, [("map", "{}_odom", 0.0), *DRIVES], "tf"),
    "only_turns": (None, TURNS, "none"),
    "through_the_site": (None, [("map", "{}_odom", 0.0), ("map", "{}_base", 0.1)], "none"),
    "on_a_topic": (wheels(), [], "topic"),
    "on_both": (wheels(), DRIVES, "topic"),
    "imu_alone": (imu, [], "none"),
    "imu_and_tf": (imu, DRIVES, "tf"),
    "fixed_place_and_tf": (wheels(speed=0.0), DRIVES, "tf"),
    "answer": (wheels(frame="map"), [], "none"),
    "answer_and_tf": (wheels(frame="map"), DRIVES, "tf"),
    "own_output": (wheels(child="{}_uwb"), [], "none"),
}


def entry(body):
    topic = f"orientation_topic: {body}/in, " if CASES[body][0] else ""
    return f"{body}: {{frame: {body}_base, reference: {body}_odom, {topic}tags: {{{body}: }}}}"


def tf_of(body, time):
    for parent, child, speed in CASES[body][1]:
        pose = (0.1 * (time - 100), (speed * (time - 100), 0, 0))
        yield tf_at(time, *pose, parent.format(body), child.format(body))


def source_of(last_stamp):
    return next((name for name, stamps in STAMPS.items() if abs(stamps[-1] - last_stamp) < 1e-4), None)


def test_the_solver_node_and_a_bag_agree_on_what_is_odometry(graph, tmp_path):
    site, expected = write_site(tmp_path, *map(entry, CASES)), {body: CASES[body][2] for body in CASES}
    rounds = [(time, "/ranges", round_at(time, tag=body)) for time in STAMPS["none"] for body in CASES]
    makers = {body: make for body, (make, _, _) in CASES.items() if make}
    on_topics = [(t, f"/{body}/in", make(body, t)) for t in STAMPS["topic"] for body, make in makers.items()]
    on_tf = [(time, "/tf", link) for time in STAMPS["tf"] for body in CASES for link in tf_of(body, time)]

    odometry = read_run(write_bag(tmp_path / "bag", rounds + on_topics + on_tf), site=site).odometry
    assert {
        body: source_of(odometry[body].time[-1]) if body in odometry else "none" for body in CASES
    } == expected

    graph.start("solver_node", site=site, publish_tf=False)
    poses = {body: graph.listen(PoseWithCovarianceStamped, f"{body}/pose") for body in CASES}
    publishers = {
        topic: graph.publisher(type(message), topic) for _, topic, message in on_topics[: len(makers)]
    }
    publishers |= {
        "/ranges": graph.publisher(Ranges, "ranges_corrected"),
        "/tf": graph.publisher(TFMessage, "/tf"),
    }
    graph.wait_for_publisher("on_tf/pose")

    def send(messages, last_report):
        for _, topic, message in messages:
            publishers[topic].publish(message)
        graph.diagnostics("solver_node", lambda report: last_report.items() <= report.items())

    send(rounds, {"received ranges_corrected": str(len(rounds))})
    send(on_topics, {f"received {body}/in": "5" for body in makers})
    send(on_tf, {"received /tf": str(len(on_tf))})
    graph.wait(
        lambda: all(poses[b] and time_of(poses[b][-1]) > STAMPS[expected[b]][-1] - 1e-4 for b in CASES)
    )
    assert {body: source_of(time_of(poses[body][-1])) for body in CASES} == expected
