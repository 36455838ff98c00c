import h5py
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered, episodes_of, noise
from tests.support.hdf5 import robot_columns, write_episodes


@pytest.fixture
def write(tmp_path):
    def write_arrays(arrays):
        with h5py.File(tmp_path / "f.h5", "w") as file:
            file.update(arrays)
        return tmp_path / "f.h5"

    return write_arrays


def assert_episodes(dataset, episodes):
    assert dataset.lengths.tolist() == [len(next(iter(e.values()))) for e in episodes]
    for i, episode in enumerate(episodes):
        assert_same(dataset.episode(i), {k: delivered(v) for k, v in episode.items()})


def test_stable_worldmodel(tmp_path):
    lengths, columns = [5, 0, 1, 9], robot_columns(15)
    dataset = rf.open(write_episodes(tmp_path / "f.h5", lengths, columns))
    assert (dataset.format, dataset.layout) == ("hdf5", "stable-worldmodel")
    assert {name: (c.kind, c.dtype, c.shape) for name, c in dataset.columns.items()} == {
        "action": ("numeric", np.float32, (2,)),
        "pixels": ("image", np.uint8, (12, 16, 3)),
        "step": ("numeric", np.int64, ()),
        "task": ("string", object, ()),
    }
    assert_episodes(dataset, episodes_of(lengths, columns))
    assert_same(dataset.episode(-1, ["step", "step"]), {"step": np.arange(6, 15)})


def test_offsets_may_skip_rows_and_go_back(write):
    x = np.arange(20)
    dataset = rf.open(write({"ep_len": [3, 4], "ep_offset": [10, 2], "x": x}))
    assert_episodes(dataset, [{"x": x[10:13]}, {"x": x[2:6]}])


def test_a_column_shorter_than_its_episodes_is_left_out(write):
    with pytest.warns(rf.DatasetWarning, match="'short'.*4 rows, not 5"):
        dataset = rf.open(write({"ep_len": [5], "ep_offset": [0], "x": [0] * 5, "short": [0] * 4}))
    assert list(dataset.columns) == ["x"]


@pytest.mark.parametrize(
    ("lengths", "offsets", "cause"),
    [
        ([-1], [0], r"ep_len\[0\] is -1"),
        ([2], [0.5], r"ep_offset\[0\] is 0.5"),
        ([2, 2], [0], "2 entries"),
        ([9], [0], "4 rows, not 9"),
        (["2"], [0], "one number a row"),
    ],
)
def test_a_wrong_episode_table(write, lengths, offsets, cause):
    with pytest.raises(rf.Error, match=cause):
        rf.open(write({"ep_len": lengths, "ep_offset": offsets, "x": np.arange(4)}))


@pytest.mark.parametrize("prefix", ["data/demo_", "traj_", "episode_"])
def test_a_group_per_episode(tmp_path, prefix):
    episodes = [
        {
            "actions": noise((3 + i, 7), "f4", i),
            "obs/agentview_image": noise((3 + i, 20, 20, 3), seed=i),
        }
        for i in range(12)
    ]
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["mask/train"] = np.array([f"{prefix}10".removeprefix("data/")], "S")
        for i, episode in enumerate(episodes):
            group = file.create_group(f"{prefix}{i}")
            group["initial_state"] = np.zeros((1, 4))
            for name, values in episode.items():
                group.create_dataset(name, data=values, compression="gzip" if i % 2 else None)
    dataset = rf.open(tmp_path / "f.h5")
    assert (dataset.layout, dataset.splits) == ("episode-groups", {"train": [10]})
    assert_episodes(dataset, episodes)
    assert_same(dataset.episode_data(3), {"initial_state": np.zeros(4)})


def test_episodes_that_disagree(write):
    arrays = {f"data/demo_{i}/actions": np.arange(4) + i for i in (0, 2)}
    arrays |= {"data/demo_1/actions": np.zeros(0), "data/demo_0/early": np.zeros(4)}
    arrays |= {"data/demo_2/late": np.zeros(4)}
    arrays |= {"data/demo_0/wide": np.zeros((4, 2)), "data/demo_2/wide": np.zeros((4, 3))}
    with pytest.warns(rf.DatasetWarning):
        dataset = rf.open(write(arrays))
    assert dataset.skipped == {
        "early": "demo_2 does not have it",
        "late": "demo_0 does not have it",
        "wide": "its type or shape changes in demo_2",
    }
    assert_episodes(dataset, [{"actions": np.arange(n) + i} for i, n in enumerate([4, 0, 4])])


def test_numbered_groups_that_are_not_episodes(write):
    dataset = rf.open(write({"camera_0/x": np.arange(3), "camera_1/x": np.arange(3)}))
    assert (dataset.layout, list(dataset.columns)) == ("arrays", ["camera_0/x", "camera_1/x"])


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", "i8"])
def test_terminal_flags(write, dtype):
    columns = {
        "observations": noise((9, 2), "f4"),
        "infos/qpos": noise((9, 3)),
        "terminals": np.array([0, 0, 1, 1, 0, 0, 0, 0, 0], dtype)[:, None],
        "timeouts": np.array([0, 0, 1, 0, 0, 0, 1, 0, 0], dtype),
    }
    path = write({**columns, "metadata/algorithm": "SAC", "metadata/weights": np.zeros(256)})
    with pytest.raises(rf.FormatError, match=r"'terminals' is true at both row 2.*\"flags\""):
        rf.open(path)
    assert rf.open(path, layout="terminal-flags").lengths.tolist() == [3, 1, 3, 2]
    columns["terminals"][3] = 0
    path = write({**columns, "metadata/algorithm": "SAC", "metadata/weights": np.zeros(256)})
    dataset = rf.open(path)
    assert dataset.layout == "terminal-flags"
    assert_episodes(dataset, episodes_of([3, 4, 2], columns))
    assert rf.open(path, layout="arrays", columns=["observations"]).lengths.tolist() == [9]


def test_equally_long_arrays_are_one_episode(write):
    columns = {"a": noise((7, 2)), "deep/b": np.arange(7.0)}
    assert_episodes(rf.open(write({**columns, "fps": 30})), [columns])


def test_arrays_of_other_lengths(write):
    with pytest.warns(rf.DatasetWarning, match="'c'.*2 rows, not 3"):
        assert list(rf.open(write({"a": [1] * 3, "b": [2] * 3, "c": [3] * 2})).columns) == [
            "a",
            "b",
        ]
    path = write({"a": np.arange(3), "c": np.arange(2)})
    with pytest.raises(rf.FormatError, match=r"'columns' option.*a \(3\), c \(2\)"):
        rf.open(path)
    assert_episodes(rf.open(path, columns=["c"]), [{"c": np.arange(2)}])
    with pytest.raises(rf.ArgumentError, match="'c' has 2 rows, but 'a' has 3"):
        rf.open(path, columns=["a", "c"])


def test_choosing_columns_and_layout(tmp_path):
    path = write_episodes(tmp_path / "f.h5", [2], robot_columns(2))
    assert list(rf.open(path, columns=["step"]).columns) == ["step"]
    with pytest.raises(rf.FormatError, match="needs an array such as terminals"):
        rf.open(path, layout="terminal-flags")
    with pytest.raises(rf.ArgumentError, match=r"no layout 'd4rl'.*terminal-flags"):
        rf.open(path, layout="d4rl")
