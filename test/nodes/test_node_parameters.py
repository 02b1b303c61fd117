import pytest
from node_support import write_site
from rcl_interfaces.srv import DescribeParameters, GetParameters


@pytest.mark.parametrize(
    ("node", "parameters", "expected"),
    [
        ("solver_node", {"site": ""}, "site must name a site file"),
        ("solver_node", {"site": "nowhere.yaml"}, "nowhere.yaml"),
        ("solver_node", {"method": "magic"}, "method must be one of tracker, ls"),
        ("solver_node", {"range_sigma": -1}, "range_sigma must be"),
        ("solver_node", {"publish_tf": "perhaps"}, "publish_tf must be true or false"),
        ("solver_node", {"initial_pose": "2,3,90"}, "x,y,yaw in metres and radians"),
        ("solver_node", {"bodies": "ghost"}, "no body 'ghost'"),
        ("ranging_node", {"model": "nowhere.onnx"}, "no such model file"),
        ("ranging_node", {"range_topics": "/uwb/range"}, "must look like"),
        ("sim_node", {"seed": 1.5}, "seed must be a whole number"),
        ("recorder_node", {"bag": "."}, "never overwritten"),
        ("player_node", {"bag": "nowhere"}, "not a readable ROS 2 bag"),
    ],
)
def test_a_bad_parameter_is_refused_in_one_line(graph, tmp_path, node, parameters, expected):
    assert expected in graph.refusal(node, **{"site": write_site(tmp_path)} | parameters)


@pytest.mark.parametrize(
    "bodies",
    [
        ["a: {reference: map, tags: {T0: {position: [0, 0, 0]}}}"],
        ["a: {tags: {T0: {position: [0, 0, 0]}}}", "b: {tags: {T1: {position: [0, 0, 0]}}}"],
    ],
)
def test_map_to_odom_needs_an_odometry_frame_for_each_body(graph, tmp_path, bodies):
    site = write_site(tmp_path, *bodies)
    assert "odometry frame of its own" in graph.refusal("solver_node", site=site, publish_map_to_odom=True)


def test_parameters_are_described_and_a_whole_number_serves_as_a_float(graph):
    graph.start("marker_node", trail=5)

    def ask(service, name):
        client = graph.probe.create_client(service, f"marker_node/{name}")
        graph.wait(client.service_is_ready)
        graph.wait_for_publisher("markers")  # by then the node knows the client
        answer = client.call_async(service.Request(names=["trail"]))
        return graph.wait(answer.result)

    (descriptor,) = ask(DescribeParameters, "describe_parameters").descriptors
    assert descriptor.description.endswith("[s]") and descriptor.floating_point_range[0].to_value == 3600
    assert ask(GetParameters, "get_parameters").values[0].double_value == 5.0
