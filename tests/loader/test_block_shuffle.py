"""The block shuffle as an order. test_frame_cache.py counts what it saves."""

import itertools
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.costly import write_videos
from tests.support.media import moving
from tests.support.orders import fresh_ids, ids, loader_of, ranks_of, take

pytestmark = one_engine
episode_lengths = st.lists(st.integers(0, 600), min_size=1, max_size=80).filter(sum)


def rows_of(lengths):
    return rf.from_arrays({"row": np.arange(sum(lengths))}, lengths=lengths)


def column_of(batches, key):
    return np.concatenate([batch[key] for batch in batches])


@settings(max_examples=40)
@given(episode_lengths, st.integers(1, 5000), st.integers(1, 9), st.integers(1, 9), st.data())
def test_each_clip_comes_once_across_a_resume_on_other_ranks(lengths, size, before, after, data):
    clips, options = rows_of(lengths).clips(), {"shuffle": rf.BlockShuffle(size), "seed": 3}
    first = ranks_of(clips, 50, before, **options)
    steps = data.draw(st.integers(0, len(first[0]) - 1))
    taken = [clip for loader in first for clip in fresh_ids(take(loader, steps))]
    state = json.loads(json.dumps(first[-1].state_dict()))
    for loader in ranks_of(clips, 31, after, **options):
        loader.load_state_dict(state)
        taken += fresh_ids(loader)
    assert sorted(taken) == list(range(len(clips)))


@pytest.fixture(scope="module")
def clips():
    return rows_of(np.random.default_rng(0).integers(94, 157, 400).tolist()).clips(4, 5)


