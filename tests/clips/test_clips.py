import multiprocessing
import pickle
import resource
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, collate, noise, offset_clips, step_clips
from tests.support.hdf5 import robot_columns, write_episodes

LENGTHS = st.lists(st.integers(0, 14), min_size=1, max_size=5).filter(any)
KEYS = st.lists(st.sampled_from(["pixels", "action", "step", "task"]), unique=True)


def dataset_of(folder, lengths, columns):
    path = folder / "f.h5"
    path.unlink(missing_ok=True)
    return rf.open(write_episodes(path, lengths, columns, pixels={"compression": "gzip"}))


def assert_clips(clips, want, make_loader):
    assert len(clips) == len(want)
    for i in {0, len(want) // 2, -1}:
        assert_same(clips[i], want[i])
    batches = list(make_loader(clips, 5, shuffle=False))
    assert len(batches) == -(-len(want) // 5)
    for i, batch in enumerate(batches):
        assert_same(batch, collate(want[5 * i : 5 * i + 5]))


@given(lengths=LENGTHS, num_steps=st.integers(1, 4), frameskip=st.integers(1, 3), cached=KEYS)
def test_steps(tmp_path, make_loader, lengths, num_steps, frameskip, cached):
    assume(max(lengths) >= num_steps * frameskip)
    columns = robot_columns(sum(lengths))
    clips = dataset_of(tmp_path, lengths, columns).clips(num_steps, frameskip, keys_to_cache=cached)
    assert_clips(clips, step_clips(lengths, columns, num_steps, frameskip), make_loader)


@given(lengths=LENGTHS, keys=KEYS, cached=KEYS, data=st.data())
def test_offsets(tmp_path, make_loader, lengths, keys, cached, data):
    steps = st.lists(st.integers(-20, 20), min_size=1, max_size=5)
    offsets = {key: data.draw(steps) for key in keys}
    columns = robot_columns(sum(lengths))
    clips = dataset_of(tmp_path, lengths, columns).clips(offsets=offsets, keys_to_cache=cached)
    assert_clips(clips, offset_clips(lengths, columns, offsets), make_loader)


def test_shapes_that_the_rules_single_out(tmp_path, make_loader):
    columns = {
        "action": noise((9, 2, 4, 3), "f4"),
        "actions": noise((9, 2)),
        "depth": noise((9, 4, 5, 1), "u2"),
        "rgba": noise((9, 4, 5, 4)),
        "stack": noise((9, 2, 4, 5, 3)),
        "grey": noise((9, 4, 3)),
        "name": np.array([b"n%d" % i for i in range(9)]),
    }
    clips = dataset_of(tmp_path, [9], columns).clips(num_steps=2, frameskip=3)
    assert_clips(clips, step_clips([9], columns, 2, 3), make_loader)


def test_which_keys_are_loaded(tmp_path):
    dataset = dataset_of(tmp_path, [4], robot_columns(4))
    assert list(dataset.clips(keys_to_load=["step", "action", "step"])[0]) == ["step", "action"]
    assert list(dataset.clips(keys_to_load="step", keys_to_cache=["action"])[0]) == ["step"]
    clip = dataset.clips(offsets={"action": range(2)}, keys_to_load=["step"])[0]
    assert list(clip) == ["step", "action", "action_is_pad"]
    assert dataset.clips()[0]["step"].shape == (1,)


def test_offsets_at_the_ends_of_int64(tmp_path):
    dataset = dataset_of(tmp_path, [4], robot_columns(4))
    clip = dataset.clips(offsets={"step": [-(2**63), 2**63 - 1]})[2]
    assert (clip["step"].tolist(), clip["step_is_pad"].tolist()) == ([0, 3], [True, True])


def test_cached_keys_are_not_read_again(tmp_path, make_loader):
    dataset = dataset_of(tmp_path, [30], robot_columns(30))
    loader = make_loader(dataset.clips(2, keys_to_cache=dataset.columns), 4)
    assert len(list(loader)) == 8
    assert loader.stats()["requests"] == 0


def test_a_trillion_clips_need_no_table(tmp_path, make_loader):
    rows = 10**12
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["ep_len"], file["ep_offset"] = [rows // 2] * 2, [0, rows // 2]
        file.create_dataset("x", (rows,), "i4", chunks=(64,), fillvalue=3)[-1] = 9
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    clips = rf.open(tmp_path / "f.h5").clips(num_steps=2)
    assert len(clips) == rows - 2
    assert clips[-1]["x"].tolist() == [3, 9]
    assert next(iter(make_loader(clips, 64, with_ids=True)))["clip_id"].max() > rows // 2
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 50 * 1024


def test_threads_share_clips(tmp_path):
    columns = robot_columns(200)
    clips = dataset_of(tmp_path, [200], columns).clips(3, 2)
    with ThreadPoolExecutor(6) as pool:
        got = list(pool.map(clips.__getitem__, range(len(clips))))
    assert_same(collate(got), collate(step_clips([200], columns, 3, 2)))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes(tmp_path, monkeypatch, method):
    columns = robot_columns(9)
    dataset_of(tmp_path, [9], columns)
    monkeypatch.chdir(tmp_path)
    clips = rf.open("f.h5").clips(2, 2, keys_to_cache=["task"])
    monkeypatch.chdir("/")
    want = step_clips([9], columns, 2, 2)
    assert_same(clips[0], want[0])
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_same(pool.apply_async(clips.__getitem__, [3]).get(60), want[3])


def test_a_pickle_does_not_open_other_episodes(tmp_path):
    saved = pickle.dumps(dataset_of(tmp_path, [4, 5], robot_columns(9)).clips())
    dataset_of(tmp_path, [5, 4], robot_columns(9))
    with pytest.raises(rf.StorageError, match="changed since it was pickled"):
        pickle.loads(saved)


@pytest.mark.parametrize(
    ("dense", "keeping_all"),
    [
        (None, ["action", "actions", "action.arm", "action/hand", "actions/base"]),
        (["reward", "actions"], ["reward", "actions"]),
        ([], []),
    ],
)
def test_dense_keys_keep_every_row(dense, keeping_all):
    names = ["action", "actions", "action.arm", "action/hand", "actions/base"]
    values = np.arange(24).reshape(12, 2)
    dataset = rf.from_arrays(
        dict.fromkeys([*names, "action_mask", "last.action", "reward"], values)
    )
    sample = dataset.clips(2, 3, dense=dense)[1]
    for name, got in sample.items():
        assert_same(got, values[1:7].reshape(2, 6) if name in keeping_all else values[[1, 4]])


def test_what_is_not_dense():
    dataset = rf.from_arrays(
        {"actions": np.arange(9), "action.map": noise((9, 4, 4, 3)), "t": ["a"] * 9}
    )
    assert dataset.clips(2)[0]["actions"].shape == (2,)
    assert dataset.clips(2, 2)[0]["action.map"].shape == (2, 3, 4, 4)
    for options in [{"num_steps": 2, "dense": ["t"]}, {"offsets": {}, "dense": ["actions"]}]:
        with pytest.raises(rf.ArgumentError, match="cannot be dense"):
            dataset.clips(**options)
