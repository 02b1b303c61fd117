"""Faults that would give a confident wrong position: the sigma covers it or the status says so."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import as_differences, robot
from position_support import located, loops, poses, run_of, sight_lines, sigmas, site_of, walk
from recordings import keeping

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.settings import CalibrationSettings
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.health import Health
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.files.models import read_range_model, save_model
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Beacon
from twaa_uwb_localization.transforms import poses_at

FOUR = [(0, 0, 2.5), (8, 0, 0.3), (8, 6, 2.5), (0, 6, 0.3)]
EIGHT = [*FOUR, (4, 0, 2.2), (4, 6, 0.6), (0, 3, 2.4), (8, 3, 1.0)]
BOUNDS = (0, 2)
BOTH = pytest.mark.parametrize("method", ["ls", "tracker"])


def tour(seconds=60, height=1.1, rate=10):
    """At up to 1.2 m/s through most of the room, facing the way it goes."""
    time = np.arange(seconds * rate) / rate
    x, y = 4 + 2.8 * np.sin(0.35 * time + 0.3), 3 + 2 * np.sin(0.27 * time + 1.2)
    course = np.arctan2(np.gradient(y), np.gradient(x))
    return poses(time, np.column_stack([x, y, height + 0 * time]), course)


def toured(anchors, bias=0.0, **options):
    return walk(site_of(anchors, BOUNDS), tour(**options), 0.04, bias, oriented=False)


def listed_at(run, **places):
    anchors = run.site.anchors | {name: Beacon(place) for name, place in places.items()}
    return replace(run, site=replace(run.site, anchors=anchors))


def longer(count, anchor, metres, start=0, end=60):
    bias = np.zeros((600, 1, count))
    bias[10 * start : 10 * end, 0, anchor] = metres
    return bias


def error_of(run, fixes):
    return np.abs(fixes.position - poses_at(run.truth["robot"], fixes.time).position)


def misleading(run, fixes):
    error = error_of(run, fixes)
    return np.mean((fixes.status == FixStatus.OK) & ((error > 0.5) & (error > 4 * sigmas(fixes))).any(axis=1))


def share(fixes, status, start=0.0, end=np.inf):
    return np.mean(fixes.status[(fixes.time >= start) & (fixes.time < end)] == status)


@BOTH
@pytest.mark.parametrize("anchors", [FOUR, EIGHT], ids=len)
def test_a_sound_cheap_kit_is_ok_and_within_its_intervals(method, anchors, caplog):
    run = toured(anchors, np.array([0.3, 0.1, 0.45, 0.25, 0.2, 0.4, 0.05, 0.3])[: len(anchors)])
    fixes = located(run, method=method)
    assert share(fixes, FixStatus.OK) > 0.97
    assert (np.mean(error_of(run, fixes) < 1.96 * sigmas(fixes), axis=0) > 0.85).all()
    assert "anchor" not in caplog.text


@pytest.mark.parametrize(
    "options", [{"method": "ls"}, {}, {"rate": 25}, {"smooth": True}, {"smooth": True, "rate": 25}], ids=str
)
def test_two_of_four_swapped_are_inconsistent_and_neither_is_blamed_alone(options, caplog):
    run = listed_at(toured(FOUR), A0=FOUR[2], A2=FOUR[0])
    fixes = located(run, **options)
    assert share(fixes, FixStatus.INCONSISTENT, 20) > 0.9  # until then a mirrored path and a wall explain it
    assert "either A0 and A2, or A1 and A3" in caplog.text or "either A1 and A3, or A0 and A2" in caplog.text
    assert "anchor A" not in caplog.text


@BOTH
@pytest.mark.parametrize("differences", [False, True])
def test_a_swap_among_many_is_named(method, differences, caplog):
    run = listed_at(toured(EIGHT), A2=EIGHT[3], A3=EIGHT[2])
    run = as_differences(run) if differences else run
    assert misleading(run, located(run, method=method)) < 0.01
    assert "anchor A2: seems swapped with A3" in caplog.text
    assert caplog.text.count("anchor A") == 2


@BOTH
@pytest.mark.parametrize(
    ("anchors", "typo", "words"),
    [(FOUR, (8, 9, 2.5), "3.0 m further along -y"), (EIGHT, (6.5, 6, 2.5), "1.5 m further along x")],
)
def test_a_mistyped_coordinate_is_named(method, anchors, typo, words, caplog):
    run = listed_at(toured(anchors), A2=typo)
    assert misleading(run, located(run, method=method)) < 0.01
    assert f"anchor A2: fits {words}" in caplog.text
    assert caplog.text.count("anchor A") == 1


@BOTH
def test_a_body_above_its_bounds_is_told_its_height(method, caplog):
    run = toured(EIGHT, height=3.5)
    assert misleading(run, located(run, method=method)) < 0.01
    assert "a height of 3.5 m, outside" in caplog.text


@BOTH
def test_offsets_do_not_choose_the_side_of_a_ceiling(method):
    site = site_of([(0, 0, 2.6), (8, 0, 2.8), (8, 6, 2.5), (0, 6, 2.75)])
    run = walk(site, tour(), 0.04, np.array([0.0, 0.18, 0.02, 0.15]))
    fixes = located(run, method=method)
    assert share(fixes, FixStatus.AMBIGUOUS) == 1
    assert (error_of(run, fixes) < 2.5 * sigmas(fixes)).all()


@BOTH
def test_one_of_four_blocked_widens_the_sigma_until_it_clears(method):
    run = toured(FOUR, longer(4, 0, 1.2, 10, 25))
    fixes = located(run, method=method)
    assert misleading(run, fixes) < 0.01
    assert share(fixes, FixStatus.OK, end=10) == share(fixes, FixStatus.OK, 45) == 1
    assert sigmas(fixes)[150:250, 0].mean() > 1.3 * sigmas(fixes)[550:, 0].mean()


@BOTH
def test_a_body_that_shadows_half_the_anchors_misleads_nobody(method):
    run = toured(FOUR, lambda azimuth: 0.8 * (np.cos(azimuth) < -0.2))
    assert misleading(run, located(run, method=method)) < 0.02


@BOTH
def test_one_blocked_among_many_costs_no_availability(method, caplog):
    run = toured(EIGHT, longer(8, 5, 2.0, 10))
    fixes = located(run, method=method)
    assert share(fixes, FixStatus.OK) > 0.99
    assert np.median(sigmas(fixes)[:, :2]) < 0.15
    assert "anchor A5" in caplog.text


@BOTH
def test_a_long_range_that_the_others_hardly_check_stays_in_the_sigma(method):
    site = site_of(
        [(0, 0, 2.9), (9, 0, 0.4), (9, 7, 2.7), (0, 7, 0.5), (4, -0.5, 3), (5, 7.4, 0.2)], (0, 2.2)
    )
    run = walk(site, poses(np.arange(30) / 10, (5.7, 2.2, 1.1)), bias=0.9 * (np.arange(6) == 1))
    fixes = located(run, method=method)
    assert (error_of(run, fixes) < 2.5 * sigmas(fixes))[10:].all()


@BOTH
@pytest.mark.parametrize("rate", [1, 10])
def test_a_frozen_range_is_set_aside_and_named_until_it_thaws(method, rate, caplog):
    run = toured(FOUR, rate=rate)
    ranges = run.ranges.range.reshape(-1, 4)
    ranges[20 * rate : 40 * rate, 1] = ranges[20 * rate, 1]
    fixes = located(run, method=method)
    assert misleading(run, fixes) == 0
    assert np.percentile(error_of(run, fixes)[:, :2], 95) < 0.35
    assert share(fixes, FixStatus.OK, 45) == 1
    assert "anchor A1: repeats one value" in caplog.text


@BOTH
def test_coarse_ranges_of_a_parked_body_are_not_frozen(method, caplog):
    run = walk(site_of(FOUR, BOUNDS), poses(np.arange(600) / 10, (3, 2, 1)), 0.01)
    run.ranges.range[:] = run.ranges.range.round(1)
    assert share(located(run, method=method), FixStatus.OK) == 1
    assert not caplog.text


@BOTH
def test_offsets_that_parking_hides_stay_in_the_sigma(method):
    run = walk(
        site_of(FOUR, BOUNDS), poses(np.arange(200) / 10, (2.5, 2, 1.1)), 0.04, np.array([0.5, 0, 0.6, 0.2])
    )
    fixes = located(run, method=method)
    assert error_of(run, fixes)[:, 2].mean() > 0.5
    assert (error_of(run, fixes) < 3 * sigmas(fixes)).all()


def test_the_sigma_shrinks_as_the_path_reveals_the_offsets():
    parked = located(walk(site_of(FOUR, BOUNDS), poses(np.arange(600) / 10, (4, 3, 1.1)), 0.04))
    assert (sigmas(located(toured(FOUR)))[400:].mean(axis=0) < 0.6 * sigmas(parked)[-1]).all()


def test_waiting_with_odometry_does_not_average_multipath_away():
    fixes = located(robot(120, ["odometry"], pause=(40, 120)))
    assert (sigmas(fixes)[-1, :2] > sigmas(fixes)[400, :2]).all()


@BOTH
def test_a_tag_that_the_model_has_not_seen_stays_in_the_sigma(method, tmp_path):
    save_model(
        tmp_path / "kit.onnx", calibrate([toured(FOUR, 0.5)], CalibrationSettings(kind="offsets")).network
    )
    run = toured(FOUR, 0.9)
    body = run.site.bodies["robot"]
    site = replace(run.site, bodies={"robot": replace(body, tags={"new": body.tags["T0"]})})
    run = replace(run, site=site, ranges=replace(run.ranges, tags=("new",)))
    assert misleading(run, located(run, read_range_model(tmp_path / "kit.onnx"), method=method)) < 0.01


@BOTH
def test_ranges_that_are_all_short_are_named(method, caplog):
    run = toured(EIGHT, -1.0)
    assert misleading(run, located(run, method=method)) < 0.01
    assert "all ranges are about 1.0 m short" in caplog.text
    assert "anchor A" not in caplog.text


@BOTH
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_yaw_in_north_east_down_is_named(method, mirrored, caplog):
    truth = tour()
    run = walk(site_of(FOUR, BOUNDS, arms=[(0.5, 0, 0)]), truth, 0.04)
    if mirrored:
        yaw = 2 * np.arctan2(truth.orientation[:, 2], truth.orientation[:, 3])
        run = replace(run, orientation={"robot": poses(truth.time, 0.0, np.pi / 2 - yaw)})
    fixes = located(run, method=method)
    assert misleading(run, fixes) < 0.02
    assert share(fixes, FixStatus.INCONSISTENT, 20) == pytest.approx(float(mirrored), abs=0.05 * mirrored)
    assert ("the orientation does not fit" in caplog.text) == mirrored


@BOTH
def test_stamps_bunched_by_a_buffer_widen_the_sigma(method, caplog):
    run = toured(FOUR)
    time = run.ranges.time
    run = replace(
        run, ranges=replace(run.ranges, time=(time + 1e-6) // 0.5 * 0.5 + 0.5 + (time + 1e-6) % 0.5 / 50)
    )
    run = keeping(run, run.ranges.time < 59.9)
    fixes = located(run, method=method)
    assert np.mean(error_of(run, fixes) < 3 * sigmas(fixes)) > 0.97
    assert "stamps may be 0.5 s late" in caplog.text


@BOTH
def test_an_anchor_that_reads_wildly_is_described_so(method, caplog):
    site = site_of(FOUR, BOUNDS)
    rounds = np.linalg.norm(sight_lines(site, poses(np.arange(60) / 10, (2.6, 3.3, 1))), axis=-1)[:, 0]
    rounds[13:, 1] += np.linspace(50, 250, 47)
    fixes = located(run_of(site, rounds), method=method)
    assert fixes.position[-1] == pytest.approx([2.6, 3.3, 1], abs=0.05)
    assert "anchor A1: 78% of ranges rejected, and 47 read +150 m off" in caplog.text


def test_a_swap_shows_in_ranges_that_come_one_at_a_time():
    run = walk(site_of([(0, 0, 1), (7, 0, 1), (6, 5, 1), (-1, 4, 1)], (1, 1)), loops(60, 8), 0.05)
    run = keeping(run, np.arange(len(run.ranges.time)) // 4 % 4 == run.ranges.anchor)
    assert share(located(run), FixStatus.INCONSISTENT) == 0
    assert share(located(listed_at(run, A0=(7, 0, 1), A1=(0, 0, 1))), FixStatus.INCONSISTENT, 5) > 0.9


def test_live_findings_outlast_the_windows_and_end_with_the_fault():
    run = toured(EIGHT, seconds=90)
    swapped = (run.ranges.time < 30) & np.isin(run.ranges.anchor, [2, 3])
    run.ranges.anchor[swapped] ^= 1
    pipeline = Pipeline(run.site, live=True)
    health, windows = pipeline.health, []
    for rows in np.split(Feed(run, "robot").between(-np.inf, np.inf)[0], 30):
        pipeline.track("robot").add(rows)
        windows.append(
            ({each.name: each.words for each in health.anchors() if each.state != "good"}, health.findings())
        )
        health.clear()
    assert windows[9][0] == {"A2": "seems swapped with A3", "A3": "seems swapped with A2"}
    assert "inconsistent" not in str(windows[13:])
    assert "swapped" not in str(windows[26:])


def test_a_program_that_runs_its_own_solver_gets_the_anchors_health():
    run = listed_at(toured(EIGHT, seconds=20), A2=EIGHT[3], A3=EIGHT[2])
    health = Health(solver := Solver(run.site, "robot", SolverSettings()))
    health.record(solver.add(Feed(run, "robot").rows(-np.inf, np.inf)))
    assert [each.name for each in health.anchors() if each.state == "suspect"] == ["A2", "A3"]
    assert health.anchors()[2].words == "seems swapped with A3" and health.anchors()[0].ranges == 200


def test_offsets_learned_during_a_long_swap_are_forgotten_when_it_is_mended():
    run = toured(EIGHT, seconds=100)
    log = run.ranges
    swapped = np.where(log.time < 50, np.array([0, 2, 1, 3, 4, 5, 6, 7])[log.anchor], log.anchor)
    fixes = located(replace(run, ranges=replace(log, anchor=swapped)))
    # While the two differ little, or only one is far off, the other six keep the fix right.
    assert share(fixes, FixStatus.INCONSISTENT, 5, 50) > 0.4 and misleading(run, fixes) < 0.01
    assert share(fixes, FixStatus.OK, 80) > 0.95
    assert error_of(run, fixes)[fixes.time > 85].mean() < 0.15
