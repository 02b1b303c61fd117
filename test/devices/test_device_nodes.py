"""The driver and array nodes as processes, on real rclpy."""

import itertools
import math
import random
import socket
import time

import pytest
from device_samples import LEC, NODE_FRAME3
from fake_devices import FakeDwm1001, degrees_of, heimdall_block, plane_wave, write_sigmf
from geometry_msgs.msg import PoseWithCovarianceStamped
from network_support import free_port
from sensor_msgs.msg import Imu
from twaa_uwb_localization.msg import Bearing, CorrelationFrame, Ranges

from twaa_uwb_localization.files.site import write_site
from twaa_uwb_localization.nodes.base.diagnostics import ERROR, OK
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.site import Beacon, Body, Mount, Site

WAVE = plane_wave(20)


def test_a_dwm1001_is_started_and_keeps_streaming_when_the_node_restarts(graph, cable):
    fake = FakeDwm1001(cable.plug())
    messages = graph.listen(Ranges, "ranges")
    for tag in ("first", "second"):
        node = graph.start("driver_node", device="dwm1001", port=cable.path, tag=tag)
        graph.wait(lambda tag=tag: fake.step(time.monotonic()) or any(each.tag == tag for each in messages))
        graph.stop(node)
    last = messages[-1]
    assert (last.anchors, list(last.ranges)) == (["1A01", "0B02", "C303", "9D04"], [3.02, 4.3, 5.58, 4.06])
    assert not last.rx_power
    assert convert.seconds(last.header.stamp) == pytest.approx(time.time(), abs=120)
    assert fake.streaming


def test_stray_bytes_cost_no_record_and_are_counted(graph, cable):
    cable.plug()
    messages = graph.listen(Ranges, "ranges")
    graph.start("driver_node", device="dwm1001", port=cable.path)
    graph.wait_for_publisher("ranges")
    stream, chunks = bytes.fromhex("ff fe 00 55") + LEC[:70] + LEC * 10, random.Random(0)
    while stream:
        size = chunks.randint(1, 60)
        cable.send(stream[:size])
        stream = stream[size:]
    cable.send(b"x" * 2**20)
    report = graph.diagnostics(
        "driver_node", lambda report: int(report["bytes"]) == 74 + 10 * len(LEC) + 2**20
    )
    graph.wait(lambda: len(messages) >= 10)
    assert [list(each.ranges) for each in messages] == [[3.02, 4.3, 5.58, 4.06]] * 10
    assert int(report["malformed"]) == 2


def test_an_unplugged_device_is_named_and_resumes(graph, cable):
    messages = graph.listen(Ranges, "ranges")
    node = graph.start("driver_node", device="linktrack", port=cable.path)
    graph.wait_for_publisher("ranges")
    for connection in (1, 2):
        report = graph.diagnostics("driver_node", lambda report: report["level"] == ERROR)
        assert str(cable.path) in report["message"]
        cable.plug()
        graph.diagnostics("driver_node", lambda report, n=connection: int(report["connections"]) == n)
        cable.send(NODE_FRAME3 + NODE_FRAME3[:25])
        graph.wait(lambda n=connection: len(messages) == n)
        cable.unplug()
    assert [list(each.first_path_power) for each in messages] == [[-82, -95, -79]] * 2
    graph.stop(node)


def test_the_driver_uses_the_site_s_ids_and_names_a_stranger(graph, cable, tmp_path):
    site = tmp_path / "site.yaml"
    site.write_text(
        "anchors: {A0: {position: [0, 0, 2]}, A1: {position: [5, 0, 2]}, A9: {position: [0, 5, 2]}}\n"
        "bodies: {robot: {tags: {T3: {position: [0, 0, 0]}}}}\n"
    )
    cable.plug()
    messages = graph.listen(Ranges, "ranges")
    graph.start("driver_node", device="linktrack", port=cable.path, site=site)
    message = graph.wait(lambda: cable.send(NODE_FRAME3) or messages)[0]
    assert (message.tag, message.anchors) == ("T3", ["A0", "A1", "2"])
    report = graph.diagnostics("driver_node", lambda report: "lacks: 2" in report["message"])
    assert "T3 to A0" in report


def test_single_ranges_on_a_cable_become_a_pose(graph, cable, tmp_path):
    anchors = {"0084": (0, 0, 2.5), "2b7c": (6, 0, 0.3), "C303": (6, 5, 2.5), "1E05": (0, 5, 0.3)}
    site = tmp_path / "site.yaml"
    body = Body({"chest": Mount()}, height=(0.0, 2.0))
    write_site(site, Site({name: Beacon(place) for name, place in anchors.items()}, {"robot": body}))
    lines = itertools.cycle(
        f"from: {int(name, 16):X}\t Range: {math.dist(place, (2, 1.5, 0.8)):.2f} m\t RX power: -70.00 dBm\r\n"
        for name, place in anchors.items()
    )
    cable.plug()
    poses = graph.listen(PoseWithCovarianceStamped, "robot/pose")
    graph.start("driver_node", device="dw1000", port=cable.path, site=site)
    graph.start("ranging_node", site=site)
    graph.start("solver_node", site=site)
    graph.wait(lambda: cable.send(next(lines).encode()) or len(poses) >= 5)
    assert convert.xyz(poses[-1].pose.pose.position) == pytest.approx((2, 1.5, 0.8), abs=0.05)


