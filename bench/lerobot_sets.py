"""Datasets that LeRobot itself records, from real footage."""

import os
import sys
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from bench.cases import CAMERAS, FPS
from bench.corpora import footage

os.environ["HF_HUB_OFFLINE"] = "1"


def record(root, lengths, cameras=(), extra=None, **options):
    """`extra` has more features, each with a function that makes a value from a generator."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    rng, frames = np.random.default_rng(0), cycle(footage() if cameras else [None])
    makers = {key: make for key, (_, make) in (extra or {}).items()}
    features = {key: feature for key, (feature, _) in (extra or {}).items()}
    for key in ("action", "observation.state"):
        features[key] = {"dtype": "float32", "shape": (6,), "names": None}
        makers[key] = lambda rng: rng.random(6, "f4")
    for key in cameras:
        features[key] = {
            "dtype": "video",
            "shape": (480, 640, 3),
            "names": ["height", "width", "channels"],
        }
    dataset = LeRobotDataset.create("local/set", FPS, features, root=root, **options)
    for episode, length in enumerate(lengths):
        for frame in islice(frames, length):
            row = {key: make(rng) for key, make in makers.items()}
            row |= {key: frame[:, ::-1].copy() if n else frame for n, key in enumerate(cameras)}
            dataset.add_frame(row | {"task": f"task {episode % 3}"})
        dataset.save_episode()
    dataset.finalize()
    return root


def open_peer(root, **options):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/set", root=root, return_uint8=True, **options)


if __name__ == "__main__":
    record(Path(sys.argv[1]), [300] * 10, CAMERAS, streaming_encoding=True)
