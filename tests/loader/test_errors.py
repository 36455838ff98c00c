import os

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.hdf5 import robot_columns, write_episodes


@pytest.fixture
def path(tmp_path):
    return write_episodes(tmp_path / "f.h5", [9, 12], robot_columns(21))


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        rf.open(tmp_path / "nope.h5")
    assert isinstance(error.value, rf.Error)
    assert str(error.value) == f"{tmp_path}/nope.h5: No such file or directory"


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("kept", [10, 40, 2000, -1])
def test_a_truncated_file(tmp_path, libver, kept):
    path = write_episodes(tmp_path / "f.h5", [9], robot_columns(9), libver)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(rf.TruncatedError, match=f"^{path}: .*truncated"):
        rf.open(path)


@pytest.mark.parametrize("content", [b"", b"hello", b"\x89PNG" + bytes(5000)])
def test_a_foreign_file(tmp_path, content):
    (tmp_path / "f.h5").write_bytes(content)
    with pytest.raises(rf.FormatError, match=f"^{tmp_path}/f.h5: not an HDF5 file, .*a video, or"):
        rf.open(tmp_path / "f.h5")


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(rf.FormatError, match="not a regular file"):
        rf.open(tmp_path / "pipe")
    with pytest.raises(rf.FormatError, match="holds no dataset"):
        rf.open(tmp_path)
    with pytest.raises(rf.UnsupportedError, match="az:// cannot be read"):
        rf.open("az://bucket/f.h5")


def test_folders_and_home(path, monkeypatch):
    (path.parent / "._f.h5").touch()
    monkeypatch.setenv("HOME", str(path.parent))
    for name in (f"{path.parent}/", "~/f.h5", "~", bytes(path)):
        assert rf.open(name).path == str(path)
    (path.parent / "g.hdf5").touch()
    with pytest.raises(rf.FormatError, match="2 HDF5 files"):
        rf.open(path.parent)


@pytest.mark.parametrize(
    "ask",
    [
        lambda dataset: dataset.episode(0, ["pixel"]),
        lambda dataset: dataset.clips(keys_to_load=["pixel"]),
        lambda dataset: dataset.clips(keys_to_cache=["pixel"]),
        lambda dataset: dataset.clips(offsets={"pixel": [0]}),
        lambda dataset: rf.open(dataset.path, columns=["pixel"]),
    ],
)
def test_an_unknown_key_lists_the_real_ones(path, ask):
    with pytest.raises(KeyError) as error:
        ask(rf.open(path))
    assert isinstance(error.value, rf.Error)
    real = "(did you mean 'pixels'?); the choices are: action, pixels, step, task"
    assert str(error.value) == f"{path}: no column 'pixel' {real}"


def test_clips_longer_than_every_episode(path):
    with pytest.raises(rf.ArgumentError, match=r"spans 20 rows.*longest episode has 12"):
        rf.open(path).clips(num_steps=4, frameskip=5)


def test_indexes_out_of_range(path):
    dataset = rf.open(path)
    with pytest.raises(IndexError, match="no episode 2; there are 2"):
        dataset.episode(2)
    with pytest.raises(rf.OutOfRangeError, match="no clip -22; there are 21"):
        dataset.clips()[-22]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_steps": 0}, "num_steps must be at least 1"),
        ({"frameskip": 1.5}, "frameskip must be an integer"),
        ({"num_steps": 2, "offsets": {"step": [0]}}, "not both"),
        ({"offsets": {"step": []}}, "'step': the offsets are empty"),
        ({"offsets": {"step": [0.1]}}, "0.1 is no whole number of rows"),
        ({"keys_to_load": []}, "keys_to_load is empty"),
    ],
)
def test_wrong_clip_options(path, options, cause):
    with pytest.raises(rf.ArgumentError, match=cause):
        rf.open(path).clips(**options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"rank": 2, "world_size": 2}, "rank 2 is not below"),
        ({"memory": "lots"}, "'lots' is not a size"),
        ({"shuffle": "no"}, "True or False"),
        ({"threads": 10**6}, "threads"),
    ],
)
def test_wrong_loader_options(path, options, cause):
    with pytest.raises(rf.ArgumentError, match=cause):
        rf.Loader(rf.open(path), **options)


def test_keys_that_would_collide(tmp_path):
    columns = dict.fromkeys(["x", "x_is_pad", "row_id"], np.arange(3))
    dataset = rf.open(write_episodes(tmp_path / "f.h5", [3], columns))
    with pytest.raises(rf.ArgumentError, match="'x_is_pad' would be given twice"):
        dataset.clips(offsets={"x": [0]})
    with pytest.raises(rf.ArgumentError, match="adds the key 'row_id'"):
        rf.Loader(dataset, with_ids=True)


def test_a_file_that_shrinks_under_a_loader(path, make_loader):
    batches = iter(make_loader(rf.open(path), 2, threads=0, prefetch=1))
    next(batches)
    os.truncate(path, 100)
    with pytest.raises(rf.TruncatedError, match="truncated while in use"):
        list(batches)


def test_a_file_that_a_writer_may_replace_stays_as_it_was(path, make_loader):
    dataset = rf.open(path)
    write_episodes(path.with_name("g.h5"), [9, 12], {"step": np.zeros(21, int)}).replace(path)
    assert_same(next(iter(make_loader(dataset, 21, shuffle=False)))["step"], np.arange(21))


def test_another_file_that_is_replaced(tmp_path, make_loader):
    for name in ("a.npz", "b.npz"):
        np.savez(tmp_path / name, step=np.arange(21))
    dataset = rf.open(tmp_path / "a.npz")
    (tmp_path / "b.npz").replace(tmp_path / "a.npz")
    with pytest.raises(rf.StorageError, match="replaced while in use"):
        list(make_loader(dataset))


def test_a_file_may_grow(path, make_loader):
    dataset = rf.open(path)
    with path.open("ab") as file:
        file.write(bytes(5000))
    assert_same(next(iter(make_loader(dataset, 21, shuffle=False)))["step"], np.arange(21))


def test_names_cannot_drive_the_terminal(tmp_path):
    dataset = rf.open(write_episodes(tmp_path / "f.h5", [1], {"a\x1b[2Jb": np.zeros(1)}))
    with pytest.raises(rf.UnknownKeyError, match=r"are: a\?\[2Jb$"):
        dataset.episode(0, ["x"])
