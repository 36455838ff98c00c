"""The drop-in classes against plain statements. `make agree` has them against the real ones."""

import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset

import reelfeed as rf
from reelfeed import compat
from reelfeed.torch import Loader

pytestmark = pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
STATE = np.arange(60, dtype="f4").reshape(20, 3)
ACTION = -STATE[:, :2]
CLASSES = {"hdf5": "a.h5", "lance": "a.lance", "folder": "a", "video": "a"}


def halve_actions(sample):
    assert sample["action"].shape[1:] == (2,)
    return sample | {"action": sample["action"] / 2}


@pytest.mark.parametrize(("format", "name"), CLASSES.items())
def test_stable_worldmodel(tmp_path, monkeypatch, format, name):
    monkeypatch.setenv("STABLEWM_HOME", str(tmp_path))
    with rf.Writer(tmp_path / "datasets" / name, format) as writer:
        for rows in (slice(0, 8), slice(8, 20)):
            pixels = np.zeros((len(STATE[rows]), 16, 16, 3), "u1")
            writer.write_episode({"pixels": pixels, "state": STATE[rows], "action": ACTION[rows]})
    dataset = compat.load_dataset(name, num_steps=2, frameskip=3)
    assert type(dataset).__name__.lower() == f"{format}dataset"
    dataset.merge_col(["state", "action"], "both")
    loader = Loader(Subset(dataset, [4, 0]), 2, shuffle=False)
    dataset.transform = halve_actions

    assert (len(dataset), dataset.clip_indices[4], dataset.get_dim("both")) == (10, (1, 1), 5)
    sample = pickle.loads(pickle.dumps(dataset))[4]
    assert sample["pixels"].shape == (2, 3, 16, 16)
    assert np.array_equal(sample["both"], np.hstack([STATE, ACTION])[[9, 12]])
    assert np.array_equal(sample["action"], ACTION[9:15].reshape(2, 6) / 2)
    torch.testing.assert_close(dataset.load_chunk([1], [1], [7])[0], sample)
    torch.testing.assert_close(list(loader), list(DataLoader(Subset(dataset, [4, 0]), 2)))
    episode = dataset.load_episode(0)
    assert (episode["state"].shape, episode["action"].shape) == ((3, 3), (8, 2))
    assert np.array_equal(dataset.get_col_data("state"), STATE)
    assert np.array_equal(dataset.get_row_data([3, 19])["action"], ACTION[[3, 19]])


def test_lerobot(public_data):
    root, camera = public_data / "lerobot/pusht_image_v30", "observation.image"
    windows = {camera: [-0.1, 0], "action": [0, 0.1, 0.2]}
    dataset = compat.LeRobotDataset("a/b", root, [2, 1], delta_timestamps=windows)
    meta = dataset.meta
    assert (dataset.num_frames, dataset.num_episodes, meta.total_frames) == (259, 2, 420)
    assert (meta.camera_keys, meta.shapes["action"], meta.fps) == ([camera], (2,), 10)
    assert (meta.episodes["dataset_from_index"], meta.episodes[1]["length"]) == ([0, 161, 279], 118)
    sample = dataset[dataset.absolute_to_relative_idx[279]]
    assert (sample["index"], sample["task"]) == (279, meta.episodes["tasks"][2][0])
    assert sample[f"{camera}_is_pad"].tolist() == [True, False]
    first = rf.open(root).episode(2)[camera][0]
    assert torch.equal(sample[camera], torch.tensor(np.stack([first] * 2)) / 255)

    dataset.set_image_transforms(torch.neg)
    ours, theirs = (
        next(iter(kind(dataset, 3, sampler=[118, 5, 0]))) for kind in (Loader, DataLoader)
    )
    assert ours.pop("task") == list(theirs.pop("task"))
    torch.testing.assert_close(ours, theirs)
    assert torch.equal(ours[camera][0], -sample[camera])


@pytest.mark.parametrize(
    ("transform", "expect"),
    [
        (rf.Normalize(0.5, 0.25), lambda pixels: (pixels - 0.5) / 0.25),
        (rf.Cast("f2", scale=True), torch.Tensor.half),
        (rf.Cast("f4"), lambda pixels: pixels),
        ([rf.RandomVerticalFlip(1)], lambda pixels: pixels.flip(-2)),
    ],
)
def test_lerobot_s_images_are_scaled_once(public_data, transform, expect):
    camera = "observation.image"
    dataset = compat.LeRobotDataset("a/b", public_data / "lerobot/pusht_image_v30")
    transforms = {camera: transform, "action": rf.Cast("f2")}
    batch = next(iter(Loader(dataset, shuffle=False, transforms=transforms)))
    torch.testing.assert_close(batch[camera][0], expect(dataset[0][camera]))
    assert batch["action"].dtype == torch.float16


