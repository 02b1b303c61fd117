"""Whose data each recording is, the commit that it is read from, and what converts it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from arrays import ble, ble_circle
from blocked_runs import cmu, frisbee, ghent, murp
from clones import Clone
from imu_runs import iasl, inrol, isas, isas_bag, util
from odometry_runs import labyrinth, plaza
from phone_runs import phone
from radio_runs import hanyang, lias, rcv, starloc, tiers, tiers_bag
from wifi_runs import intel, rtt

Converter = Callable[[Clone, str, Path], None]  # the clone, the source within it, and the folder to write


@dataclass(frozen=True)
class DataSet:
    credit: str
    repository: str  # on GitHub
    commit: str
    recordings: dict[str, tuple[Converter, str]]  # by folder: its converter and its source


TIERS_PARALLEL = "inside_responders/ros2/over_parallel_2023-03-24-18-17-29"

DATA_SETS = (
    DataSet(
        "Jiang et al.",
        "LIAS-CUHKSZ/Efficient-Pose-Estimation-via-UWB-measurements",
        "cabd39232cb855d3c1160ed16692034f4d41a092",
        {"uwb/lias-fast": (lias, "fast")},
    ),
    DataSet(
        "Dümbgen et al.",
        "utiasASRL/starloc",
        "d3ad541c9c9d9c7f7cbfa5064a13fc81aebeb9e2",
        {
            "uwb/starloc8-fast1": (starloc, "loop-2d-fast_s1"),
            "uwb/starloc4-loop1": (starloc, "loop-2d_s5"),
            "uwb/starloc4-loop2": (starloc, "loop-2d-v2_s5"),
        },
    ),
    DataSet(
        "Choe and Shim",
        "cjhhalla/RCV_uwb_dataset",
        "1f291020d064b5d09af2802b2263ddc114fc81e8",
        {"uwb/rcv-1": (rcv, "sequence1"), "uwb/rcv-2": (rcv, "sequence2"), "uwb/rcv-3": (rcv, "sequence3")},
    ),
    DataSet(
        "TIERS",
        "TIERS/uwb-relative-localization-dataset",
        "5dceab32c4d2b1dc32016a80a5b2406d973cea2d",
        {
            "uwb/tiers-parallel1": (tiers, TIERS_PARALLEL),
            "uwb/tiers-parallel2": (tiers, "inside_responders/ros2/over_parallel_2_2023-03-24-18-18-07"),
            "uwb/tiers-line": (tiers, "outside_responders/ros2/line_2_2023-03-24-19-04-17"),
            "bags/tiers-parallel1": (tiers_bag, TIERS_PARALLEL),
        },
    ),
    DataSet(
        "Kim, Yoon and Lee",
        "INRoL/inrol_uwb_localization",
        "40562b6fee3c72920b6f6972524990612a7f58b9",
        {
            "uwb/inrol-1": (inrol, "filtering_state_estimation1"),
            "uwb/inrol-1b": (inrol, "anchor_self_calibration1"),
        },
    ),
    DataSet(
        "Li, Cao and Hanebeck",
        "KIT-ISAS/SFUISE",
        "75bf5a32f1a8e5c3046a5bd1a1ddf659fa996f7d",
        {"uwb/isas-1": (isas, "ISAS-Walk1"), "bags/isas-1": (isas_bag, "ISAS-Walk1")},
    ),
    DataSet(
        "Pfeifer",
        "TUC-ProAut/libRSF",
        "472342e3f3383eb3728292257cd1a33e08b07d28",  # later commits cut the log to 30 s
        {"uwb/labyrinth-1": (labyrinth, "Data_Indoor_UWB")},
    ),
    DataSet(
        "Djugash et al.",
        "gtrll/gpslam",
        "2c56dbac000a41cbadc6e1ff01246b080eef47bc",
        {"uwb/plaza-2": (plaza, "Plaza2")},
    ),
    DataSet(
        "the ADIP lab",
        "cucudasluv/UWB-dataset",
        "c12599812e556324eadc763e409ea8f51098dda6",
        {
            "uwb/hanyang-los-1": (hanyang, "LOS/Trajectory_A/Case_1"),
            "uwb/hanyang-nlos-3": (hanyang, "NLOS/Trajectory_B/Case_3"),
        },
    ),
    DataSet(
        "Zhao et al.",
        "utiasDSL/util-uwb-dataset",
        "4ec8f8ae60323b4850ab3747ecc3cd98ed2f4c00",  # these logs are only in the history
        {
            "uwb/util-tdoa2-1": (util, "0425/TDOA2/0425-traj1"),
            "uwb/util-tdoa3-2": (util, "0425/TDOA3/0425-traj17"),
            "uwb/util-obstacles-1": (util, "0426/0426-traj1"),
        },
    ),
    DataSet(
        "Banin, Bar-Shalom, Dvorecki and Amizur",
        "intel/WiFi-Location-Core-PE-and-Measurement-Database",
        "9f9bc00fa2016f255c7daaf31d42602abf36000f",
        {f"uwb/intel-{walk}": (intel, f"Office{walk}_80MHz") for walk in (1, 3, 4)},
    ),
    DataSet(
        "haiyaoyu",
        "haiyaoyu/RTT-Indoor-localization-data-set",
        "2b19c6c0db0e54f07800802fdf261ea3835ca478",
        {"uwb/rtt-lab": (rtt, "Laboratory/1/113")},
    ),
    DataSet(
        "selmavangstein",
        "selmavangstein/bluetooth-tracking-ultimate",
        "fd58768fc8f656f9c3cbe4890f65da45c3ead214",
        {
            "uwb/frisbee-aroundsquare": (frisbee, "feb23/aroundsquare"),
            "uwb/frisbee-blockingbeacon": (frisbee, "feb25/blockingbeacon"),
        },
    ),
    DataSet(
        "WiseLabCMU",
        "WiseLabCMU/slam3d",
        "8ef8e4af1d5fb4664cca6e9e8334d8a084e468bb",
        {"uwb/cmu-cic0": (cmu, "cic/0"), "uwb/cmu-scott0": (cmu, "scott/0")},
    ),
    DataSet(
        "Fontaine et al.",
        "JaronFontaine/UWB-dataset-from-an-office-industrial-and-university-environment",
        "f5b270d12d7129a95426e0f738b28449fa3cb6c1",
        {f"uwb/ghent-{place}": (ghent, str(place)) for place in range(10, 24, 2)},
    ),
    DataSet(
        "i-ASL",
        "i-ASL/uwb_imu_dataset",
        "41e585b47d84e810d7b448bdb21e3d98a8a9423e",
        {"uwb/iasl-1": (iasl, "1")},
    ),
    DataSet(
        "Fishberg et al.",
        "mit-acl/murp-datasets",
        "9ac0c5f94a2e3c7e11170bbf104f92d241cac3ea",
        {"uwb/murp-11": (murp, "11_base-1_targ-2")},
    ),
    DataSet(
        "Michel et al.",
        "tyrex-team/benchmarks-attitude-smartphones",
        "8ad1100294465251560723c3bfa4e823e9feed52",
        {
            "uwb/phone-texting-2": (phone, "Jakob_Nexus5_NoDist_Texting"),
            "uwb/phone-phoning-2": (phone, "Thibaud_Nexus5_NoDist_Phoning"),
            "uwb/phone-front-1": (phone, "Guillaume_Nexus5_NoDist_FrontPocket"),
            "uwb/phone-back-1": (phone, "Thibaud_Nexus5_NoDist_BackPocket"),
            "uwb/phone-swinging-1": (phone, "Guillaume_Nexus5_NoDist_Swinging"),
            "uwb/phone-running-1": (phone, "Thibaud_Nexus5_NoDist_RunningHand"),
        },
    ),
    DataSet(
        "Daniel Stankiewicz",
        "TraitorablePL/BLE_DirectionFinding",
        "67abc1ed5bdf1f177cb7ac8a95a59ce37f89c3e6",
        {"array/ble": (ble, "2022.10.23")},
    ),
    DataSet(
        "Paulino and Pessoa (doi:10.21227/92ba-e365)",
        "Byongho96/IQ-denoising",
        "d8efa22ba316d56f1eb63db4d2e1882b57bec582",
        {"array/ble-circle": (ble_circle, "mapSmall")},
    ),
)
