"""Random views, mixes, transforms, conversions and pickles, against a NumPy model."""

import json
import pickle
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.lerobot import write_info, write_lines, write_table
from tests.support.scanned import write_scanned

pytestmark = pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
STORED = {
    "a": ([4, 6, 5, 4], ["lift", "push"], {"train": "0:3", "test": "3:4"}),
    "b": ([5, 4, 7], ["wipe", "lift", "stack"], {"train": "1:3", "odd": "0:1"}),
}


@dataclass(frozen=True)
class Episode:
    number: int
    splits: frozenset
    task: str
    columns: dict


@dataclass(frozen=True)
class Model:
    episodes: list
    tasks: list
    splits: set
    stats: dict
    """By column: its mean, the mean of its squares, its minimum and its maximum."""
    index: str = "task_index"

    @property
    def rows(self):
        return sum(len(next(iter(e.columns.values()))) for e in self.episodes)

    def with_columns(self, change):
        episodes = [replace(e, columns=change(e.columns)) for e in self.episodes]
        return replace(self, episodes=episodes, stats=change(self.stats))


def moments(values):
    values = values.astype("f8")
    return np.array([values.mean(0), (values**2).mean(0), values.min(0), values.max(0)])


def write_set(root, lengths, tasks, splits, rng):
    write_info(root, "v2.0", lengths, {}, splits=splits, data_path="{episode_index}.parquet")
    write_lines(
        root / "meta/tasks.jsonl", [{"task_index": i, "task": t} for i, t in enumerate(tasks)]
    )
    listed = [{"episode_index": e, "length": length} for e, length in enumerate(lengths)]
    write_lines(root / "meta/episodes.jsonl", listed)
    episodes = []
    for e, length in enumerate(lengths):
        columns = {"action": rng.normal(size=(length, 3)), "state": rng.normal(size=(length, 2))}
        columns = {name: values.astype("f4") for name, values in columns.items()}
        table = {
            n: pa.FixedSizeListArray.from_arrays(v.ravel(), v.shape[1]) for n, v in columns.items()
        }
        write_table(root / f"{e}.parquet", table | {"task_index": [e % len(tasks)] * length})
        own = {name for name, span in splits.items() if e in range(*map(int, span.split(":")))}
        episodes.append(Episode(e, frozenset(own), tasks[e % len(tasks)], columns))
    whole = {
        name: np.concatenate([e.columns[name] for e in episodes]).astype("f8") for name in columns
    }
    makers = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max}
    stats = {c: {name: f(v, 0).tolist() for name, f in makers.items()} for c, v in whole.items()}
    (root / "meta/stats.json").write_text(json.dumps(stats))
    return Model(episodes, tasks, set(splits), {name: moments(v) for name, v in whole.items()})


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("sets"), np.random.default_rng(0)
    a, b = (write_set(root / name, *own, rng) for name, own in STORED.items())
    return [
        (root / "a", a),
        (root / "b", b),
        (shutil.make_archive(root / "b", "tar", root / "b"), b),
    ]


def select(draw, dataset, model):
    chosen = draw(st.lists(st.integers(0, len(model.episodes) - 1), min_size=1, max_size=4))
    return dataset.select(chosen), replace(model, episodes=[model.episodes[e] for e in chosen])


def split(draw, dataset, model):
    seed, count = draw(st.integers(0, 9)), len(model.episodes)
    numbers = rf.from_arrays({"e": np.arange(count)}, [1] * count).split([2, 1], seed)[0]
    chosen = [model.episodes[numbers.episode(i)["e"][0]] for i in range(len(numbers.lengths))]
    return dataset.split([2, 1], seed)[0], replace(model, episodes=chosen)


def rename(draw, dataset, model):
    swap = {"action": "state", "state": "action"} if draw(st.booleans()) else {}
    index = draw(st.sampled_from(["task_index", "label"]))
    renamed = model.with_columns(lambda own: {swap.get(k, k): v for k, v in own.items()})
    return dataset.rename(swap | {model.index: index}), replace(renamed, index=index)


