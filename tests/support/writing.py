"""Episodes to write, and each format's own library's reading of what was written."""

import json
import shutil

import h5py
import hdf5plugin  # noqa: F401
import lance
import numpy as np
import pyarrow.parquet as pq

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.media import decode_image, decode_video, moving

FORMATS = ["hdf5", "lance", "lance_video", "video", "folder"]
LEROBOT_FORMATS = ["lerobot", "lerobot-v2"]
ALL_FORMATS = FORMATS + LEROBOT_FORMATS
NAMES = {"hdf5": "set.h5", "lance": "set.lance", "lance_video": "set.lance"}
SIDE = 32, 48


def target(folder, format):
    return folder / NAMES.get(format, "set")


def episode(seed):
    rows = 3 + seed % 4
    columns = {
        "pixels": moving(rows, *SIDE, seed),
        "action": np.full((rows, 2), seed, np.float32) + np.arange(rows, dtype=np.float32)[:, None],
    }
    return columns, {"task": f"tâche {seed}", "seed": seed}


def record(path, format, seeds, **options):
    if format in LEROBOT_FORMATS:
        options = {"fps": 25} | options
    with rf.Writer(path, format, **options) as writer:
        for seed in seeds:
            writer.write_episode(*episode(seed))
    return path


def record_and_die(path, format, seeds):
    """Leaves what a recording does that is killed before it closes."""
    live = path.parent.with_name("live") / path.name
    with rf.Writer(live, format, fps=25 if format in LEROBOT_FORMATS else None) as writer:
        for seed in seeds:
            writer.write_episode(*episode(seed))
        shutil.copytree(live.parent, path.parent, dirs_exist_ok=True)
    shutil.rmtree(live.parent)
    return path


def split(rows, lengths):
    return np.split(rows, np.cumsum(lengths)[:-1])


def read_hdf5(path):
    with h5py.File(path, swmr=True) as file:
        lengths = file["ep_len"][:]
        assert list(file["ep_offset"]) == [0, *np.cumsum(lengths)[:-1]]
        tasks = list(file.attrs["episode_data.v1/task"])
        return split(file["action"][:], lengths), split(file["pixels"][:], lengths), tasks


def play(path):
    return decode_video(path, (*SIDE, 3)).transpose(0, 2, 3, 1)


def read_lance(path):
    table = lance.dataset(path)
    table.validate()
    rows = table.to_table().to_pydict()
    ids, lengths = np.unique(rows["episode_idx"], return_counts=True)
    assert rows["step_idx"] == [step for length in lengths for step in range(length)]
    data = lance.dataset(path.with_name(f"{path.stem}_episodes.lance")).to_table().to_pydict()
    assert data["episode_idx"] == list(ids)
    if "pixels" in rows:
        pixels = split(np.stack([decode_image(file) for file in rows["pixels"]]), lengths)
    else:
        videos = lance.dataset(path.with_name(f"{path.stem}_videos.lance"))
        keys = videos.to_table(["episode_idx", "video_key"]).to_pydict()
        assert keys == {"episode_idx": list(ids), "video_key": ["pixels"] * len(ids)}
        pixels, copy = [], path.with_name("copy.mp4")
        for blob in videos.take_blobs("video_bytes", indices=range(len(ids))):
            copy.write_bytes(blob.read())
            pixels.append(play(copy))
            copy.unlink()
    return split(np.array(rows["action"], np.float32), lengths), pixels, data["task"]