def test_json_on_two_ports_becomes_ranges_positions_and_imu_data(graph, tmp_path):
    site, numbers = tmp_path / "site.yaml", [free_port(socket.SOCK_DGRAM) for _ in range(2)]
    body = Body({"T0": Mount()}, external_topic="kit", imu_topic="imu")
    write_site(site, Site({"A0": Beacon((0, 0, 0))}, {"robot": body}))
    heard = [
        graph.listen(*each) for each in ((Ranges, "ranges"), (PoseWithCovarianceStamped, "kit"), (Imu, "imu"))
    ]
    ports = " ".join(f"udpin://127.0.0.1:{number}" for number in numbers)
    node = graph.start("driver_node", device="json", port=ports, site=site, range_unit="cm")
    sent = [
        b'{"A0": 150, "ax": 0, "ay": 0, "az": 9, "gx": 0, "gy": 0, "gz": 1}',
        b'{"x": 100, "y": 200, "sigma": 50}',
    ]
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        places = [("127.0.0.1", number) for number in numbers]
        graph.wait(lambda: all(map(sender.sendto, sent, places)) and all(heard))
    ranges, pose, imu = (messages[0] for messages in heard)
    assert (ranges.tag, list(ranges.ranges)) == ("T0", [1.5])
    assert (pose.header.frame_id, pose.pose.pose.position.y, pose.pose.covariance[7]) == ("map", 2, 0.25)
    assert (imu.linear_acceleration.z, imu.angular_velocity.z) == (9, 1)
    graph.stop(node)


def test_a_password_in_the_port_is_refused_without_being_shown(graph):
    line = graph.refusal("driver_node", device="json", port=f"mqtt://me:secret@127.0.0.1:{free_port()}/tags")
    assert "TWAA_MQTT_PASSWORD" in line and "secret" not in line


def test_the_array_node_waits_for_its_server_and_counts_drops(graph, heimdall):
    server = heimdall(lambda count: time.sleep(0.1) or heimdall_block(WAVE[::-1], 2 * count))
    frames = graph.listen(CorrelationFrame, "correlation")
    node = graph.start("array_node", source=server.address, spacing=0.0625, channels="3,2,1,0", gateway="G0")
    bearings = graph.listen(Bearing, "bearing")
    graph.start("doa_node")
    graph.diagnostics("array_node", lambda report: f"source {server.address}" in report["message"])
    server.open()
    report = graph.diagnostics("array_node", lambda report: int(report["dropped"]) >= 10)
    assert report["level"] != OK and "dropping" in report["message"]
    frame = graph.wait(lambda: frames)[0]
    assert degrees_of(convert.correlation(frame)) == pytest.approx(20, abs=0.2)
    assert (frame.spacing_min, frame.spacing_max, frame.snapshots, frame.gateway) == (0.5, 0.5, 300, "G0")
    bearing = graph.wait(lambda: [each for each in bearings if each.status == Bearing.TRACKING])[0]
    assert math.degrees(bearing.angle) == pytest.approx(20, abs=2) and not bearing.poor_fit
    graph.stop(node)


def test_the_array_node_plays_a_recording(graph, tmp_path):
    recording = write_sigmf(tmp_path / "walk", plane_wave(-35, spacing=0.4, samples=60_000))
    frames = graph.listen(CorrelationFrame, "correlation")
    node = graph.start("array_node", source=recording, spacing=0.04, spacing_max=0.06, frame_rate=50)
    report = graph.diagnostics("array_node", lambda report: "has ended" in report["message"])
    assert int(report["frames"]) == 100
    before, last = graph.wait(lambda: frames[1:] and frames)[-2:]
    assert degrees_of(convert.correlation(last), 0.4) == pytest.approx(-35, abs=0.3)
    assert (last.spacing_min, last.spacing_max) == pytest.approx((0.32, 0.48), abs=0.001)
    assert convert.seconds(last.header.stamp) - convert.seconds(before.header.stamp) == pytest.approx(
        0.02, abs=1e-5
    )
    graph.stop(node)


def test_a_spacing_too_wide_is_refused(graph, tmp_path):
    line = graph.refusal("array_node", source=write_sigmf(tmp_path / "walk", WAVE), spacing=0.1174)
    assert "0.94 wavelengths" in line
