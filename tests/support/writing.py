"""Episodes to write, and each format's own library's reading of what was written."""

import h5py
import hdf5plugin  # noqa: F401
import lance
import numpy as np

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.media import decode_image, decode_video, moving

FORMATS = ["hdf5", "lance", "lance_video", "video", "folder"]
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
    with rf.Writer(path, format, **options) as writer:
        for seed in seeds:
            writer.write_episode(*episode(seed))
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
        assert dataset.episode_data(e) == data
        assert_same(got["action"], columns["action"])
        assert_close(got["pixels"].transpose(0, 2, 3, 1), columns["pixels"], format)
    return seeds


def assert_holds(path, format, seeds):
    """For reelfeed and for the format's own library, which get the very same pixels."""
    assert seeds_in(path, format) == list(seeds)
    read = read_hdf5 if format == "hdf5" else read_lance if "lance" in format else read_folder
    dataset = rf.open(path)
    assert dataset.format == format
    for e, (seed, action, pixels, task) in enumerate(zip(seeds, *read(path), strict=True)):
        assert task == episode(seed)[1]["task"]
        assert_same(dataset.episode(e), {"action": action, "pixels": pixels.transpose(0, 3, 1, 2)})


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
