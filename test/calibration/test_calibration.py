from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from position_support import SPREAD, TAG, located, loops, poses, rms, sight_lines, site_of, walk

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.offsets import track_offsets
from twaa_uwb_localization.correction.settings import CalibrationSettings, LocateSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import blank_fixes, concatenated
from twaa_uwb_localization.files.models import read_range_model
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import CorrectionLevel

SITE = site_of(SPREAD)
OFFSETS = np.array([0.3, 0.2, 0.35, 0.15, 0.25, 0.3])


def lopsided(azimuth):
    return 0.2 * np.cos(azimuth) + OFFSETS


def corrected(run, network, **settings):
    """The corrected rows as (rounds, anchors) without the first second, and their errors."""
    track = Pipeline(run.site, network, LocateSettings(**settings)).track("robot")
    rows = concatenated([rows for rows, _ in track.replay(Feed(run, "robot"))])
    rows = rows.reshape(-1, len(run.site.anchors))[10:]
    true = np.linalg.norm(sight_lines(run.site, run.truth["robot"]), axis=-1)[10:, 0]
    return rows, rows["range"] + rows["correction"] - true


def spinning(seconds, start=0.0):
    time = np.arange(seconds * 10) / 10
    return poses(time, TAG, start + 0.8 * time)


@pytest.fixture(scope="module")
def learned():
    return calibrate([walk(SITE, loops(200), 0.02, lopsided)])


@pytest.mark.parametrize("kind", ["pattern", "offsets", "paper"])
@pytest.mark.parametrize("truth", [spinning(10), loops(20)], ids=["still", "walking"])
def test_an_antenna_delay_is_found(kind, truth):
    run = walk(SITE, truth, bias=-0.35)
    calibration = calibrate([run], CalibrationSettings(kind=kind))
    assert calibration.offsets.common == pytest.approx(-0.35, abs=0.01)
    assert np.abs(corrected(run, calibration.network)[1]).max() < 0.01


def test_one_second_of_standing_still_is_enough_for_the_delay():
    run = walk(SITE, poses(np.arange(10) / 10, TAG), bias=-0.35)
    assert located(run, calibrate([run]).network).position == pytest.approx(np.tile(TAG, (10, 1)), abs=0.01)


@pytest.mark.parametrize("method", ["ls", "tracker"])
def test_turning_in_place_no_longer_moves_the_tag(method):
    def bias(azimuth):
        return 0.2 * np.cos(azimuth)

    network, run = (
        calibrate([walk(SITE, spinning(40), bias=bias)]).network,
        walk(SITE, spinning(20, 1.0), bias=bias),
    )
    rows, errors = corrected(run, network)
    assert np.abs(errors).max() < 0.05
    assert (rows["level"] == CorrectionLevel.FULL).all()
    assert np.abs(located(run, network, method=method).position - TAG)[10:].max() < 0.05


def test_with_no_orientation_only_the_offsets_are_corrected_and_it_says_so(learned, caplog):
    run = walk(SITE, loops(20, start=300), bias=lopsided, oriented=False)
    rows, _ = corrected(run, learned.network)
    assert (rows["level"] == CorrectionLevel.OFFSET).all()
    assert np.abs(rows["correction"] + OFFSETS).max() < 0.06
    assert np.sqrt(rows["variance"]).min() > 0.08
    located(run, learned.network)
    assert "only what needs no orientation is corrected" in caplog.text


def test_the_pattern_wins_on_held_out_stretches_and_on_another_walk(learned):
    assert np.abs(learned.left_by_model).mean() < 0.3 * np.abs(learned.left_by_offsets).mean()
    run = walk(SITE, loops(30, start=500), 0.02, lopsided, seed=1)
    assert rms(located(run, learned.network).position - run.truth["robot"].position) < 0.06


def test_a_model_of_pure_noise_is_not_kept():
    calibration = calibrate([walk(SITE, loops(60), 0.05, OFFSETS)])
    rows, _ = corrected(walk(SITE, loops(20, start=500)), calibration.network)
    assert np.abs(rows["correction"] + OFFSETS).max() < 0.025


def test_where_it_has_no_data_it_falls_back_with_a_larger_variance():
    site, path = (
        site_of([(9, -1, 2.5), (9, 6, 0.3), (12, 2, 2.5), (10, 0, 0.2), (10, 5, 2.8)], (0.5, 1.5)),
        loops(120),
    )

    def run(yaw):
        return walk(
            site,
            poses(path.time, path.position, yaw + 0.3 * np.sin(path.time)),
            bias=lambda at: 0.15 * np.sin(3 * at),
        )

    calibration = calibrate([run(0.0)])
    (seen, errors), (unseen, _) = (corrected(run(yaw), calibration.network) for yaw in (0.0, np.pi))
    assert rms(errors.ravel()) < 0.03
    assert np.std(unseen["correction"], axis=0).max() < 0.02
    assert np.median(unseen["variance"]) > 3 * np.median(seen["variance"])


