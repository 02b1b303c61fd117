"""A simulated wearer through all the nodes. Also takes the arguments of localization.launch.py."""

from launch.actions import OpaqueFunction

from launch import LaunchDescription
from twaa_uwb_localization.nodes.launching import Arguments, declare, localization
from twaa_uwb_localization.share import share_folder

ARGUMENTS = {
    "site": (share_folder() / "config" / "demo_site.yaml", "the site file"),
    "range_model": (share_folder() / "models" / "range_simulated.onnx", "a range model from `calibrate`"),
    "rviz": ("true", "open RViz"),
    "seed": ("", "of the walk and of all noise"),
    "orientation": ("", "what an IMU tells: none, relative or site"),
    "duration": ("", "end after this many seconds"),
}


def generate_launch_description():
    return LaunchDescription([*declare(ARGUMENTS), localization(), OpaqueFunction(function=start_simulator)])


def start_simulator(context):
    given = Arguments(context)
    parameters = given.typed(str, "site", "bodies", "orientation", wait_for="twaa_nodes")
    parameters |= given.typed(int, "seed") | given.typed(float, "duration")
    parameters |= {"publish_clock": given.is_on("use_sim_time"), "use_sim_time": False}
    if not given.is_on("uwb"):
        parameters["range_rate"] = 0.0
    if not given.is_on("doa"):
        parameters["frame_rate"] = 0.0
    return [given.node("sim_node", parameters, last=True)]
