"""A UWB device, an antenna array or both. Also takes the arguments of localization.launch.py."""

from launch.actions import OpaqueFunction, SetLaunchConfiguration

from launch import LaunchDescription
from twaa_uwb_localization.devices.settings import refuse_passwords
from twaa_uwb_localization.nodes.starting.launching import Arguments, declare, localization

ARGUMENTS = {
    "device": (
        "",
        "the UWB device: dwm1001, dwm3001, linktrack, mauwb, dw1000, trek1000, json, makerfabs or pans",
    ),
    "port": ("", "its serial port, such as /dev/ttyACM0, or an address, such as udpin://0.0.0.0:5005"),
    "baud": ("", "its baud rate, if not the family's default"),
    "tag": ("", "id of a tag that does not name itself"),
    "anchors": ("", "dwm3001 only: addresses to range to, such as 1,2,3,4"),
    "fields": ("", "json only: where its values are, such as tag=id,anchor=links.a,range=links.r"),
    "time_unit": ("", "json only: of its stamps"),
    "range_unit": ("", "json only: of its ranges and positions"),
    "array": ("", "HOST:PORT of a Heimdall server, or a SigMF recording"),
    "spacing": ("", "gap between the elements of a line, in metres"),
    "radius": ("", "or the radius of a circle, numbered clockwise from +x, in metres"),
    "positions": ("", "or each element's x,y in metres, such as '0,0 0.1,0 0,0.1'"),
    "channels": ("", "the receiver channel of each element in turn, such as 3,2,1,0"),
    "gateway": ("", "the transmitter that the array hears, as named in the site file"),
    "rviz": ("true", "open RViz"),
}


def generate_launch_description():
    halves, drivers = OpaqueFunction(function=choose_halves), OpaqueFunction(function=start_drivers)
    return LaunchDescription([*declare(ARGUMENTS), halves, localization(), drivers])


def choose_halves(context):
    """Unless told otherwise, run the halves whose hardware is named."""
    given = context.launch_configurations
    halves = {"uwb": bool(given["device"] or not given["array"]), "doa": bool(given["array"])}
    return [SetLaunchConfiguration(half, str(on)) for half, on in halves.items() if half not in given]


def start_drivers(context):
    given, nodes = Arguments(context), []
    if given.is_on("uwb"):
        refuse_passwords(given["port"])  # before it is written to a parameter file
        parameters = given.typed(str, "device", "port", "site", "tag", "anchors") | given.typed(int, "baud")
        parameters |= given.typed(str, "fields", "time_unit", "range_unit")
        nodes.append(given.node("driver_node", parameters))
    if given.is_on("doa"):
        parameters = given.typed(str, "channels", "gateway", "positions", source="array")
        parameters |= given.typed(float, "spacing", "radius")
        nodes.append(given.node("array_node", parameters))
    return nodes
