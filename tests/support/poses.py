"""Poses as SciPy has them, in each of reelfeed's formats."""

import itertools
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

AXES = ["".join(a) for a in itertools.product("xyz", repeat=3) if a[0] != a[1] != a[2]]
EULERS = [f"euler_{axes}" for axes in AXES + [axes.upper() for axes in AXES]]
PLAIN = ["quat_xyzw", "quat_wxyz", "rotvec", "matrix", "rot6d_rows", "rot6d_columns"]
ROTATIONS = [*PLAIN, *EULERS, "euler_ZYX_degrees"]


def write_rotation(rotation, format):
    if format.startswith("euler"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of gimbal lock
            return rotation.as_euler(format[6:9], degrees=format.endswith("degrees"))
    if format.startswith("quat"):
        return rotation.as_quat(scalar_first=format == "quat_wxyz")
    if format == "rotvec":
        return rotation.as_rotvec()
    matrix = rotation.as_matrix()
    matrix = matrix.swapaxes(-1, -2) if format == "rot6d_columns" else matrix
    return matrix.reshape(-1, 9)[:, : 9 if format == "matrix" else 6]


def random_poses(count, seed):
    """As matrices of 4 by 4."""
    rng = np.random.default_rng(seed)
    return matrices_of(rng.normal(size=(count, 3)), Rotation.random(count, rng))


def matrices_of(positions, rotation):
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotation.as_matrix(), positions
    return poses


def rotation_of(poses):
    return Rotation.from_matrix(poses[:, :3, :3])


def write_poses(poses, format):
    if format == "homogeneous":
        return poses.reshape(-1, 16)
    if format.startswith("xyz_"):
        return np.hstack([poses[:, :3, 3], write_rotation(rotation_of(poses), format[4:])])
    if format.endswith("_xyz") and format != "euler_xyz":
        return np.hstack([write_rotation(rotation_of(poses), format[:-4]), poses[:, :3, 3]])
    return write_rotation(rotation_of(poses), format)


def assert_poses(got, poses, format, atol=1e-7):
    """A quaternion may have either sign."""
    want = write_poses(poses, format)
    if "quat" in format:
        first = 3 if format.startswith("xyz_") else 0
        part = np.s_[:, first : first + 4]
        want[part] *= np.sign((want[part] * got[part]).sum(-1, keepdims=True))
    np.testing.assert_allclose(got, want, atol=atol * (60 if "degrees" in format else 1))
