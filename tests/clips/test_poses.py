"""Poses and angles, against SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.poses import (
    EULERS,
    PLAIN,
    ROTATIONS,
    assert_poses,
    matrices_of,
    random_poses,
    rotation_of,
    write_poses,
    write_rotation,
)

rotations = st.sampled_from(PLAIN) | st.sampled_from(ROTATIONS)
formats = (
    rotations.map("xyz_{}".format)
    | st.sampled_from(PLAIN).map("{}_xyz".format)
    | st.just("homogeneous")
)
seeds = st.integers(0, 2**32)


@one_engine
@settings(max_examples=150)
@given(st.tuples(rotations, rotations) | st.tuples(formats, formats), seeds)
def test_conversions(pair, seed):
    poses, pose = random_poses(20, seed), rf.Pose(*pair)
    assert_poses(pose.apply(write_poses(poses, pair[0])), poses, pair[1])
    assert_poses(pose.invert(write_poses(poses, pair[1])), poses, pair[0])


@one_engine
@pytest.mark.parametrize("format", EULERS)
def test_gimbal_lock(format):
    axes = format[6:]
    ends = [0, np.pi] if axes[0] == axes[2] else [-np.pi / 2, np.pi / 2]
    rotation = Rotation.from_euler(axes, [[0.3, end, 0.5] for end in ends])
    got = rf.Pose("quat_xyzw", to=format).apply(rotation.as_quat())
    np.testing.assert_allclose(got, write_rotation(rotation, format), atol=1e-7)


@one_engine
def test_rotations_of_no_angle_and_of_half_a_turn():
    vectors = np.array([[0, 0, 0], [1e-9, 0, 0], [0, 1e-5, 0], *np.eye(3) * (np.pi - 1e-9)])
    matrices = rf.Pose("rotvec", to="matrix").apply(vectors)
    np.testing.assert_allclose(
        matrices.reshape(-1, 3, 3), Rotation.from_rotvec(vectors).as_matrix(), atol=1e-14
    )
    back = rf.Pose("matrix", to="rotvec").apply(matrices.reshape(-1, 3, 3))
    np.testing.assert_allclose(back, vectors, rtol=1e-6, atol=1e-15)


@one_engine
def test_a_models_output_is_made_a_rotation():
    values = np.random.default_rng(0).normal(size=(9, 6)).astype("f4")
    first = values[:, :3] / np.linalg.norm(values[:, :3], axis=1, keepdims=True)
    third = np.cross(first, values[:, 3:])
    third /= np.linalg.norm(third, axis=1, keepdims=True)
    got = rf.Pose("matrix", to="rot6d_rows").invert(values)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, np.hstack([first, np.cross(third, first), third]), atol=1e-5)


def interpolate(poses, places):
    rows = np.arange(len(poses))
    positions = np.column_stack([np.interp(places, rows, own) for own in poses[:, :3, 3].T])
    return matrices_of(positions, Slerp(rows, rotation_of(poses))(places))


def relate(origins, poses, frame):
    if frame == "body":
        return np.linalg.inv(origins) @ poses
    return matrices_of(
        poses[:, :3, 3] - origins[:, :3, 3], rotation_of(poses) * rotation_of(origins).inv()
    )


@settings(max_examples=40)
@given(
    st.data(), formats, formats, formats, st.sampled_from(["body", "world"]), st.booleans(), seeds
)
def test_relative_windows_of_two_arms(
    make_loader, data, stored, to, of_state, frame, stepwise, seed
):
    lengths, rng = [7, 4], np.random.default_rng(seed)
    arms, states = ([random_poses(11, seed + n + i) for i in (0, 1)] for n in (0, 2))
    grippers = rng.normal(size=(2, 11, 1))
    action = np.hstack(
        [write_poses(arms[0], stored), grippers[0], write_poses(arms[1], stored), grippers[1]]
    )
    state = np.hstack([write_poses(own, of_state) for own in states])
    places = st.floats(-3, 5).map(lambda place: round(place, 2))
    offsets, latency = data.draw(st.lists(places, min_size=1, max_size=5)), data.draw(places)
    origin = rf.Window(
        [latency], column="state", pose=rf.Pose(of_state, at=[0, state.shape[1] // 2])
    )
    pose = rf.Pose(stored, to, at=[0, action.shape[1] // 2])
    window = rf.Window(offsets, relative_to=origin, pose=pose, frame=frame, stepwise=stepwise)
    clips = rf.from_arrays({"action": action, "state": state}, lengths).clips(
        offsets={"action": window}
    )
    for batch in make_loader(clips, 4, with_ids=True):
        for got, e, row in zip(batch["action"], batch["episode_id"], batch["row_id"], strict=True):
            own = np.s_[7:] if e else np.s_[:7]
            at = np.clip(row + np.array([latency, *offsets]), 0, lengths[e] - 1)
            for arm, part in enumerate(np.split(got, 2, axis=1)):
                poses, first = (
                    interpolate(arms[arm][own], at[1:]),
                    interpolate(states[arm][own], at[:1]),
                )
                before = (
                    np.concatenate([first, poses[:-1]]) if stepwise else first.repeat(len(poses), 0)
                )
                # Equal rows have no rotation, for which Euler angles have no one spelling.
                matrices = rf.Pose(to, "homogeneous").apply(part[:, :-1]).reshape(-1, 4, 4)
                np.testing.assert_allclose(matrices, relate(before, poses, frame), atol=1e-6)
                gripper = np.interp(at[1:], range(lengths[e]), grippers[arm, own, 0])
                np.testing.assert_allclose(part[:, -1], gripper, atol=1e-9)


@one_engine
@given(formats, formats, st.sampled_from(["body", "world"]), st.booleans(), seeds)
def test_the_inverse_for_deployment(stored, to, frame, stepwise, seed):
    poses = random_poses(12, seed)
    rows = np.hstack([write_poses(poses, stored), np.arange(12)[:, None] ** 2])
    window = rf.Window(
        range(1, 5),
        relative_to="x",
        pose=rf.Pose(stored, to),
        frame=frame,
        stepwise=stepwise,
        relative_dims=[rows.shape[1] - 1],
        pad="drop",
    )
    delivered = rf.from_arrays({"x": rows}).clips(offsets={"x": window}).read(range(8))["x"]
    chunks = np.stack([rows[row + 1 : row + 5] for row in range(8)])
    np.testing.assert_array_equal(window.apply(chunks, rows[:8]), delivered)
    first = np.arange(8)[:, None] + (np.arange(4) if stepwise else 0)
    np.testing.assert_array_equal(delivered[..., -1], chunks[..., -1] - first**2)
    back = window.invert(delivered, rows[:8])
    np.testing.assert_array_equal(back[..., -1], chunks[..., -1])
    assert_poses(back[3, :, :-1], poses[4:8], stored)


def test_the_sign_of_a_stored_quaternion_makes_no_difference():
    rows = write_poses(random_poses(9, 0), "xyz_quat_xyzw")
    flipped = rows * np.where(np.arange(9)[:, None] % 2 & (np.arange(7) > 2), -1, 1)
    window = rf.Window(range(3), relative_to="x", pose=rf.Pose("xyz_quat_xyzw"))
    a, b = (
        rf.from_arrays({"x": x}).clips(offsets={"x": window}).read(range(9))["x"]
        for x in (rows, flipped)
    )
    np.testing.assert_allclose(a, b, atol=1e-15)
    assert (a[..., 6] >= 0).all()


def test_rows_of_matrices_and_their_statistics():
    poses = random_poses(30, 1)
    window = rf.Window(range(4), relative_to="hand", pose=rf.Pose("homogeneous", to="xyz_rotvec"))
    stats = rf.from_arrays({"hand": poses}).clips(offsets={"hand": window}).compute_stats()["hand"]
    pairs = np.array([(a, b) for a in range(30) for b in range(a, min(a + 4, 30))])
    want = write_poses(np.linalg.inv(poses[pairs[:, 0]]) @ poses[pairs[:, 1]], "xyz_rotvec")
    np.testing.assert_allclose(
        [stats["mean"], stats["std"]], [want.mean(0), want.std(0)], atol=1e-9
    )


def test_angles_take_the_short_way_round():
    turning = np.cumsum(np.random.default_rng(0).normal(0.3, 0.2, (60, 2)), axis=0)
    stored = np.column_stack([np.angle(np.exp(1j * turning[:, 0])), 30 * turning[:, 1]])
    window = rf.Window([0.5, 2, 4], relative_to="x", angles=[0], pad="drop")
    got = rf.from_arrays({"x": stored}).clips(offsets={"x": window}).read(range(56))["x"]
    later = np.stack([(turning[:56] + turning[1:57]) / 2, turning[2:58], turning[4:]], axis=1)
    np.testing.assert_allclose(got, (later - turning[:56, None]) * [1, 30], atol=1e-9)
    np.testing.assert_allclose(window.invert(got, stored[:56])[:, 2], stored[4:], atol=1e-9)


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
def test_droids_relative_windows_do_not_jump(public_data):
    key = "observation.state.cartesian_position"
    dataset = rf.open(public_data / "lerobot/droid_v30", columns=[key])

    def largest_turn(**options):
        clips = dataset.clips(offsets={key: rf.Window(range(16), relative_to=key, **options)})
        return np.abs(clips.read(range(len(clips)))[key][..., 3:]).max()

    assert largest_turn() > 6
    assert largest_turn(angles=[3, 4, 5]) < 2
    assert largest_turn(pose=rf.Pose("xyz_euler_xyz")) < 2


def test_a_pose_of_zeros_is_an_error_that_names_its_row():
    rows = write_poses(random_poses(9, 0), "xyz_quat_xyzw")
    rows[7] = 0
    window = rf.Window(range(3), pose=rf.Pose("xyz_quat_xyzw", to="xyz_rotvec"))
    with pytest.raises(rf.CorruptError, match=r"column 'x', episode 1, row 3: .* no rotation"):
        rf.from_arrays({"x": rows}, [4, 5]).clips(offsets={"x": window})[5]


@one_engine
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pose": rf.Pose("xyz_quat")}, "quat_xyzw, quat_wxyz"),
        ({"pose": rf.Pose("xyz_rot6d", at=0)}, "rot6d_rows or rot6d_columns"),
        ({"pose": rf.Pose("euler_xYz", at=0)}, "no format"),
        ({"pose": rf.Pose("xyz_rotvec")}, "several poses of 6"),
        ({"pose": rf.Pose("xyz_rotvec", at=[0, 5])}, "overlap"),
        ({"pose": rf.Pose("xyz_rotvec", at=9)}, "does not fit"),
        ({"pose": rf.Pose("xyz_rotvec", "rotvec", at=0)}, "has a position"),
        ({"pose": rf.Pose("xyz_rotvec", at=0), "angles": [3]}, "in a pose"),
        ({"pose": "xyz_rotvec"}, "must be a Pose"),
        ({"frame": "world"}, "no pose"),
        ({"frame": "base"}, "body, world"),
        ({"relative_to": rf.Window([0, 1])}, "one offset"),
        ({"relative_to": rf.Window([0.5])}, "no whole row"),
    ],
)
def test_wrong_choices(options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.from_arrays({"x": np.ones((3, 14))}).clips(offsets={"x": rf.Window([0], **options)})
