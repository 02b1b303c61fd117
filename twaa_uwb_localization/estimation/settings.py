"""What a user can set in the estimator: the noises that depend on the hardware. config.py has the rest."""

from dataclasses import dataclass

from twaa_uwb_localization.settings import Settings, setting


@dataclass(frozen=True)
class FilterSettings(Settings):
    range_sigma: float = setting(0.05, "least noise of one range", unit="m", limits=(0.001, 10.0))
    max_range: float = setting(300.0, "longer ranges are rejected", unit="m", limits=(1.0, 10000.0))
    round_timeout: float = setting(0.25, "the longest a round may last", unit="s", limits=(0.001, 10.0))
    learn_offsets: bool = setting(True, "let the tracker learn the ranges' offsets and scale")
    external_sigma: float = setting(
        0.2, "error of another system's position that states none", unit="m", limits=(0.001, 100.0)
    )
    acceleration_noise: float = setting(
        1.0,
        "how briskly the body changes speed, before that is learned",
        unit="m/s²/√Hz",
        limits=(0.01, 100.0),
    )
    accelerometer_noise: float = setting(
        0.035, "noise density, vibration included", unit="m/s²/√Hz", limits=(1e-5, 10.0)
    )
    accelerometer_bias: float = setting(0.2, "bias at switch-on", unit="m/s²", limits=(1e-5, 10.0))
    gyro_noise: float = setting(0.002, "noise density", unit="rad/s/√Hz", limits=(1e-6, 1.0))
    gyro_bias: float = setting(0.04, "bias at switch-on", unit="rad/s", limits=(1e-6, 1.0))
    odometry_noise: float = setting(
        0.015, "error in position that a metre of travel adds", unit="m/√m", limits=(1e-4, 10.0)
    )
    odometry_turn_noise: float = setting(
        0.022, "error in yaw that a radian of turning adds", unit="rad/√rad", limits=(1e-4, 10.0)
    )


@dataclass(frozen=True)
class SolverSettings(FilterSettings):
    method: str = setting(
        "tracker", "tracker filters over time; ls solves each round alone", choices=("tracker", "ls")
    )
