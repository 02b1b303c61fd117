"""What can be changed in a simulation."""

from dataclasses import dataclass

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.settings import Settings, setting

SEEDS = (0, 2**31 - 1)


@dataclass(frozen=True)
class RadioSettings(Settings):
    hardware_seed: int = setting(0, "seed of the radios' own errors, which last between walks", limits=SEEDS)
    range_noise: float = setting(0.025, "white noise of a range", unit="m", limits=(0, 10))
    range_loss: float = setting(0.02, "share of unblocked ranges that are lost", limits=(0, 1))
    device_offset: float = setting(0.06, "mean offset that each radio adds", unit="m", limits=(-10, 10))
    device_spread: float = setting(0.06, "spread of that offset among radios", unit="m", limits=(0, 10))
    multipath: float = setting(0.03, "range error that depends on the place", unit="m", limits=(0, 10))
    orientation_bias: bool = setting(True, "ranges depend on the anchor's direction from the tag")
    level_bias: bool = setting(True, "strong signals read short")
    body_blocking: bool = setting(True, "ranges to anchors behind a tag are longer, weaker and often lost")


@dataclass(frozen=True)
class SimulationSettings(RadioSettings):
    seed: int = setting(0, "seed of the walk and of all noise", limits=SEEDS)
    speed: float = setting(1.2, "walking pace", unit="m/s", limits=(0.01, 10))
    range_rate: float = setting(20.0, "rounds of each tag; 0 for none", unit="Hz", limits=(0, 1000))
    pose_rate: float = setting(100.0, "rate of the truth and the orientation", unit="Hz", limits=(1, 1000))
    orientation: str = setting(
        "none",
        "what an IMU tells: nothing, a yaw with an unknown drifting offset, or the yaw in the site",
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
