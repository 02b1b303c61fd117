"""The data sets with an IMU."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml
from clones import Clone
from logs import read_crazyflie_log, read_topic, stamp, xyz, xyzw
from run_folder import CENTRED_TAG, TAG, range_table, save_run, site_of
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation
from tracks import align, at, averaged

ISAS_BAG = "walk.bag"
UPRIGHT = Rotation.from_rotvec([np.pi, 0, 0])  # the z of the ISAS anchors' frame points down
# The Vive's frame in the anchors' was fitted to the ranges of two of the data set's walks.
VIVE_TURN = UPRIGHT * Rotation.from_rotvec([-0.2224, 0.1729, 0.1779])
VIVE_SHIFT = UPRIGHT.apply([1.4871, 0.9923, 1.6377])
VIVE_MOUNT = Rotation.from_rotvec([0.024, -3.128, 0.008])
VIVE_DELAY = 0.03  # s
IASL_IMU_LAG = 0.17  # s behind the truth; it stays in the run


def inrol(clone: Clone, run: str, folder: Path) -> None:
    """The body is the IMU."""

    def read(name: str) -> np.ndarray:
        return np.loadtxt(clone.open(f"example/{run}/parsed_dataset/{name}.txt"))

    extrinsics = yaml.safe_load(clone.open("example/config/parameter.yaml"))["extrinsics"]
    imu_in_camera = np.array(extrinsics["T_cam_imu"])
    tag_in_camera = np.linalg.inv(extrinsics["T_mocap_cam"]) @ extrinsics["T_mocap_tag"]
    tag_in_imu = np.linalg.inv(imu_in_camera) @ tag_in_camera
    truth = read("imu_pose") if run.startswith("filtering") else _carried(read("cam_pose"), imu_in_camera)
    site = site_of({int(row[0]): row[1:4] for row in read("anchor")}, {TAG: tag_in_imu[:3, 3]}, (0, 2.5))
    time, anchor, distance = read("uwb")[:, 1:4].T
    imu = read("imu")[:, [1, 5, 6, 7, 2, 3, 4]]  # the source has the rates first
    save_run(folder, site, _without_flips(truth)[::4], range_table(time, anchor.astype(int), distance), imu)


def _carried(poses: np.ndarray, mount: np.ndarray) -> np.ndarray:
    """The poses of a frame that is fixed to the moving one by this 4 x 4 transform."""
    attitude = Rotation.from_quat(poses[:, 4:])
    position = poses[:, 1:4] + attitude.apply(mount[:3, 3])
    return np.c_[poses[:, 0], position, (attitude * Rotation.from_matrix(mount[:3, :3])).as_quat()]


def _without_flips(poses: np.ndarray) -> np.ndarray:
    """The motion capture's attitude flips for moments."""
    axes = Rotation.from_quat(poses[:, 4:]).as_matrix()
    return poses[np.linalg.norm(axes - median_filter(axes, (41, 1, 1)), axis=(1, 2)) < 0.1]


def isas_bag(clone: Clone, walk: str, folder: Path) -> None:
    clone.copy(f"dataset/{walk}.bag", folder / ISAS_BAG)


def isas(clone: Clone, walk: str, folder: Path) -> None:
    """The truth is a Vive tracker. Ranges whose `ra` is 0 are left out."""
    with TemporaryDirectory() as scratch:
        isas_bag(clone, walk, Path(scratch))
        poses, flares, samples = (
            [message for _, message in read_topic(Path(scratch, ISAS_BAG), topic)]
            for topic in ("/vive/transform/tracker_1_ref", "/rtls_flares", "/waveshare_sense_hat_b")
        )
    position = VIVE_TURN.apply([xyz(pose.transform.translation) for pose in poses]) + VIVE_SHIFT
    attitude = VIVE_TURN * Rotation.from_quat([xyzw(pose.transform.rotation) for pose in poses]) * VIVE_MOUNT
    truth = np.c_[[stamp(pose) + VIVE_DELAY for pose in poses], position, attitude.as_quat()]
    anchors = {link.id: UPRIGHT.apply(xyz(link.pos)) for link in flares[0].ranges}
    rows = [(stamp(flare), link.id, link.range) for flare in flares for link in flare.ranges if link.ra]
    imu = [
        [stamp(sample), *xyz(sample.linear_acceleration), *xyz(sample.angular_velocity)] for sample in samples
    ]
    site = site_of(anchors, {TAG: (0.1, -0.025, 0)}, (-2.3, 0.2))
    save_run(folder, site, truth, range_table(*zip(*rows, strict=True)), np.array(imu))


