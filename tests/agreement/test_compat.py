"""reelfeed.compat's classes against stable-worldmodel's, on what that has written: `make agree`."""

import h5py
import numpy as np
import pytest
import torch
from stable_worldmodel import data as swm
from torch.utils.data import DataLoader, Subset

import reelfeed as rf
from reelfeed import compat
from reelfeed.torch import Loader

NAMES = {"hdf5": "a.h5", "lance": "a.lance", "folder": "a", "video": "a"}
IS_NEWER = hasattr(swm.Dataset, "get_episode_data")  # than 0.1.1, which writes no strings either


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert type(ours) is type(theirs)
        np.testing.assert_array_equal(ours, theirs, strict=True)


def scale(sample):
    return sample | {
        "action": sample["action"] * torch.tensor([2, 3]),
        "pixels": sample["pixels"] / 255,
    }


@pytest.mark.parametrize("transform", [None, scale])
@pytest.mark.parametrize("format", NAMES)
def test_every_method(tmp_path, format, transform):
    rng, path = np.random.default_rng(0), tmp_path / NAMES[format]
    with swm.get_format(format).open_writer(path) as writer:
        for rows in (9, 3, 14):
            episode = {
                key: rng.random((rows, width), "f4")
                for key, width in [("action", 2), ("state_a", 3), ("state_b", 1)]
            }
            episode |= {
                "pixels": rng.integers(0, 256, (rows, 32, 32, 3), "u1"),
                "reward": rng.random(rows),
            }
            if format == "hdf5" and IS_NEWER:
                episode["task"] = [f"row {row}" for row in range(rows)]
            writer.write_episode({key: list(values) for key, values in episode.items()})
    options = {"num_steps": 2, "frameskip": 3, "transform": transform}
    if format in ("hdf5", "lance"):
        options |= {"keys_to_cache": ["action"]}
    if format == "lance":  # its HDF5Dataset has no row data once it has merged
        options |= {"keys_to_merge": {"first": "state_.*"}}
    if format == "video":
        options |= {"video_keys": ["pixels"]}
    ours, theirs = compat.load_dataset(path, **options), swm.load_dataset(path, **options)

    assert (type(ours).__name__, len(ours)) == (type(theirs).__name__, len(theirs))
    assert (ours.column_names, ours.clip_indices) == (theirs.column_names, theirs.clip_indices)
    assert (list(ours.lengths), list(ours.offsets)) == (list(theirs.lengths), list(theirs.offsets))
    calls = [("__getitem__", index) for index in range(len(theirs))]
    calls += [("load_episode", 2), ("load_chunk", *np.array([[0, 2], [1, 5], [7, 14]]))]
    calls += [("get_row_data", 11), ("get_row_data", [0, 25]), ("get_col_data", "reward")]
    if format in ("hdf5", "lance"):
        calls += [("merge_col", "state_.*", "state"), ("__getitem__", 3)]
        calls += [("get_dim", "state"), ("get_dim", "reward"), ("get_col_data", "pixels")]
    for name, *arguments in calls:
        assert_same(getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments))
    chosen = [7, 0, 3, 12, 1]
    assert_same(
        list(Loader(Subset(ours, chosen), 2, shuffle=False)),
        list(DataLoader(Subset(theirs, chosen), 2)),
    )


@pytest.mark.skipif(not IS_NEWER, reason="needs stable-worldmodel's source on PYTHONPATH")
def test_episode_data(tmp_path):
    with rf.Writer(tmp_path / "a.lance") as writer:
        for n in range(3):
            writer.write_episode(
                {"x": np.ones((2, 1), "f4")}, {"n": n, "t": str(n), "v": np.ones(2, "f4")}
            )
    ours, theirs = (module.LanceDataset(tmp_path / "a.lance") for module in (compat, swm))
    assert ours.episode_column_names == theirs.episode_column_names
    assert_same(ours.get_episode_data([2, 0]), theirs.get_episode_data([2, 0]))


@pytest.mark.parametrize("format", ["hdf5", "folder"])
def test_marks_as_keys_and_empty_datasets(tmp_path, format):
    path, empty = tmp_path / NAMES[format], tmp_path / "empty" / NAMES[format]
    with swm.get_format(format).open_writer(path) as writer:
        for rows in (2, 3, 4):
            pixels = np.zeros((rows, 16, 16, 3), "u1")
            writer.write_episode({"action": list(np.ones((rows, 2), "f4")), "pixels": list(pixels)})
    options = {"num_steps": 2, "keys_to_load": ["ep_len", "action", "ep_offset"]}
    ours, theirs = (module.load_dataset(path, **options) for module in (compat, swm))
    calls = [("__getitem__", index) for index in range(len(theirs))]
    for name, argument in [*calls, ("load_episode", 0), ("get_col_data", "ep_len")]:
        assert_same(getattr(ours, name)(argument), getattr(theirs, name)(argument))
    with swm.get_format(format).open_writer(empty):
        pass
    if format == "hdf5":
        with h5py.File(empty, "w") as file:
            file["ep_len"] = file["ep_offset"] = np.zeros(0, "i4")
    for module in (compat, swm):
        assert len(module.load_dataset(path, num_steps=9)) == 0
        assert (len(own := module.load_dataset(empty)), own.column_names) == (0, [])
        if format == "folder":
            with pytest.raises(KeyError):
                module.load_dataset(path).get_col_data("pixels")
