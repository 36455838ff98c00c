import json
import os
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.media import write_video
from tests.support.orders import fresh_ids, ids, loader_of, ranks_of, take, write_rows

CLIPS = 123
ORDERS = [
    {},
    {"shuffle": False},
    {"shuffle": "grouped"},
    {"shuffle": "block"},
    {"partition": "hash"},
]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("rows") / "rows.h5", [40, 3, 55, 25])


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("drop_last", [False, True])
def test_restoring_after_every_batch_changes_no_byte(rows, make_loader, order, drop_last):
    def make():
        options = {"seed": 2**64 - 1, "drop_last": drop_last, "with_ids": True, **order}
        return make_loader(rows, 9, rank=1, world_size=2, **options)

    unbroken, state = make(), saved(make())
    for want in [batch for _ in range(3) for batch in unbroken]:
        loader = make()
        loader.load_state_dict(state)
        assert saved(loader) | {"time": 0} == state | {"time": 0}
        assert_same(next(iter(loader)), want)
        state = saved(loader)


@one_engine
@given(st.data(), st.sampled_from([True, False, "grouped", rf.BlockShuffle(9)]), st.booleans())
def test_any_ranks_state_resumes_on_any_ranks_and_batches(rows, data, shuffle, even):
    state, seen = None, []
    while state is None or state["position"] < CLIPS:
        size, world_size = data.draw(st.integers(1, 12)), data.draw(st.integers(1, 5))
        loaders = ranks_of(rows, size, world_size, shuffle=shuffle, even=even)
        steps = data.draw(st.integers(1, 20))
        for loader in loaders:
            if state:
                loader.load_state_dict(state)
            seen += fresh_ids(batch for _, batch in zip(range(steps), loader, strict=False))
        state = saved(loaders[data.draw(st.integers(0, world_size - 1)) if even else 0])
    assert sorted(seen) == list(range(CLIPS))


def test_set_epoch_keeps_a_restored_position_only_in_its_epoch(rows):
    loader, other = loader_of(rows, 10), loader_of(rows, 10)
    epochs = [ids(loader) for _ in range(3)]
    at_the_end = saved(loader)
    loader.set_epoch(1)
    assert (saved(loader)["epoch"], saved(loader)["position"]) == (1, 0)
    take(loader, 4)
    for state, epoch, want in [
        (saved(loader), 1, epochs[1][40:]),
        (saved(loader), 2, epochs[2]),
        (at_the_end, 2, []),
    ]:
        other.load_state_dict(state)
        other.set_epoch(epoch)
        assert ids(other) == want


def test_restoring_and_resetting_in_the_middle_of_a_pass(rows, make_loader):
    loader = make_loader(rows, 10, with_ids=True)
    loader.set_epoch(5)
    batches = iter(loader)
    head, state, then = take(batches, 2), saved(loader), take(batches, 3)
    loader.load_state_dict(state)
    assert ids(take(batches, 3)) == ids(then)
    loader.reset()
    assert ids(loader)[:50] == ids(head + then)


@pytest.mark.parametrize("order", ORDERS)
def test_endless_and_seek(rows, order):
    def make(**options):
        return loader_of(rows, 9, rank=1, world_size=2, **order, **options)

    by_epochs, endless = make(), make(endless=True)
    want = [batch for _ in range(4) for batch in by_epochs]
    assert ids(take(endless, len(want))) == ids(want)
    for step in (0, 3, 7, 8, 20):
        endless.seek(2 * len(ids(want[:step])))
        assert ids(take(endless, 8)) == ids(want[step : step + 8])


def test_a_state_survives_a_move_but_nothing_that_changes_the_batches(tmp_path, rows):
    def refusal(state, source=rows, **options):
        with pytest.raises(rf.Error) as caught:
            loader_of(source, 4, **options).load_state_dict(state)
        return str(caught.value)

    state = saved(loader_of(rows, 4))
    loader_of(rf.open(shutil.copy(rows.path, tmp_path / "moved.h5")), 4).load_state_dict(state)
    assert refusal(state, seed=1).endswith("fit this loader: seed was 0 and is 1")
    assert 'shuffle was "exact" and is "none"' in refusal(state, shuffle=False)
    assert "clips was 123 and is 119" in refusal(state, rows.clips(2))
    assert "keys_and_windows" in refusal(state, rows.clips(offsets={"row": [0, 1]}))
    assert "episode_lengths" in refusal(state, write_rows(tmp_path / "b.h5", [41, 2, 55, 25]))
    assert "version 3" in refusal(state | {"version": 3})
    assert "damaged" in refusal(state | {"position": 999})
    assert "not the state" in refusal({})
    state = saved(loader_of(rows, 4, partition="hash", world_size=2))
    assert "world_size was 2 and is 3" in refusal(state, partition="hash", world_size=3)
    assert "partition_options" in refusal(state, partition=rf.Hash(2, 1), world_size=2)


def test_checkpoints(tmp_path, rows):
    path = tmp_path / "run" / "state.json"
    path.parent.mkdir()
    loader, other = (loader_of(rows, 8, checkpoint_path=path, checkpoint_interval=20) for _ in "ab")
    assert not loader.load_checkpoint()
    path.parent.rmdir()
    batches = iter(loader)
    seen = take(batches, 2)
    with pytest.raises(rf.NotFoundError, match=r"state\.json"):
        next(batches)
    path.parent.mkdir()
    seen += take(batches, 4)
    assert (json.loads(path.read_text())["position"], loader.stats()["checkpoints"]) == (40, 2)
    assert other.load_checkpoint()
    assert sorted(ids(seen[:5]) + ids(other)) == list(range(CLIPS))
    assert list(path.parent.iterdir()) == [path]


