import pickle

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.orders import fresh_ids, ids, loader_of, ranks_of, take, write_rows

LENGTHS = [7, 3, 12, 5, 9, 4, 8, 6, 11, 10]
EPISODE_OF_ROW = np.repeat(np.arange(len(LENGTHS)), LENGTHS)


@pytest.fixture
def dataset(tmp_path):
    return write_rows(tmp_path / "rows.h5", LENGTHS)


def rows_of(batches):
    return [
        int(row) for batch in batches for row in batch["row"].reshape(len(batch["row"]), -1)[:, 0]
    ]


def all_rows(clips):
    return rows_of([clips.read(range(len(clips)))])


def test_selected_episodes(dataset, make_loader):
    chosen = dataset.select([4, 0, 4, -1])
    rows = np.concatenate([np.flatnonzero(e == EPISODE_OF_ROW) for e in (4, 0, 4, 9)]).tolist()
    assert chosen.lengths.tolist() == [9, 7, 9, 10]
    assert rows_of(make_loader(chosen, 8, shuffle=False)) == rows
    assert all_rows(pickle.loads(pickle.dumps(chosen)).clips(keys_to_cache=["row"])) == rows
    assert dataset.select(dataset.lengths > 9).lengths.tolist() == [12, 11, 10]
    assert chosen.select([1]).episode(0)["row"].tolist() == list(range(7))


def test_selected_clips(dataset, make_loader):
    clips = dataset.clips(3)
    starts = np.array(all_rows(clips))
    assert all_rows(clips.select([9, 2, 2, -1])) == starts[[9, 2, 2, -1]].tolist()
    odd = pickle.loads(pickle.dumps(clips.select(starts % 2 == 1)))
    assert sorted(rows_of(make_loader(odd, 4))) == starts[starts % 2 == 1].tolist()
    assert all_rows(odd.select([1, 0])) == starts[starts % 2 == 1][[1, 0]].tolist()


@one_engine
def test_splits(dataset):
    clips = dataset.clips(2)
    parts = [all_rows(part) for part in clips.split([0.7, 0.2, 0.1], seed=3)]
    episodes = [set(EPISODE_OF_ROW[rows]) for rows in parts]
    assert [len(part) for part in episodes] == [7, 2, 1]
    assert sorted(np.concatenate(parts)) == all_rows(clips)
    assert parts == [all_rows(part.clips(2)) for part in dataset.split([7, 2, 1], seed=3)]
    assert parts != [all_rows(part) for part in clips.split([7, 2, 1], seed=4)]
    by_clip = [all_rows(part) for part in clips.split([4, 1], by="clip")]
    assert [len(part) for part in by_clip] == [52, 13]
    assert sorted(np.concatenate(by_clip)) == all_rows(clips)


@one_engine
def test_weights(dataset):
    weights = np.array([1, 5, 0, 2, 1, 0.5, 1, 0, 3, 1])
    loader = loader_of(dataset.clips(1).weighted(weights, epoch_length=1000), 100)
    first, second = rows_of(loader), rows_of(loader)
    assert len(first) == 1000
    assert first != second
    expected = 2000 * weights[EPISODE_OF_ROW] / (weights @ LENGTHS)
    counts = np.bincount(first + second)
    assert abs(counts - expected).max() < 2
    assert not counts[expected == 0].any()


class Sampler:
    def __init__(self, length):
        self.length, self.epoch = length, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return self.length

    def __iter__(self):
        return iter(np.random.default_rng(self.epoch).integers(0, sum(LENGTHS), self.length))


def drawn(epoch, length):
    return np.random.default_rng(epoch).integers(0, sum(LENGTHS), length).tolist()


@pytest.mark.parametrize("threads", [0, 2])
def test_a_sampler_gives_each_epoch(dataset, make_loader, threads):
    loader = make_loader(dataset, 8, sampler=Sampler(30), threads=threads)
    assert len(loader) == 4
    assert [rows_of(loader) for _ in range(3)] == [drawn(epoch, 30) for epoch in range(3)]
    endless = loader_of(dataset, 10, sampler=Sampler(30), threads=threads, endless=True)
    assert ids(take(endless, 6)) == drawn(0, 30) + drawn(1, 30)


@one_engine
def test_a_sampler_s_failures_reach_the_caller(dataset):
    class Broken(Sampler):
        def __iter__(self):
            if self.epoch:
                raise ZeroDivisionError
            return super().__iter__()

    loader = loader_of(dataset, 4, sampler=Broken(8), threads=2)
    assert ids(loader) == drawn(0, 8)
    with pytest.raises(ZeroDivisionError):
        list(loader)
    with pytest.raises(rf.OutOfRangeError, match="no clip 75"):
        list(loader_of(dataset, 4, sampler=[0, 75]))


@one_engine
@pytest.mark.parametrize(
    ("partition", "later"), [("round_robin", 3), ("contiguous", 2), ("hash", 2)]
)
@pytest.mark.parametrize(
    "choose",
    [
        lambda clips: (clips.select(range(60, 0, -1)), {}),
        lambda clips: (clips.weighted(range(10), 90), {}),
        lambda clips: (clips, {"sampler": Sampler(100)}),
    ],
    ids=["selected", "weighted", "sampled"],
)
def test_resuming(dataset, choose, partition, later):
    clips, options = choose(dataset.clips(1))
    whole = loader_of(clips, 5, **options)
    whole.set_epoch(2)
    stopped, batches = ranks_of(clips, 5, 2, partition=partition, **options), []
    for rank in stopped:
        rank.set_epoch(2)
        batches += take(rank, 3)
    for rank in ranks_of(clips, 5, later, partition=partition, **options):
        rank.load_state_dict(stopped[0].state_dict())
        batches += rank
    assert sorted(fresh_ids(batches)) == sorted(ids(whole))


@one_engine
def test_a_state_fits_only_its_own_subset(dataset):
    clips = dataset.clips(1)
    for one, other in [
        (clips.select([1, 2]), clips.select([2, 1])),
        (clips.weighted(range(10)), clips.weighted(range(1, 11))),
        (dataset.select([0, 1]), dataset.select([1, 0])),
    ]:
        with pytest.raises(rf.ArgumentError, match="does not fit"):
            loader_of(other, 1).load_state_dict(loader_of(one, 1).state_dict())


@one_engine
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dataset: dataset.select([10]), "episode 10"),
        (lambda dataset: dataset.select([True, False]), "mask"),
        (lambda dataset: dataset.clips(1).select([]), "no clips"),
        (lambda dataset: dataset.clips(1).select([0.5]), "clip"),
        (lambda dataset: dataset.clips(1).weighted([1, 2]), "10 episodes"),
        (lambda dataset: dataset.clips(1).weighted([-1] + [1] * 9), "below 0"),
        (lambda dataset: dataset.split([0, 0]), "not all 0"),
    ],
)
def test_refusals(dataset, call, message):
    with pytest.raises(rf.Error, match=message):
        call(dataset)
