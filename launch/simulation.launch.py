"""A simulated wearer or robot through the nodes. Also takes the arguments of localization.launch.py."""

from launch.actions import OpaqueFunction, SetLaunchConfiguration

from launch import LaunchDescription
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.nodes.starting.launching import Arguments, declare, end_with_rviz, localization
from twaa_uwb_localization.share import share_folder

EXAMPLES = {
    "robot": ("false", "a wheeled robot in a hall, with the solver as its localiser"),
    "building": ("false", "a person in a building of two storeys, with maps and zones"),
}
BUILDING_DEFAULTS = {
    "site": share_folder() / "config" / "building_site.yaml",
    "range_model": "",
    "doa": "false",
}
ROBOT_DEFAULTS = {
    "site": share_folder() / "config" / "hall_site.yaml",
    "range_model": "",
    "doa": "false",
    "publish_map_to_odom": "true",
    "wheeled": "robot",
    "range_rate": "10.0",  # as a DWM1001
    "anchors_per_round": "4",
}
ARGUMENTS = {
    "site": (share_folder() / "config" / "demo_site.yaml", "the site file"),
    "range_model": (share_folder() / "models" / "range_simulated.onnx", "a range model from `calibrate`"),
    "rviz": ("true", "open RViz"),
    "seed": ("", "of the walk and of all noise"),
    "orientation": ("", "the orientation on tf: none, relative or site"),
    "wheeled": ("", "the bodies that drive on wheels, such as robot,cart"),
    "range_rate": ("", "rounds of each tag a second"),
    "anchors_per_round": ("", "use only this many anchors, the nearest"),
    "strongest": ("", "keep only this many anchors of a round, the strongest"),
    "start_floor": ("", "the floor on which the bodies start"),
    "tdoa": ("", "true measures time differences of arrival in place of ranges"),
    "blackout": ("", "seconds of each half minute in which UWB is silent"),
    "duration": ("", "end after this many seconds"),
}


def generate_launch_description():
    defaults, simulator = OpaqueFunction(function=choose_defaults), OpaqueFunction(function=start_simulator)
    return LaunchDescription(
        [*declare(EXAMPLES), defaults, *declare(ARGUMENTS), end_with_rviz(), localization(), simulator]
    )


def choose_defaults(context):
    robot, building = map(Arguments(context).is_on, EXAMPLES)
    if robot and building:
        raise InputError("robot and building are two examples: choose one")
    defaults = ROBOT_DEFAULTS if robot else BUILDING_DEFAULTS if building else {}
    given = context.launch_configurations
    if "site" in given:  # the default model was fitted to the demo's anchors
        defaults = defaults | {"range_model": ""}
    return [SetLaunchConfiguration(name, str(value)) for name, value in defaults.items() if name not in given]


def start_simulator(context):
    given = Arguments(context)
    parameters = given.typed(
        str, "site", "bodies", "orientation", "wheeled", "start_floor", wait_for="twaa_nodes"
    )
    parameters |= given.typed(int, "seed", "anchors_per_round", "strongest") | given.typed(bool, "tdoa")
    parameters |= given.typed(float, "duration", "range_rate", "blackout")
    parameters |= {"publish_clock": given.is_on("use_sim_time"), "use_sim_time": False}
    if not given.is_on("uwb"):
        parameters["range_rate"] = 0.0
    if not given.is_on("doa"):
        parameters["frame_rate"] = 0.0
    return [given.node("sim_node", parameters, last=True)]