@one_engine
@pytest.mark.parametrize("place", ["nowhere/state.json", "folder", "file/state.json"])
def test_a_checkpoint_that_cannot_be_written_is_refused_at_once(tmp_path, rows, place):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(rf.StorageError, match="checkpoint_path"):
        loader_of(rows, 8, checkpoint_path=tmp_path / place)


def state_fits(saver, other):
    try:
        loader_of(other, 2).load_state_dict(saved(loader_of(saver, 2)))
    except rf.ArgumentError as error:
        assert "does not fit" in str(error)  # noqa: PT017
        return False
    return True


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_a_state_knows_its_episodes_from_equally_long_ones(tmp_path):
    def write(name, first):
        greys = (first + np.arange(400) // 4 * 2).astype("u1")
        pixels = np.broadcast_to(greys[:, None, None, None], (400, 16, 16, 3))
        columns = {"x": first + np.arange(400, dtype="f4")[:, None], "pixels": pixels}
        return rf.open(write_episodes(tmp_path / name, [4] * 100, columns))

    a, b = write("a.h5", 0), write("b.h5", 30)
    swapped = [0, 2, 1, *range(3, 100)]
    assert not state_fits(a, b)
    assert not state_fits(a, a.select(swapped))
    assert not state_fits(a.split([1, 1], 0)[0], a.split([1, 1], 1)[0])
    assert not state_fits(rf.open(a.path, episodes=[1]), rf.open(a.path, episodes=[2]))
    assert not state_fits(rf.concat([a, b]), rf.concat([b, a]))
    assert not state_fits(*(rf.mix([x.clips(), y.clips()]) for x, y in [(a, b), (b, a)]))
    assert not state_fits(*(own.clips(keys_to_load=["pixels"]) for own in (a, b)))

    assert state_fits(a.select([1, 5]), rf.open(a.path, episodes=[1, 5]))
    assert state_fits(a, rf.concat([a.select(range(40)), a.select(range(40, 100))]))
    os.utime(shutil.copy(a.path, tmp_path / "copy.h5"), (0, 0))
    assert state_fits(a, rf.open(tmp_path / "copy.h5"))
    rf.convert(a, tmp_path / "lossy", "folder")
    assert state_fits(a, rf.open(tmp_path / "lossy"))


def test_a_state_knows_its_videos(tmp_path):
    for name, grey in [("a", 40), ("b", 40), ("c", 90)]:
        write_video(tmp_path / f"{name}.mp4", np.full((4, 16, 16, 3), grey, "u1"))
    a, b, c = (rf.open(tmp_path / f"{name}.mp4") for name in "abc")
    assert (state_fits(a, b), state_fits(a, c)) == (True, False)


def test_a_state_can_be_saved_though_the_data_cannot_be_read(tmp_path):
    dataset = write_rows(tmp_path / "a.h5", [5000, 5000])
    loader = loader_of(dataset, 4)
    loader.seek(8)
    whole = shutil.copy(dataset.path, tmp_path / "whole.h5")
    os.truncate(dataset.path, 100)
    other = loader_of(rf.open(whole), 4)
    other.load_state_dict(saved(loader))
    assert saved(other)["position"] == 8


@one_engine
def test_a_state_of_version_1_from_before_actions_were_dense():
    state = {"format": "reelfeed.loader", "version": 1, "epoch": 2, "position": 4, "seed": 0}
    state |= {"rank": 0, "world_size": 1, "batch_size": 2, "lanes": 0}
    state["fingerprint"] = {
        "episodes": 1,
        "clips": 15,
        "episode_lengths": "adb42e58e593f6ae",
        "keys_and_windows": "d5b2354deeaaecee",
        "shuffle": "exact",
        "run_length": 0,
        "partition": "round_robin",
        "partition_options": "0000000000000000",
        "adaptive": False,
    }
    dataset = rf.from_arrays({"actions": np.zeros((20, 2), "f4")})
    with pytest.raises(rf.ArgumentError, match=r"dense=\[\]"):
        loader_of(dataset.clips(2, 3), 2).load_state_dict(state)
    loader, whole = (loader_of(dataset.clips(2, 3, dense=[]), 2) for _ in "ab")
    loader.load_state_dict(state)
    whole.set_epoch(2)
    assert ids(loader) == ids(whole)[4:]


def test_a_trillion_clips(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (10**12,), "u1", chunks=(10**6,))
    for order in ORDERS:
        loader = loader_of(rf.open(tmp_path / "a.h5"), 64, rank=5, world_size=8, **order)
        loader.seek(10**12 - 8 * 100)
        assert [len(set(ids([batch]))) for batch in loader] == [64, 36]


def test_the_statistics_count_what_the_consumer_waited_for(rows):
    """With no threads it waits for all. test_loader.c has the verdicts, for times that it sets."""
    assert "No batch" in loader_of(rows, 4).stats()["bottleneck"]
    loader = loader_of(rows, 4, prefetch=1)
    list(loader)
    stats = loader.stats()
    assert (stats["prefetch_hits"], stats["prefetch_misses"]) == (0, len(loader))
    stages = [stats[f"wait_{stage}_seconds"] for stage in ("plan", "read", "decode", "memory")]
    assert 0 < sum(stages) <= stats["wait_seconds"] * 1.001
    assert stats["mean_load_seconds"] > 0
