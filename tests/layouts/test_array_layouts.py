"""ALOHA, LIBERO, robomimic, Minari, ManiSkill, OGBench, and layouts that the user describes."""

import io
import json
import pickle
import subprocess

import h5py
import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.media import moving
from tests.support.servers import files_in

CAMERA = "observations/images/top"


def jpeg_of(frame):
    Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=50)
    return np.frombuffer(file.getvalue(), np.uint8)


def decoded(jpegs):
    return np.stack([Image.open(io.BytesIO(jpeg)) for jpeg in jpegs]).transpose(0, 3, 1, 2)


def padded(jpegs):
    longest = max(map(len, jpegs))
    return np.stack([np.pad(jpeg, (0, longest - len(jpeg))) for jpeg in jpegs])


def write_aloha(folder):
    """Gives each episode as a standard decoder sees it."""
    episodes = []
    for number, (rows, storage) in enumerate([(5, {}), (3, {"compression": "gzip"})] * 6):
        jpegs = [jpeg_of(frame) for frame in moving(rows, 32, 48, number)]
        episode = {
            "action": noise((rows, 14), "f4", number),
            "observations/qpos": noise((rows, 14), "f4"),
        }
        with h5py.File(folder / f"episode_{number}.hdf5", "w") as file:
            file.update(episode | {"compress_len": np.float32([list(map(len, jpegs))])})
            file.create_dataset(CAMERA, data=padded(jpegs), **storage)
        episodes.append(episode | {CAMERA: decoded(jpegs)})
    return episodes


def test_aloha(tmp_path, serve, make_loader):
    episodes = write_aloha(tmp_path)
    for dataset in (rf.open(tmp_path), rf.open(serve(files_in(tmp_path)).url)):
        assert (dataset.layout, list(dataset.lengths)) == ("aloha", [5, 3] * 6)
        for batch in make_loader(dataset, 1, with_ids=True):
            episode, row = episodes[batch["episode_id"][0]], batch["row_id"][0]
            assert np.array_equal(batch[CAMERA][0], episode[CAMERA][row, ::-1])
            assert np.array_equal(batch["action"][0], episode["action"][row])
    assert_same(rf.open(tmp_path, layout={"bgr": False}).episode(10), episodes[10])
    assert (
        rf.open(tmp_path / "episode_1.hdf5", raw_columns=[CAMERA]).columns[CAMERA].kind == "numeric"
    )


@one_engine
def test_swapped_pngs(tmp_path):
    frames = noise((3, 8, 12, 3))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        column = file.create_dataset("image", 3, h5py.vlen_dtype("u1"))
        for row, frame in enumerate(frames):
            Image.fromarray(frame).save(png := io.BytesIO(), "PNG")
            column[row] = np.frombuffer(png.getvalue(), "u1")
    got = rf.open(tmp_path / "a.h5", layout={"bgr": True}).episode(0)["image"]
    assert_same(got, frames[..., ::-1].transpose(0, 3, 1, 2))


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_swapped_jpegs_are_not_copied_as_they_are(tmp_path):
    want = write_aloha(tmp_path)[0][CAMERA][:, ::-1]
    rf.convert(tmp_path, tmp_path / "out.lance", columns=[CAMERA])
    (got,) = rf.open(tmp_path / "out.lance").episode(0).values()
    assert (
        np.abs(got.astype(int) - want).mean() < np.abs(got.astype(int) - want[:, ::-1]).mean() / 4
    )


def test_a_folder_of_libero_tasks_with_masks(tmp_path):
    for number, task in enumerate(["open the drawer", "put it down"]):
        with h5py.File(tmp_path / f"task{number}_demo.hdf5", "w") as file:
            for demo in range(11):
                file[f"data/demo_{demo}/actions"] = np.full((2, 7), 100 * number + demo)
                file[f"data/demo_{demo}/states"] = np.zeros((2, 5 + number))
            file["data"].attrs["problem_info"] = json.dumps({"language_instruction": task})
            file["mask/valid"] = np.array([b"demo_10", b"demo_2"])
    with pytest.warns(rf.DatasetWarning, match="'states' .its type or shape changes in task1_demo"):
        dataset = rf.open(tmp_path)
    assert (dataset.tasks, dataset.splits) == (
        ["open the drawer", "put it down"],
        {"valid": [10, 2, 21, 13]},
    )
    valid = rf.open(tmp_path, split="valid", columns=["actions", "task"])
    batch = valid.clips(2).read(range(4))
    assert list(batch["actions"][:, 0, 0]) == [2, 10, 102, 110]
    assert (
        batch["task"]
        == [valid.episode_data(e)["task"] for e in range(4)]
        == sorted(dataset.tasks * 2)
    )
    with pytest.raises(rf.UnknownKeyError, match="no split 'test'; the choices are: valid"):
        rf.open(tmp_path, split="test")


def test_minari(tmp_path):
    (tmp_path / "data").mkdir()
    jpegs = [[jpeg_of(frame) for frame in moving(4, 32, 32)], [jpeg_of(moving(1, 32, 32)[0])] * 3]
    with h5py.File(tmp_path / "data/main_data.hdf5", "w") as file:
        file["episode_0/actions"], file["episode_1/actions"] = np.arange(3), np.arange(2)
        varying = file.create_dataset("episode_0/observations", (4,), h5py.vlen_dtype("u1"))
        for row, jpeg in enumerate(jpegs[0]):
            varying[row] = jpeg
        file["episode_1/observations"] = np.stack(jpegs[1])
    for e, frames in enumerate(map(decoded, jpegs)):
        want = {
            "actions": np.arange(3 - e),
            "observations": frames[:-1],
            "next_observations": frames[1:],
        }
        assert_same(rf.open(tmp_path).episode(e), want)


