import gc
import os
import signal
import sys
import threading

import h5py
import hdf5plugin
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import (
    all_engines,
    assert_same,
    collate,
    flip_byte,
    noise,
    smallest_budget,
    step_clips,
    wait_until,
)
from tests.support.hdf5 import robot_columns, write_episodes

pytestmark = all_engines
LENGTHS = [40, 3, 55, 25]
ID_KEYS = ("clip_id", "episode_id", "row_id", "is_repeat")


@pytest.fixture(scope="module")
def columns():
    return robot_columns(sum(LENGTHS), side=64)


@pytest.fixture
def clips(tmp_path, columns):
    pixels = {"chunks": (30, 64, 68, 3), **hdf5plugin.Blosc()}
    action = {"chunks": (1, 2), "maxshape": (None, 2)}
    path = write_episodes(tmp_path / "f.h5", LENGTHS, columns, pixels=pixels, action=action)
    return rf.open(path).clips(num_steps=3, frameskip=2)


def ids_of(loader):
    return [i for batch in loader for i in batch["clip_id"].tolist()]


@pytest.mark.parametrize(("threads", "prefetch"), [(0, None), (1, 1), (3, None), (16, 40)])
def test_batches_are_the_same_however_they_are_made(clips, columns, make_loader, threads, prefetch):
    want = step_clips(LENGTHS, columns, 3, 2)
    order = ids_of(rf.Loader(clips, 1000, seed=5, with_ids=True))
    loader = make_loader(clips, 8, seed=5, threads=threads, prefetch=prefetch)
    batches = list(loader)
    assert len(batches) == len(loader) == 14
    for i, batch in enumerate(batches):
        assert_same(batch, collate([want[clip] for clip in order[8 * i : 8 * i + 8]]))
    assert loader.stats()["threads"] == threads


def test_ids_say_where_a_clip_is_from(clips, make_loader):
    starts = np.cumsum([0, *LENGTHS])
    for batch in make_loader(clips, 16, with_ids=True):
        assert_same(batch["step"][:, 0], starts[batch["episode_id"]] + batch["row_id"])
        assert_same(
            {k: v for k, v in batch.items() if k not in ID_KEYS}, clips.read(batch["clip_id"])
        )


def test_each_pass_is_the_next_epoch_or_the_one_set(clips, make_loader):
    loader = make_loader(clips, 8, with_ids=True)
    epochs = [ids_of(loader) for _ in range(4)]
    assert all(sorted(ids) == list(range(len(clips))) for ids in epochs)
    assert len({tuple(ids) for ids in epochs}) == 4
    assert ids_of(make_loader(clips, 8, seed=1, with_ids=True)) not in epochs

    loader.set_epoch(1)
    abandoned = iter(loader)
    assert next(abandoned)["clip_id"].tolist() == epochs[1][:8]
    assert ids_of(loader) == epochs[2]
    with pytest.raises(rf.StateError, match="newer pass"):
        next(abandoned)

    running = iter(loader)
    loader.set_epoch(0)
    assert ids_of(running) == epochs[3]
    assert ids_of(loader) == epochs[0]


