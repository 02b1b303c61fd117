"""The page in the browser: the scene, the cameras, and a panel of words and switches."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from twaa_uwb_localization.files.floor_plan import FloorPlan, plan_of, read_floor_plan
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.view import panel
from twaa_uwb_localization.view.canvas import Canvas
from twaa_uwb_localization.view.scene import Moment
from twaa_uwb_localization.view.server import PrivateServer
from twaa_uwb_localization.view.settings import ViewSettings
from twaa_uwb_localization.view.shapes import Kind, Painter

FRAME_PERIOD, WORDS_PERIOD = 0.05, 0.5  # s
GRID_COLOUR = (222, 222, 222)
CROWD = 20  # bodies: with more, their lines would hide them
FREE_ON_A_PHONE = 0.4  # the share of the window that the panel leaves, at the top
ABOVE, SLANTED = "From above", "3D"
# The field of view, and the direction from the site to the camera. A narrow view from afar is nearly a map.
CAMERAS = {ABOVE: (math.radians(2), (0.0, -1e-3, 1.0)), SLANTED: (math.radians(35), (-0.2, -0.66, 0.72))}
SWITCHES = {  # each hides these layers
    "Ranges": ("ranges",),
    "Uncertainty": ("uncertainty",),
    "Trails": ("trail",),
    "Truth": ("truth",),
    "Bearings": ("bearing", "beam"),
    "Fused bearings": ("bearing_fused", "beam_fused"),
    "Labels": (),
}


def _switch(image: Any, event: Any) -> None:
    image.visible = event.target.value


class Page:
    def __init__(
        self, site: Site, settings: ViewSettings, label: str, visited: Sequence[Floats] = ()
    ) -> None:
        plan = read_floor_plan(settings.floor_plan, settings.floor_scale, settings.floor_origin)
        self._site, self._painter = site, Painter(site, visited)
        low, high = self._painter.low, self._painter.high
        self._origin = np.array([*np.round((low + high)[:2] / 2), self._painter.floor])
        self._centre, self._extent = (low + high) / 2 - self._origin, np.maximum(high - low, 3.0)
        self.server = server = PrivateServer(settings.address, label)
        self._canvas = Canvas(server.scene, self._origin)
        self._fitted: dict[int, tuple[str, float]] = {}  # each browser's camera, and its window's shape
        self._lay_floor()

        gui = server.gui
        gui.main_panel.dock_right()
        cameras = gui.add_button_group("View", list(CAMERAS))
        cameras.on_click(lambda event: self._aim(event.client, event.target.value))
        server.on_client_connect(self._welcome)
        self.controls = gui.add_folder(None)
        self._notices = gui.add_html("")
        with gui.add_folder("Bodies", expand_by_default=len(site.bodies) <= CROWD):
            self._bodies = gui.add_html("")
        with gui.add_folder("Anchors"):
            self._anchors = gui.add_html("")
        with gui.add_folder("Layers", expand_by_default=False):
            self._switches: dict[str, Any] = {
                name: gui.add_checkbox(name, name != "Fused bearings") for name in SWITCHES
            }
            if plan:
                self._lay_plan("/floor_plan", plan, self._painter.floor)
            else:
                self._lay_maps()
        self._worded, self._crowded = -math.inf, False

    def show(self, moment: Callable[[], Moment], stopped: Callable[[], bool]) -> None:
        """Draw while someone is watching, and spend at most half the time on it."""
        while not stopped():
            began = time.monotonic()
            if self.server.get_clients():
                self.draw(moment())
            spent = time.monotonic() - began
            time.sleep(max(FRAME_PERIOD - spent, spent))

    def close(self) -> None:
        self.server.stop()

    def draw(self, moment: Moment) -> None:
        if len(moment.poses) > CROWD and not self._crowded:  # once, so that the user can have them back
            self._crowded = True
            for name in ("Ranges", "Trails", "Truth"):
                self._switches[name].value = False
        hidden = {layer for name, on in self._switches.items() if not on.value for layer in SWITCHES[name]}
        labelled = self._switches["Labels"].value
        shapes = [
            shape
            for shape in self._painter.shapes(moment)
            if shape.layer not in hidden and (labelled or shape.kind is not Kind.TEXT)
        ]
        with self.server.atomic():
            self._canvas.draw(shapes)
        if time.monotonic() - self._worded > WORDS_PERIOD:
            self._worded = time.monotonic()
            self._notices.content = panel.notices(moment)
            self._bodies.content = panel.bodies(self._site, moment)
            self._anchors.content = panel.anchors(self._site, moment)

    def _lay_floor(self) -> None:
        scene = self.server.scene
        # Plain light and a grid of lines are all that a machine with no graphics card can draw quickly.
        scene.configure_environment_map(None)
        scene.configure_default_lights(cast_shadow=False)
        scene.add_light_ambient("/light", intensity=1.2)
        cell = 10.0 ** max(0, math.ceil(math.log10(self._extent.max() / 50)))
        corners = (self._origin + self._centre + np.outer([-0.5, 0.5], self._extent))[:, :2] / cell
        xs, ys = (cell * np.arange(math.floor(low) - 1, math.ceil(high) + 2) for low, high in corners.T)
        z = self._origin[2]
        lines = [[(x, ys[0], z), (x, ys[-1], z)] for x in xs] + [[(xs[0], y, z), (xs[-1], y, z)] for y in ys]
        scene.add_line_segments(
            "/grid", lines - self._origin, GRID_COLOUR, thickness=1.0, thickness_units="screen"
        )

    def _lay_plan(self, name: str, plan: FloorPlan, level: float) -> Any:
        turn = complex(math.cos(plan.yaw), math.sin(plan.yaw))
        middle = complex(*(plan.corner - self._origin[:2])) + turn * complex(*plan.size) / 2
        return self.server.scene.add_image(
            name,
            plan.pixels[::-1],  # viser puts the first row at the least y
            *plan.size,
            format="png",
            cast_shadow=False,
            receive_shadow=False,
            wxyz=(math.cos(plan.yaw / 2), 0.0, 0.0, math.sin(plan.yaw / 2)),
            position=(middle.real, middle.imag, level - self._origin[2] - 0.002 * self._extent.max()),
        )

    def _lay_maps(self) -> None:
        """The site's own, each with a switch."""
        for place, floor in enumerate(self._site.storeys):
            if floor.map:
                image = self._lay_plan(f"/map_{place}", plan_of(floor.map), self._painter.levels[place])
                switch = self.server.gui.add_checkbox(f"Map {self._site.floor_names[place]}".strip(), True)
                switch.on_update(partial(_switch, image))

    def _welcome(self, client: Any) -> None:
        def refit(camera: Any) -> None:
            """The window changes when the panel docks, or a phone is turned."""
            name, aspect = self._fitted.get(client.client_id, (ABOVE, camera.aspect))
            if abs(math.log(camera.aspect / aspect)) > 0.15:
                self._aim(client, name)

        self._aim(client, ABOVE)
        client.camera.on_update(refit)
        refit(client.camera)

    def _aim(self, client: Any, name: str) -> None:
        """Fit the whole site into this browser's window."""
        (fov, direction), camera = CAMERAS[name], client.camera
        self._fitted[client.client_id] = name, camera.aspect
        width, depth, _ = self._extent
        if name == SLANTED:
            width = depth = float(np.linalg.norm(self._extent))
            depth *= 0.68
        free = FREE_ON_A_PHONE if camera.aspect < 0.75 else 1.0
        height = 1.2 * max(depth / free, width / camera.aspect)  # of the window, at the site
        distance, back = height / 2 / math.tan(fov / 2), np.array(direction)
        up = np.array([0.0, 0.0, 1.0]) - back[2] * back / (back @ back)
        target = self._centre - up / np.linalg.norm(up) * height * (1 - free) / 2
        with client.atomic():
            camera.fov, camera.near, camera.far = fov, distance / 50, distance * 20
            camera.max_orbit_distance = distance * 10
            camera.position, camera.look_at = target + distance * back, target