def test_maniskill(tmp_path):
    (tmp_path / "trajectory.json").write_text("{}")
    with h5py.File(tmp_path / "trajectory.h5", "w", track_order=True) as file:
        for e in (10, 2):
            file[f"traj_{e}/actions"] = noise((e, 4), "f4")
            file.create_dataset(
                f"traj_{e}/obs/cam/rgb", data=noise((e + 1, 8, 8, 3)), compression=5
            )
            file.create_group(f"traj_{e}/obs/extra")
    frames = noise((11, 8, 8, 3)).transpose(0, 3, 1, 2)
    want = {
        "actions": noise((10, 4), "f4"),
        "obs/cam/rgb": frames[:-1],
        "next_obs/cam/rgb": frames[1:],
    }
    assert_same(rf.open(tmp_path).episode(1), want)


def test_ogbench(tmp_path):
    arrays = {"observations": noise((12, 8, 8, 3)), "terminals": np.arange(12) % 4 == 3}
    np.savez_compressed(tmp_path / "maze-v0.npz", **arrays)
    dataset = rf.open(tmp_path / "maze-v0.npz")
    assert list(dataset.lengths) == [4] * 3
    assert np.array_equal(
        dataset.episode(2)["observations"], arrays["observations"][8:].transpose(0, 3, 1, 2)
    )


def write_arrays(path, arrays):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif path.suffix == ".npz":
        np.savez(path, **arrays)
    elif path.suffix == ".zarr":
        for name, values in arrays.items():
            zarr.open_group(path).create_array(name, data=values)
    elif path.suffix == ".lance":
        lance.write_dataset(pa.table(arrays), path)
    else:
        pq.write_table(pa.table(arrays), path)
    return path


X = np.arange(9.0)
RULES = {
    "lengths": ({"n": np.array([2, 4, 3])}, "n"),
    "ends": ({"stop": np.array([2, 6, 9])}, "stop"),
    "ids": ({"run": np.array([7, 7, 3, 3, 3, 3, 5, 5, 5])}, "run"),
    "flags": ({"won": X == 1, "cut": (X == 5) | (X == 1)}, ["won", "cut"]),
}


@pytest.mark.parametrize(
    ("suffix", "rule"),
    [
        (suffix, rule)
        for suffix in ("h5", "npz", "zarr", "lance", "parquet")
        for rule in [*RULES, "groups", "files"]
        if suffix not in ("lance", "parquet") or rule in ("ids", "flags", "files")
    ],
)
def test_your_own_layout(tmp_path, suffix, rule):
    parts, path = np.split(X, [2, 6]), tmp_path / f"a.{suffix}"
    if rule == "files":
        for number, part in zip((1, 2, 10), parts, strict=True):
            write_arrays(tmp_path / f"day{number}" / f"run.{suffix}", {"x": part})
        path, value = tmp_path, f"day*/*.{suffix}"
    elif rule == "groups":
        write_arrays(
            path,
            {f"runs/r{number}/x": part for number, part in zip((1, 2, 10), parts, strict=True)},
        )
        value = "runs/r*"
    else:
        marks, value = RULES[rule]
        write_arrays(path, {"x": X} | marks)
    dataset = rf.open(path, layout={rule: value, "columns": {"état": "x"}, "fps": 2})
    dataset = pickle.loads(pickle.dumps(dataset))
    assert list(dataset.lengths) == [2, 4, 3]
    for e, part in enumerate(parts):
        assert_same(dataset.episode(e), {"état": part})
    assert list(dataset.clips(delta_timestamps={"état": [0, 1]})[2]["état"]) == [2, 4]


@one_engine
def test_a_layout_in_a_file(tmp_path):
    path = write_arrays(tmp_path / "a.parquet", {"x": X, "run": list("aabbbbccc")})
    (tmp_path / "reelfeed.yaml").write_text("ids: run  # a comment\ncolumns: [x]\n")
    for dataset in (rf.open(tmp_path), rf.open(path, layout=tmp_path / "reelfeed.yaml")):
        assert (list(dataset.lengths), list(dataset.columns)) == ([2, 4, 3], ["x"])
    options = ["--layout", tmp_path / "reelfeed.yaml", "--episodes=1"]
    subprocess.run(["reelfeed", "convert", path, tmp_path / "b.h5", *options], check=True)
    assert list(rf.open(tmp_path / "b.h5").episode(0)["x"]) == [2, 3, 4, 5]


@one_engine
@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"idz": "run"}, "no key 'idz' .did you mean 'ids'"),
        ({"ids": "run", "ends": "x"}, "at most one"),
        ({"ids": "nothing"}, "no array 'nothing'.*run, x"),
        ({"ids": "run"}, "of row 0 comes back at row 3"),
        ({"ends": "run"}, r"run\[3\] is less"),
        ({"groups": "a*"}, "no group matches"),
        ({"files": "../*"}, "inside the folder"),
        ({"columns": ["y"]}, "no column 'y'"),
        ({"fps": "fast"}, "'fps' must be a number"),
    ],
)
def test_wrong_layouts(tmp_path, layout, message):
    path = write_arrays(tmp_path / "a.h5", {"x": X[:4], "run": [1, 2, 2, 1]})
    with pytest.raises(rf.Error, match=message):
        rf.open(path, layout=layout)
