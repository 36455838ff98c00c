import itertools
import json
import threading
import time
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from reelfeed.distributed import Coordinator
from tests.support.checks import one_engine
from tests.support.media import moving
from tests.support.orders import fresh_ids, ids, loader_of, ranks_of, take, write_rows

pytestmark = one_engine
KINDS = ["round_robin", "contiguous", "hash", "stratified", "by episode", "range", "custom"]
episode_lengths = st.lists(st.integers(0, 40), min_size=1, max_size=5).filter(sum)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("rows") / "rows.h5", [40, 3, 55, 25])


def draw_partition(draw, kind, lengths, world_size, is_base=False):
    if kind == "hash":
        counts = (
            st.integers(1, 9).map(world_size.__mul__) if is_base else st.integers(world_size, 99)
        )
        return rf.Hash(draw(st.none() | counts), draw(st.integers(0, 9)))
    if kind == "range":
        cuts = draw(st.tuples(*[st.integers(0, sum(lengths))] * (world_size - 1)))
        return rf.Range(draw(st.permutations(list(pairwise([0, *sorted(cuts), sum(lengths)])))))
    return {
        "stratified": rf.Stratified("label"),
        "by episode": rf.Stratified(["ab"[n % 2] for n in lengths]),
        "custom": rf.Custom(lambda clips, ranks: clips * clips % ranks),
    }.get(kind, kind)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=50)
@given(st.data(), episode_lengths, st.integers(1, 7), st.integers(1, 9), st.booleans())
def test_shards_are_disjoint_and_complete(tmp_path, kind, data, lengths, world_size, size, shuffle):
    dataset, count = write_rows(tmp_path / "rows.h5", lengths), sum(lengths)
    partition = draw_partition(data.draw, kind, lengths, world_size)

    def epoch(**options):
        loaders = ranks_of(
            dataset, size, world_size, partition=partition, shuffle=shuffle, **options
        )
        batches = [list(loader) for loader in loaders]
        assert [len(own) for own in batches] == [len(loader) for loader in loaders]
        return batches, [loader.stats() for loader in loaders]

    shards = [ids(own) for own in epoch(even=False)[0]]
    assert sorted(clip for shard in shards for clip in shard) == list(range(count))
    assert shuffle or all(shard == sorted(shard) for shard in shards)

    padded, stats = epoch()
    assert [fresh_ids(own) for own in padded] == shards
    assert {len(ids(own)) for own in padded} == {max(map(len, shards))}
    assert sum(s["samples"] - s["samples_repeated"] for s in stats) == count

    if kept := min(map(len, shards)) // size * size:
        cut, stats = epoch(drop_last=True)
        assert [ids(own) for own in cut] == [shard[:kept] for shard in shards]
        assert sum(s["samples"] + s["samples_dropped"] for s in stats) == count
    else:
        with pytest.raises(rf.ArgumentError, match="no batch"):
            epoch(drop_last=True)

    if isinstance(partition, rf.Stratified):
        labels = np.repeat(lengths, lengths) % 2
        labels = np.arange(count) ** 2 % 7 // 2 if kind == "stratified" else labels
        shares = np.array([np.bincount(labels[shard], minlength=4) for shard in shards])
        assert np.ptp(shares, axis=0).max() <= 1
    if isinstance(partition, rf.Range):
        assert [sorted(shard) for shard in shards] == [list(range(*r)) for r in partition.ranges]


@pytest.mark.parametrize("kind", KINDS[:5])
@given(st.data(), episode_lengths, st.integers(1, 5), st.integers(1, 6), st.booleans())
def test_adaptive_shards_too(tmp_path, kind, data, lengths, world_size, size, shuffle):
    dataset = write_rows(tmp_path / "rows.h5", lengths)
    partition = rf.Adaptive(draw_partition(data.draw, kind, lengths, world_size, is_base=True))
    rates = data.draw(st.tuples(*[st.none() | st.floats(1, 9)] * world_size))
    loaders, again = (
        ranks_of(dataset, size, world_size, partition=partition, shuffle=shuffle) for _ in range(2)
    )
    seen = []
    for loader, restored in zip(loaders, again, strict=True):
        first = len(list(loader))
        sizes = [report.batch_size for report in loader.rebalance(rates)]
        assert sum(sizes) == size * world_size
        batches = iter(loader)
        head = take(batches, data.draw(st.integers(1, first)))
        restored.load_state_dict(loader.state_dict())
        rest = list(batches)
        assert len(head + rest) == first
        assert all(len(batch["row"]) == sizes[loader.rank] for batch in (head + rest)[:-1])
        assert ids(restored) == ids(rest or loader)
        seen += fresh_ids(head + rest)
    assert sorted(seen) == list(range(sum(lengths)))


