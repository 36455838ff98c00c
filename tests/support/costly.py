"""Small datasets whose frames take decoding, and those frames from the format's library."""

import av
import h5py
import hdf5plugin
import lance
import numpy as np
import pyarrow as pa

import reelfeed as rf
from tests.support.checks import delivered
from tests.support.hdf5 import write_episodes
from tests.support.lerobot import write_v3
from tests.support.media import decode_image, decode_video, encode_image, moving, write_video

LENGTHS = [30, 21, 44, 26]
SHAPE = (32, 48, 3)
NAMES = ["h264", "av1", "yuv444", "lerobot", "jpeg.lance", "png.lance"]
NAMES += ["gzip.h5", "split.h5", "blosc.h5"]


def write_videos(folder, episodes, *arguments, **options):
    folder.mkdir()
    for number, frames in enumerate(episodes):
        write_video(folder / f"{number}.mp4", frames, *arguments, **options)
    return folder


def frames_in(folder, shape=SHAPE):
    return np.concatenate([decode_video(path, shape) for path in sorted(folder.rglob("*.mp4"))])


def packets_of(path):
    with av.open(path) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


def write_costly(root):
    """For each name, a path and all its frames. `open_costly` calls their column "pixels"."""
    sets = {}
    episodes = [moving(length, *SHAPE[:2], seed) for seed, length in enumerate(LENGTHS)]
    pixels = np.concatenate(episodes)
    for name, arguments, options in [
        ("h264", [], {"g": "25"}),
        ("yuv444", ["h264", "yuv444p"], {}),
    ]:
        folder = write_videos(root / name, episodes, *arguments, **options)
        sets[name] = folder, frames_in(folder)
    large = [moving(length, 64, 64, seed) for seed, length in enumerate(LENGTHS)]
    sets["av1"] = (
        write_videos(root / "av1", large, "av1", g="2"),
        frames_in(root / "av1", (64, 64, 3)),
    )
    write_v3(root / "lerobot", LENGTHS, {"pixels": 3})
    sets["lerobot"] = root / "lerobot", frames_in(root / "lerobot", (16, 64, 3))
    for kind in ("jpeg", "png"):
        files = [encode_image(frame, kind) for frame in pixels]
        table = {"episode_idx": np.repeat(range(len(LENGTHS)), LENGTHS), "pixels": files}
        lance.write_dataset(pa.table(table), path := root / f"{kind}.lance")
        sets[path.name] = path, delivered(np.stack([decode_image(file) for file in files]))
    for name, storage in {
        "gzip.h5": {"chunks": (16, *SHAPE), "compression": "gzip"},
        "split.h5": {"chunks": (16, 16, 48, 1), "compression": "gzip"},
        "blosc.h5": {"chunks": (50, *SHAPE), **hdf5plugin.Blosc()},
        "plain.h5": {"chunks": (1, *SHAPE), "fletcher32": True},
    }.items():
        write_episodes(root / name, LENGTHS, {"pixels": pixels}, pixels=storage)
        with h5py.File(root / name) as file:
            sets[name] = root / name, delivered(file["pixels"][:])
    return sets


def open_costly(path):
    dataset = rf.open(path)
    (key,) = (name for name, column in dataset.columns.items() if column.kind == "image")
    return dataset if key == "pixels" else dataset.rename({key: "pixels"})


def decoded_in_epoch(loader):
    before = loader.stats()["frames_decoded"]
    for _ in loader:
        pass
    return loader.stats()["frames_decoded"] - before