def cut(draw, dataset, model):
    start = draw(st.integers(0, dataset.columns["action"].shape[0] - 1))
    change = lambda own: own | {"action": own["action"][:, start:]}  # noqa: E731
    return dataset.slice("action", start), model.with_columns(change)


def join(draw, dataset, model):
    change = lambda own: own | {"state": np.hstack([own["state"], own["action"]])}  # noqa: E731
    return dataset.join("state", ["state", "action"]), model.with_columns(change)


def merge(draw, dataset, model):
    """Behind a dataset that says nothing of itself, or in front of it."""
    plain = rf.from_arrays({"extra": np.zeros(model.rows)}, dataset.lengths)
    if draw(st.booleans()):
        return rf.merge([dataset, plain]), model
    episodes = [replace(e, number=i) for i, e in enumerate(model.episodes)]
    return rf.merge([plain, dataset]), replace(model, episodes=episodes)


def keep_long(draw, dataset, model):
    least = draw(st.sampled_from([len(e.columns["state"]) for e in model.episodes]))
    episodes = [e for e in model.episodes if len(e.columns["state"]) >= least]
    return dataset.filter(lambda e: e["length"] >= least), replace(model, episodes=episodes)


def resample(draw, dataset, model):
    """Its rows are taken for faster or slower ones, so that all views keep one fps."""
    rate, blends = draw(st.sampled_from([20, 30, 40])), draw(st.booleans())

    def change(columns):
        length = len(columns["state"])
        places = np.arange((length - 1) * 30 // rate + 1) * rate / 30
        blended = np.column_stack(
            [np.interp(places, range(length), own) for own in columns["state"].T]
        )
        taken = {name: values[places.astype(int)] for name, values in columns.items()}
        return taken | ({"state": blended.astype("f4")} if blends else {})

    episodes = [replace(e, columns=change(e.columns)) for e in model.episodes]
    resampled = dataset.resample(
        30, {"state": "linear"} if blends else None, clock=rf.Clock(fps=rate)
    )
    return resampled, replace(model, episodes=episodes)


def compute(draw, dataset, model):
    mapped = dataset.map("extra", lambda own: own["state"][::-1, 0].astype("f8"), "state")
    for i, episode in enumerate(model.episodes):
        np.testing.assert_allclose(
            mapped.episode(i)["extra"], episode.columns["state"][::-1, 0], atol=1e-6
        )
    return mapped, model


def through_pickle(draw, dataset, model):
    return pickle.loads(pickle.dumps(dataset)), model


def concat(parts):
    """They are first made alike."""
    datasets = [
        d.slice("action", 0, 1).slice("state", 0, 1).rename({m.index: "n"}) for d, m in parts
    ]
    a, b = (m.with_columns(lambda own: {k: v[:, :1] for k, v in own.items()}) for _, m in parts)
    stats = {}
    for name in a.stats:
        both = np.array([a.stats[name], b.stats[name]])
        means = np.average(both[:, :2], 0, [a.rows, b.rows])
        stats[name] = np.array([*means, both[:, 2].min(0), both[:, 3].max(0)])
    tasks = list(dict.fromkeys(a.tasks + b.tasks))
    return rf.concat(datasets), Model(
        a.episodes + b.episodes, tasks, a.splits | b.splits, stats, "n"
    )


def draw_view(draw, stored, depth=2):
    if depth and draw(st.booleans()):
        dataset, model = concat([draw_view(draw, stored, depth - 1) for _ in "ab"])
    else:
        path, model = draw(st.sampled_from(stored))
        dataset = rf.open(path)
    steps = [select, split, rename, cut, join, merge, keep_long, resample, compute, through_pickle]
    for step in draw(st.lists(st.sampled_from(steps), max_size=3)):
        dataset, model = step(draw, dataset, model)
    return dataset, model


def check_view(dataset, model):
    assert (dataset.fps, dataset.tasks) == (30, model.tasks)
    assert dataset.source_episodes.tolist() == [e.number for e in model.episodes]
    numbered = list(enumerate(model.episodes))
    assert dataset.splits == {s: [i for i, e in numbered if s in e.splits] for s in model.splits}
    assert dataset.stats.keys() == model.stats.keys()
    for name, want in model.stats.items():
        got = dataset.stats[name]
        squares = got["std"] ** 2 + got["mean"] ** 2
        np.testing.assert_allclose([got["mean"], squares, got["min"], got["max"]], want, atol=1e-12)
    for i, episode in numbered:
        got = dataset.episode(i)
        for name, values in episode.columns.items():
            np.testing.assert_allclose(got[name], values, atol=1e-6, strict=True)
        assert {*got["task"], *(dataset.tasks[n] for n in got[model.index])} == {episode.task}


@settings(max_examples=60)
@given(st.data())
def test_views(stored, data):
    check_view(*draw_view(data.draw, stored))


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
@settings(max_examples=30)
@given(st.data(), st.sampled_from(["a.h5", "a"]))
def test_converted_views(stored, tmp_path_factory, data, name):
    dataset, model = draw_view(data.draw, stored)
    path = tmp_path_factory.mktemp("converted") / name
    rf.convert(dataset, path, "hdf5" if name == "a.h5" else "folder")
    episodes = [replace(e, number=i) for i, e in enumerate(model.episodes)]
    check_view(through_pickle(None, rf.open(path), None)[0], replace(model, episodes=episodes))


def draw_source(draw, stored):
    """Clips of two steps with a goal, and what they hold by episode and row."""
    dataset, model = draw_view(draw, stored, 1)
    assume(dataset.lengths.min() > 1)
    shift = draw(st.integers(0, 3))
    clips = dataset.clips(
        2,
        keys_to_load=["action", "state", "task"],
        where=draw(
            st.sampled_from([None, {0: [(0, 1), (2, 9)], len(model.episodes) - 1: [(1, 3)]}])
        ),
        goals=rf.Goals((0, 0, 0, 1), goal_keys={"state": "goal"}),
        transforms={"state": rf.ZScore(shift, 2)} if shift else None,
    )
    if draw(st.booleans()):
        clips = clips.one_per_episode()
    elif draw(st.booleans()):
        clips = clips.weighted(np.arange(len(model.episodes)) + 1)
    if draw(st.booleans()):
        clips = clips.select(range(len(clips) - 1, -1, -2))
    change = lambda own: own | {"state": (own["state"] - shift) / 2}  # noqa: E731
    return clips, (model.with_columns(change) if shift else model).episodes


@settings(max_examples=40)
@given(st.data(), st.integers(1, 3), st.integers(0, 9), st.integers(1, 3))
def test_mixes(stored, make_loader, data, count, seed, world_size):
    sources, models = zip(*(draw_source(data.draw, stored) for _ in range(count)), strict=True)
    mixed = rf.mix(sources, data.draw(st.none() | st.just(range(1, count + 1))))
    if all(len(source) > 1 for source in sources) and data.draw(st.booleans()):
        mixed = mixed.split([2, 1], seed, by="clip")[0]
    mixed = pickle.loads(pickle.dumps(mixed))
    options = {"seed": seed, "rank": world_size - 1, "world_size": world_size, "with_ids": True}
    options["shuffle"] = data.draw(st.sampled_from([True, rf.BlockShuffle(7)]))
    options["transforms"] = {"action": rf.MinMax(-4, 4, to=(1, 9)), "state": rf.ZScore(-1, 1)}
    loader, resumed = (make_loader(mixed, 5, **options) for _ in "ab")
    list(loader)
    resumed.load_state_dict(loader.state_dict())
    for batch, again in zip(loader, resumed, strict=True):
        assert_same(again, batch)
        assert mixed.read(batch["clip_id"])["task"] == batch["task"]
        for i, source in enumerate(batch["source_id"]):
            episode, row = models[source][batch["episode_id"][i]], batch["row_id"][i]
            state = episode.columns["state"][row : row + 2] + 1
            wanted = {"action": episode.columns["action"][row : row + 2] + 5, "state": state}
            for key, values in (wanted | {"goal": state[1:]}).items():
                padding = batch[key].shape[-1] - values.shape[-1]
                np.testing.assert_allclose(
                    batch[key][i], np.pad(values, ((0, 0), (0, padding))), atol=1e-5
                )
            assert batch["task"][i] == episode.task


@settings(max_examples=20)
@given(st.data(), st.integers(0, 9), st.sampled_from([True, rf.BlockShuffle(7)]))
def test_windows_that_draw_and_compute_resume_on_other_ranks(
    stored, make_loader, data, seed, shuffle
):
    views = [draw_view(data.draw, stored, 1) for _ in "ab"]
    windows = {
        "either": rf.Window([0], column=rf.OneOf(["a", "s"]), dropout=0.3),
        "move": rf.Window(
            [0.5, 1],
            column="a",
            relative_to=rf.Window([0], column="s", count_from="end"),
            angles=[0],
        ),
    }
    sources = [
        d.slice("action", 0, 1, name="a")
        .slice("state", 0, 1, name="s")
        .clips(offsets=windows, keys_to_load=[], transforms={"move": rf.PadTo(2)})
        for d, _ in views
    ]
    mixed = pickle.loads(pickle.dumps(rf.mix(sources, epoch_length=24)))
    options = {"seed": seed, "shuffle": shuffle, "with_ids": True}
    whole = make_loader(mixed, 6, **options)
    first = next(batches := iter(whole))
    ranks = [make_loader(mixed, 3, rank=rank, world_size=2, **options) for rank in (0, 1)]
    for rank in ranks:
        rank.load_state_dict(whole.state_dict())

    def samples_in(batches):
        keys = ["source_id", "episode_id", "row_id", "either", "either_mask", "move"]
        return sorted(
            own for b in batches for own in zip(*(b[key].tolist() for key in keys), strict=True)
        )

    rest = samples_in(batches)
    assert samples_in([batch for rank in ranks for batch in rank]) == rest
    for source, e, row, [[either]], [has], move in samples_in([first]) + rest:
        action, state = (
            views[source][1].episodes[e].columns[key][:, 0] for key in ("action", "state")
        )
        assert np.isclose(either, [action[row], state[row]] if has else 0, atol=1e-6).any()
        later = np.interp([row + 0.5, row + 1], range(len(action)), np.unwrap(action.astype("f8")))
        turns = np.exp(1j * (np.array(move)[:, 0] - later + state[-1]))
        np.testing.assert_allclose([*turns, *np.array(move)[:, 1]], [1, 1, 0, 0], atol=1e-5)


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    return write_scanned(tmp_path_factory.mktemp("scanned"))


@settings(max_examples=15)
@given(st.data(), st.integers(0, 9), st.sampled_from([True, rf.BlockShuffle(7)]))
def test_scanned_formats_act_as_their_arrays_do(scanned, make_loader, data, seed, shuffle):
    chosen = data.draw(st.lists(st.integers(0, 1), min_size=1, max_size=3))
    rate, window = data.draw(st.sampled_from([5, 10, 20])), data.draw(st.integers(1, 2))

    def mix(datasets):
        views = [d.select(chosen).resample(rate, clock=rf.Clock(fps=10)) for d in datasets]
        sizing = {"image": rf.Resize((6, 6)), "state": rf.PadTo(8)}
        keys = ["image", "state"]
        clips = [view.clips(window, keys_to_load=keys, transforms=sizing) for view in views]
        return pickle.loads(pickle.dumps(rf.mix(clips, epoch_length=24)))

    def rest_of_epoch(mixed):
        options = {"seed": seed, "shuffle": shuffle, "with_ids": True}
        options["transforms"] = {"image": rf.RandomCrop((4, 4))}
        whole = make_loader(mixed, 6, **options)
        next(iter(whole))
        resumed = make_loader(mixed, 3, rank=1, world_size=2, **options)
        resumed.load_state_dict(whole.state_dict())
        return dict(enumerate(resumed))

    stored, arrays = (rest_of_epoch(mix(own)) for own in zip(*scanned, strict=True))
    assert len(stored) == 3
    assert_same(stored, arrays)
