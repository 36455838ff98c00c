"""What test_compositions.py leaves out: attributes, odd statistics, and files that grow."""

import json
import pickle

import h5py
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.hdf5 import write_episodes
from tests.support.lerobot import TASKS, write_lines, write_v2


def with_attributes(path, **attributes):
    with h5py.File(
        write_episodes(path, [2, 3], {path.stem: np.arange(5), "x": np.ones(5)}), "a"
    ) as f:
        f.attrs.update(attributes)
        f["x"].attrs["unit"] = "m"
        f["notes"] = 7
    return rf.open(path)


def test_attributes_follow_views(tmp_path):
    a = with_attributes(tmp_path / "a.h5", robot="arm", day=1)
    b = with_attributes(tmp_path / "b.h5", robot="arm", day=2, lab="north")
    view = a.select([1]).rename({"x": "y"}).slice("y")
    assert (view.attributes(), view.attributes("y")) == ({"robot": "arm", "day": 1}, {"unit": "m"})
    assert "notes" in view.skipped
    with pytest.warns(rf.DatasetWarning):
        whole, wide = rf.concat([a, b]), rf.merge([rf.from_arrays({"x": np.ones(5)}, [2, 3]), a, b])
    assert whole.attributes() == {"robot": "arm", "lab": "north"}
    assert wide.attributes() == {"robot": "arm", "day": 1, "lab": "north"}
    with pytest.raises(rf.UnknownKeyError, match="nothing"):
        whole.attributes("nothing")


def with_stats(root, shift):
    action = {"mean": [shift, 1, 2], "std": [1] * 3, "count": [41], "q01": [shift - 2, 0, 0]}
    camera = {"mean": [[[0.1]], [[0.2]], [[0.3]]], "count": [9]}
    stats = {"action": action, "task_index": {"max": [1]}, "top": camera}
    (write_v2(root, cameras=["top"]) / "meta/stats.json").write_text(json.dumps(stats))
    return root


def test_statistics_that_cannot_be_worked_out_are_left_out(tmp_path):
    write_lines(
        with_stats(tmp_path / "b", 4) / "meta/tasks.jsonl",
        [{"task_index": n, "task": TASKS[1 - n]} for n in (0, 1)],
    )
    a, b = rf.open(with_stats(tmp_path / "a", 0)), rf.open(tmp_path / "b")
    stats = rf.concat([a, b]).stats
    assert {name: values.tolist() for name, values in stats["action"].items()} == {
        "mean": [2, 1, 2],
        "std": [5**0.5, 1, 1],
        "count": [82],
    }
    assert "task_index" not in stats
    assert_same(rf.concat(a.split([1, 1])).stats, a.stats)
    assert a.slice("top", 1).stats["top"]["mean"].tolist() == [[[0.2]], [[0.3]]]


def test_a_task_index_with_no_tasks_is_not_taken_for_another_s(tmp_path):
    listed = rf.open(write_v2(tmp_path, cameras=[]), columns=["index", "task_index"])
    bare = rf.from_arrays({"index": np.arange(3), "task_index": np.zeros(3, int)})
    with pytest.warns(rf.DatasetWarning, match="'task_index'.*has tasks"):
        assert list(rf.concat([listed, bare]).columns) == ["index"]


def test_a_pickle_holds_its_snapshot_of_a_lerobot_set(tmp_path):
    write_lines(
        write_v2(tmp_path, [7, 12, 5, 9], []) / "meta/episodes_stats.jsonl",
        [{"stats": {"index": {"max": [32]}}}],
    )
    saved = pickle.dumps(rf.open(tmp_path).clips(offsets={}))
    write_v2(tmp_path, [7, 12, 5, 9, 8], [])
    write_lines(tmp_path / "meta/episodes_stats.jsonl", [{"stats": {"index": {"max": [40]}}}])
    write_lines(
        tmp_path / "meta/tasks.jsonl",
        [{"task_index": n, "task": t} for n, t in enumerate([*TASKS, "new"])],
    )
    clips = pickle.loads(pickle.dumps(pickle.loads(saved)))
    dataset = clips.dataset
    assert (len(clips), clips[-1]["index"], dataset.info["total_frames"]) == (33, 32, 33)
    assert (dataset.tasks, dataset.splits) == (TASKS, {"val": [3]})
    assert dataset.stats["index"]["max"] == 32


def test_a_pickle_holds_its_snapshot_of_rows_and_columns(tmp_path):
    def write(**arrays):
        with h5py.File(tmp_path / "new.h5", "w") as file:
            file.update(arrays)
        return (tmp_path / "new.h5").rename(tmp_path / "a.h5")

    saved = pickle.dumps(rf.open(write(x=np.arange(5))))
    write(x=np.arange(9), y=np.ones(9))
    assert_same(pickle.loads(saved).episode(0), {"x": np.arange(5)})
    for arrays in [{"x": np.arange(4)}, {"x": np.arange(1, 9)}, {"y": np.arange(5)}]:
        write(**arrays)
        with pytest.raises(rf.StorageError, match="changed since it was pickled"):
            pickle.loads(saved)
