"""The processing nodes, to include in a robot's stack. Your own drivers publish the measurements."""

from launch.actions import OpaqueFunction, SetLaunchConfiguration

from launch import LaunchDescription
from twaa_uwb_localization.nodes.starting.launching import Arguments, declare
from twaa_uwb_localization.share import share_folder

CONFIG = share_folder() / "config"

# An empty argument leaves its parameter to the parameter file.
ARGUMENTS = {
    "namespace": ("", "of the nodes and their topics"),
    "site": ("", "the site file"),
    "params_file": (CONFIG / "parameters.yaml", "the parameters of all the nodes"),
    "use_sim_time": ("false", "follow /clock"),
    "uwb": ("true", "run the position half: the ranging and solver nodes"),
    "doa": ("true", "run the direction half: the DoA node"),
    "range_model": ("", "a range model from `calibrate`"),
    "doa_models": ("", "a folder from `train`, in place of the shipped direction models"),
    "range_topics": ("", "sensor_msgs/Range topics, such as /uwb/{tag}/{anchor}/range, or a kit's own topic"),
    "fields": ("", "the fields of a kit's own messages, such as anchor=ranges.id,range=ranges.dis"),
    "time_unit": ("", "of the field that fields names as time: s, ms, us or ns"),
    "range_unit": ("", "of the ranges on range_topics: m, cm or mm"),
    "bodies": ("", "the bodies to serve, such as robot,cart"),
    "method": ("", "tracker or ls"),
    "publish_map_to_odom": ("", "true makes the solver the robot's localiser"),
    "initial_pose": ("", "where the robot starts, as x,y,yaw in metres and radians"),
    "record": ("", "a new folder, in which to record a bag"),
    "respawn": ("false", "start a node again if it dies"),
    "rviz": ("false", "open RViz"),
    "view": ("", "true serves the live view to a browser"),
    "view_address": ("", "its HOST or HOST:PORT; by default this computer alone"),
    "floor_plan": ("", "a Nav2 map's .yaml, to draw in it"),
    "fixed_frame": ("", "of RViz; by default map, or array with uwb:=false"),
}


def generate_launch_description():
    return LaunchDescription([*declare(ARGUMENTS), OpaqueFunction(function=start_nodes)])


def start_nodes(context):
    given = Arguments(context)
    site = given.typed(str, "site", "bodies")
    view = given.typed(bool, "view") | given.typed(str, "floor_plan", address="view_address")
    nodes = {"marker_node": site | view}
    if given.is_on("doa"):
        nodes["doa_node"] = given.typed(str, models="doa_models")
    if given.is_on("uwb"):
        foreign = given.typed(str, "range_topics", "fields", "time_unit", "range_unit")
        nodes["ranging_node"] = site | foreign | given.typed(str, model="range_model")
        nodes["solver_node"] = (
            site | given.typed(str, "method", "initial_pose") | given.typed(bool, "publish_map_to_odom")
        )
    if given["record"]:
        nodes["recorder_node"] = site | given.typed(str, "range_topics", bag="record")

    actions = [given.node(name, values, once=name == "recorder_node") for name, values in nodes.items()]
    if given.is_on("rviz"):
        frame = given["fixed_frame"] or ("map" if given.is_on("uwb") else "array")
        actions.append(given.rviz(CONFIG / "twaa.rviz", frame))
    return [*actions, SetLaunchConfiguration("twaa_nodes", ",".join(nodes))]  # a source waits for these
