"""What is wrong with an IMU, odometry or external positions, as far as a solver's memory shows."""

import numpy as np

from twaa_uwb_localization.estimation.filter import state
from twaa_uwb_localization.estimation.learned import leader_of
from twaa_uwb_localization.estimation.structs import Record

BIASED = 0.8  # m/s², or its like in tilt: four times what a cheap accelerometer's data sheet allows
DRIFTING = 0.08  # rad/s
SPINNING = 12.0  # rad/s: no body keeps this up
MISHAPS = 2.0  # failures of odometry that say nothing against it: sound wheels slip too
LATE = 0.08  # s
OTHER_CLOCK = 1e6  # s: no log is this long
DRIVEN = 5.0  # m: more than a robot reverses out of a dock
MISSED = 0.3  # the share of external positions that are rejected
TOO_FAST = 30.0  # m/s, on wheels


def findings(memory: Record) -> list[str]:
    """What is wrong now."""
    if not np.isfinite(memory["time"]):
        return []
    sensors, found = memory["sensors"], []
    for name, motion, sample, fault in (
        ("IMU", state.INERTIAL, sensors["imu"], _imu_fault),
        ("odometry", state.WHEELS, sensors["odometry"], _odometry_fault),
    ):
        bank, silence = memory["banks"][motion], memory["time"] - sample["time"]
        step = sensors["odometry_step"] if motion == state.WHEELS else 0.0
        if silence > OTHER_CLOCK:  # absent, or named by the reader
            continue
        if silence > max(2 * memory["config"]["longest_gap"], 3 * step):
            found.append(f"the {name} stopped {silence:.0f} s before the last range")
        elif words := fault(memory, bank):
            found.append(words if bank["trusted"] and bank["count"] else f"{words} (it is set aside)")
    if sensors["astray"] > memory["config"]["most_astray"] and _has_arm(memory):
        if sensors["driven"] > DRIVEN:
            found.append(
                "the odometry's yaw does not point the way it travels, so a tag off the origin may be "
                "misplaced: x must be forward, and the yaw counter-clockwise from the odometry's own x axis"
            )
        elif not sensors["driven"] and memory["leading"] == state.INERTIAL:
            found.append(
                "the IMU is not upright or does not face its travel: "
                "unless it has the body's axes, a tag off the origin is misplaced"
            )
    if memory["missed_share"] > MISSED:
        found.append("the external positions often do not fit: check their frame, unit, clock and sigma")
    return found


def _has_arm(memory: Record) -> bool:
    return bool(memory["body"]["mounts"][:, :2].any())


def notices(memory: Record) -> list[str]:
    """What went wrong on the way."""
    found = []
    for name, motion, why in (
        ("IMU", state.INERTIAL, "it did not fit the ranges"),
        ("odometry", state.WHEELS, "its wheels slipped or the body was carried"),
    ):
        bank = memory["banks"][motion]
        if bank["gaps"]:
            found.append(f"the {name} fell silent {_times(bank['gaps'])}")
        if bank["setbacks"] and bank["trusted"]:
            found.append(f"the {name} was set aside {_times(bank['setbacks'])}, where {why}")
    if missed := memory["missed_positions"]:
        found.append(f"an external position was rejected {_times(missed)}")
    return found


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _imu_fault(memory: Record, bank: Record) -> str:
    sensors, config, mean = memory["sensors"], memory["config"], leader_of(memory, state.INERTIAL)["state"]
    if abs((force := sensors["mean_magnitude"]) - 1) < 0.3:
        return "the IMU seems to give its acceleration in g, not m/s²"
    if abs(force / config["gravity"] - 1) > 0.5 and not bank["trusted"]:  # a runner's reads more too
        return f"the IMU reads {force:.1f} m/s² on average, where gravity alone gives 9.8"
    if sensors["fastest_turn"] > SPINNING and (bank["failures"] or not bank["trusted"]):
        return "the IMU seems to give its rates in degrees, not radians"
    if bank["failures"] > 1 and not bank["trusted"]:
        return "the IMU does not fit the ranges: check its axes, its bias and its clock"
    if not bank["count"]:
        return ""
    if (bias := np.linalg.norm(mean[state.GYRO_BIAS :][:3])) > DRIFTING:
        return f"the IMU's gyro is biased by about {bias:.2f} rad/s"
    if (bias := np.linalg.norm(mean[state.ACCELEROMETER_BIAS :][:3])) > BIASED:
        return f"the IMU's accelerometer is biased by about {bias:.1f} m/s², or clips at its full scale"
    return _lateness(memory, "IMU", state.INERTIAL)


def _odometry_fault(memory: Record, bank: Record) -> str:
    if not bank["failures"] or (bank["trusted"] and 0 < bank["count"] <= 2):
        return _lateness(memory, "odometry", state.WHEELS) if bank["count"] else ""
    if (speed := np.linalg.norm(memory["sensors"]["odometry_velocity"])) > TOO_FAST:
        return f"the odometry reads {speed:.0f} m/s: is it in centimetres or millimetres?"
    if bank["failures"] > MISHAPS:
        return "the odometry does not fit the ranges: check its unit, its axes and its clock"
    return "the ranges showed a move that the odometry did not: the body was carried, or its wheels slipped"


def _lateness(memory: Record, name: str, motion: int) -> str:
    """Only the difference between the two clocks shows, and stamps are never early."""
    hypothesis = leader_of(memory, motion)
    delay, sigma = hypothesis["state"][state.DELAY], hypothesis["covariance"][state.DELAY, state.DELAY] ** 0.5
    if abs(delay) < LATE + sigma:
        return ""
    if delay > 0:
        return f"the {name}'s stamps seem at least {delay:.2f} s late"
    return f"the ranges' stamps seem at least {-delay:.2f} s later than the {name}'s"
