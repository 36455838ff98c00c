"""Converting keeps the rate, tasks, splits, statistics and attributes, and announces the rest."""

import json
import pickle
import subprocess
import warnings
from fractions import Fraction

import av
import h5py
import lance
import numpy as np
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.lerobot import LENGTHS, TASKS, change_info, write_lines, write_v2
from tests.support.media import moving, write_video
from tests.support.writing import FORMATS, target

formats = pytest.mark.parametrize("format", FORMATS)
COLUMNS = ["action", "index", "task_index"]


def losses(*arguments, **options):
    """What a conversion announces, but for what it says of each column's name and type."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rf.convert(*arguments, **options)
    said = [str(warning.message) for warning in caught]
    return [text.split(": ", text.startswith("/"))[-1] for text in said if text[0] != "'"]


def lerobot(root, tasks=TASKS, lengths=LENGTHS):
    write_v2(root, lengths, cameras=[])
    write_lines(
        root / "meta/tasks.jsonl", [{"task_index": n, "task": t} for n, t in enumerate(tasks)]
    )
    action = np.arange(sum(lengths))[:, None] + np.arange(3) / 4
    stats = {name: getattr(action, name)(0).tolist() for name in ("mean", "std", "min", "max")}
    (root / "meta/stats.json").write_text(json.dumps({"action": stats}))
    features = {"action": {"dtype": "float32", "shape": [3], "names": ["x", "y", "grip"]}}
    change_info(root, robot_type="arm", features=features)
    return rf.open(root, columns=COLUMNS)


def tasks_by_episode(dataset):
    numbers = (dataset.episode(e)["task_index"].flat[0] for e in range(len(dataset.lengths)))
    return [dataset.tasks[int(number)] for number in numbers]


@formats
def test_all_of_it_is_kept_from_a_view_and_again_from_the_copy(tmp_path, format):
    source = lerobot(tmp_path / "source")
    view, path = source.select([4, 0, 3]).rename({"action": "act.ion"}), target(tmp_path, format)
    name = "act.ion"
    assert losses(view, path, format) == []
    assert losses(path, tmp_path / "again.h5") == []
    for copy in (rf.open(path), pickle.loads(pickle.dumps(rf.open(tmp_path / "again.h5")))):
        assert (copy.fps, copy.tasks, copy.splits) == (30, TASKS, {"val": [0, 2]})
        assert_same(copy.stats, {name: source.stats["action"]})
        assert copy.info == {"robot_type": "arm"}
        assert not copy.skipped.keys() - {"ep_len", "ep_offset", "episode_idx", "step_idx"}
    assert list(rf.open(path, split="val").lengths) == [LENGTHS[4], LENGTHS[3]]
    clips = rf.open(path).clips(delta_timestamps={name: [0, 0.1]})
    assert np.diff(clips[0][name][:, 0]) == 3
    other = lerobot(tmp_path / "other", ["wave", TASKS[0]]).rename({"action": name})
    whole = rf.concat([other, rf.open(path)])
    assert tasks_by_episode(whole)[-3:] == [TASKS[0], TASKS[0], TASKS[1]]


@formats
@pytest.mark.parametrize("in_steps", [False, True])
def test_sources_are_joined(tmp_path, format, in_steps):
    a, b = lerobot(tmp_path / "a"), lerobot(tmp_path / "b", ["wave", TASKS[0]], [3, 4, 2, 6])
    path = target(tmp_path, format)
    for sources in [[a], [b]] if in_steps else [[a, b]]:
        assert losses(sources, path, format, mode="append") == []
    whole = rf.open(path)
    assert tasks_by_episode(whole) == tasks_by_episode(a) + tasks_by_episode(b)
    assert (whole.fps, whole.splits) == (30, {"val": [3, 4, 8]})
    assert whole.info["features"] == {"action": {"names": ["x", "y", "grip"]}}
    rows = np.concatenate([whole.episode(e)["action"] for e in range(9)]).astype(float)
    assert whole.stats["action"].keys() == a.stats["action"].keys()
    for name, values in whole.stats["action"].items():
        np.testing.assert_allclose(values, getattr(rows, name)(0))


@one_engine
@formats
def test_recording_more_keeps_all_but_the_statistics(tmp_path, format):
    path = target(tmp_path, format)
    losses(lerobot(tmp_path / "a"), path, format)
    before = rf.open(path)
    columns, data = before.episode(1), before.episode_data(1)
    with rf.Writer(path, mode="append") as writer:
        with pytest.warns(rf.LossWarning, match="statistics .* are left out: 'action'"):
            writer.write_episode(columns, data)
        writer.write_episode(columns, data)
    after = rf.open(path)
    assert (after.fps, after.splits, after.stats) == (30, {"val": [3, 4]}, {})
    assert tasks_by_episode(after)[-2:] == [TASKS[1]] * 2


def test_what_other_programs_do_to_the_episodes_is_followed(tmp_path):
    source = lerobot(tmp_path / "a")
    for name in ("a.lance", "a.h5"):
        losses(source, tmp_path / name)
    lance.dataset(tmp_path / "a.lance").delete("episode_idx = 1")
    table = rf.open(tmp_path / "a.lance")
    assert (table.fps, table.splits, table.stats) == (30, {"val": [2, 3]}, {})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        for name in ("ep_len", "ep_offset"):
            file[name][:-1] = file[name][1:]
            file[name].resize(4, 0)
    with pytest.warns(rf.DatasetWarning, match="splits, since episodes have been removed"):
        assert rf.open(tmp_path / "a.h5").splits == {}


def rate_of(path):
    with av.open(path / "pixels/ep_0.mp4") as file:
        return file.streams.video[0].average_rate


@one_engine
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("rate", ["10", "30", "30000/1001", "25/2"])
def test_video_plays_at_the_source_s_rate(tmp_path, suffix, rate):
    rate = Fraction(rate)
    source = write_video(tmp_path / f"a.{suffix}", moving(70, 32, 32), rate=rate)
    assert losses(source, tmp_path / "a.h5") == []
    assert losses(tmp_path / "a.h5", tmp_path / "b", "video") == []
    assert (rate_of(tmp_path / "b"), rf.open(tmp_path / "b").fps) == (rate, float(rate))


def test_rates_that_differ_are_announced(tmp_path):
    sources = [rf.from_arrays({"pixels": moving(4)}, fps=fps) for fps in (10, 20)]
    assert losses(sources, tmp_path / "a", "video") == [
        f"the arrays: its {fps} fps are left out, since not all episodes have that rate"
        for fps in (10, 20)
    ]
    assert (rate_of(tmp_path / "a"), rf.open(tmp_path / "a").fps) == (10, None)


def robomimic(path, count=3, **more):
    with h5py.File(path, "w") as file:
        for e in range(count):
            group = file.create_group(f"data/demo_{e}")
            group["actions"] = np.full((2 + e, 2), e, "f4")
            group.attrs.update(attributes_of(e) | more)
        file["mask/valid"] = [b"demo_2"]
    return rf.open(path)


def attributes_of(e):
    return {"success": np.bool_(e % 2), "model": f"<é {e}>", "goal": np.arange(3.0) + e}


@formats
def test_episodes_attributes_become_their_data(tmp_path, format):
    source, path = robomimic(tmp_path / "a.h5"), target(tmp_path, format)
    view = rf.concat(
        [source.select([2]), rf.open(tmp_path / "a.h5", episodes=[0, 1]).select([1, 0])]
    )
    assert losses(view, path, format) == []
    copy = rf.open(path)
    assert copy.splits == {"valid": [0]}
    for e, number in enumerate([2, 1, 0]):
        assert_same(copy.episode_data(e), attributes_of(number))


def test_the_attributes_of_a_file_that_is_an_episode(tmp_path):
    for e in range(3):
        with h5py.File(tmp_path / f"episode_{e}.hdf5", "w") as file:
            file["action"] = file["observations/qpos"] = np.zeros((4, 2))
            file.attrs["seed"] = 10 + e
    assert losses(rf.open(tmp_path, episodes=[1, 2]), tmp_path / "out/a.h5") == []
    assert [rf.open(tmp_path / "out").episode_data(e)["seed"] for e in range(2)] == [11, 12]


def test_attributes_that_do_not_fit_are_announced(tmp_path):
    a, b = robomimic(tmp_path / "a.h5", lab="north"), robomimic(tmp_path / "b.h5")
    assert losses([a, b], tmp_path / "both.h5") == [
        "attributes that not all episodes have alike are left out: 'lab'"
    ]
    with pytest.warns(rf.LossWarning, match="the attribute 'lab' is left out"):
        rf.convert(a, tmp_path / "both.h5", mode="append")
    assert rf.open(tmp_path / "both.h5").splits == {"valid": [2, 5, 8]}


@pytest.mark.parametrize("place", ["/", "data", "data/demo_1/actions"])
def test_other_attributes_and_arrays_are_announced_from_a_view(tmp_path, place):
    robomimic(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file[place].attrs["unit"] = "m"
        file["calibration"] = np.eye(3)
    assert losses(rf.open(tmp_path / "a.h5").select([0, 1]), tmp_path / "b.h5") == [
        "what is not a column is left out: 'calibration'",
        "its attributes are left out",
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_s_attributes_are_announced(tmp_path, version):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    array = group.create_array("x", data=np.ones(3))
    assert losses(tmp_path / "a.zarr", tmp_path / "a.h5") == []
    array.attrs["unit"] = "m"
    assert losses(tmp_path / "a.zarr", tmp_path / "b.h5") == ["its attributes are left out"]


@one_engine
def test_lossless_passes_only_if_it_is(tmp_path):
    robomimic(tmp_path / "a.h5")
    command = ["reelfeed", "convert", "--lossless", "--overwrite", "--fps=12.5", "a.h5", "b.h5"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (rf.open(tmp_path / "b.h5").fps, rf.open(tmp_path / "b.h5").attributes().keys()) == (
        12.5,
        {f"episode_data.v1/{name}" for name in attributes_of(0)},
    )
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["data/demo_1"].attrs["note"] = "slipped"
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "'note'" in result.stderr) == (1, True)
