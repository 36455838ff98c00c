"""How the rate follows the threads, and what `next` costs a consumer that leaves enough time."""

import os
import statistics
import time

import numpy as np

from bench.cases import CASES
from bench.corpora import warm
from bench.floor import Floor
from bench.timing import steady_rate

NAMES = ["hdf5", "blosc", "lance", "video"]
ROUNDS, SECONDS, MANY = 5, 1, 64
CORES = len(os.sched_getaffinity(0))


def ours(case, path, threads):
    with case.loader(path, threads=threads, endless=True) as loader:
        return steady_rate(loader, SECONDS * (1 + 2 * (case.kind == "video")))


def compare_threads(case, path):
    """The gains are medians of the rounds' own, since the machine's speed drifts."""
    floor, counts = (
        Floor(case, path),
        sorted({1, *(2**n for n in range(CORES.bit_length())), CORES}),
    )
    rounds = [
        [(ours(case, path, n), floor(SECONDS, n)["rate"]) for n in [*counts, MANY]]
        for _ in range(ROUNDS)
    ]
    gains = np.median(np.array(rounds) / np.array(rounds)[:, :1], axis=0)[1:-1]
    cells = [
        f"{n}: {a:.2f} / {b:.2f} ({a / b:.0%})" for n, (a, b) in zip(counts[1:], gains, strict=True)
    ]
    crowded = statistics.median(one[-1][0] / one[-2][0] for one in rounds)
    return "; ".join(cells), f"{crowded:.0%}"


def time_next(case, path):
    """The step sleeps, as one that waits for a GPU does. Epochs have 10 batches."""
    step = 2 * 64 / ours(case, path, None)
    clips = case.clips(path)
    with case.loader(path, sampler=np.arange(0, len(clips), len(clips) // 640)[:640]) as loader:
        waits = np.zeros((6 if case.kind == "video" else 20, len(loader)))
        for epoch in waits:
            start = time.perf_counter()
            for number, _batch in enumerate(loader):
                epoch[number] = (time.perf_counter() - start) * 1e6
                time.sleep(step)
                start = time.perf_counter()
    return [f"{wait:,.0f}" for wait in (np.median(waits[1:, 1:]), np.median(waits[1:, 0]))]


if __name__ == "__main__":
    print(f"| Data | Threads: gain / the floor's | {MANY} threads, against {CORES} |", end="")
    print(" `next`, µs | at a new epoch |\n|---|--:|--:|--:|--:|")
    for case in map(CASES.get, NAMES):
        warm(path := case.make())
        cells = [case.title, *compare_threads(case, path), *time_next(case, path)]
        print(f"| {' | '.join(cells)} |", flush=True)
