"""A recording's episodes wait in a log, where reelfeed's readers see them."""

import json
import os
import pickle
import struct

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.writing import (
    ALL_FORMATS,
    assert_holds,
    episode,
    record,
    record_and_die,
    seeds_in,
    target,
)

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*loses detail")]
formats = pytest.mark.parametrize("format", ALL_FORMATS)


def count_bytes():
    """That this process has read and written."""
    with open("/proc/self/io") as file:
        counts = dict(line.split(": ") for line in file)
    return int(counts["rchar"]) + int(counts["wchar"])


@formats
def test_a_late_episode_costs_what_an_early_one_does(tmp_path, format):
    costs = []
    with rf.Writer(target(tmp_path, format), format, fps=25) as writer:
        for _ in range(60):
            before = count_bytes()
            writer.write_episode({"action": np.zeros((50, 8), "f4")}, {"task": "push"})
            costs.append(count_bytes() - before)
    assert 50 * 8 * 4 < min(costs[-10:]) < 1.05 * min(costs[2:12])


@formats
def test_a_dataset_that_is_open_outlives_the_appends_and_the_close(tmp_path, format):
    path = record(target(tmp_path, format), format, [0])
    opened = [rf.open(path)]
    with rf.Writer(path, mode="append") as writer:
        for seed in (1, 2, 3):
            writer.write_episode(*episode(seed))
            opened.append(rf.open(path))
        pickled = pickle.dumps(opened[2])
        state = rf.Loader(opened[3]).state_dict()
    whole = rf.open(path)
    rf.Loader(whole).load_state_dict(state)
    for count, dataset in [*enumerate(opened, 1), (3, pickle.loads(pickled))]:
        assert len(dataset.lengths) == count
        for e in range(count):
            assert_same(dataset.episode(e), whole.episode(e))
            assert dataset.episode_data(e) == whole.episode_data(e)
    assert (opened[3].tasks, opened[3].splits) == (whole.tasks, whole.splits)


@formats
def test_a_killed_recording_goes_on(tmp_path, format):
    path = record_and_die(target(tmp_path / "run", format), format, [0, 1, 2])
    assert seeds_in(path, format) == [0, 1, 2]
    rf.convert(path, tmp_path / "copy.h5", columns=["pixels", "action"])
    assert seeds_in(tmp_path / "copy.h5", format) == [0, 1, 2]
    record(path, None, [3, 4], mode="append")
    assert_holds(path, format, range(5))
    assert not list(path.parent.glob("*pending*"))


def test_tables_in_a_folder_have_their_log_there(tmp_path):
    path = record_and_die(tmp_path / "run" / "set", "lance_video", [0, 1])
    assert seeds_in(path, "lance_video") == [0, 1]
    record(path, "lance_video", [5], mode="overwrite")
    assert seeds_in(path, "lance_video") == [5]


def test_a_log_is_not_joined_to_another_dataset(tmp_path):
    path = record_and_die(tmp_path / "run" / "a.h5", None, [0, 1])
    path.unlink()
    with pytest.raises(rf.ExistsError, match=r"a\.h5\.pending-v2"):
        rf.Writer(path)
    record(tmp_path / "other.h5", None, [2]).rename(path)
    with pytest.warns(rf.DatasetWarning, match=r"left out the episodes in .*pending-v2"):
        assert len(rf.open(path).lengths) == 1
    (path.parent / "a.h5.pending-v2/notes.txt").touch()
    with pytest.raises(rf.ExistsError, match=r"notes\.txt"):
        record(path, None, [3], mode="overwrite")


def test_an_entry_that_was_cut_short_never_happened_and_damage_is_told(tmp_path):
    path = record_and_die(tmp_path / "run" / "a.h5", None, [0, 1, 2, 3])
    index, data = (path.parent / f"a.h5.pending-v2/0.{kind}" for kind in ("index", "data"))
    whole = index.read_bytes()
    for torn in (whole[:-1], whole[:-8] + bytes(8)):
        index.write_bytes(torn)
        assert seeds_in(path, "hdf5") == [0, 1, 2]
    index.write_bytes(b"\xff" + whole[1:])
    with pytest.raises(rf.CorruptError, match=r"0\.index: entry 0 is damaged"):
        rf.open(path)
    index.write_bytes(whole)
    os.truncate(data, data.stat().st_size - 1)
    with pytest.raises(rf.TruncatedError, match=r"0\.data"):
        rf.open(path)


def test_version_1_of_the_format(tmp_path):
    """Written out here as the docs describe it, with the checksum that XXH3 gives the entry."""
    columns = [
        {"name": "x", "form": "array", "dtype": "int16", "shape": [2], "per_episode": False},
        {"name": "name", "form": "values", "dtype": "str", "shape": [], "per_episode": True},
    ]
    header = {"format": "reelfeed.episode_log", "version": 1, "id": "1", "capacity": 9, "fps": 5}
    (tmp_path / "episode_log.json").write_text(json.dumps(header | {"columns": columns}))
    (tmp_path / "7.data").write_bytes(struct.pack("<4h2s2Q", 1, 2, 3, 4, b"hi", 0, 2))
    (tmp_path / "7.index").write_bytes(
        struct.pack("<9Q", 2, 40, 26, 0, 0, 8, 8, 18, 0xADFD47EA2EDE08CD)
    )
    dataset = rf.open(tmp_path)
    assert (dataset.fps, list(dataset.source_episodes)) == (5, [7])
    assert_same(dataset.episode(0), {"x": np.array([[1, 2], [3, 4]], "i2")})
    assert dataset.episode_data(0) == {"name": "hi"}
