"""Bounds for the new site's bodies, where `locate` could not tell a position from its mirror image."""

from dataclasses import replace
from typing import Any

import numpy as np

from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Body
from twaa_uwb_localization.survey.givens import Givens
from twaa_uwb_localization.survey.heights import CARRIED

FLAT = 1.0  # m: anchors that span less along an axis cannot tell one side of them from the other
MARGIN = 0.5  # m by which the bounds exceed the walk


def bounded_bodies(
    givens: Givens, paths: dict[str, Floats], levels: dict[str, Floats], anchors: Floats
) -> tuple[dict[str, Body], list[str]]:
    """The bodies, and a sentence for each bound that is new."""
    bodies, notes, flat = dict(givens.site.bodies), [], np.ptp(anchors, axis=0) < FLAT
    flat[:2] &= np.isnan(givens.position[:, 0]).all()  # in the user's frame, the side would be a guess
    for name, body in givens.site.bodies.items():
        walked = [
            paths[tag] - np.outer(levels[tag] + mount.position[2], [0, 0, 1])
            for tag, mount in body.tags.items()
            if tag in paths
        ]
        if not walked:
            continue
        path = np.concatenate(walked)
        if not body.height and (flat[2] or np.isnan(givens.position[:, 2]).any()):
            plane = (
                anchors[:, 2].mean()
                - givens.levels[givens.storey[0]]
                - np.mean([mount.position[2] for mount in body.tags.values()])
            )
            low, high = _height_bounds(path[:, 2], plane if flat[2] else None)
            body = replace(body, height=(low, high))
            notes.append(
                f"{name} is taken to stay between z = {low:g} and {high:g} m; --body-height sets this."
            )
        for axis, key in enumerate("xy"):
            line = _rounded(anchors[:, axis].mean())
            if flat[axis] and not getattr(body, key) and np.ptp(sides := np.sign(path[:, axis] - line)) == 0:
                bounds: Any = {key: (line, np.inf) if sides[0] > 0 else (-np.inf, line)}
                body = replace(body, **bounds)
                notes.append(f"{name} is taken to stay at {key} {'>' if sides[0] > 0 else '<'} {line:g} m.")
        bodies[name] = body
    return bodies, notes


def _height_bounds(walked: Floats, plane: float | None) -> tuple[float, float]:
    """From the floor to overhead, for a carried tag; and on one side of the anchors' plane."""
    low, middle, high = np.percentile(walked, [2, 50, 98])
    low, high = min(low - MARGIN, middle - CARRIED), max(high + MARGIN, middle + CARRIED)
    if plane is not None:
        low, high = (low, min(high, plane)) if middle < plane else (max(low, plane), high)
    return _rounded(low), _rounded(high)


def _rounded(metres: float) -> float:
    return round(float(metres), 1) + 0.0  # no -0.0
