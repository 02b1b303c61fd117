"""Nav2 and its map server, with the solver as localiser. Your own drivers publish ranges and odometry."""

from ament_index_python import get_package_share_path, has_resource
from launch.actions import GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch_ros.actions import Node, PushRosNamespace, SetRemap

from launch import LaunchDescription
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.nodes.starting.launching import Arguments, declare, localization
from twaa_uwb_localization.share import share_folder

ARGUMENTS = {
    "map": (None, "the .yaml of a Nav2 map, in the site's frame"),
    "nav2_params_file": (share_folder() / "config" / "nav2.yaml", "Nav2's parameters"),
    "namespace": ("", "of the nodes and their topics, tf among them"),
    "use_sim_time": ("false", "follow /clock"),
    "doa": ("false", "run the direction half: the DoA node"),
    "publish_map_to_odom": ("true", "the solver is the robot's localiser"),
}


def generate_launch_description():
    # In a namespace, Nav2 listens to the tf of that namespace.
    own_tf = [SetRemap("/tf", "tf"), SetRemap("/tf_static", "tf_static")]
    return LaunchDescription(
        [*declare(ARGUMENTS), GroupAction([*own_tf, localization()]), OpaqueFunction(function=start_nav2)]
    )


def start_nav2(context):
    if not has_resource("packages", "nav2_bringup"):
        raise InputError("Nav2 is not installed: install the packages navigation2 and nav2_bringup")
    given = Arguments(context)
    clock = {"use_sim_time": given.is_on("use_sim_time")}
    navigation = IncludeLaunchDescription(
        str(get_package_share_path("nav2_bringup") / "launch" / "navigation_launch.py"),
        launch_arguments={"params_file": given["nav2_params_file"]}.items(),
    )
    map_server = Node(
        package="nav2_map_server",
        executable="map_server",
        parameters=[clock | {"yaml_filename": given["map"]}],
        output="screen",
    )
    manager = Node(
        package="nav2_lifecycle_manager",
        executable="lifecycle_manager",
        name="lifecycle_manager_map",
        parameters=[clock | {"autostart": True, "node_names": ["map_server"]}],
        output="screen",
    )
    return [GroupAction([PushRosNamespace(given["namespace"]), map_server, manager, navigation])]
