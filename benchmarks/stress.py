"""Real runs with bursts of long ranges or a jump put in, and simulated runs through walls."""

from dataclasses import replace

import numpy as np
from fusion import Trial, folder_from_flags, trials
from recordings import coverage, errors, keeping, rmse, sigmas

from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.records import Fixes, FixStatus, RangeLog, Run, Trajectory
from twaa_uwb_localization.site import Beacon, Body, Mount, Site
from twaa_uwb_localization.transforms import poses_at

BURST_PERIOD, BURST = 6.0, 1.0  # s
FOUND = 0.5  # m from the clean replay
ROOM, ROOMS = np.array([6.0, 6.5]), (6, 3)


def with_bursts(run: Run, seed: int = 0) -> Run:
    """Every six seconds another half of the anchors read 1-8 m long for a second."""
    log, random = run.ranges, np.random.default_rng(seed)
    burst, phase = np.divmod(log.time - log.time[0], BURST_PERIOD)
    heard, excess = np.unique(log.anchor), np.zeros((int(burst[-1]) + 1, len(log.anchors)))
    for row in excess:
        row[random.permutation(heard)[: len(heard) // 2]] = random.uniform(1, 8, len(heard) // 2)
    added = excess[burst.astype(int), log.anchor] * (phase >= BURST_PERIOD - BURST) * (log.range > 0)
    return replace(run, ranges=replace(log, range=log.range + added))


def inconsistent(fixes: Fixes) -> float:
    return float(np.mean(fixes.status == FixStatus.INCONSISTENT))


def departure(fixes: Fixes, clean: Fixes, axes: int = 2, skipped: float = 0.0) -> np.ndarray:
    known = np.isfinite(clean.position[:, 0])
    there = [np.interp(fixes.time + skipped, clean.time[known], x) for x in clean.position[known].T]
    return np.linalg.norm((fixes.position - np.column_stack(there))[:, :axes], axis=1)


def bursts(trial: Trial, seed: int = 0, **constants) -> tuple[float, float, float]:
    """The worst departure from the clean replay, the share over half a metre, and the share inconsistent."""
    fixes = replace(trial, run=with_bursts(trial.run, seed)).locate(**constants)
    apart = departure(fixes, trial.locate(**constants))
    return np.nanmax(apart), np.mean(apart > FOUND), inconsistent(fixes)


def jump(trial: Trial, **constants) -> tuple[float, float]:
    """Cuts out the stretch that makes the longest jump. Returns its length, and the seconds to recover."""
    run, clean = trial.run, trial.locate(**constants)
    log = run.ranges
    start = np.quantile(log.time, 0.3)
    ends = np.linspace(start, np.quantile(log.time, 0.7), 100)
    places = np.column_stack([np.interp(ends, clean.time, np.nan_to_num(x)) for x in clean.position.T[:2]])
    lengths = np.linalg.norm(places - places[0], axis=1)
    start, end = log.time[np.searchsorted(log.time, [start, ends[lengths.argmax()]])]
    log = keeping(run, (log.time < start) | (log.time >= end)).ranges

    def closed(time: np.ndarray) -> np.ndarray:
        return np.where(time >= end, time - end + start, time)

    orientation = {}
    for body, poses in run.orientation.items():
        kept = (poses.time < start) | (poses.time >= end)
        orientation[body] = Trajectory(
            closed(poses.time[kept]), poses.position[kept], poses.orientation[kept]
        )
    cut = replace(run, ranges=replace(log, time=closed(log.time)), orientation=orientation)
    fixes = replace(trial, run=cut).locate(**constants)
    found = (fixes.time >= start) & (departure(fixes, clean, skipped=end - start) < FOUND)
    return lengths.max(), fixes.time[found][0] - start if found.any() else np.inf


def office(seed: int, heard: int, worn: bool = False, seconds: int = 120) -> Run:
    """A walk through 18 rooms, with the nearest anchors `heard`. Each wall has its own delay."""
    random, time = np.random.default_rng(seed), np.arange(10 * seconds) / 10
    size = ROOM * ROOMS
    grid = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 4), np.linspace(0.12, 0.88, 3)), axis=-1).reshape(-1, 2)
    anchors = np.column_stack([grid * size + random.normal(0, 0.7, grid.shape), random.uniform(2.2, 2.8, 12)])
    phase = np.outer(time, [0.06, 0.09]) + random.uniform(0, 6, 2)
    path = np.column_stack([size / 2 * (1 + 0.85 * np.sin(phase)), 1.1 + 0 * time])
    away = anchors - path[:, None]
    distance = np.linalg.norm(away, axis=-1)

    excess = np.zeros(distance.shape)
    for axis, count in enumerate(ROOMS):
        for wall in ROOM[axis] * np.arange(1, count):
            share = (wall - path[:, None, axis]) / away[..., axis]
            room = (path[:, None, 1 - axis] + share * away[..., 1 - axis]) // ROOM[1 - axis]
            delay = random.choice([0.08, 0.25, 0.45], ROOMS[1 - axis])[room.astype(int) % ROOMS[1 - axis]]
            excess += (
                ((share > 0) & (share < 1)) * delay / np.maximum(np.abs(away[..., axis]) / distance, 0.5)
            )
    waves = np.sin(path[:, :2] @ random.normal(0, 1.0, (2, 12 * 8)) + random.uniform(0, 7, 12 * 8))
    excess += 0.4 * np.maximum(waves.reshape(-1, 12, 8).sum(axis=-1) / 2 - 0.8, 0)  # furniture
    if worn:
        course = np.gradient(path, axis=0)
        behind = -np.einsum("nai,ni->na", away, course) / distance / np.linalg.norm(course, axis=1)[:, None]
        excess += np.maximum(behind - 0.5, 0) * random.uniform(0.5, 1.5, distance.shape)
    ranges = distance + excess + random.normal(0, 0.04 + 0.08 * excess) + random.normal(0, 0.04, 12)

    at, anchor = np.nonzero((distance + 10 * excess).argsort(axis=1).argsort(axis=1) < heard)
    beacons = {f"A{i}": Beacon(tuple(place)) for i, place in enumerate(anchors.tolist())}
    site = Site(beacons, {"robot": Body({"T0": Mount()}, height=(0.5, 2.0))})
    log = RangeLog(time[at], 0 * at, anchor, ranges[at, anchor], ("T0",), tuple(beacons))
    return Run(site, log, truth={"robot": Trajectory(time, path, np.tile([0.0, 0, 0, 1], (len(time), 1)))})


