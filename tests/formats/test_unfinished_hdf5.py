"""HDF5 files that a writer holds open, or that one has left behind."""

import multiprocessing
import shutil

import h5py
import hdf5plugin
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise

ROWS = 7


def pixels_of(episode):
    return noise((ROWS, 40), seed=episode)


def begin(path, swmr=True):
    """As stable-worldmodel's recorder has done it."""
    file = h5py.File(path, "w", libver="latest")
    file.create_dataset(
        "x", (0, 40), "u1", maxshape=(None, 40), chunks=(20, 40), **hdf5plugin.Blosc()
    )
    for name in ("ep_len", "ep_offset"):
        file.create_dataset(name, (0,), "i8", maxshape=(None,))
    if swmr:
        file.swmr_mode = True
    return file


def steps_of(file, episode):
    """Writes the episode, and stops after each call."""
    first = episode * ROWS
    for name, at, values in [
        ("x", first, pixels_of(episode)),
        ("ep_len", episode, [ROWS]),
        ("ep_offset", episode, [first]),
    ]:
        yield file[name].resize(at + len(values), 0)
        file[name][at:] = values
        yield


def add(file, episode):
    for _ in steps_of(file, episode):
        file.flush()


def assert_has(dataset, count, make_loader=rf.Loader):
    assert dataset.lengths.tolist() == [ROWS] * count
    (batch,) = make_loader(dataset, count * ROWS, shuffle=False)
    assert_same(batch["x"], np.concatenate([pixels_of(e) for e in range(count)]))


@pytest.mark.parametrize("swmr", [True, False])
def test_at_each_step_of_a_writer(tmp_path, swmr, make_loader):
    """A copy is what a crash would leave."""
    with begin(tmp_path / "a.h5", swmr) as file:
        add(file, 0)
        for episode in range(1, 4):
            for step, _ in enumerate(steps_of(file, episode)):
                file.flush()
                for path in (tmp_path / "a.h5", shutil.copy(tmp_path / "a.h5", tmp_path / "b.h5")):
                    assert_has(rf.open(path), episode + (step == 5), make_loader)


def test_a_chunk_that_the_writer_moves_after_the_opening(tmp_path, make_loader):
    with begin(tmp_path / "a.h5") as file:
        add(file, 0)
        dataset = rf.open(tmp_path / "a.h5")
        for episode in range(1, 30):
            add(file, episode)
        assert_has(dataset, 1, make_loader)
        assert_same(dataset.episode(0)["x"], pixels_of(0))


def test_episodes_whose_rows_have_not_come(tmp_path):
    with begin(tmp_path / "a.h5") as file:
        for episode in range(4):
            add(file, episode)
        file["x"].resize(2 * ROWS, 0)
        file.flush()
        assert_has(rf.open(tmp_path / "a.h5"), 2)


def record(path, has_begun, count):
    with begin(path) as file:
        for episode in range(count):
            add(file, episode)
            has_begun.set()


def test_beside_a_running_writer_and_after_its_kill(tmp_path):
    context, path = multiprocessing.get_context("spawn"), tmp_path / "a.h5"
    has_begun = context.Event()
    writer = context.Process(target=record, args=(path, has_begun, 10**5))
    writer.start()
    try:
        assert has_begun.wait(60)
        for _ in range(40):
            dataset = rf.open(path)
            last = len(dataset.lengths) - 1
            assert_same(dataset.episode(last)["x"], pixels_of(last))
    finally:
        writer.kill()
        writer.join()
    dataset = rf.open(path)
    assert_has(dataset, max(len(dataset.lengths), last + 1))


def test_a_writer_that_never_flushed(tmp_path):
    with begin(tmp_path / "a.h5", swmr=False) as file:
        list(steps_of(file, 0))
        with pytest.raises(rf.CorruptError, match="its writer has not closed it"):
            rf.open(tmp_path / "a.h5")
