"""What the launch files share. Only they import it, since `launch` comes with a full ROS 2 install."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ament_index_python import has_resource
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, SetLaunchConfiguration, Shutdown
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessStart
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.nodes.starting.processes import REFUSED
from twaa_uwb_localization.share import PACKAGE, share_folder


def declare(arguments: Mapping[str, tuple[object, str]]) -> list[Any]:
    """Launch arguments from their defaults and descriptions. A default of None makes one required."""
    return [
        DeclareLaunchArgument(name, default_value=None if default is None else str(default), description=text)
        for name, (default, text) in arguments.items()
    ]


def localization() -> Any:
    return IncludeLaunchDescription(str(share_folder() / "launch" / "localization.launch.py"))


def end_with_rviz() -> Any:
    """For a launch that is there only to be watched. It goes before `localization`."""
    return SetLaunchConfiguration("twaa_ends_with_rviz", "true")


class AwaitedNode(Node):
    """After an error in a description, `launch` forgets the nodes before it, and leaves them running."""

    def execute(self, context: Any) -> Any:
        actions = super().execute(context)
        if ended := self.get_asyncio_future():
            context.add_completion_future(ended)
            context.register_event_handler(OnProcessStart(target_action=self, on_start=_end_if_late))
        return actions


def _end_if_late(event: Any, context: Any) -> None:
    """The SIGINT that follows would meet Python as it starts, and bury the launch's error in tracebacks."""
    if context.is_shutdown:
        with suppress(ProcessLookupError):
            os.kill(event.pid, signal.SIGTERM)


class Arguments:
    """The launch arguments as given, and nodes made from them."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getitem__(self, name: str) -> str:
        return self._context.launch_configurations[name]

    def is_on(self, name: str) -> bool:
        return bool(self[name]) and IfCondition(LaunchConfiguration(name)).evaluate(self._context)

    def typed(self, kind: type, *names: str, **renamed: str) -> dict[str, Any]:
        """Parameters from arguments. An empty argument leaves its parameter to the parameter file."""
        return {
            parameter: self._value(argument, kind)
            for parameter, argument in ({name: name for name in names} | renamed).items()
            if self[argument]
        }

    def _value(self, argument: str, kind: type) -> Any:
        """A bad value goes to the node as text, since the node's refusal names the parameter."""
        value = ParameterValue(LaunchConfiguration(argument), value_type=kind)
        try:
            value.evaluate(self._context)
        except ValueError:
            return ParameterValue(LaunchConfiguration(argument), value_type=str)
        return value

    def node(
        self, name: str, parameters: Mapping[str, Any], *, once: bool = False, last: bool = False
    ) -> Any:
        """A node that runs `once` is never respawned. The end of the `last` ends the launch, but for RViz."""
        ends_launch = last and not self.is_on("rviz")

        def on_exit(event: Any, context: Any) -> Any:
            if event.returncode == REFUSED and not context.is_shutdown:
                # Unlike Shutdown, this gives the launch an exit status of 1.
                raise InputError(f"{name} could not start: its reason is above")
            return Shutdown() if ends_launch else None

        return AwaitedNode(
            package=PACKAGE,
            executable=name,
            name=name,
            namespace=self["namespace"],
            parameters=[
                Path(self["params_file"]),
                {"use_sim_time": self.is_on("use_sim_time"), **parameters},
            ],
            respawn=self.is_on("respawn") and not (once or last),
            respawn_delay=1.0,
            on_exit=on_exit,
            output="screen",
        )

    def rviz(self, layout: Path, frame: str) -> Any:
        if not has_resource("packages", "rviz2"):
            raise InputError("RViz is not installed: install the package rviz2, or give rviz:=false")
        ends_launch = "twaa_ends_with_rviz" in self._context.launch_configurations
        has_view = self["view"].lower() == "true"

        def on_exit(event: Any, context: Any) -> Any:
            if not ends_launch or context.is_shutdown or (event.returncode and has_view):
                return None
            if event.returncode:
                raise InputError(f"RViz failed with status {event.returncode}: mend it, or give rviz:=false")
            return Shutdown()

        return AwaitedNode(
            package="rviz2",
            executable="rviz2",
            namespace=self["namespace"],
            arguments=["-d", str(layout), "-f", frame],
            parameters=[{"use_sim_time": self.is_on("use_sim_time")}],
            on_exit=on_exit,
        )
