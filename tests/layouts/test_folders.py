"""What a folder with no layout of its own stands for."""

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.lerobot import LENGTHS as LEROBOT_LENGTHS
from tests.support.lerobot import write_v3
from tests.support.remote import KEYS, open_s3
from tests.support.saving import (
    actions_of,
    ranges_of,
    rows_of,
    save,
    save_episodes,
    save_frames,
    save_recording,
)
from tests.support.servers import files_in

pytestmark = one_engine
LENGTHS = [4, 2, 5]
ROWS = ranges_of(LENGTHS)
SERIES = [
    ["episode0.hdf5", "episode2.hdf5", "episode10.hdf5"],
    ["demo_3.h5", "demo_4.hdf5", "demo_5.h5"],
    ["episode_0.h5", "episode_1.npz", "episode_2.h5"],
    [
        "20240101T101500-9f8e7d6c5b4a-4.npz",
        "20240101T101630-0a1b2c3d4e5f-2.npz",
        "20240102T000000-aa11bb22cc33-5.npz",
    ],
    ["2024-05-01_09-00-00.h5", "2024-05-01_13-10-00.h5", "2024-06-02_08-00-00.h5"],
    ["part-0000.parquet", "part-0001.parquet", "part-0002.parquet"],
    ["1.zarr", "2.zarr", "11.zarr"],
    ["run_1.lance", "run_2.lance", "run_3.lance"],
    ["ep1/data.h5", "ep2/data.h5", "ep10/data.h5"],
    ["monday/trajectory.h5", "sunday/x/trajectory.h5", "tuesday/trajectory.h5"],
    ["pick/episode_0.h5", "pick/episode_1.h5", "place/episode_0.h5"],
    ["data/0.npz", "data/1.npz", "data/2.npz"],
]


@pytest.mark.parametrize("names", SERIES, ids=lambda names: names[0])
def test_a_series(tmp_path, names):
    save_episodes(tmp_path, names, LENGTHS)
    (tmp_path / "README.md").write_text("no data")
    assert rows_of(rf.open(tmp_path)) == ROWS


def upload(minio, root, prefix):
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        key = f"{prefix}/{path.relative_to(root)}"
        minio.client().put_object(Bucket="data", Key=key, Body=path.read_bytes())


@pytest.mark.parametrize("store", ["http", "s3"])
def test_a_remote_tree(tmp_path, serve, minio, store):
    for e, rows in enumerate(ROWS):
        save(tmp_path / f"set/lab/{e}/data.h5", {"action": actions_of(rows)})
        save_recording(tmp_path, f"set/lab/{e}/wrist.mp4", rows)
        save_frames(tmp_path, f"set/lab/{e}/top/{{}}.png", rows)
    if store == "s3":
        upload(minio, tmp_path, "tree")
        dataset = open_s3(minio, "tree/set", **KEYS)
    else:
        dataset = rf.open(f"{serve(files_in(tmp_path)).url}/set")
    assert rows_of(dataset) == rows_of(dataset, "wrist") == rows_of(dataset, "top") == ROWS


def test_types_that_differ_between_files(tmp_path):
    values = [np.full((2, 1), 0.1, "f4"), np.full((2, 1), 0.1, "f8"), np.full((2, 1), 3, "i2")]
    for e, own in enumerate(values):
        save(tmp_path / f"episode_{e}.h5", {"action": own})
    dataset = rf.open(tmp_path)
    for e, own in enumerate(values):
        assert_same(dataset.episode(e)["action"], own.astype("f8"))


@pytest.mark.parametrize(
    "name", ["episode_{e}/{key}.npy", "{key}/episode_{e}.npy", "{key}_{e}.npy", "flat"]
)
def test_npy_files(tmp_path, name):
    arrays = {"action.npy": actions_of(range(11)), "obs/state.npy": actions_of(range(11))}
    arrays["dones.npy"] = np.isin(range(11), [3, 5])
    if name != "flat":
        arrays = {
            name.format(e=e, key=key): actions_of(rows)
            for e, rows in enumerate(ROWS)
            for key in ("action", "state")
        }
    for path, values in arrays.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        np.save(tmp_path / path, values)
    dataset = rf.open(tmp_path)
    assert rows_of(dataset) == rows_of(dataset, "obs/state" if name == "flat" else "state") == ROWS


@pytest.mark.parametrize(
    "pattern", ["{}.png", "frame_{:06}.jpg", "rgb/img{}.png", "17000000{:02}.25.png", "cam0_{}.png"]
)
def test_a_folder_of_frames(tmp_path, pattern):
    save_frames(tmp_path, pattern, range(12))
    assert rows_of(rf.open(tmp_path), "pixels") == [list(range(12))]


def test_frames_named_by_times_go_by_their_values(tmp_path):
    for row, time in enumerate(["9.5", "10.125", "10.25", "10.5"]):
        save_frames(tmp_path, f"{time}.png", [row])
    assert rows_of(rf.open(tmp_path), "pixels") == [[0, 1, 2, 3]]


