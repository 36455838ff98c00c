"""Times the transforms beside torchvision v2, on camera-sized frames that are already decoded."""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from os import sched_getaffinity

import numpy as np
import torch
from torchvision.transforms import v2

import reelfeed as rf
from bench.timing import range_cell, rate, skip

CORES, ROUNDS, SECONDS, FRAMES = len(sched_getaffinity(0)), 5, 2, 1024
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
JITTERS = {
    "Brightness, contrast, saturation and hue": (0.3, 0.3, 0.3, 0.1),
    "Without hue": (0.3, 0.3, 0.3),
    "No jitter": (),
}


@cache
def frames():
    return np.random.default_rng(0).integers(0, 256, (FRAMES, 480, 640, 3), np.uint8)


def ours(jitter):
    steps = [rf.RandomResizedCrop(224), rf.ColorJitter(*jitter), rf.Normalize(MEAN, STD)]
    clips = rf.from_arrays({"pixels": frames()}).clips(1, transforms={"pixels": steps})
    with rf.Loader(clips, 64, endless=True, frame_cache=False) as loader:
        skip(iter(loader), 8)
        loader.set_epoch(10**6)  # drops what was made ahead, so that it does not count
        return rate(iter(loader), SECONDS)


def peer_worker(jitter, threads, at_once):
    """It is spared collating its results and sending them anywhere."""
    torch.set_num_threads(threads)
    steps = [v2.RandomResizedCrop(224), *[v2.ColorJitter(*jitter)] * bool(jitter)]
    transform = v2.Compose([*steps, v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD, True)])
    clips = torch.from_numpy(frames()).permute(0, 3, 1, 2).split(at_once)
    start = time.perf_counter()
    done = 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        transform(clips[done % len(clips)])
        done += 1
    return done * at_once / elapsed


def peer(jitter, workers, at_once):
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        runs = [pool.submit(peer_worker, jitter, CORES // workers, at_once) for _ in range(workers)]
        return sum(run.result() for run in runs)


if __name__ == "__main__":
    frames()
    print("| Jitter | reelfeed, frames/s | torchvision | Times | Its processes, frames a call |")
    for title, jitter in JITTERS.items():
        routes = [(workers, at_once) for workers in {1, CORES} for at_once in (1, 4)]
        best = max(routes, key=lambda route, jitter=jitter: peer(jitter, *route))
        own, theirs = zip(
            *[(ours(jitter), peer(jitter, *best)) for _ in range(ROUNDS)], strict=True
        )
        times = statistics.median(own) / statistics.median(theirs)
        rates = f"{range_cell(own)} | {range_cell(theirs)}"
        print(f"| {title} | {rates} | {times:.1f} | {best} |", flush=True)
