"""Videos and images that lie beside arrays."""

import json

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import noise, one_engine
from tests.support.saving import actions_of, ranges_of, rows_of, save, save_episodes, save_recording

pytestmark = one_engine
LENGTHS = [4, 2, 5]
ROWS = ranges_of(LENGTHS)
NUMBERS = [1, 9, 10]


@pytest.mark.parametrize(
    ("arrays", "recording", "camera"),
    [
        ("episode_{e}.npz", "episode_{e}.mp4", "pixels"),
        ("{e}.hdf5", "{e}.mp4", "pixels"),
        ("run_{e:04}.npz", "video_{e}.mp4", "pixels"),
        ("episode_{e}.parquet", "episode_{e}_wrist.mp4", "wrist"),
        ("data/episode{e}.h5", "videos/cam_high/episode{e}.mp4", "cam_high"),
        ("demo_{e}.h5", "demo_{e}/front/{{:03}}.jpg", "front"),
        ("ep{e}/data.npz", "ep{e}/ep{e}_cam1.mp4", "cam1"),
        ("{e}/states.h5", "{e}/images/{{}}.png", "pixels"),
        ("proprio/3/{e}/p.h5", "videos/3/{e}/videos/head_color.mp4", "head_color"),
        ("2024-05-{e:02}_09-00.npz", "2024-05-{e:02}_09-00_top.mp4", "top"),
    ],
)
def test_recordings_become_cameras(tmp_path, arrays, recording, camera):
    save_episodes(tmp_path, [arrays.format(e=e) for e in NUMBERS], LENGTHS)
    for e, rows in zip(NUMBERS, ROWS, strict=True):
        save_recording(tmp_path, recording.format(e=e), rows)
    dataset = rf.open(tmp_path)
    assert list(dataset.columns) == ["action", camera]
    assert rows_of(dataset, camera) == rows_of(dataset) == ROWS
    assert rows_of(rf.open(tmp_path, episodes=[2], columns=[camera]), camera) == ROWS[2:]
    assert list(rf.open(tmp_path, layout={"videos": False}).columns) == ["action"]


@pytest.mark.parametrize("name", ["a.parquet", "a.h5"])
def test_one_file_of_many_episodes(tmp_path, name):
    arrays = {"action": actions_of(range(11)), "episode_index": np.repeat(NUMBERS, LENGTHS)}
    if name == "a.h5":
        arrays = {
            f"demo_{e}/action": actions_of(rows) for e, rows in zip(NUMBERS, ROWS, strict=True)
        }
    save(tmp_path / name, arrays)
    for e, rows in zip(NUMBERS, ROWS, strict=True):
        save_recording(tmp_path, f"episode_{e}.mp4", rows)
    assert rows_of(rf.open(tmp_path), "pixels") == ROWS
    assert "pixels" not in rf.open(tmp_path / name).columns


@pytest.mark.parametrize("name", ["episode_{e}.mp4", "episode_{e}/{{}}.png"])
def test_a_frame_more_than_actions(tmp_path, name):
    save_episodes(tmp_path, [f"episode_{e}.npz" for e in range(3)], LENGTHS)
    for e, rows in enumerate(ROWS):
        save_recording(tmp_path, name.format(e=e), [*rows, 99])
    dataset = rf.open(tmp_path)
    assert rows_of(dataset, "pixels") == ROWS
    assert rows_of(dataset, "next_pixels") == [[*rows[1:], 99] for rows in ROWS]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (3, "episode_2.mp4 has 3 frames for 5 rows"),
        (9, "has 9 frames"),
        (0, "episode 2 has nothing"),
    ],
)
def test_a_camera_that_does_not_fit_is_named(tmp_path, frames, cause):
    save_episodes(tmp_path, [f"episode_{e}.npz" for e in range(3)], LENGTHS)
    for e, length in enumerate([4, 2, frames][: 2 + bool(frames)]):
        save_recording(tmp_path, f"episode_{e}.mp4", range(length))
    with pytest.warns(rf.DatasetWarning, match=f"'pixels' .*{cause}"):
        assert list(rf.open(tmp_path).columns) == ["action"]


def test_a_damaged_video_fails_only_its_episode(tmp_path):
    save_episodes(tmp_path, ["episode_0.npz", "episode_1.npz"], [2, 2])
    save_recording(tmp_path, "episode_1.mp4", [2, 3])
    (tmp_path / "episode_0.mp4").write_bytes((tmp_path / "episode_1.mp4").read_bytes()[:99])
    dataset = rf.open(tmp_path)
    assert rows_of(dataset.select([1]), "pixels") == [[2, 3]]
    with pytest.raises(rf.TruncatedError, match=r"episode_0\.mp4"):
        dataset.episode(0)


def test_a_preview_of_stored_images_is_no_camera(tmp_path):
    save(tmp_path / "episode_0.hdf5", {"action": actions_of(range(3)), "top": noise((3, 8, 8, 3))})
    save_recording(tmp_path, "episode_0_video.mp4", range(3))
    with pytest.warns(rf.DatasetWarning, match="did not use episode_0_video.mp4"):
        assert list(rf.open(tmp_path).columns) == ["action", "top"]
    assert rows_of(rf.open(tmp_path, layout={"videos": True}), "pixels") == [[0, 1, 2]]


def test_diffusion_policys_real_robot(tmp_path):
    """Rows at 10 Hz, and videos at 30 that go on a little longer."""
    times = np.concatenate([1.7e9 + 50 * e + np.arange(n) / 10 for e, n in enumerate(LENGTHS)])
    arrays = {"data/action": actions_of(range(11)), "data/timestamp": times}
    save(tmp_path / "replay_buffer.zarr", arrays | {"meta/episode_ends": np.cumsum(LENGTHS)})
    for e, rows in enumerate(ROWS):
        shown = [row if third == 0 else 99 for row in [*rows, 99] for third in range(3)]
        for camera in range(2):
            save_recording(tmp_path, f"videos/{e}/{camera}.mp4", np.add(shown, 100 * camera))
    dataset = rf.open(tmp_path)
    assert rows_of(dataset, "camera_0") == ROWS
    assert rows_of(dataset, "camera_1") == [[row + 100 for row in rows] for rows in ROWS]


def test_raw_droid(tmp_path):
    for e, rows in enumerate(ROWS):
        home = tmp_path / f"LAB{e}/success/2023-07-07/Fri_Jul__7_09:42:23_2023"
        save(home / "trajectory.h5", {"action/joint_position": actions_of(rows)})
        serials = {"wrist_cam_serial": f"1{e}026681", "ext1_cam_serial": f"2{e}008760"}
        (home / "metadata_LAB+1.json").write_text(json.dumps(serials))
        for offset, serial in zip((0, 50), serials.values(), strict=True):
            save_recording(home, f"recordings/MP4/{serial}.mp4", np.add(rows[:-1], offset))
    with pytest.warns(rf.DatasetWarning, match="the last row of 3 episodes"):
        dataset = rf.open(tmp_path)
    want = [rows[:-1] for rows in ROWS]
    assert rows_of(dataset, "wrist") == rows_of(dataset, "action/joint_position") == want
    assert rows_of(dataset, "ext1") == [[row + 50 for row in rows] for rows in want]
    with pytest.warns(rf.DatasetWarning):
        assert (
            rows_of(rf.open(tmp_path, columns=["action/joint_position"]), "action/joint_position")
            == want
        )