@pytest.mark.parametrize("name", ["ep{e}/{{}}.png", "ep_{e}_step_{{}}.jpg", "kind_{e}/clip.mp4"])
def test_a_recording_an_episode(tmp_path, name):
    for e, rows in zip([2, 9, 10], ROWS, strict=True):
        save_recording(tmp_path, name.format(e=e), rows)
    assert rows_of(rf.open(tmp_path), "pixels") == ROWS


@pytest.mark.parametrize(
    "name",
    [
        "episode_{e}/{camera}.mp4",
        "{camera}/{e}.mp4",
        "episode_{e}_{camera}.mp4",
        "{e}/{camera}/{{}}.png",
    ],
)
def test_cameras_with_no_arrays(tmp_path, name):
    for e, rows in enumerate(ROWS):
        save_recording(tmp_path, name.format(e=e, camera="top"), rows)
        save_recording(tmp_path, name.format(e=e, camera="wrist"), np.add(rows, 20))
    dataset = rf.open(tmp_path)
    assert rows_of(dataset, "top") == ROWS
    assert rows_of(dataset, "wrist") == [[row + 20 for row in rows] for rows in ROWS]


def test_folders_of_tasks_are_no_cameras(tmp_path):
    for name, rows in zip(
        ["push_left/0.mp4", "push_left/1.mp4", "push_right/0.mp4"], ROWS, strict=True
    ):
        save_recording(tmp_path, name, rows)
    assert rows_of(rf.open(tmp_path), "pixels") == ROWS


def test_folders_of_splits(tmp_path):
    save_episodes(tmp_path, ["train/ep_0.h5", "train/ep_1.h5", "val/ep_0.h5"], LENGTHS)
    with pytest.warns(rf.DatasetWarning, match="'train' and 'val' are read together"):
        assert rf.open(tmp_path).splits == {"train": [0, 1], "val": [2]}
    assert rows_of(rf.open(tmp_path, split="val")) == ROWS[2:]


@pytest.mark.parametrize(
    "other", ["stats.pkl", "calibration.h5", "old/episode_0.h5", "episode_0.npz", "reel.mp4"]
)
def test_what_is_not_used_is_named(tmp_path, other):
    save_episodes(tmp_path, [f"episode_{e}.h5" for e in range(3)], LENGTHS)
    (tmp_path / other).parent.mkdir(exist_ok=True)
    (tmp_path / other).write_text("never opened")
    with pytest.warns(rf.DatasetWarning, match=f"did not use {other}"):
        dataset = rf.open(tmp_path, columns=["action"])
    assert (rows_of(dataset), other in dataset.skipped) == (ROWS, True)
    assert rows_of(rf.open(tmp_path, layout={"files": "episode_*.h5"})) == ROWS


@pytest.mark.parametrize("notes", ["intrinsics.npy", "stats.npz"])
def test_notes_beside_videos_are_no_dataset(tmp_path, notes):
    for name, rows in zip(["a.mp4", "b.mp4", "c.mp4"], ROWS, strict=True):
        save_recording(tmp_path, name, rows)
    (np.save if notes.endswith("y") else np.savez)(tmp_path / notes, np.eye(3))
    with pytest.warns(rf.DatasetWarning, match=f"did not use {notes}"):
        assert rows_of(rf.open(tmp_path, columns=["pixels"]), "pixels") == ROWS


@pytest.mark.parametrize(
    "names",
    [
        ["train.h5", "val.h5"],
        ["set_v1.h5", "set_v2.h5"],
        ["v1/data.h5", "v2/data.h5"],
        ["episode_0_obs.npz", "episode_0_act.npz"],
        ["a_0.h5", "a_1.h5", "b_0.h5", "b_1.h5"],
    ],
    ids=lambda names: names[0],
)
def test_files_that_may_not_belong_together(tmp_path, names):
    save_episodes(tmp_path, names, [2] * len(names))
    with pytest.raises(rf.FormatError, match=r"not one series.*\"files\""):
        rf.open(tmp_path)


def test_datasets_further_down(tmp_path):
    write_v3(tmp_path / "me/one", cameras={})
    assert rf.open(tmp_path).lengths.tolist() == LEROBOT_LENGTHS
    write_v3(tmp_path / "me/two", cameras={})
    with pytest.raises(rf.FormatError, match="several datasets, such as me/one and me/two"):
        rf.open(tmp_path)


def test_a_folder_that_is_no_dataset(tmp_path):
    with pytest.raises(rf.FormatError, match="Its files are: none"):
        rf.open(tmp_path)
    (tmp_path / "runs").mkdir()
    for name in ("runs/0.pkl", "runs/1.pkl", "notes.txt"):
        (tmp_path / name).write_text("")
    with pytest.raises(rf.FormatError, match=r"1 \.txt, 2 \.pkl\. Pass .*\.h5.*\"files\""):
        rf.open(tmp_path)
