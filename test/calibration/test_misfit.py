"""A truth or a site that does not fit the ranges is refused, in words that name the mistake."""

import re
from dataclasses import replace

import numpy as np
import pytest
from position_support import SPREAD, TAG, located, loops, poses, rms, site_of, walk
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.misfit import find_mistake
from twaa_uwb_localization.correction.model import trend_at
from twaa_uwb_localization.correction.samples import Walks
from twaa_uwb_localization.correction.settings import CalibrationSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.transforms import poses_at

OFFSETS = CalibrationSettings(kind="offsets")


def walked(anchors):
    offsets = np.array([0.3, 0.1, 0.45, 0.15, 0.0, 0.3])[:anchors]
    return walk(site_of(SPREAD[:anchors]), loops(60), 0.04, lambda at: offsets + 0.04 * np.cos(2 * at))


def with_truth(run, **changes):
    return replace(run, truth={"robot": replace(run.truth["robot"], **changes)})


@pytest.fixture(scope="module", params=[4, 6])
def run(request):
    return walked(request.param)


def test_a_shifted_truth(run):
    with pytest.raises(InputError, match=r"moved by \(-0\.[45]\d, -0\.[23]\d, .*site's frame"):
        calibrate([with_truth(run, position=np.add(run.truth["robot"].position, [0.5, 0.3, 0]))])


@pytest.mark.parametrize("degrees", [12, 90, -150])
def test_a_turned_truth(run, degrees):
    turn, middle = Rotation.from_euler("z", degrees, degrees=True), np.array([3, 2.5, 0])
    with pytest.raises(InputError, match=f"turned by ({-degrees - 1}|{-degrees}|{-degrees + 1}) degrees"):
        calibrate([with_truth(run, position=turn.apply(run.truth["robot"].position - middle) + middle)])


@pytest.mark.parametrize(("delay", "words"), [(0.5, r"0\.[45]\d s late"), (-3, r"[23]\.\d\d s early")])
def test_a_truth_on_a_shifted_clock(run, delay, words):
    with pytest.raises(InputError, match=words):
        calibrate([with_truth(run, time=run.truth["robot"].time + delay)])


def test_swapped_ids(run):
    anchors = run.site.anchors | {"A1": run.site.anchors["A2"], "A2": run.site.anchors["A1"]}
    with pytest.raises(InputError, match="A1 and A2 seem swapped"):
        calibrate([replace(run, site=replace(run.site, anchors=anchors))])


def test_a_mistyped_anchor_names_its_walk(run):
    anchors = run.site.anchors | {"A1": replace(run.site.anchors["A1"], position=(7.5, 0.0, 0.3))}
    with pytest.raises(InputError, match=r"walk 2, robot: A1 fits the ranges at \((5\.9|6\.0)"):
        calibrate([run, replace(run, site=replace(run.site, anchors=anchors))])


def test_a_parked_tag_far_from_its_truth():
    run = walk(site_of(SPREAD), poses(np.arange(100) / 10, TAG), 0.03)
    with pytest.raises(InputError, match="site's frame"):
        calibrate([with_truth(run, position=np.add(run.truth["robot"].position, [2, 1, 0]))])


def test_a_cheap_kit_is_no_mistake(run):
    assert calibrate([run], OFFSETS).offsets.anchors["A2"] > 0.1


def test_a_scale_error_is_learned_and_held_beyond_the_data():
    site = site_of(np.multiply(SPREAD, [4, 4, 1]), (1.0, 1.0))

    def long(start):
        path = loops(150, start=start)
        run = walk(site, poses(path.time, path.position * [4, 4, 0] + [0, 0, 1]), 0.05)
        return replace(run, ranges=replace(run.ranges, range=1.07 * run.ranges.range))

    calibration, later = calibrate([long(0)], OFFSETS), long(500)
    assert calibration.offsets.trend.scale == pytest.approx(0.07, abs=0.003)
    assert rms(located(later, calibration.network).position - later.truth["robot"].position) < 0.1
    trend = calibration.offsets.trend
    assert trend_at(500.0, trend) == trend_at(trend.furthest, trend)


@pytest.mark.parametrize(
    "chosen",
    [
        "(?!frisbee|phone-texting)",  # the first has no truth, but only a path between cones
        pytest.param("phone-texting", marks=pytest.mark.xfail(reason="a sound truth is said to be late")),
    ],
    ids=["most", "texting"],
)
def test_no_real_run_is_refused(recordings, chosen):
    for folder in sorted(each for each in (recordings / "uwb").iterdir() if re.match(chosen, each.name)):
        if len((run := read_run(folder)).ranges.time):
            assert not any(find_mistake(each) for _, each in Walks([run]).sightings()), folder.name


def test_a_real_model_from_another_layout_does_no_great_harm(recordings):
    run, other = (read_run(recordings / "uwb" / name) for name in ("hanyang-los-1", "hanyang-nlos-3"))

    def error(model):
        fixes = located(run, model)
        return (
            np.nanmean((fixes.position - poses_at(run.truth["robot"], fixes.time).position)[:, :2] ** 2)
            ** 0.5
        )

    assert error(calibrate([other]).network) < 1.1 * error(None)
