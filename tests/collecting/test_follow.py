"""The loaders here make at most three batches ahead, so a fourth must be of the newest data."""

import pickle
from itertools import islice

import numpy as np
import pytest

import reelfeed as rf
from tests.collecting.episodes import episode, tags_in
from tests.support.checks import assert_same, one_engine
from tests.support.writing import ALL_FORMATS, target

AHEAD = 3


@pytest.fixture
def buffer(tmp_path):
    buffer = rf.ReplayBuffer(tmp_path / "run", capacity=24, codec="png", fps=10)
    for tag in (0, 1):
        buffer.write_episode(episode(tag), {"won": tag % 2 == 0})
    return buffer


def add(buffer, *tags):
    for tag in tags:
        buffer.write_episode(episode(tag), {"won": tag % 2 == 0})


def follow(clips, batch_size=64, **options):
    return rf.Loader(clips, batch_size, follow=True, prefetch=AHEAD, **{"endless": True} | options)


def after_those_ahead(batches):
    return next(islice(batches, AHEAD, None))


def assert_same_batches(got, want):
    for pair in zip(got, want, strict=True):
        assert_same(*pair)


def offline(tmp_path):
    with rf.Writer(tmp_path / "offline.lance", codec="png", fps=10) as writer:
        writer.write_episode(episode(100), {"won": True})
    return rf.open(tmp_path / "offline.lance", version=1)


