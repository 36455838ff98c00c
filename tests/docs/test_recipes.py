"""The sampling recipes run as written, and give what their trainers' own code would."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy.spatial.transform import Rotation, Slerp

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.manual import code_in
from tests.support.media import decode_video, write_video
from tests.support.poses import matrices_of, write_poses


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_recipe(number):
        code = code_in("docs/recipes/sampling.md")[number]
        assert len(code.splitlines()) <= 15
        exec(code, names := {})
        return names["clips"]

    return run_recipe


def flat_frames(levels, height=16, width=16):
    return np.broadcast_to(
        np.uint8(levels)[:, None, None, None], (len(levels), height, width, 3)
    ).copy()


@one_engine
def test_umi(run):
    rng, rows = np.random.default_rng(0), np.arange(50)
    position, turn, grip = (rng.normal(size=(50, width)) for width in (3, 3, 1))
    group = zarr.open_group("cup.zarr", zarr_format=2)
    arrays = {"eef_pos": position, "eef_rot_axis_angle": turn, "gripper_width": grip}
    for name, values in arrays.items():
        group.create_array(f"data/robot0_{name}", data=values)
    group.create_array("data/camera0_rgb", data=flat_frames(rows))
    group.create_array("meta/episode_ends", data=np.array([50]))
    shutil.make_archive("cup.zarr", "zip", "cup.zarr")

    def observe(places, origin=None):
        places = np.clip(places, 0, 49)
        plain = np.column_stack(
            [np.interp(places, rows, own) for own in np.hstack([position, grip]).T]
        )
        poses = matrices_of(plain[:, :3], Slerp(rows, Rotation.from_rotvec(turn))(places))
        if origin is None:
            return poses[0]
        return np.hstack(
            [write_poses(np.linalg.inv(origin) @ poses, "xyz_rot6d_rows"), plain[:, 3:]]
        )

    clips = run(0)
    assert len(clips) == 5
    for row in range(5):
        sample, now, observed = clips[row], observe([row + 0.6]), [row - 2.4, row + 0.6]
        assert sample["camera0_rgb"][:, 0, 0, 0].tolist() == [row - 3 if row >= 3 else row, row]
        np.testing.assert_allclose(sample["eef"], observe(observed, now), atol=1e-9)
        np.testing.assert_allclose(
            sample["eef_wrt_start"], observe(observed, observe([0])), atol=1e-9
        )
        np.testing.assert_allclose(
            sample["action"], observe(row + np.arange(0, 48, 3), now), atol=1e-9
        )


@one_engine
def test_openpi(run, tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(60)
    joints, action = rng.normal(size=(60, 7)), rng.normal(size=(60, 8))
    columns = {
        "action.joint_position": action[:, :7],
        "action.gripper_position": action[:, 7],
        "joint_position": joints,
    }
    cameras = ["exterior_image_1_left", "exterior_image_2_left", "wrist_image_left"]
    columns |= {name: flat_frames(rows + 60 * i, 18, 32) for i, name in enumerate(cameras)}
    texts = [f"language_instruction{end}" for end in ("", "_2", "_3")]
    columns |= {name: np.array([name] * 60, h5py.string_dtype()) for name in texts}
    (tmp_path / "droid").mkdir()
    write_episodes(tmp_path / "droid/a.h5", [20, 20, 20], columns)
    paths = ["success/a.h5", "failure/b.h5", "success/c.h5"]
    pd.DataFrame({"recording_folderpath": list("abc"), "file_path": paths}).to_csv("episodes.csv")
    kept = {
        "a--success/a.h5": [[2, 9], [12, 20]],
        "b--failure/b.h5": [[0, 20]],
        "c--success/c.h5": [[0, 15]],
    }
    (tmp_path / "keep_ranges.json").write_text(json.dumps(kept))

    (batch,) = rf.Loader(run(1), 64, shuffle=False)
    anchors = np.r_[2:9, 12:20, 40:55]
    chunks = action[np.minimum(anchors[:, None] + np.arange(16), anchors[:, None] // 20 * 20 + 19)]
    chunks[..., :7] -= joints[anchors, None]
    assert_same(batch["actions"], np.pad(chunks, ((0, 0), (0, 0), (0, 24))))
    assert batch["image"].shape == (30, 3, 224, 224)
    assert set(batch["image"][:, 0, 112, 112] - anchors) == {0, 60}
    assert not batch["image"][:, :, :48].any()
    assert set(batch["prompt"]) == set(texts)


@one_engine
@pytest.mark.filterwarnings("ignore:.*the last row of:reelfeed.DatasetWarning")
def test_vjepa(run, tmp_path):
    rng, states, levels = np.random.default_rng(0), [], []
    for e, rate in enumerate([12, 20]):
        (home := tmp_path / f"droid_raw/LAB/success/day_{e}").joinpath("recordings/MP4").mkdir(
            parents=True
        )
        states.append(state := rng.uniform(-1.5, 1.5, (61, 7)))
        with h5py.File(home / "trajectory.h5", "w") as file:
            file["observation/robot_state/cartesian_position"] = state[:, :6]
            file["observation/robot_state/gripper_position"] = state[:, 6]
        (home / "metadata_LAB.json").write_text(
            json.dumps({"ext1_cam_serial": "11", "ext2_cam_serial": "22"})
        )
        paths = [
            write_video(
                home / f"recordings/MP4/{n}{n}.mp4",
                flat_frames(np.arange(60) * 2 + n * 60),
                rate=rate,
                qp="0",
            )
            for n in (1, 2)
        ]
        levels.append([decode_video(path, (16, 16, 3))[:, 0, 0, 0] for path in paths])

    loader, seen = rf.Loader(run(2), 2, with_ids=True), set()
    for _ in range(6):
        (batch,) = loader
        assert sorted(batch["episode_id"]) == [0, 1]
        for i, e in enumerate(batch["episode_id"]):
            rows = (batch["row_id"][i] + np.arange(8)) * [3, 5][e]
            assert_same(batch["state"][i], state := states[e][rows])
            turns = Rotation.from_euler("xyz", state[:, 3:6])
            want = np.diff(state, axis=0)
            want[:, 3:6] = (turns[1:] * turns[:-1].inv()).as_euler("xyz")
            np.testing.assert_allclose(batch["actions"][i], want, atol=1e-9)
            seen.add(
                [own[rows].tolist() for own in levels[e]].index(
                    batch["video"][i, :, 0, 9, 9].tolist()
                )
            )
    assert seen == {0, 1}