def test_which_partitions_keep_their_clips(rows):
    for partition in ("hash", "contiguous", "round_robin", rf.Stratified("label")):
        loader = loader_of(rows, 8, rank=1, world_size=3, partition=partition)
        first, second = ids(loader), ids(loader)
        assert first != second
        assert (set(first) == set(second)) == (partition in ("hash", "contiguous"))
    keyed = [set(ids(loader_of(rows, 8, world_size=3, partition=rf.Hash(6, s)))) for s in (0, 1)]
    assert 5 < len(keyed[0] & keyed[1]) < 25


def test_stratified_by_an_episode_column(tmp_path):
    tasks = ["push", "lift", "push", "open", "lift"]
    with rf.Writer(tmp_path / "a.h5", atomic=True) as writer:
        for e, task in enumerate(tasks):
            writer.write_episode({"x": np.zeros(7 + 4 * e)}, {"task": task})
    clips = rf.open(tmp_path / "a.h5").clips(2, 2)
    counts = [
        Counter(tasks[e] for batch in loader for e in batch["episode_id"])
        for loader in ranks_of(clips, 5, 4, partition=rf.Stratified("task"))
    ]
    assert counts == [{"push": 4, "lift": 7, "open": 4}] * 4


def test_a_slow_rank_gets_a_smaller_share_and_a_silent_one_keeps_its_own(rows):
    loader = loader_of(rows, 14, world_size=4, partition="adaptive")
    assert [r.batch_size for r in loader.rebalance([10, 10, 9.5, 10])] == [14] * 4
    reports = loader.rebalance([10, 5, 10, 10])
    assert [(r.health, r.batch_size) for r in reports[:2]] == [("healthy", 16), ("slow", 8)]
    assert loader.rebalance([10, None, 10, 1000])[1] == rf.RankReport(None, "silent", 8)
    assert max(loader.state_dict()["next_shares"]) == 28


class Store(dict):
    """What the coordinator uses of torch.distributed.Store."""

    set = dict.__setitem__

    def check(self, keys):
        return all(key in self for key in keys)

    def compare_set(self, key, expected, value):
        return self.setdefault(key, value)


