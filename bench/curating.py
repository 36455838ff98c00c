"""Dropping episodes and working out statistics, beside LeRobot's own tools."""

import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from lerobot.datasets.dataset_tools import delete_episodes
from lerobot.scripts.augment_dataset_quantile_stats import (
    compute_quantile_stats_for_dataset as lerobot_stats,
)

import reelfeed as rf
from bench.cases import CAMERAS
from bench.corpora import lerobot_cameras, warm
from bench.lerobot_sets import open_peer

ROUNDS, DROPPING_ROUNDS = 1, 15
NUMBERS = ["action", "observation.state"]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(title, times):
    peer, ours = np.median(times, axis=0)
    print(f"{title}: {ours:.3g} s, LeRobot {peer:.3g} s: {peer / ours:.3g} times", flush=True)


def drop_a_tenth(source, folder):
    dataset = rf.open(source)
    dropped = list(range(4, len(dataset.lengths), 10))
    kept = [e for e in range(len(dataset.lengths)) if e not in dropped]

    def theirs():
        delete_episodes(open_peer(source), dropped, folder / "theirs", "local/fewer")

    times = []
    for _ in range(DROPPING_ROUNDS):
        for name in ("theirs", "ours"):
            shutil.rmtree(folder / name, ignore_errors=True)
        os.sync()
        ours = seconds(lambda: rf.convert(source, folder / "ours", "lerobot", episodes=kept))
        times.append([seconds(theirs), ours])
    report("Dropping a tenth", times)
    size = sum(file.stat().st_size for file in (folder / "ours").rglob("*.mp4"))
    print(
        f"  writing and syncing its {size / 1e6:.0f} MB alone: {write_plainly(size, folder):.3g} s"
    )
    for name in ("ours", "theirs"):
        copy, exact = rf.open(folder / name), 0
        for e, was in enumerate(kept):
            for key in CAMERAS:
                got, want = copy.episode(e, [key])[key], dataset.episode(was, [key])[key]
                exact += sum(np.array_equal(a, b) for a, b in zip(got, want, strict=True))
        print(f"  {name}: {exact} of {copy.lengths.sum() * len(CAMERAS)} frames are bit-exact")


def statistics(source, title, keys, theirs):
    found, wanted, times = {}, {}, []
    for _ in range(ROUNDS):
        ours = seconds(lambda: found.update(rf.open(source).compute_stats(keys)))
        times.append([seconds(lambda: wanted.update(theirs(open_peer(source)))), ours])
    report(f"Statistics of {title}", times)
    for name in ("mean", "std", "q01", "q99"):
        gaps = [np.abs(found[key][name] - wanted[key][name].ravel()).max() for key in keys]
        print(f"  {name} differs by up to {max(gaps):.2g}")


def write_plainly(size, folder):
    """What any copy that is to survive a power cut costs at the least."""
    data = bytes(size)

    def write():
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    return np.median([seconds(write) for _ in range(DROPPING_ROUNDS)])


if __name__ == "__main__":
    warm(source := lerobot_cameras())
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        drop_a_tenth(source, Path(scratch))
    statistics(source, "numbers", NUMBERS, partial(lerobot_stats, skip_images=True))
    statistics(source, "frames", CAMERAS, lerobot_stats)