def test_an_added_or_renamed_anchor_gets_the_common_offset_and_a_larger_variance(learned, caplog):
    run = walk(site_of([*SPREAD, (0, 2.5, 1.5)]), loops(10), bias=0.25)
    rows, _ = corrected(run, learned.network)
    assert (rows["level"][:, 6] == CorrectionLevel.COMMON_OFFSET).all()
    assert rows["correction"][:, 6] == pytest.approx(-learned.offsets.common, abs=0.005)
    assert rows["variance"][:, 6].min() > rows["variance"][:, :6].max()
    located(run, learned.network)
    assert "does not know A6" in caplog.text


def test_a_moved_anchor_loses_what_depended_on_place(caplog):
    path = loops(200)
    by_place = np.outer(0.2 * np.sin(1.5 * path.position[:, 0]), np.arange(6) == 0)[:, None]
    network = calibrate([walk(SITE, path, 0.01, by_place)]).network
    assert np.std(corrected(walk(SITE, path), network)[0]["correction"][:, 0]) > 0.1
    moved = walk(site_of([(0, 1, 2.5), *SPREAD[1:]]), path)
    assert np.std(corrected(moved, network)[0]["correction"][:, 0]) < 0.02
    located(moved, network)
    assert "A0 moved since calibration" in caplog.text


def test_every_layout_of_the_calibration_runs_is_remembered():
    sites = [SITE, site_of(np.add(SPREAD, [1, 0, 0]))]
    runs = [
        walk(site, loops(60), 0.01, bias)
        for site, bias in zip(sites, (0.2, 0.2 + 0.1 * (np.arange(6) == 0)), strict=True)
    ]
    network = calibrate(runs).network
    assert all(np.abs(corrected(run, network)[1].mean(axis=0)).max() < 0.025 for run in runs)


def test_a_latency_is_learned():
    def late(truth):
        run = walk(SITE, loops(len(truth.time) / 10, start=-0.1), 0.01)
        return replace(run, truth={"robot": truth})

    run = late(loops(120))
    assert rms(corrected(run, calibrate([run]).network)[1].ravel()) < 0.6 * rms(
        corrected(run, None)[1].ravel()
    )


def test_the_papers_network_is_held_at_the_edge_of_its_data():
    network = calibrate(
        [walk(SITE, loops(100), 0.01, lambda at: 0.2 * np.cos(at))], CalibrationSettings(kind="paper")
    ).network
    assert (
        rms(corrected(walk(SITE, loops(20, start=300), bias=lambda at: 0.2 * np.cos(at)), network)[1].ravel())
        < 0.04
    )
    far = walk(site_of(np.multiply(SPREAD, [10, 10, 1]) - [27, 22, 0], (0.5, 1.5)), loops(10))
    assert np.abs(corrected(far, network)[0]["correction"]).max() < 0.3


def test_the_makers_table_and_no_correction(learned):
    run = walk(SITE, loops(3))
    run = replace(run, ranges=replace(run.ranges, rx_power=np.full(180, -61.0)))
    rows, _ = corrected(run, None, correction="range_bias")
    assert rows["correction"] == pytest.approx(0.110)
    for rows, _ in (corrected(run, None), corrected(run, learned.network, correction="none")):
        assert not rows["correction"].any()
        assert (rows["level"] == CorrectionLevel.UNCORRECTED).all()


def test_with_no_pose_yet_only_the_offsets_are_corrected(learned):
    ((rows, _),) = Feed(walk(SITE, loops(1), bias=lopsided), "robot")
    RangingStage(SITE, "robot", learned.network, LocateSettings()).correct(rows, blank_fixes(1))
    assert (rows["level"] == CorrectionLevel.OFFSET).all()
    assert np.abs(rows["correction"].reshape(-1, 6) + OFFSETS).max() < 0.06


def test_offsets_without_a_truth():
    offsets, sigmas = track_offsets(
        [replace(walk(site_of(SPREAD, (0.8, 1.2)), loops(200), 0.03, OFFSETS), truth={})]
    )
    assert offsets.common + np.array(list(offsets.anchors.values())) == pytest.approx(OFFSETS, abs=0.05)
    assert max(sigmas.values()) < 0.06


def test_a_truth_on_another_clock_is_refused():
    run = walk(SITE, loops(10))
    with pytest.raises(InputError, match="share a clock"):
        calibrate(
            [replace(run, truth={"robot": replace(run.truth["robot"], time=run.truth["robot"].time + 1000)})]
        )


def test_a_truth_in_another_frame_is_refused():
    run = walk(SITE, loops(60))
    shifted = replace(run.truth["robot"], position=run.truth["robot"].position[:, [1, 0, 2]])
    with pytest.raises(InputError, match=r"when mirrored.*site's frame"):
        calibrate([replace(run, truth={"robot": shifted})])


def test_a_model_of_format_1_still_corrects():
    """The file was fitted to `lopsided` on `loops(100)`. It stands for users' models, so never rebuild it."""
    network = read_range_model(Path(__file__).with_name("range_format_1.onnx"))
    assert rms(corrected(walk(SITE, loops(20, start=500), bias=lopsided), network)[1].ravel()) < 0.02