VIEWS = {
    "plain": lambda now, other: now.clips(2),
    "mix": lambda now, other: rf.mix([now.clips(2), other.clips(2)]),
    "concat": lambda now, other: rf.concat([now, other]).clips(2),
    "resampled": lambda now, other: now.resample(10).rename({"step": "step"}).clips(2),
    "one each": lambda now, other: now.clips(2).one_per_episode(),
    "pickled": lambda now, other: pickle.loads(pickle.dumps(now.clips(2))),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shuffle", [True, "block"])
def test_it_moves_on_and_decodes_no_frame_again(tmp_path, buffer, view, shuffle):
    clips = VIEWS[view](buffer.snapshot(), offline(tmp_path))
    others = {100} if view in ("mix", "concat") else set()
    small = {"pixels": rf.CenterCrop(8)}
    loader = follow(clips, shuffle=shuffle, transforms=small, frame_cache="8MiB", threads=0)
    batches = iter(loader)
    for tag in range(2, 9):
        add(buffer, tag)
        for batch in islice(batches, AHEAD):
            tags_in(batch)
        assert tags_in(next(batches)) == {*range(max(tag - 3, 0), tag + 1), *others}
    misses = loader.stats()["frame_cache_misses"]
    add(buffer, 9)
    after_those_ahead(batches)
    if view != "one each":
        assert 0 < loader.stats()["frame_cache_misses"] - misses <= 6 * AHEAD


def test_a_filter_is_asked_of_new_episodes(buffer):
    batches = iter(follow(buffer.snapshot().filter(lambda e: e["won"]).clips(2)))
    add(buffer, 2, 3, 4)
    assert tags_in(after_those_ahead(batches)) == {2, 4}


@one_engine
@pytest.mark.filterwarnings("ignore:.*loses detail")
@pytest.mark.parametrize("format", ALL_FORMATS)
def test_it_follows_a_recording_through_its_close_and_an_overwrite(tmp_path, format):
    path = target(tmp_path, format)

    def newest():
        batch, dataset = after_those_ahead(batches), rf.open(path)
        assert_same(batch, dataset.clips(2).read(batch.pop("clip_id")) | ids(batch))
        return set(batch["tag"].ravel().tolist())

    def ids(batch):
        return {name: batch[name] for name in ("episode_id", "row_id", "is_repeat")}

    with rf.Writer(path, format, fps=10) as writer:
        writer.write_episode(episode(0))
        batches = iter(follow(rf.open(path).clips(2), with_ids=True, frame_cache=True))
        for tag in (1, 2):
            writer.write_episode(episode(tag * 50))
            assert newest() == {0, *range(50, 1 + tag * 50, 50)}
    assert newest() == {0, 50, 100}
    with rf.Writer(path, format, fps=10, mode="overwrite") as writer:
        writer.write_episode(episode(200))
    assert newest() == {200}


@pytest.mark.parametrize("endless", [False, True])
def test_data_that_does_not_grow_gives_the_usual_batches(buffer, endless):
    plain, following = (
        rf.Loader(buffer.clips(2), 4, endless=endless, follow=f) for f in (False, True)
    )
    for _ in range(2):
        assert_same_batches(list(islice(following, 7)), list(islice(plain, 7)))


def test_ranks_keep_equal_step_counts(buffer):
    ranks = [follow(buffer.clips(2), 1, rank=r, world_size=2, endless=False) for r in (0, 1)]
    for tag in (2, 4, 6):
        counts = []
        for loader in ranks:
            add(buffer, tag + loader.rank)
            counts.append(len([add(buffer, 9) if loader.rank else None for _ in loader]))
        assert counts == [len(ranks[0]), len(ranks[1])] == [5, 5]


def test_a_lone_rank_has_longer_passes_as_the_data_grows(buffer):
    loader = follow(buffer.clips(2), 1, endless=False)
    next(iter(loader))
    add(buffer, 2)
    assert sorted(int(batch["tag"][0, 0]) for batch in loader) == [0] * 5 + [1] * 5 + [2] * 5


@pytest.mark.parametrize("endless", [False, True])
def test_a_state_resumes_exactly_on_its_snapshot(tmp_path, buffer, endless):
    options = {"endless": endless, "checkpoint_path": tmp_path / "state", "checkpoint_interval": 1}
    loader = follow(buffer.clips(2), 1, **options)
    batches = iter(loader)
    add(buffer, 2, 3)
    list(islice(batches, 5))
    state, saved = loader.state_dict(), (tmp_path / "state").read_bytes()
    want = list(islice(batches, 20))
    assert len(want) == (20 if endless else 5)
    resumed = follow(buffer.clips(2), 1, endless=endless)
    resumed.load_state_dict(state)
    assert_same_batches(list(islice(resumed, 20)), want)

    add(buffer, 4)  # which evicts one of its episodes, whose file is then gone
    (tmp_path / "state").write_bytes(saved)
    resumed = follow(buffer.clips(2), 64, **options)
    with pytest.warns(rf.DatasetWarning, match="have gone"):
        assert resumed.load_checkpoint()
    assert tags_in(next(iter(resumed))) == {1, 2, 3, 4}
    assert resumed.state_dict()["epoch"] > state["epoch"]


def test_a_state_goes_back_to_its_snapshot_and_then_on_to_the_newest(buffer):
    loader = follow(buffer.clips(2), 2)
    batches = iter(loader)
    next(batches)
    state, want = loader.state_dict(), list(islice(batches, AHEAD))
    add(buffer, 2)
    resumed = follow(buffer.clips(2), 2)
    resumed.load_state_dict(state)
    batches = iter(resumed)
    assert_same_batches(list(islice(batches, AHEAD)), want)
    assert set().union(*map(tags_in, islice(batches, 8))) == {0, 1, 2}


@one_engine
def test_what_cannot_be_followed(buffer):
    for clips, options, cause in [
        (rf.from_arrays({"x": np.arange(4)}).clips(), {}, "needs a buffer or a local dataset"),
        (buffer.snapshot().select([0]).clips(), {}, "use filter"),
        (buffer.clips().weighted([1, 2]), {}, "use filter"),
        (buffer.clips(), {"sampler": [0, 1]}, "no sampler"),
        (buffer.clips(), {"even": False}, "evenly"),
    ]:
        with pytest.raises(rf.ArgumentError, match=cause):
            follow(clips, **options)
