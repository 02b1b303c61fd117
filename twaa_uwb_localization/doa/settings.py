"""Settings of the direction finder and of its training."""

from dataclasses import dataclass

from twaa_uwb_localization.settings import Settings, setting

NETWORK_METHODS = ("hsnn_soft", "hsnn", "mlp")
METHODS = (*NETWORK_METHODS, "root_music")

# What `train` assumes where it is told nothing. Errors are a gain in dB and a phase in radians.
CLOTH_SPACING, CLOTH_SNAPSHOTS, CLOTH_ERRORS = (0.3, 0.5), (30, 3000), (10.0, 0.0)  # the paper's array
RIGID_ERRORS = (6.0, 0.25)  # an uncalibrated receiver's


@dataclass(frozen=True)
class DoaSettings(Settings):
    method: str = setting("hsnn_soft", "how a matrix becomes a bearing", choices=METHODS)
    window: int = setting(3, "hsnn only: frames that must agree on the sector", limits=(1, 1000))
    models: str = setting("", "a folder written by `train`; if empty, the shipped models")
    gate: bool = setting(True, "give no bearing without a signal; off, as in the paper, noise has one too")
    hold: float = setting(0.5, "how long a bearing outlives its signal", unit="s", limits=(0, 60))
    min_coherence: float = setting(
        0.005, "coherence between channels that the receiver shows with no signal", limits=(0, 0.9)
    )


@dataclass(frozen=True)
class TrainSettings(Settings):
    seed: int = setting(0, "of the simulated data and the first weights", limits=(0, 2**31))
    steps: int = setting(12_000, "batches for the hsnn_soft network", limits=(1, 10_000_000))
    samples: int = setting(
        20_000, "frames per 40 degrees for the hsnn and mlp networks", limits=(100, 1_000_000)
    )
    iterations: int = setting(100, "most iterations for each hsnn and mlp network", limits=(1, 10_000))