def test_stable_worldmodel_s_rule_for_a_frameskip_and_its_merges(tmp_path):
    with rf.Writer(tmp_path / "a.h5") as writer:
        writer.write_episode({"action": ACTION, "actions": ACTION, "reward": STATE[:, 0]})
    sample = compat.HDF5Dataset(path=tmp_path / "a.h5", frameskip=3, num_steps=2)[0]
    assert (sample["action"].shape, sample["actions"].shape) == ((2, 6), (2, 2))
    with pytest.raises(rf.ArgumentError, match=r"'reward': \(20,\).*'both'"):
        compat.HDF5Dataset(path=tmp_path / "a.h5", keys_to_merge={"both": ["action", "reward"]})


def test_lerobot_s_metadata_as_its_callers_use_it(public_data):
    root = public_data / "lerobot/pusht_image_v30"
    dataset = compat.LeRobotDataset("a/b", root, episode_filter=lambda e: e["length"] < 150)
    tasks, (text,) = dataset.meta.tasks, rf.open(root).tasks
    assert (list(tasks.index), tasks.iloc[0].name, tasks.loc[text].task_index) == ([text], text, 0)
    assert (tasks.get(0), tasks.get(1), dict(tasks.items())) == (text, None, {0: text})
    assert (tasks, tasks[0], tasks.index(text)) == ([text], text, 0)
    assert (dataset.episodes, len(dataset[3:6])) == ([1, 2], 3)
    rows = dataset.hf_dataset
    assert rows.data.column("index").to_numpy().tolist() == list(range(161, 420))
    assert (rows.unique("episode_index"), rows[118]["frame_index"]) == ([1, 2], 0)
    assert 160 not in dataset.absolute_to_relative_idx


def test_lerobot_datasets_are_mixed_and_concatenated(public_data):
    root, camera = public_data / "lerobot/pusht_image_v30", "observation.image"
    a = compat.LeRobotDataset("a/b", root, [0], delta_timestamps={"action": [0, 0.1]})
    b = compat.LeRobotDataset("a/b", root, [2], None, torch.neg, {"action": [0, 0.1]})
    chosen, stock = [0, 163, 160, 162], ConcatDataset([a, Subset(b, [5, 4, 3])])
    want = next(iter(DataLoader(stock, 4, sampler=chosen)))
    del want["task"]
    for joined in (
        stock,
        a + stock.datasets[1],
        pickle.loads(pickle.dumps(rf.concat(stock.datasets))),
    ):
        got = next(iter(Loader(joined, 4, sampler=chosen)))
        assert got["source_id"].tolist() == [0, 1, 0, 1]
        torch.testing.assert_close({key: got[key] for key in want}, want)
    batch = next(iter(Loader(rf.mix([a, b], [1, 3]), 40)))
    assert (batch["episode_index"] == 2).sum() == 30
    assert torch.equal(batch[camera].flatten(1).sum(1) < 0, batch["episode_index"] == 2)
    assert batch[camera].abs().max() == 1
    with pytest.raises(rf.ArgumentError, match="mix their `clips`"):
        rf.mix([a, b.clips])


def test_stable_worldmodel_s_edges(tmp_path):
    for format, name in [("hdf5", "a.h5"), ("folder", "a")]:
        with rf.Writer(tmp_path / name, format) as writer:
            for rows in (2, 3):
                writer.write_episode(
                    {"pixels": np.zeros((rows, 16, 16, 3), "u1"), "action": ACTION[:rows]}
                )
        dataset = compat.load_dataset(tmp_path / name, keys_to_load=["ep_len", "action"])
        assert [dataset[i]["ep_len"].tolist() for i in range(3)] == [[2], [3], []]
        assert dataset.get_col_data("ep_len").tolist() == [2, 3]
        empty = compat.load_dataset(tmp_path / name, num_steps=9)
        assert (len(empty), empty.clip_indices, list(DataLoader(empty))) == (0, [], [])
        with pytest.raises(rf.ArgumentError, match="no episode is long enough"):
            Loader(empty)
    with pytest.raises(KeyError, match="is a camera"):
        empty.get_col_data("pixels")
