"""With a faulty input, a survey is right and names the fault, or refuses."""

import re

import numpy as np
import pytest
from position_support import CEILING, SPREAD, poses
from survey_support import level_loops, misses, positions, ranges_of, turns_left, walked, with_no_site

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.survey.surveyor import survey

RANDOM = np.random.default_rng


def on_a1(change):
    def spoil(ranges, truth):
        ranges[:, 1] = change(ranges[:, 1], truth)
        return ranges

    return spoil


@pytest.mark.parametrize("anchors", [SPREAD, CEILING])
@pytest.mark.parametrize(
    ("change", "notice", "left_out"),
    [
        (lambda ranges, truth: ranges + 0.6 * (truth.position[:, 1] > 2.2), "ranges to A1 do not fit", []),
        (lambda ranges, truth: ranges + 1.0, "A1 reads about", []),
        (lambda ranges, truth: 3.3, "A1 repeats one value", ["A1"]),
        (lambda ranges, truth: RANDOM(0).uniform(45, 255, len(ranges)), "A1 reads at random", ["A1"]),
    ],
)
def test_a_faulty_anchor_is_named_and_does_no_harm(anchors, change, notice, left_out):
    result = survey(walked(anchors, spoil=on_a1(change)))
    assert notice in result.notices[0]
    assert result.undetermined == left_out
    assert misses(result.site, anchors).max() < 0.2


def test_an_anchor_that_is_moved_is_refused():
    def moved(ranges, truth):
        return np.where(truth.time > 60, ranges_of([(6, 2, 0.3)], truth)[:, 0], ranges)

    with pytest.raises(InputError, match="A1 seems to have been moved"):
        survey(walked(truth=level_loops(120), spoil=on_a1(moved)))


def test_a_kit_that_was_never_calibrated():
    result = survey(walked(spoil=lambda ranges, truth: ranges + 0.8))
    assert "m long" in result.notices[0]
    assert misses(result.site, SPREAD).max() < 0.15


def test_single_ranges_among_outliers_and_absurd_values():
    def spoil(ranges, truth):
        junk = RANDOM(1).choice([np.nan, np.inf, -1, 0, 40, 267, 1e9], ranges.shape)
        ranges = np.where(RANDOM(2).random(ranges.shape) < 0.1, junk, ranges)
        return np.ma.masked_where(np.arange(len(ranges))[:, None] % 6 != np.arange(6), ranges)

    assert misses(survey(walked(spoil=spoil)).site, SPREAD).max() < 0.1


def test_a_round_every_ten_seconds():
    assert misses(survey(walked(truth=level_loops(900, 0.1))).site, SPREAD).max() < 0.1


def test_ranges_that_fit_no_layout_are_refused():
    with pytest.raises(InputError, match="fit no layout"):
        survey(walked(spoil=lambda ranges, truth: RANDOM(0).uniform(1, 9, ranges.shape)))


def test_a_small_circle_is_refused():
    time = np.arange(600) / 10
    circle = np.column_stack([3 + 0.4 * np.cos(time), 2 + 0.4 * np.sin(time), 1 + 0 * time])
    with pytest.raises(InputError, match="too free"):
        survey(walked(truth=poses(time, circle)))


def test_swapped_ids_are_put_right_when_the_heights_tell():
    result = survey(walked(known=np.array(SPREAD)[[1, 0, 2, 3, 4, 5]]))
    assert "A0 and A1 seem swapped" in result.notices[0]
    assert positions(result.site) == pytest.approx(np.array(SPREAD), abs=0.1)


def test_a_swap_that_mirrors_another_is_refused():
    with pytest.raises(InputError, match=r"A0 and A1.* seem swapped"):
        survey(walked(CEILING, known=np.array(CEILING)[[1, 0, 2, 3]]))


def test_one_wrong_rough_position_moves_neither_the_layout_nor_the_frame():
    result = survey(walked(known=np.add(SPREAD, np.outer([0, 0, 1, 0, 0, 0], [6, 0, 0]))))
    assert re.fullmatch(r"these rough positions are off.*: A2 by [56]\.\d m", *result.notices)
    assert positions(result.site) == pytest.approx(np.array(SPREAD), abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_bad_rough_positions_do_no_harm(seed):
    rough = SPREAD + RANDOM(seed).normal(0, 3, (6, 3)) * [1, 1, 0]
    assert misses(survey(walked(known=rough)).site, SPREAD).max() < 0.1


def test_ranges_in_feet_are_named_where_nothing_contradicts_them():
    result = survey(with_no_site(walked(CEILING, spoil=lambda ranges, truth: ranges / 0.3048)))
    assert "--range-unit ft" in result.notices[-1]


def test_a_missing_antenna_delay_is_named():
    with pytest.raises(InputError, match="firmware sets an antenna delay"):
        survey(walked(spoil=lambda ranges, truth: ranges + 154.6))


def test_two_anchors_of_one_id_are_named_and_left_out():
    def shared(ranges, truth):
        ranges[:, 1] = np.where(RANDOM(0).random(len(ranges)) < 0.5, ranges[:, 1], ranges[:, 2])
        return np.ma.masked_where(np.broadcast_to(np.arange(6) == 2, ranges.shape), ranges)

    result = survey(walked(truth=level_loops(60), spoil=shared))
    assert "two anchors seem to share the id A1" in result.notices[0]
    assert result.undetermined == ["A1", "A2"]
    assert misses(result.site, SPREAD).max() < 0.1


def test_ranges_in_feet_are_refused():
    with pytest.raises(InputError, match="check both units"):
        survey(walked(known=SPREAD, spoil=lambda ranges, truth: ranges / 0.3048))


@pytest.mark.parametrize("side", [1, -1])
def test_the_rough_positions_choose_the_mirror_image_however_far_the_origin(side):
    rough = np.multiply(SPREAD, [1, side, 1]) + np.array([5e5, 5e6, 0])
    site = survey(walked(known=rough)).site
    assert turns_left(site) == (side == 1)
    assert np.abs(positions(site) - rough).max() < 0.1