def read_folder(path):
    marks = np.load(path / "ep_len.npz")
    lengths = marks["arr_0"]
    assert list(np.load(path / "ep_offset.npz")["arr_0"]) == [0, *np.cumsum(lengths)[:-1]]
    pixels = [
        play(video)
        if (video := path / f"pixels/ep_{e}.mp4").exists()
        else np.stack(
            [decode_image((path / f"pixels/ep_{e}_step_{t}.jpeg").read_bytes()) for t in range(n)]
        )
        for e, n in enumerate(lengths)
    ]
    actions = split(np.load(path / "action.npz")["arr_0"], lengths)
    return actions, pixels, list(marks["episode_data.v1/task"])


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def lerobot_frames(path, info, entry, camera="pixels"):
    """An episode's, as (T, H, W, C)."""
    number, fps = entry["episode_index"], info["fps"]
    name = info["video_path"].format(
        video_key=camera,
        episode_chunk=number // info["chunks_size"],
        episode_index=number,
        chunk_index=entry.get(f"videos/{camera}/chunk_index"),
        file_index=entry.get(f"videos/{camera}/file_index"),
    )
    first = round(entry.get(f"videos/{camera}/from_timestamp", 0) * fps)
    frames = decode_video(path / name, tuple(info["features"][camera]["shape"]))
    return frames[first : first + entry["length"]].transpose(0, 2, 3, 1)


def read_lerobot_lists(path):
    """The info, the episodes' entries and the rows, which are checked against each other."""
    info = json.loads((path / "meta/info.json").read_text())
    rows = pq.read_table(sorted(path.glob("data/*/*.parquet"))).to_pydict()
    if info["codebase_version"] == "v3.0":
        entries = pq.read_table(sorted(path.glob("meta/episodes/*/*.parquet"))).to_pylist()
        tasks = pq.read_table(path / "meta/tasks.parquet").to_pylist()
    else:
        entries, tasks = (read_lines(path / f"meta/{name}.jsonl") for name in ("episodes", "tasks"))
    lengths = [entry["length"] for entry in entries]
    totals = [info[f"total_{name}"] for name in ("episodes", "frames", "tasks")]
    assert totals == [len(entries), sum(lengths), len(tasks)]
    assert [task["task_index"] for task in tasks] == list(range(len(tasks)))
    assert rows["index"] == list(range(sum(lengths)))
    assert rows["frame_index"] == [step for length in lengths for step in range(length)]
    assert rows["episode_index"] == np.repeat(range(len(entries)), lengths).tolist()
    np.testing.assert_allclose(rows["timestamp"], np.divide(rows["frame_index"], info["fps"]), 1e-6)
    rows["task"] = [tasks[number]["task"] for number in rows["task_index"]]
    for entry, own in zip(entries, split(np.array(rows["task"]), lengths), strict=True):
        assert entry["tasks"] == list(dict.fromkeys(own))
    return info, entries, rows


def read_lerobot(path):
    info, entries, rows = read_lerobot_lists(path)
    actions = split(np.array(rows["action"], np.float32), [entry["length"] for entry in entries])
    pixels = [lerobot_frames(path, info, entry) for entry in entries]
    return actions, pixels, [entry["tasks"][0] for entry in entries]


def assert_close(got, want, format):
    """A neighbouring frame would be off by about 14."""
    assert got.shape == want.shape
    assert np.abs(got.astype(int) - want).mean() <= (0 if format == "hdf5" else 8)


def seeds_in(path, format):
    """The episodes that reelfeed finds, each checked to be whole."""
    dataset = rf.open(path)
    seeds = [int(dataset.episode_data(e)["seed"]) for e in range(len(dataset.lengths))]
    for e, seed in enumerate(seeds):
        (columns, data), got = episode(seed), dataset.episode(e)
        assert dataset.episode_data(e, data) == data
        assert_same(got["action"], columns["action"])
        assert_close(got["pixels"].transpose(0, 2, 3, 1), columns["pixels"], format)
    return seeds


def assert_holds(path, format, seeds):
    """For reelfeed and for the format's own library, which get the very same pixels."""
    assert seeds_in(path, format) == list(seeds)
    read = read_hdf5 if format == "hdf5" else read_lance if "lance" in format else read_folder
    read = read_lerobot if format in LEROBOT_FORMATS else read
    dataset = rf.open(path)
    assert dataset.format == format.removesuffix("-v2")
    for e, (seed, action, pixels, task) in enumerate(zip(seeds, *read(path), strict=True)):
        assert task == episode(seed)[1]["task"]
        want = {"action": action, "pixels": pixels.transpose(0, 3, 1, 2)}
        assert_same(dataset.episode(e, want if format in LEROBOT_FORMATS else None), want)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