def test_one_order_for_1_2_4_and_8_ranks_and_any_budget(clips):
    whole = ids(take(loader_of(clips, 64, shuffle="block", memory="8MiB"), 80))
    for world_size in (2, 4, 8):
        ranks = ranks_of(clips, 64 // world_size, world_size, shuffle=rf.BlockShuffle(4096))
        assert np.transpose([ids(take(rank, 80)) for rank in ranks]).ravel().tolist() == whole


@pytest.mark.parametrize("world_size", [3, 8, 16])
def test_ranks_have_different_episodes(clips, world_size):
    ranks = ranks_of(clips, 500, world_size, shuffle="block", even=False)
    assert sum(len(set(column_of(rank, "episode_id"))) for rank in ranks) < 400 + world_size


def test_a_batch_is_diverse_and_unlike_the_one_before(clips):
    batches = list(loader_of(clips, 64, shuffle="block", drop_last=True))
    frames = [set(batch["row"].ravel()) for batch in batches]
    assert np.mean([len(a & b) / len(b) for a, b in itertools.pairwise(frames)]) < 0.07
    assert np.mean([len(set(batch["episode_id"])) for batch in batches]) > 30
    # No more than a block's worth of episodes is ever begun and not yet ended.
    episodes = column_of(batches, "episode_id")
    spans = np.array([np.flatnonzero(episodes == e)[[0, -1]] for e in range(400)])
    assert max(((spans[:, 0] <= at) & (at <= spans[:, 1])).sum() for at in spans[:, 0]) < 60


def test_episodes_meet_others_in_each_epoch_and_for_each_seed(clips):
    def companions(seed, epoch):
        loader = loader_of(clips, 1000, shuffle=rf.BlockShuffle(1000), seed=seed)
        loader.set_epoch(epoch)
        blocks = [set(batch["episode_id"]) for batch in loader]
        return {pair for block in blocks for pair in itertools.combinations(sorted(block), 2)}

    first = companions(0, 0)
    for other in (companions(0, 1), companions(1, 0)):
        assert len(first & other) < 0.3 * len(first)


def test_long_episodes_are_cut_at_key_frames(tmp_path):
    frames = np.tile(moving(50, 32, 32), (18, 1, 1, 1))
    clips = rf.open(write_videos(tmp_path / "videos", [frames], g="50", sc_threshold="0")).clips()
    order = np.array(ids(loader_of(clips, 100, shuffle=rf.BlockShuffle(1))))
    assert_same(order.reshape(6, 150) % 150, np.tile(np.arange(150), (6, 1)))
    assert (np.diff(order) != 1).any()


def test_a_subset_is_played_by_its_episodes(clips):
    chosen = np.random.default_rng(0).permutation(len(clips))[:20_000]
    batches = list(loader_of(clips.select(chosen), 500, shuffle=rf.BlockShuffle(500)))
    assert sorted(ids(batches)) == list(range(20_000))
    assert max(len(set(batch["episode_id"])) for batch in batches) < 16


@pytest.mark.parametrize("epoch_length", [None, 37, 9000])
def test_weights_hold_in_each_epoch_and_all_clips_come(epoch_length):
    lengths, weights = np.array([100, 300, 50, 80, 120]), np.array([1, 0.5, 8, 0, 0.01])
    clips = rows_of(lengths.tolist()).clips().weighted(weights, epoch_length)
    loader, seen = loader_of(clips, 1000, shuffle=rf.BlockShuffle(100)), Counter()
    wanted = len(clips) * lengths * weights / (lengths * weights).sum()
    epochs = 30_000 // len(clips) + 1
    for _ in range(epochs):
        batches = list(loader)
        counts = np.bincount(column_of(batches, "episode_id"), minlength=5)
        assert (abs(counts - wanted) < 2 + wanted / 50).all()
        assert_same(clips.read(batches[0]["clip_id"])["row"], batches[0]["row"])
        seen.update(column_of(batches, "row").ravel().tolist())
    by_episode = np.split([seen[row] for row in range(lengths.sum())], np.cumsum(lengths)[:-1])
    np.testing.assert_allclose([own.sum() for own in by_episode], epochs * wanted, 0.02, 15)
    assert all(own.min() > 0.5 * own.mean() for own in by_episode[:3])


def test_a_mix_keeps_its_shares_and_each_source_its_stretches(clips):
    small = rows_of([200] * 10).clips(4, 5)
    sources = [clips, small.weighted(range(1, 11)), small.select(range(0, len(small), 2))]
    mix = rf.mix(sources, [6, 3, 1], epoch_length=len(clips) * 10 // 6)
    loader = loader_of(mix, 1024, shuffle=rf.BlockShuffle(1000))
    batches = list(loader)
    source_ids = column_of(batches, "source_id")
    np.testing.assert_allclose(np.bincount(source_ids) / len(mix), [0.6, 0.3, 0.1], atol=1e-3)
    assert len(set(column_of(batches, "clip_id")[source_ids == 0])) >= len(clips) - 2
    for batch in batches[:-1]:
        assert abs(np.mean(batch["source_id"] == 0) - 0.6) < 0.05
        assert len(set(batch["episode_id"][batch["source_id"] == 0])) < 18
    assert_same(mix.read(batches[3]["clip_id"])["row"], batches[3]["row"])


def test_the_state_records_the_size(clips):
    state = loader_of(clips, 8, shuffle="block").state_dict()
    assert (state["fingerprint"]["block_size"], state["lanes"]) == (4096, 8)
    with pytest.raises(rf.ArgumentError, match="block_size was 4096 and is 99"):
        loader_of(clips, 8, shuffle=rf.BlockShuffle(99)).load_state_dict(state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": "block", "partition": "hash"}, "a block shuffle needs the round robin"),
        ({"shuffle": "block", "sampler": [1, 2]}, "sampler"),
        ({"shuffle": rf.BlockShuffle(0)}, "size"),
        ({"shuffle": "blocks"}, "did you mean 'block'"),
    ],
)
def test_what_is_refused(clips, options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.Loader(clips, 8, **options)


def golden_orders():
    """A sample of each, which any change to the whole would show in."""
    plain = rows_of([40, 3, 700, 25] * 50).clips(3, 2)
    weighted = plain.weighted(range(200), 30_000)
    listed = plain.select(range(len(plain) - 1, 0, -3))
    orders = {}
    for name, source in {"plain": plain, "mix": rf.mix([weighted, listed], [1, 2])}.items():
        loader = loader_of(source, 1000, shuffle="block", seed=7, rank=1, world_size=2)
        loader.set_epoch(3)
        orders[name] = [clip % 10**15 for clip in ids(loader)[::499]]
        orders[f"{name} state"] = loader.state_dict()["fingerprint"]["stretches"]
    return orders


def test_the_order_is_the_same_for_ever(request):
    """golden_blocks.json is a promise to users: add to it, but never change it."""
    assert golden_orders() == json.loads(request.path.with_name("golden_blocks.json").read_text())
