"""A writer removes nothing but the dataset that it replaces."""

import os
import tempfile
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import noise, one_engine
from tests.support.writing import FORMATS, episode, record, seeds_in, snapshot, target

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*(loses detail|left out)")]

# Places and names that a careless rule would take for the dataset's.
FOLDERS = ["", "pixels", "raw", "data", "_versions", "_logs", "data/old", ".git"]
NAMES = [
    *["notes.txt", "ep_10.pt", "ep_notes.txt", "ep_2.mp4", "ep_9.mp4", "ep_0_step_50.jpeg"],
    *["ep_0_step_1.png", "ep_00.mp4", "calibration.npy", "extra.npz", "action.npy", "copy.lance"],
    *["1.manifest", "_notes", ".DS_Store", "7.h5"],
]
BESIDE = ["{}.bak", "{}.pending-v1/notes.txt", "{}.pending-v1/5.h5", ".{}.writing/notes.txt"]
BESIDE += ["set_videos.lance/notes.txt", "set_episodes.lance/data/notes.txt"]
DATASETS = {
    "set_videos.lance": "lance",
    "set_episodes.lance": "lance",
    "{}/inner": "video",
    "{}/inner.lance": "lance",
    "{}/inner.h5": "hdf5",
}
paths = st.one_of(
    st.builds("{{}}/{}/{}".format, st.sampled_from(FOLDERS), st.sampled_from(NAMES)),
    st.sampled_from(BESIDE),
    st.sampled_from(list(DATASETS)),
)


def plant(folder, wanted, name):
    """Gives the files that it has made. It makes none where something is in the way."""
    path, before = folder / wanted.format(name), set(folder.rglob("*"))
    if path.exists() or any(parent.is_file() for parent in path.parents):
        return {}
    path.parent.mkdir(parents=True, exist_ok=True)
    if wanted in DATASETS:
        with rf.Writer(path, DATASETS[wanted], atomic=True) as writer:
            writer.write_episode(episode(1)[0])
    elif path.suffix in (".npy", ".npz"):
        (np.save if path.suffix == ".npy" else np.savez)(path, np.zeros((100, 2), "f4"))
    else:
        path.write_text("precious")
    return {p: p.read_bytes() for p in set(folder.rglob("*")) - before if p.is_file()}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("mode", ["error", "append", "overwrite"])
@pytest.mark.filterwarnings("ignore:.*did not use:reelfeed.DatasetWarning")
@settings(max_examples=25)
@given(
    wanted=st.lists(paths, min_size=1, max_size=3, unique=True),
    old_format=st.sampled_from([None, "same", "same", "same", *FORMATS]),
    way=st.sampled_from(["record", "atomic", "convert"]),
    has_suffix=st.booleans(),
)
def test_foreign_files_are_all_there_afterwards(format, mode, wanted, old_format, way, has_suffix):
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home) / "data"
        path = target(folder, format) if has_suffix else folder / "set"
        folder.mkdir()
        if old_format:
            record(path, format if old_format == "same" else old_format, [0, 1], atomic=True)
        foreign = {}
        for one in wanted:
            foreign |= plant(folder, one, path.name)
        before = snapshot(folder)
        try:
            if way == "convert":
                rf.convert(record(Path(home) / "new.h5", None, [2, 3]), path, format, mode=mode)
            else:
                record(path, format, [2, 3], mode=mode, atomic=way == "atomic")
        except rf.Error:
            if mode != "append":
                assert snapshot(folder) == before
        else:
            assert seeds_in(path, format)[-2:] == [2, 3]
        assert {p: p.is_file() and p.read_bytes() for p in foreign} == foreign


@pytest.mark.parametrize("format", ["video", "folder"])
def test_a_recording_goes_on_among_other_files(tmp_path, format):
    with rf.Writer(tmp_path / "set", format) as writer:
        writer.write_episode(*episode(0))
        for wanted in ("{}/raw/ep_10.pt", "{}/calibration.npy", "{}/inner"):
            assert plant(tmp_path, wanted, "set")
        writer.write_episode(*episode(1))
    assert seeds_in(tmp_path / "set", format) == [0, 1]


def test_a_column_that_somebody_has_added_is_not_spoilt_by_an_append(tmp_path):
    path = record(tmp_path / "set", "folder", [0])
    np.savez(path / "reward.npz", np.ones(3))
    with pytest.raises(rf.ArgumentError, match="'reward' is missing"):
        record(path, None, [1], mode="append")


def test_a_namesake_of_a_side_table_stays_a_dataset_of_its_own(tmp_path):
    columns, data = episode(0)
    for name in ("robot_videos.lance", "robot_episodes.lance", "robot.lance", "robot.lance"):
        with rf.Writer(tmp_path / name, mode="overwrite") as writer:
            writer.write_episode(columns)
    for path in tmp_path.iterdir():
        assert (list(rf.open(path).lengths), rf.open(path).episode_columns) == ([3], {})
    with (
        pytest.raises(rf.ExistsError, match=r"robot_episodes\.lance is a dataset of its own"),
        rf.Writer(tmp_path / "robot.lance", mode="overwrite") as writer,
    ):
        writer.write_episode(columns, data)


def test_side_tables_go_only_if_they_are_shown_to_be_the_dataset_s(tmp_path):
    path, side = tmp_path / "a.lance", tmp_path / "a_episodes.lance"
    lance.write_dataset(pa.table({"episode_idx": [0], "label": ["good"]}), side)
    with pytest.raises(rf.ExistsError, match="move it away"):
        record(path, None, [0], mode="overwrite")
    side.rename(tmp_path / "labels.lance")
    record(path, "lance_video", [0])
    with pytest.raises(rf.ExistsError, match=r"a part of a\.lance"):
        record(side, None, [0], mode="overwrite")
    path.rename(tmp_path / "gone.lance")
    assert seeds_in(record(path, None, [1], mode="overwrite"), "lance") == [1]
    assert not (tmp_path / "a_videos.lance").exists()


def test_all_that_lance_itself_makes_can_be_replaced(tmp_path):
    path = record(tmp_path / "a.lance", None, [0, 1, 2])
    table = lance.dataset(path)
    table.delete("step_idx = 2")
    table.create_scalar_index("step_idx", "BTREE")
    table.tags.create("first", 1)
    table.optimize.compact_files()
    assert seeds_in(record(path, None, [5], mode="overwrite"), "lance") == [5]


def test_a_file_is_replaced_only_if_it_is_or_was_a_dataset(tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    with pytest.raises(rf.ExistsError, match="it is no dataset"):
        record(tmp_path / "thesis.tex", "hdf5", [0], mode="overwrite")
    (tmp_path / "empty").touch()
    (tmp_path / "cut.h5").write_text("cut short")
    record(tmp_path / "unnamed", "hdf5", [1])
    for name in ("empty", "cut.h5", "unnamed"):
        assert seeds_in(record(tmp_path / name, "hdf5", [0], mode="overwrite"), "hdf5") == [0]


def test_episodes_that_waited_for_an_overwritten_file_never_join_the_new_one(tmp_path):
    path, waiting = tmp_path / "a.h5", tmp_path / "a.h5.pending-v1"
    for name in (path, waiting / "0.h5"):
        with rf.Writer(name) as writer:
            writer.write_episode({"x": noise((2, 3))})
    with rf.Writer(path, mode="overwrite") as writer:
        writer.write_episode({"x": noise((7, 3))})
    rf.Writer(path, mode="append").close()
    assert (list(rf.open(path).lengths), os.listdir(tmp_path)) == ([7], ["a.h5"])