@pytest.mark.parametrize("world_size", [2, 4, 200])
def test_ranks_deal_out_one_order(clips, make_loader, world_size):
    order = ids_of(make_loader(clips, 8, with_ids=True))
    share = -(-len(order) // world_size)
    for rank in {0, 1, world_size - 1}:
        options = {"rank": rank, "world_size": world_size, "with_ids": True}
        own = order[rank::world_size]
        assert ids_of(make_loader(clips, 8, even=False, **options)) == own
        assert ids_of(make_loader(clips, 8, **options)) == (order * 2)[rank::world_size][:share]
        repeats = np.concatenate([b["is_repeat"] for b in make_loader(clips, 8, **options)])
        assert repeats.tolist() == [i >= len(own) for i in range(share)]
        if len(order) < 8 * world_size:
            continue
        whole = make_loader(clips, 8, drop_last=True, **options)
        assert len(whole) == len(order) // world_size // 8
        assert ids_of(whole) == own[: 8 * len(whole)]


def test_a_dataset_gives_plain_rows(clips, columns, make_loader):
    batch = next(iter(make_loader(clips.dataset, 4, shuffle=False)))
    assert_same(batch["pixels"], columns["pixels"][:4].transpose(0, 3, 1, 2))
    assert batch["task"] == columns["task"][:4].tolist()


def test_arrays_are_the_callers_own(clips, make_loader):
    with make_loader(clips, 8, shuffle=False) as loader:
        batches = iter(loader)
        pixels = next(batches)["pixels"]
        assert pixels.flags.c_contiguous
        assert pixels.ctypes.data % 64 == 0
        view, want = pixels[1:], pixels[1:].copy()
        del pixels
        for batch in batches:
            batch["pixels"][...] = 0
    with pytest.raises(rf.StateError, match="closed"):
        iter(loader)
    del loader, batches
    gc.collect()
    assert_same(view, want)
    assert_same(np.from_dlpack(view), want)


def test_large_batches_of_frames(tmp_path, make_loader):
    """Large enough to be written past the caches."""
    pixels = noise((40, 224, 224, 3))
    path = write_episodes(tmp_path / "f.h5", [40], {"pixels": pixels})
    for batch in make_loader(rf.open(path).clips(4, 2), 20, with_ids=True):
        rows = batch["row_id"][:, None] + [0, 2, 4, 6]
        assert_same(batch["pixels"], pixels[rows].transpose(0, 1, 4, 2, 3))


def test_a_shared_row_is_decoded_once(clips, make_loader):
    frames = clips.dataset.clips(3, 2, keys_to_load=["pixels"])
    loader = make_loader(frames, 10, shuffle=False, threads=0, prefetch=1)
    next(iter(loader))
    assert (loader.stats()["rows_written"], loader.stats()["rows_decoded"]) == (30, 14)


def test_a_small_compressed_column_is_inflated_once(tmp_path):
    x = {"x": np.random.default_rng(0).random((20_000, 4))}
    path = write_episodes(tmp_path / "f.h5", [20_000], x, x={"compression": "gzip"})
    loader = rf.Loader(rf.open(path), 32, threads=0, prefetch=1, memory="64MiB", with_ids=True)
    for batch in loader:
        assert_same(batch["x"], x["x"][batch["row_id"]])
    assert loader.stats()["bytes_read"] < 1.5 * path.stat().st_size


def test_the_budget(clips):
    least = smallest_budget(clips, 64, threads=1)
    with pytest.raises(rf.BudgetError, match=f"of {least - 1} bytes is too small"):
        rf.Loader(clips, 64, memory=least - 1)
    assert len(list(rf.Loader(clips, 64, memory=least))) == 2
    for size, budget in [("1GiB", 2**30), ("1.5 GB", 15 * 10**8), ("64m", 2**26)]:
        assert rf.Loader(clips, memory=size).stats()["memory_budget"] == budget


def test_values_larger_than_expected(tmp_path):
    """They push younger batches out of the budget, and fail only if one batch does not fit."""
    values = [noise(3 << 20, seed=i) for i in range(12)]
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["pad"] = noise((12, 4 << 20))
        array = file.create_dataset("x", (12,), h5py.vlen_dtype(np.uint8))
        for i, value in enumerate(values):
            array[i] = value
    dataset = rf.open(tmp_path / "f.h5")
    batches = rf.Loader(dataset, shuffle=False, memory="20MiB", prefetch=8)
    assert [batch["x"][0] for batch in batches] == [value.tobytes() for value in values]
    alone = dataset.clips(keys_to_load=["x"])
    with pytest.raises(rf.BudgetError, match=r"column 'x'.*needs at least \d+ bytes"):
        list(rf.Loader(alone, memory=smallest_budget(alone)))


def test_an_error_comes_at_its_batch_and_skips_nothing(tmp_path, make_loader):
    storage = {"chunks": (1,), "fletcher32": True}
    path = write_episodes(tmp_path / "f.h5", [10, 30], {"x": np.arange(40)}, x=storage)
    with h5py.File(path) as file:
        offset = file["x"].id.get_chunk_info(23).byte_offset
    flip_byte(path, offset)
    batches = iter(make_loader(rf.open(path), 4, shuffle=False))
    assert [next(batches)["x"][0] for _ in range(5)] == [0, 4, 8, 12, 16]
    for _ in range(2):
        with pytest.raises(rf.CorruptError, match=f"^{path}: column 'x', episode 1, row 13: "):
            next(batches)
    flip_byte(path, offset)
    assert np.concatenate([batch["x"] for batch in batches]).tolist() == list(range(20, 40))


@pytest.fixture(scope="module")
def slow_file(tmp_path_factory):
    """Each row costs the inflating of 16 MiB. Deflate's stream is the same for all."""
    path = tmp_path_factory.mktemp("slow") / "f.h5"
    shape = (2048, 64, 128, 1)
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (2048 * 1000, *shape[1:]), "u1", chunks=shape, compression=1)
        x[:2048] = 1
        _, chunk = x.id.read_direct_chunk((0, 0, 0, 0))
        for i in range(1, 1000):
            x.id.write_direct_chunk((2048 * i, 0, 0, 0), chunk)
    return path


@pytest.mark.parametrize("threads", [0, 1])
def test_ctrl_c_interrupts_a_waiting_next(slow_file, make_loader, threads):
    loader = make_loader(rf.open(slow_file), 4096, threads=threads, prefetch=1)
    batches = iter(loader)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        """That this gets to run also shows that the GIL is released."""
        main = threading.main_thread().ident
        wait_until(lambda: sys._current_frames()[main].f_globals["__name__"] == "reelfeed._loader")
        os.kill(os.getpid(), signal.SIGINT)

    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            next(batches)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert loader.stats()["batches"] == 0


def test_a_forked_child_is_refused_the_loader_but_can_make_its_own(clips, make_loader):
    loader = make_loader(clips, 8, with_ids=True)
    batches = iter(loader)
    first = next(batches)
    child = os.fork()
    if not child:
        status = 1
        try:
            signal.alarm(60)
            with pytest.raises(rf.StateError, match="fork"):
                next(batches)
            assert_same(next(iter(make_loader(clips, 8, with_ids=True))), first)
            del loader, batches, first
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert len(list(batches)) == 13


def test_closing_leaves_no_thread_or_descriptor(clips, make_loader):
    def counts():
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    before = counts()
    with make_loader(clips, 8, threads=4) as loader:
        next(iter(loader))
        assert counts()[0] >= before[0] + 4
    wait_until(lambda: counts()[0] <= before[0])  # a joined thread stays listed for a moment
    assert counts()[1] <= before[1]