def util(clone: Clone, flight: str, folder: Path) -> None:
    """The IMU logs g and degrees a second at 1 kHz, which is averaged to 200 Hz."""
    log = read_crazyflie_log(clone.open(f"UWB_Dataset/sd-card-data/cf_data/{flight}").read())
    day = flight.partition("/")[0]
    anchors = dict(enumerate(np.load(clone.open(f"scripts/survey/anchor_{day}.npz"))["an_pos"]))
    time, reference, anchor, difference = log["estTDOA"].T
    tdoa = pd.DataFrame(
        {"time": time, "tag": TAG, "anchor": anchor, "reference": reference, "difference": difference}
    ).astype({"anchor": int, "reference": int})
    force, gyroscope = log["estAcceleration"], log["estGyroscope"]
    rate = np.transpose([np.interp(force[:, 0], gyroscope[:, 0], axis) for axis in gyroscope[:, 1:].T])
    imu = averaged(np.c_[force[:, 0], force[:, 1:] * 9.81, np.radians(rate)], 5)
    site = site_of(anchors, {TAG: (-0.01245, 0.00127, 0.0908)}, (0, 2.5))
    save_run(folder, site, log["estPose"][::3], tdoa, imu)


def iasl(clone: Clone, flight: str, folder: Path) -> None:
    """The motion capture's clock and frame are fitted to the ranges. We turn the IMU upright."""
    with TemporaryDirectory() as scratch:
        bag = Path(scratch, "flight.bag")
        clone.copy(f"rosbag/0612_hw{flight}.bag", bag)
        frames, samples = read_topic(bag, "/nlink_linktrack_tagframe0"), read_topic(bag, "/imu/data")
    imu = np.array([[time, *xyz(m.linear_acceleration), *xyz(m.angular_velocity)] for time, m in samples])
    imu *= [1, 1, -1, -1, 1, -1, -1]
    anchors = np.reshape(yaml.safe_load(clone.open("uwb.yaml"))["anchorPositions"], (3, 8)).T
    time, ids = np.repeat([time for time, _ in frames], 8), np.tile(np.arange(8), len(frames))
    distance = np.concatenate([frame.dis_arr for _, frame in frames]).astype(float)

    mocap = pd.read_csv(clone.open(f"scenario{flight}/gt.csv"), sep="\t").dropna().to_numpy(float)
    mocap = mocap[mocap[:, 1:4].any(axis=1)]
    heard = np.c_[time - time[0], anchors[ids], distance]
    delay, turn, shift = align(heard, mocap[:, :4], delays=np.arange(-6, 6, 0.5), yaws=4, axes=3)
    stamps = mocap[:, 0] + time[0] + delay
    attitude = turn * Rotation.from_matrix(mocap[:, 4:].reshape(-1, 3, 3).swapaxes(1, 2))
    # The markers' x axis differs between flights by quarter turns, which the gyro tells.
    rate = (attitude[:-1].inv() * attitude[1:]).as_rotvec() / np.diff(stamps)[:, None]
    felt = at(stamps[:-1] + IASL_IMU_LAG, imu[:, 0], imu[:, 4:6])
    quarters = np.round(
        np.angle(np.vdot(felt @ [1, 1j], np.clip(rate[:, :2], -1, 1) @ [1, 1j])) / (np.pi / 2)
    )
    attitude = attitude * Rotation.from_rotvec([0, 0, quarters * np.pi / 2])
    truth = np.c_[stamps, turn.apply(mocap[:, 1:4]) + shift, attitude.as_quat()]
    site = site_of(dict(enumerate(anchors)), CENTRED_TAG, (0, 2.5))
    save_run(folder, site, truth, range_table(time, ids, distance), imu)
