"""A bag through the live nodes, on simulated time. Also takes the arguments of localization.launch.py."""

from launch.actions import OpaqueFunction, SetLaunchConfiguration

from launch import LaunchDescription
from twaa_uwb_localization.nodes.starting.launching import Arguments, declare, end_with_rviz, localization

ARGUMENTS = {
    "bag": (None, "the bag to play"),
    "site": ("", "the site file; by default, the one that the bag holds"),
    "rate": ("", "speed against real time"),
    "loop": ("", "true starts again at the end"),
    "receive_times": ("", "true replaces every stamp by the time at which it was recorded"),
    "rviz": ("true", "open RViz"),
}


def generate_launch_description():
    defaults, player = OpaqueFunction(function=follow_the_bag), OpaqueFunction(function=start_player)
    return LaunchDescription([*declare(ARGUMENTS), defaults, end_with_rviz(), localization(), player])


def follow_the_bag(context):
    given = Arguments(context)
    # With no position half, the bag need not hold a site.
    needs_site = "uwb" not in context.launch_configurations or given.is_on("uwb")
    site = given["site"] or (given["bag"] if needs_site else "")
    return [SetLaunchConfiguration("site", site), SetLaunchConfiguration("use_sim_time", "true")]


def start_player(context):
    given = Arguments(context)
    parameters = given.typed(str, "bag", "site", "range_topics", wait_for="twaa_nodes")
    parameters |= given.typed(float, "rate")
    parameters |= given.typed(bool, "loop", "receive_times", skip_map_to_odom="publish_map_to_odom")
    parameters |= {"play_bearings": not given.is_on("doa"), "use_sim_time": False}
    return [given.node("player_node", parameters, last=True)]
