"""What the order costs at a billion clips, and what the block and grouped shuffles give up."""

import tempfile
import time
from itertools import islice, pairwise
from multiprocessing import get_context
from pathlib import Path

import h5py
import numpy as np

import reelfeed as rf

PARTITIONS = {
    "round robin": {},
    "round robin, grouped": {"shuffle": "grouped"},
    "round robin, block": {"shuffle": "block"},
    "contiguous": {"partition": "contiguous"},
    "hash": {"partition": rf.Hash(1024)},
    "stratified by episode": {"partition": rf.Stratified(np.arange(10**6) % 10)},
    "adaptive": {"partition": "adaptive"},
}


def write_set(path, episodes, length):
    """The rows are never written, so the file holds only the episode table."""
    with h5py.File(path, "w") as file:
        file["ep_len"], file["ep_offset"] = np.full(episodes, length), np.arange(episodes) * length
        file.create_dataset("x", (episodes * length,), "u1", chunks=(1 << 14,))
    return path


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def time_order(path, name):
    clips = rf.open(path).clips(4, 5)
    before, start = resident_bytes(), time.perf_counter()
    loader = rf.Loader(clips, 64, rank=5, world_size=64, **PARTITIONS[name])
    loader.load_state_dict(loader.state_dict() | {"epoch": 9, "position": 4096 * 200_000})
    next(iter(loader))
    seconds = time.perf_counter() - start
    return f"| {name} | {1e3 * seconds:.0f} | {(resident_bytes() - before) / 1e6:.1f} |"


def time_orders(path):
    """Each is in a new process, so that none reuses the memory that another has freed."""
    print(f"{len(rf.open(path).clips(4, 5)):,} clips\n")
    print("| Order | Made, restored and a first batch, ms | MB more |\n|---|--:|--:|")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in PARTITIONS:
            print(pool.apply(time_order, (path, name)))


def measure_mixing(clips):
    print("\n| Shuffle | Episodes in a batch | Frames that the batch before had |\n|---|--:|--:|")
    for shuffle in (True, rf.BlockShuffle(1024), "block", *map(rf.Grouped, (4, 8, 16))):
        batches = list(islice(rf.Loader(clips, 64, shuffle=shuffle, with_ids=True), 256))
        episodes = np.mean([len(set(batch["episode_id"])) for batch in batches])
        starts = [batch["episode_id"] * 1000 + batch["row_id"] for batch in batches]
        frames = [first[:, None] + np.arange(4) * 5 for first in starts]
        overlap = np.mean([np.isin(after, before) for before, after in pairwise(frames)])
        print(f"| {shuffle} | {episodes:.1f} | {overlap:.0%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        time_orders(write_set(Path(folder, "large.h5"), 10**6, 1019))
        measure_mixing(rf.open(write_set(Path(folder, "small.h5"), 160, 125)).clips(4, 5))
