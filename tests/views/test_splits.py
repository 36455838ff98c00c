"""No part of a split can deliver another's samples, and a clip_id finds its sample again."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.orders import loader_of

pytestmark = one_engine


def numbered(first, episodes, **options):
    """Row x is in episode x // 10."""
    dataset = rf.from_arrays({"x": first + np.arange(episodes * 10)}, [10] * episodes)
    return dataset.clips(offsets={}, **options)


def weighted():
    return numbered(0, 10).weighted(np.arange(1, 11))


KINDS = {
    "mix": lambda: rf.mix([numbered(0, 10), numbered(1000, 5)]),
    "weighted mix": lambda: rf.mix([numbered(0, 10), numbered(1000, 5)], [1, 3], 200),
    "weighted": weighted,
    "nested": lambda: rf.mix([weighted(), numbered(1000, 8).select(range(79, 0, -2))], [2, 1]),
    "selected from a mix": lambda: KINDS["mix"]().select(range(100)),
}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


def seen(clips, key="x", epochs=20):
    loader = loader_of(clips, 64, seed=5)
    return {x for _ in range(epochs) for batch in loader for x in batch[key].ravel().tolist()}


@every_kind
@pytest.mark.parametrize("by", ["episode", "clip"])
def test_the_parts_share_nothing_and_lose_nothing(make, by):
    train, valid = map(seen, pickle.loads(pickle.dumps(make().split([0.8, 0.2], 1, by))))
    assert not train & valid
    assert train | valid == seen(make())
    assert 0.1 < len(valid) / len(train) < 0.45
    assert by == "clip" or not {x // 10 for x in train} & {x // 10 for x in valid}


@pytest.mark.parametrize("by", ["episode", "clip"])
def test_the_parts_keep_the_weights(by):
    for part, length in zip(KINDS["weighted mix"]().split([4, 1], by=by), [160, 40], strict=True):
        assert np.bincount(part.read(range(length))["source_id"]).tolist() == [
            length / 4,
            length * 3 / 4,
        ]
    for part in numbered(0, 10).weighted([1, 3] * 5, 10_000).split([1, 1], by=by):
        counts = np.bincount(part.read(range(len(part)))["x"])
        rows = np.flatnonzero(counts)
        weights = 1 + 2 * (rows // 10 % 2)
        assert abs(counts[rows] - 5000 * weights / weights.sum()).max() < 2


def test_a_source_with_one_episode_goes_to_one_part():
    train, valid = rf.mix([numbered(0, 1), numbered(1000, 4)]).split([3, 1])
    assert (len(train), len(valid)) == (40, 10)
    assert (seen(train, "source_id"), seen(valid, "source_id")) == ({0, 1}, {1})
    with pytest.raises(rf.ArgumentError, match=r"part 1 .* too few episodes"):
        rf.mix([numbered(0, 1)]).split([3, 1])


def test_goals_stay_in_their_part():
    goals = rf.Goals((1, 0, 0, 0), goal_keys={"x": "goal"})
    for part in rf.mix([numbered(0, 6, goals=goals).select(range(0, 60, 2))]).split([1, 1]):
        assert {x // 10 for x in seen(part, "goal")} == {x // 10 for x in seen(part)}


def test_a_selection_from_a_mix_stays_the_same_clips():
    mixed = KINDS["mix"]()
    assert seen(mixed.select(range(30))) == set(mixed.read(range(30))["x"].tolist())


@every_kind
@pytest.mark.parametrize("options", [{}, {"seed": 9}, {"shuffle": False}, {"sampler": range(40)}])
def test_a_clip_id_names_what_was_delivered(make, options):
    clips = make()
    loader = loader_of(clips, 16, **options)
    for batch in [*loader, *loader]:
        clips.set_epoch(int(batch["x"][0]))
        assert clips.read(batch["clip_id"])["x"].tolist() == batch["x"].tolist()
        assert clips[batch["clip_id"][0]]["x"] == batch["x"][0]
        assert seen(clips.select(batch["clip_id"]), epochs=1) == set(batch["x"].tolist())


def test_fixed_ids_go_through_the_sources():
    mixed = KINDS["weighted mix"]()
    assert mixed.read(10**15 + np.array([0, 99, 100, 149]))["x"].tolist() == [0, 99, 1000, 1049]
    for outside in (200, 10**15 - 1, 10**15 + 150):
        with pytest.raises(rf.OutOfRangeError):
            mixed[outside]
    with pytest.raises(rf.OutOfRangeError):
        numbered(0, 1)[10**15]


@given(st.integers(1, 30), st.lists(st.integers(0, 99), min_size=1, max_size=5).filter(any))
def test_each_part_gets_an_episode_if_there_are_enough(episodes, fractions):
    parts = numbered(0, episodes).dataset.split(fractions)
    sizes, wanted = np.array([len(part.lengths) for part in parts]), np.array(fractions) > 0
    assert sorted(np.concatenate([part.source_episodes for part in parts])) == list(range(episodes))
    assert not sizes[~wanted].any()
    assert np.count_nonzero(sizes) == min(episodes, wanted.sum())
    rounded = np.diff(np.floor(np.cumsum([0, *fractions]) / sum(fractions) * episodes + 0.5))
    assert not rounded[wanted].all() or sizes.tolist() == rounded.tolist()


def test_a_seed_s_split_never_changes():
    parts = numbered(0, 10).dataset.split([0.6, 0.3, 0.1], seed=3)
    assert [part.source_episodes.tolist() for part in parts] == [[0, 1, 2, 3, 5, 8], [4, 6, 7], [9]]