def through_walls(run: Run, **constants) -> tuple[float, float, float]:
    """The horizontal RMSE, the share inconsistent, and the share inside the 95% interval."""
    fixes = Trial("radio", "office", run, 2).locate(**constants)
    error = errors(run, fixes.time, fixes.position)
    return rmse(error[:, :2]), inconsistent(fixes), coverage(error, sigmas(fixes)).min()


def moves(trial: Trial) -> bool:
    truth = trial.run.truth["robot"]
    return np.nanmax(np.ptp(poses_at(truth, truth.time).position, axis=0)) > 1.0


if __name__ == "__main__":
    rows = []
    for trial in trials(folder_from_flags(__doc__)):
        if trial.group == "radio":
            worst, *shares = bursts(trial)
            recovery = [f"{value:.1f}" for value in jump(trial)] if moves(trial) else ["", ""]
            rows.append([trial.name, f"{worst:.2f}", *map(percent, shares), *recovery])
    print(
        Table(["run", "bursts: worst, m", "over 0.5 m", "inconsistent", "jump, m", "found, s"], rows),
        end="\n\n",
    )
    rows = []
    for heard, worn in ((8, False), (4, False), (8, True)):
        error, *shares = np.mean(
            [through_walls(office(seed, heard, worn)) for seed in range(100, 105)], axis=0
        )
        rows.append([f"{heard} anchors{', worn' * worn}", f"{100 * error:.0f}", *map(percent, shares)])
    print(Table(["simulated office", "RMSE, cm", "inconsistent", "inside"], rows))
