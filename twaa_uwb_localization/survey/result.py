"""A fit as a site: in its frame, with its sigmas, and with sentences on what had to be assumed."""

from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Bools, Floats
from twaa_uwb_localization.site import Beacon, Site
from twaa_uwb_localization.survey.bodies import bounded_bodies
from twaa_uwb_localization.survey.frame import Placement, choose_frame, planar
from twaa_uwb_localization.survey.givens import Givens, listed
from twaa_uwb_localization.survey.maps import OnMap
from twaa_uwb_localization.survey.obstacles import (
    hidden_errors,
)
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.rough import Comparison
from twaa_uwb_localization.survey.verdict import (
    covariance_of_anchors,
    relative_sigmas,
)

ADVICE = "walk for a minute or two in loops through the whole room, and pass close to each anchor"


@dataclass(frozen=True)
class Survey:
    site: Site
    undetermined: list[str]  # these keep their rough positions; with none, they are left out of the site
    paths: dict[str, Floats]  # of each tag, (n, 3)
    frame: list[str]  # how it was chosen, in sentences
    notices: list[str]


def result_of(
    problem: Problem,
    x: Floats,
    placed: Bools,
    other_side: Floats,
    rough: Comparison,
    on_map: OnMap | None,
    handed: bool,
    notices: list[str],
) -> Survey:
    givens, walk, flip = problem.givens, problem.walk, problem.settings.flip
    anchors, path = (
        x[at] * problem.to_metres(x) for at in (problem.index.anchors, problem.index.path[:, :3])
    )
    witness = "rough positions" if rough.mirrored is not None else "odometry" if handed else None
    if flip and witness:
        raise InputError(f"--flip does not apply, since the mirror image is settled by the {witness}")
    mirrored = bool(rough.mirrored) if witness else None
    placement, frame = choose_frame(planar(anchors), placed, givens, rough.agrees, mirrored, flip)
    earlier = givens.site.anchors
    if on_map:
        earlier = _carried(earlier, placement, on_map.placement)
        moved = np.abs(on_map.placement(planar(anchors)) - placement(planar(anchors))).mean()
        placement = on_map.placement
        frame = (
            f"The frame is the map's: its walls moved the layout by {moved:.2f} m from the rough positions."
        )

    # The placement is linear, so the covariance turns with the anchors.
    axes = placement(np.array([1, 1j])) - placement.shift
    turn = np.array([[*axes.real, 0], [*axes.imag, 0], [0, 0, 1]])
    anchors, path = map(placement.spatial, (anchors, path))
    covariance = np.einsum("ij,ajbk,lk->aibl", turn, covariance_of_anchors(problem, x), turn, optimize=True)
    variances = relative_sigmas(anchors, covariance, placed) ** 2
    variances[:, :2] += hidden_errors(problem, x)[:, None] ** 2
    variances[:, 2] += (other_side / 1.96) ** 2  # so that the 95% interval holds both sides
    if on_map:
        variances[:, :2] += (
            on_map.shift_sigma**2 + (on_map.turn_sigma * (anchors - anchors.mean(axis=0))[:, 1::-1]) ** 2
        )
    sigmas = np.sqrt(variances)
    found = {
        givens.names[anchor]: Beacon(_rounded(anchors[anchor]), _rounded(sigmas[anchor]))
        for anchor in np.flatnonzero(placed)
    }
    undetermined = [name for name in givens.site.anchors if name not in found]
    beacons = {
        name: beacon for name, beacon in (earlier | found).items() if np.isfinite(beacon.position).all()
    }
    for fate, kept in (
        ("moved with the frame" if on_map else "left where they were", True),
        ("left out", False),
    ):
        if names := [name for name in undetermined if (name in beacons) == kept]:
            notices.append(f"this walk cannot determine {listed(names)}, {fate}: {ADVICE}")
    paths = {tag: path[walk.track == track] for track, tag in enumerate(walk.tags)}
    levels = {tag: walk.level[walk.track == track] for track, tag in enumerate(walk.tags)}
    bodies, bounds = bounded_bodies(givens, paths, levels, anchors[placed])
    return Survey(
        replace(givens.site, anchors=beacons, bodies=bodies),
        undetermined,
        paths,
        [
            frame,
            _mirror_note(witness, flip),
            *_height_note(givens, placed, other_side, problem.heights.tag),
            *bounds,
        ],
        notices,
    )


def _carried(anchors: dict[str, Beacon], old: Placement, new: Placement) -> dict[str, Beacon]:
    """The rough positions share their frame's error."""
    turn = new.turn / old.turn
    places = Placement(False, turn, new.shift - turn * old.shift).spatial(
        np.array([one.position for one in anchors.values()])
    )
    return {
        name: replace(one, position=_rounded(place))
        for (name, one), place in zip(anchors.items(), places, strict=True)
    }


def _mirror_note(witness: str | None, flip: bool) -> str:
    start = "Ranges cannot tell a layout from its mirror image"
    if witness:
        return f"{start}: the {witness} chose this one."
    again = f"survey again {'without' if flip else 'with'} --flip"
    return f"{start}: if the drawing is not the room from above, {again}."


def _height_note(givens: Givens, placed: Bools, other_side: Floats, tag_height: Floats) -> list[str]:
    unknown, notes = np.isnan(givens.position[:, 2]), []
    if not len(tag_height) and unknown.any():
        notes.append("With no --height and no walk, the anchors' z is a guess.")
    elif unknown.all():
        notes.append(f"With no --height, the tag is taken to be {tag_height[0]:g} m above the floor.")
    if names := [givens.names[anchor] for anchor in np.flatnonzero(placed & (other_side > 0))]:
        notes.append(
            f"The walk cannot tell whether {listed(names)} hang above the tag or below it, "
            "so their z has a wide sigma: give --height, or raise and lower the tag as you walk."
        )
    return notes


def _rounded(vector: Floats) -> tuple[float, float, float]:
    x, y, z = (vector.round(4) + 0.0).tolist()  # no -0.0
    return x, y, z