def test_the_coordinator_agrees_without_a_rank_that_is_late(rows, monkeypatch):
    loaders, store, reports = ranks_of(rows, 8, 3, partition="adaptive"), Store(), {}
    # The time runs out once two ranks have been heard, and not before.
    ticks = itertools.count()
    clock = SimpleNamespace(
        monotonic=lambda: next(ticks) if store.check(["1/0", "1/1"]) else -1,
        perf_counter=time.perf_counter,
        sleep=time.sleep,
    )
    monkeypatch.setattr("reelfeed.distributed.time", clock)
    coordinators = [Coordinator(loader, timeout=0.5, store=store) for loader in loaders]

    def run(rank):
        take(loaders[rank], 2)
        reports[rank] = coordinators[rank].rebalance()

    other = threading.Thread(target=run, args=[1])
    other.start()
    run(0)
    other.join()
    run(2)
    assert reports[0] == reports[1] == reports[2]
    assert [report.health == "silent" for report in reports[0]] == [False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": rf.Range([(0, 50), (51, 123)])}, "gap at clip 50"),
        ({"partition": rf.Range([(0, 50), (50, 122)])}, "gap at clip 122"),
        ({"partition": rf.Range([range(60, 123), range(61)])}, "overlap at clip 60"),
        ({"partition": rf.Range([(0, 50), (50, 124)])}, "no range of the 123 clips"),
        ({"partition": rf.Range([(0, 123)])}, "each of the 2 ranks"),
        ({"partition": rf.Hash(1)}, "too few"),
        ({"partition": rf.Stratified([1, 2])}, "2 classes for 4 episodes"),
        ({"partition": rf.Custom(lambda clips, ranks: clips)}, "from 0 to 1"),
        ({"partition": rf.Adaptive(rf.Hash(3))}, "equal shares"),
        ({"partition": "random"}, "no partition"),
        ({"partition": "hash", "shuffle": "grouped"}, "round robin"),
    ],
)
def test_wrong_partitions(rows, options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        loader_of(rows, 4, world_size=2, **options)


@given(episode_lengths, st.integers(1, 4), st.integers(1, 9), st.integers(1, 9))
def test_grouped_is_a_permutation(tmp_path, lengths, frameskip, run_length, lanes):
    clips = write_rows(tmp_path / "rows.h5", [*lengths, 4]).clips(1, frameskip)
    loader = loader_of(clips, 7, shuffle=rf.Grouped(run_length, lanes))
    assert sorted(ids(loader)) == list(range(len(clips)))


def test_a_lane_plays_clips_that_share_frames(tmp_path):
    clips = write_rows(tmp_path / "rows.h5", [2000] * 9).clips(4, 5)
    loader = loader_of(clips, 16, shuffle="grouped")
    order = np.array(ids(take(loader, 800))).reshape(100, 8, 16)
    assert (np.diff(order, axis=1) == 5).mean() > 0.99
    assert abs(np.corrcoef(order[:, 0, :-1].ravel(), order[:, 0, 1:].ravel())[0, 1]) < 0.15
    assert len(set(ids(take(loader, 8))) & set(order[0].ravel())) < 32


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_grouped_decodes_less_and_says_when_it_cannot(tmp_path):
    with rf.Writer(tmp_path, "video", gop=100, atomic=True) as writer:
        for seed in range(12):
            writer.write_episode({"pixels": moving(60, 128, 128, seed)})
    clips = rf.open(tmp_path).clips(4, 2)

    def run(**options):
        loader = loader_of(clips, 16, **options)
        batches = take(loader, 8)
        assert np.array_equal(batches[5]["pixels"], clips.read(batches[5]["clip_id"])["pixels"])
        return ids(batches), loader.stats()

    (_, exact), (order, grouped) = run(frame_cache=False), run(shuffle="grouped")
    assert grouped["frames_decoded"] < exact["frames_decoded"] / 4
    assert grouped["frames_delivered"] == 8 * 16 * 4
    assert "only on the way to others" in exact["bottleneck"]
    assert "The frame cache would" in exact["advice"]
    assert ";" not in grouped["bottleneck"]
    assert run(shuffle="grouped", memory="12MiB")[0] == order
    assert (
        "3 does not divide the 16" in run(shuffle=rf.Grouped(8, 16), world_size=3)[1]["bottleneck"]
    )


GOLDEN = {
    "exact": {},
    "grouped": {"shuffle": rf.Grouped(3, 4)},
    "contiguous": {"partition": "contiguous"},
    "hash": {"partition": rf.Hash(5, 9)},
    "range": {"partition": rf.Range([(70, 105), (0, 70)])},
    "stratified": {"partition": rf.Stratified("label")},
    "custom": {"partition": rf.Custom(lambda clips, ranks: clips % 3 == 0)},
    "adaptive": {"partition": rf.Adaptive("hash")},
}


def golden_loader(rows, name):
    return loader_of(rows.clips(3, 2), 4, seed=7, rank=1, world_size=2, **GOLDEN[name])


@pytest.mark.parametrize("name", GOLDEN)
def test_orders_and_saved_states_are_the_same_for_ever(request, rows, name):
    """golden_orders.json is a promise to users: add to it, but never change it."""
    golden = json.loads(request.path.with_name("golden_orders.json").read_text())[name]
    loader, restored = golden_loader(rows, name), golden_loader(rows, name)
    loader.rebalance([1, 2])
    loader.set_epoch(3)
    assert ids(loader) == golden["order"]
    restored.load_state_dict(golden["state"])
    rest = ids(restored)
    assert rest == golden["order"][golden["delivered"] :]


def golden_draws(rows):
    clips = rows.clips(3, 2)
    goals = rf.Goals((0.3, 0.3, 0.2, 0.2), 0.7, goal_keys={"row": "goal"}, seed=5)
    return {
        "split": (clips.split([1, 1], seed=4)[0], "row"),
        "split by clip": (clips.split([2, 1], seed=4, by="clip")[1], "row"),
        "weighted": (clips.weighted([1, 0.5, 2, 3]), "row"),
        "mixed": (rf.mix([clips, clips.select([5, 6, 7]), clips], [0.2, 0.5, 0.3]), "row"),
        "goals": (rows.clips(3, 2, goals=goals), "goal"),
    }


def first_rows(clips, key):
    loader = loader_of(clips, 24, seed=7, rank=1, world_size=2)
    loader.set_epoch(3)
    return next(iter(loader))[key][:, 0].tolist()


def test_draws_are_the_same_for_ever(request, rows):
    golden = json.loads(request.path.with_name("golden_orders.json").read_text())["draws"]
    assert {name: first_rows(*choice) for name, choice in golden_draws(rows).items()} == golden
