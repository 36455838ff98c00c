"""Samples a second with 1 to 16 threads: in plain memory, pinned, and copied to a GPU.

`make test-gpu` runs it. Without a GPU it gives the plain rows alone.
"""

import os
import statistics

import torch

import reelfeed as rf
from bench.cases import BATCH_SIZE, CLIPS
from bench.corpora import EPISODES, kept, run, warm
from bench.timing import steady_rate
from reelfeed.torch import Loader

THREADS = [1, 2, 4, 8, 16]
ROUNDS, SECONDS = 3, 1
SETS = {
    "HDF5, Blosc": ["synth-blosc.h5", "--compression=blosc"],
    "Lance, JPEG": ["synth.lance"],
    "H.264, long GOP": ["synth-long-gop", "--format=video", "--gop=250"],
}
WAYS = {"plain": {}}
if torch.cuda.is_available():
    WAYS |= {"pinned": {"pin_memory": True}, "on the GPU": {"device": "cuda"}}


def synthesize(name, *options):
    return kept(name, lambda p: run("reelfeed", "synth", p, f"--episodes={EPISODES}", *options))


def measure(clips, threads, options):
    options = options | {"threads": threads, "frame_cache": False, "endless": True}
    with Loader(clips, BATCH_SIZE, shuffle=True, **options) as loader:
        return steady_rate(loader, SECONDS)


if __name__ == "__main__":
    paths = {title: synthesize(*arguments) for title, arguments in SETS.items()}
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{len(os.sched_getaffinity(0))} cores, {gpu}; medians of {ROUNDS} rounds\n")
    print(f"| Data | Batches | Threads: {' | '.join(map(str, THREADS))} |")
    print("|---|---" + "|--:" * len(THREADS) + "|")
    for title, path in paths.items():
        warm(path)
        clips = rf.open(path).clips(**CLIPS)
        for way, options in WAYS.items():
            rounds = [[measure(clips, n, options) for n in THREADS] for _ in range(ROUNDS)]
            cells = (f"{statistics.median(rates):,.0f}" for rates in zip(*rounds, strict=True))
            print(f"| {title} | {way} | {' | '.join(cells)} |", flush=True)
