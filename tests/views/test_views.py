import gc
import pickle
import weakref

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import (
    assert_same,
    collate,
    delivered,
    episodes_of,
    offset_clips,
    one_engine,
    step_clips,
)
from tests.support.hdf5 import robot_columns, write_episodes

LENGTHS = [6, 9, 4]
COLUMNS = robot_columns(sum(LENGTHS))


def in_memory(columns=COLUMNS, lengths=LENGTHS):
    lists = {name: list(values) for name, values in columns.items() if values.dtype == object}
    return rf.from_arrays(columns | lists, lengths, fps=10)


@pytest.fixture
def stored(tmp_path):
    return rf.open(write_episodes(tmp_path / "a.h5", LENGTHS, COLUMNS))


def assert_holds(dataset, lengths, columns, make_loader):
    assert dataset.lengths.tolist() == lengths
    for index, episode in enumerate(episodes_of(lengths, columns)):
        assert_same(dataset.episode(index), {k: delivered(v) for k, v in episode.items()})
    samples = step_clips(lengths, columns, 2, 2)
    for batch in make_loader(pickle.loads(pickle.dumps(dataset.clips(2, 2))), 5, with_ids=True):
        wanted = collate([samples[clip] for clip in batch["clip_id"]])
        assert_same({key: batch[key] for key in wanted}, wanted)


def test_arrays(make_loader):
    columns = COLUMNS | {"strided": np.arange(57, dtype=">i2").reshape(19, 3)[:, ::2]}
    assert_holds(in_memory(columns), LENGTHS, columns, make_loader)
    clips = in_memory().clips(delta_timestamps={"action": [-0.1, 0.2]})
    assert_same(clips[7], offset_clips(LENGTHS, COLUMNS, {"action": [-1, 2]})[7])


@one_engine
def test_arrays_are_not_copied_and_live_as_long_as_needed():
    values = np.zeros(5)
    alive = weakref.ref(values)
    clips = rf.from_arrays({"x": values}).clips(1)
    values[3] = 7
    del values
    gc.collect()
    assert clips[3]["x"] == 7
    del clips
    gc.collect()
    assert alive() is None


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
@pytest.mark.system_libraries
def test_concat_across_formats(tmp_path, stored, make_loader):
    parts = [stored.select([2, 0]), in_memory()]
    for format in ("lance", "video", "folder"):
        rf.convert(tmp_path / "a.h5", tmp_path / format, format=format)
        parts.append(rf.open(tmp_path / format))
    keys = ["pixels", "action"]
    parts.append(in_memory({key: COLUMNS[key] for key in keys}))
    episodes = [part.episode(e, keys) for part in parts for e in range(len(part.lengths))]
    with pytest.warns(rf.DatasetWarning, match="left out"):
        whole = rf.concat(parts)
    columns = {key: np.concatenate([episode[key] for episode in episodes]) for key in keys}
    columns["pixels"] = columns["pixels"].transpose(0, 2, 3, 1)
    assert_holds(whole, [4, 6, *LENGTHS * 5], columns, make_loader)


def test_merge(stored, make_loader):
    rows = np.r_[15:19, 0:6]
    extra = {"reward": np.linspace(0, 1, 10), "step": np.zeros(10)}
    with pytest.warns(rf.DatasetWarning, match="step"):
        merged = rf.merge([stored.select([2, 0]), in_memory(extra, [4, 6])])
    assert_holds(merged, [4, 6], extra | {k: v[rows] for k, v in COLUMNS.items()}, make_loader)


def test_derived_columns(stored, make_loader):
    dataset = (
        stored.rename({"pixels": "camera", "step": "count"})
        .join("both", ["count", "action"])
        .slice("both", -2, name="tail")
        .slice("action", 1)
    )
    both = np.column_stack([COLUMNS["step"], COLUMNS["action"]])
    columns = {"camera": COLUMNS["pixels"], "count": COLUMNS["step"], "task": COLUMNS["task"]}
    columns |= {"both": both, "tail": both[:, -2:], "action": COLUMNS["action"][:, 1:]}
    assert_holds(dataset, LENGTHS, columns, make_loader)


def test_keys_to_merge():
    parts = {
        "arm.a": np.ones((4, 2), "f4"),
        "other": np.zeros(4),
        "arm.b": np.arange(4, dtype="f4"),
    }
    joined = np.column_stack([parts["arm.a"], parts["arm.b"]])[1:3]
    for columns in (r"arm\.", ["arm.a", "arm.b"]):
        clips = rf.from_arrays(parts).clips(2, keys_to_load=[], keys_to_merge={"arm": columns})
        assert_same(clips[1], {"arm": joined})


@one_engine
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: rf.from_arrays({"a": np.zeros(3), "b": np.zeros(4)}), "'b'"),
        (lambda _: rf.from_arrays({"a": np.zeros(3)}, [2, 2]), "lengths"),
        (lambda stored: rf.merge([stored, stored.select([1, 0, 2])]), "not as long"),
        (lambda stored: rf.concat([stored, rf.from_arrays({"a": np.zeros(3)})]), "column"),
        (lambda stored: stored.rename({"step": "action"}), "'action'"),
        (lambda stored: stored.rename({"nothing": "a"}), "nothing"),
        (lambda stored: stored.join("a", ["action", "task"]), "'task'"),
        (lambda stored: stored.join("a", "nothing"), "no columns"),
        (lambda stored: stored.slice("action", 2), "'action'"),
    ],
)
def test_refusals(stored, call, message):
    with pytest.raises(rf.Error, match=message):
        call(stored)
