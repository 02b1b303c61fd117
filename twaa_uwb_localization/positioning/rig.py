"""One body in its site, as arrays for the compiled loops, with the constants of the error model."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.positioning.settings import RangeSettings
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Site


class Tuning(NamedTuple):
    white: float
    max_range: float
    learn: float
    lasting: float = 0.04
    common: float = 0.2
    anchor: float = 0.05
    common_left: float = 0.02
    anchor_left: float = 0.02
    memory: float = 4.0
    reach: float = 1.0
    shared: float = 0.15
    agility: float = 1.5
    climb: float = 0.02
    turn: float = 0.5
    climb_time: float = 2.0
    adapt: float = 1.0
    window: float = 0.25
    least: float = 0.02
    long: float = 1.0
    short: float = 4.0
    swell: float = 0.3
    jitter: float = 0.15
    spread: float = 15.0
    evidence: float = 0.5
    pattern: float = 0.035
    pattern_off: float = 0.55
    scale: float = 1.4
    second: float = 0.5
    b: float = 1.0
    press: float = 4.0
    curve: float = 1.0
    forget: float = 3.0
    dead: float = 0.025


OVERRIDE: dict = {}


class Rig(NamedTuple):
    anchors: Floats  # (A, 3)
    arms: Floats  # (T, 3): the tags in the body's frame
    gateways: Floats  # (G, 3)
    array: Floats  # rows: the array's position, forward axis and element axis in the body's frame
    low: float  # bounds on the height
    high: float
    tuning: Tuning


def make_rig(site: Site, name: str, settings: RangeSettings) -> Rig:
    body = site.bodies[name]
    axes = Rotation.from_quat(body.array.orientation).apply(np.eye(3)[:2])
    low, high = body.height or (-np.inf, np.inf)
    return Rig(
        anchors=np.array([anchor.position for anchor in site.anchors.values()], float).reshape(-1, 3),
        arms=np.array([tag.position for tag in body.tags.values()], float).reshape(-1, 3),
        gateways=np.array([gateway.position for gateway in site.gateways.values()], float).reshape(-1, 3),
        array=np.ascontiguousarray(np.vstack([body.array.position, axes])),
        low=float(low),
        high=float(high),
        tuning=Tuning(
            float(settings.range_sigma), float(settings.max_range), float(settings.learn_offsets)
        )._replace(**OVERRIDE),
    )
