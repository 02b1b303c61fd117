"""What can be changed in a simulation."""

from dataclasses import dataclass

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.settings import Settings, setting

SEEDS = (0, 2**31 - 1)
LEAST_MOTION_RATE = 5.0  # Hz; slower samples cannot follow a turn


@dataclass(frozen=True)
class RadioSettings(Settings):
    hardware_seed: int = setting(0, "seed of what lasts between walks: radios, walls", limits=SEEDS)
    range_noise: float = setting(0.025, "white noise of a range", unit="m", limits=(0, 10))
    range_loss: float = setting(0.02, "share of unblocked ranges that are lost", limits=(0, 1))
    device_offset: float = setting(0.06, "mean offset that each radio adds", unit="m", limits=(-10, 10))
    device_spread: float = setting(0.06, "spread of that offset among radios", unit="m", limits=(0, 10))
    multipath: float = setting(0.03, "range error that depends on the place", unit="m", limits=(0, 10))
    orientation_bias: bool = setting(True, "ranges depend on the anchor's direction from the tag")
    level_bias: bool = setting(True, "strong signals read short")
    body_blocking: bool = setting(True, "ranges to anchors behind a tag are longer, weaker and often lost")


@dataclass(frozen=True)
class ImuSettings(Settings):
    """The defaults are those of a consumer MEMS part."""

    imu_rate: float = setting(
        100.0, "raw IMU samples of each body with an imu_topic; 0 for none", unit="Hz", limits=(0, 2000)
    )
    accel_noise: float = setting(2e-3, "accelerometer noise density", unit="m/s^2/sqrt(Hz)", limits=(0, 10))
    accel_bias: float = setting(0.1, "sigma of its bias at the start", unit="m/s^2", limits=(0, 100))
    accel_bias_walk: float = setting(5e-4, "random walk of that bias", unit="m/s^2/sqrt(s)", limits=(0, 10))
    gyro_noise: float = setting(2e-4, "gyroscope noise density", unit="rad/s/sqrt(Hz)", limits=(0, 1))
    gyro_bias: float = setting(5e-3, "sigma of its bias at the start", unit="rad/s", limits=(0, 10))
    gyro_bias_walk: float = setting(2e-5, "random walk of that bias", unit="rad/s/sqrt(s)", limits=(0, 1))

    @property
    def imu_variances(self) -> tuple[float, float]:
        """Of the white noise in one sample of the accelerometer, and of the gyroscope."""
        return self.accel_noise**2 * self.imu_rate, self.gyro_noise**2 * self.imu_rate


@dataclass(frozen=True)
class WheelSettings(Settings):
    odometry_rate: float = setting(
        50.0, "odometry of a wheeled body; 0 for none", unit="Hz", limits=(0, 1000)
    )
    odometry_scale_error: float = setting(0.02, "share by which distances read long", limits=(-0.9, 10))
    odometry_turn_error: float = setting(0.03, "share by which turns read large", limits=(-0.9, 10))
    odometry_veer: float = setting(0.005, "false turn from unequal wheels", unit="rad/m", limits=(-1, 1))
    wheel_noise: float = setting(0.002, "noise of each wheel's travel", unit="m/sqrt(m)", limits=(0, 1))
    wheel_slip: float = setting(0.0, "share of the seconds in which wheels slip", limits=(0, 1))


@dataclass(frozen=True)
class BuildingSettings(Settings):
    furniture: float = setting(
        0.15, "pieces tried on each square metre of a map; those that fit stay", limits=(0, 2)
    )
    slab_loss: float = setting(16.0, "loss straight through a floor", unit="dB", limits=(0, 200))
    start_floor: str = setting("", "the floor on which the bodies start; by default the seed chooses")


@dataclass(frozen=True)
class SimulationSettings(BuildingSettings, WheelSettings, ImuSettings, RadioSettings):
    seed: int = setting(0, "seed of the walk and of all noise", limits=SEEDS)
    wheeled: str = setting("", "the bodies that drive on wheels, such as robot,cart; the others walk")
    speed: float = setting(1.2, "walking or driving pace", unit="m/s", limits=(0.01, 10))
    range_rate: float = setting(20.0, "rounds of each tag; 0 for none", unit="Hz", limits=(0, 1000))
    anchors_per_round: int = setting(0, "use only this many, the nearest; 0 for all", limits=(0, 10000))
    strongest: int = setting(0, "keep only this many of a round, the strongest; 0 for all", limits=(0, 10000))
    tdoa: bool = setting(False, "measure time differences of arrival in place of two-way ranges")
    sync_noise: float = setting(0.05, "for TDoA, noise of an anchor's clock", unit="m", limits=(0, 10))
    blackout: float = setting(0.0, "UWB is silent this long in each period", unit="s", limits=(0, 1e6))
    blackout_period: float = setting(30.0, "a blackout ends each such period", unit="s", limits=(0.01, 1e6))
    pose_rate: float = setting(100.0, "rate of the truth and the orientation", unit="Hz", limits=(1, 1000))
    orientation: str = setting(
        "none",
        "the orientation given: none, a yaw with an unknown drifting offset, or the yaw in the site",
        choices=("none", "relative", "site"),
    )
    orientation_noise: float = setting(0.01, "its noise about each axis", unit="rad", limits=(0, 1))
    yaw_drift: float = setting(0.002, "drift of a relative yaw", unit="rad/s", limits=(-1, 1))
    frame_rate: float = setting(100.0, "frames from each gateway; 0 for none", unit="Hz", limits=(0, 10000))
    snr: float = setting(0.0, "signal-to-noise ratio at the array", unit="dB", limits=(-40, 60))
    cloth_memory: float = setting(
        1.0, "how long a crumple lasts; 0 redraws it every frame", unit="s", limits=(0, 1e6)
    )
    elements: int = setting(4, "elements of the array", limits=(2, 8))
    spacing_min: float = setting(0.3, "least gap between elements", unit="wavelengths", limits=(0.01, 0.5))
    spacing_max: float = setting(0.5, "greatest gap between elements", unit="wavelengths", limits=(0.01, 0.5))
    gain_error: float = setting(10.0, "greatest gain error of an element", unit="dB", limits=(0, 40))
    snapshots: int = setting(300, "samples averaged in a frame", limits=(1, 1_000_000))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spacing_min > self.spacing_max:
            raise InputError(f"spacing_min {self.spacing_min} is above spacing_max {self.spacing_max}")
        if self.blackout >= self.blackout_period:
            raise InputError(f"blackout must be shorter than blackout_period, {self.blackout_period:g} s")
        for name in ("anchors_per_round", "strongest"):
            if self.tdoa and getattr(self, name) == 1:
                raise InputError(f"tdoa needs {name} of 2 or more")
        for name in ("imu_rate", "odometry_rate"):
            if 0 < getattr(self, name) < LEAST_MOTION_RATE:
                raise InputError(f"{name} must be 0, or {LEAST_MOTION_RATE:g} Hz or more")

    @property
    def wheeled_bodies(self) -> list[str]:
        return self.wheeled.replace(",", " ").split()
