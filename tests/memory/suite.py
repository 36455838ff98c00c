"""Holds the tracker and the process's resident size to limits, and prints both.

Each scenario runs in a process of its own. It prepares, yields, and then does what is measured.
"""

import ctypes
import gc
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

import reelfeed as rf

MB = 10**6
BUDGET = 48 * MB
BATCH_BYTES = 16 * 4 * 224 * 224 * 3
libc = ctypes.CDLL(None)


def table(rows, width):
    values = np.random.default_rng(0).random((rows, width), "f4")
    return rf.from_arrays({"x": values, "label": np.arange(rows)})


def drain(batches, count=None):
    deque(islice(batches, count), 0)


def in_memory(folder):
    yield
    for rows in (100, 1000, 5000):
        table(rows, 50).clips().read(range(rows))


def left_early(folder):
    yield
    drain(rf.Loader(table(1000, 100), 32), 10)


def medium_preset(folder):
    yield
    augmenter = rf.Augmenter("medium")
    for seed in range(100):
        augmenter(np.random.default_rng(seed).random((3, 224, 224), "f4"))


def cached_rows(folder):
    clips = table(500, 100).clips().cached(50)
    drain(clips)
    yield
    for _ in range(10):
        drain(clips)
    assert clips.cache_stats()["hits"] == 10 * 50 * 2
    yield


def keyed(folder):
    yield
    augmenter, image = rf.Augmenter("medium", cache=20), np.zeros((3, 224, 224), "f4")
    for call in range(100):
        augmenter(image, call % 30)
    assert augmenter.stats()["hits"] > 10


def concatenated(folder):
    yield
    drain(rf.Loader(rf.concat(table(1000, 100) for _ in range(10)), 32), 20)


def open_frames(folder):
    return rf.open(folder / "frames.h5").clips(4, 5)


def rounds(folder):
    drain(rf.Loader(open_frames(folder), 16), 3)
    before = resident()
    yield
    for _ in range(50):
        drain(rf.Loader(open_frames(folder), 16), 3)
    assert resident() < 1.2 * before


def steady(folder):
    transforms = {"pixels": [rf.Resize(64), "medium"], "action": rf.ZScore(0, 2)}
    loader = rf.Loader(open_frames(folder), 16, transforms=transforms, threads=0, endless=True)
    batches = iter(loader)
    drain(batches, len(loader) + 50)  # which fills the frame cache
    yield
    drain(batches, 100)
    yield


def ten_budgets(folder, threads, pause=0):
    assert (folder / "frames.h5").stat().st_size > 10 * BUDGET
    yield
    for _ in rf.Loader(open_frames(folder), 16, threads=threads, memory=BUDGET, prefetch=100):
        time.sleep(pause)


def ten_budgets_cached(folder, name, **options):
    yield
    clips = rf.open(folder / name).clips(4, 5)
    with rf.Loader(clips, 4, memory=BUDGET, endless=True, **options) as loader:
        drain(loader, 500)
        assert loader.stats()["frame_cache_bytes"] > BUDGET / 4


def ten_budgets_on_disk(folder):
    yield from ten_budgets_cached(folder, "frames.lance", frame_cache=rf.DiskCache(folder))


def leak_of_batches(folder):
    yield
    for batch in islice(rf.Loader(open_frames(folder), 16), 3):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(batch))


def leak_past_the_tracker(folder):
    yield
    libc.malloc.restype = ctypes.c_void_p
    ctypes.memset(libc.malloc(30 * MB), 1, 30 * MB)


# The most that the peak and the net may rise, in MB. The tracker's net must always be 0.
IN_BUDGET = (BUDGET + 64 * MB + 2 * BATCH_BYTES) / MB
SCENARIOS = {
    "arrays of 100, 1,000 and 5,000 rows": (in_memory, 100, 10),
    "a loader left after 10 batches": (left_early, 200, 10),
    "the medium preset on 100 images": (medium_preset, 500, 10),
    "500 rows, 50 of them cached": (cached_rows, 100, 1),
    "30 keys with room for 20": (keyed, 100, 20),
    "ten datasets concatenated": (concatenated, 1000, 10),
    "50 rounds of open, load and close": (rounds, 200, 10),
    "100 batches in the steady state": (steady, 1, 1),
    "ten budgets of data, 1 thread": (partial(ten_budgets, threads=1), IN_BUDGET, 10),
    "the same, 16 threads": (partial(ten_budgets, threads=16), IN_BUDGET, 10),
    "the same, a slow consumer": (partial(ten_budgets, threads=16, pause=0.01), IN_BUDGET, 10),
    "the same, JPEG in the frame cache": (
        partial(ten_budgets_cached, name="frames.lance"),
        IN_BUDGET,
        10,
    ),
    "the same, video in blocks": (
        partial(ten_budgets_cached, name="video", shuffle=rf.BlockShuffle(512)),
        IN_BUDGET,
        10,
    ),
    "the same, with a disk cache": (ten_budgets_on_disk, IN_BUDGET, 10),
    "planted: batches that are never released": (leak_of_batches, 200, 10),
    "planted: a leak past the tracker": (leak_past_the_tracker, 200, 10),
}


def status(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def resident():
    gc.collect()
    libc.malloc_trim(0)
    return status("VmRSS")


def measure(name, folder):
    scenario = SCENARIOS[name][0](folder)
    np.random.default_rng()  # loads its module
    next(scenario)
    initial = resident()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    with rf.measure_memory() as report:
        next(scenario, None)
        final = resident()
    tracked = [report.initial, report.peak, report.final]
    return tracked, [initial, max(status("VmHWM"), final), final], report.allocations


def faults(name, tracked, process, allocations):
    _, most_peak, most_net = SCENARIOS[name]
    checks = {
        "tracked peak": tracked[1] - tracked[0] >= most_peak * MB,
        "tracked net": tracked[2] != tracked[0],
        "resident peak": process[1] - process[0] >= most_peak * MB,
        "resident net": process[2] - process[0] >= most_net * MB,
        "allocations": "steady" in name and allocations > 0,
        "over budget": most_peak == IN_BUDGET and tracked[1] > BUDGET + 2 * BATCH_BYTES + MB,
    }
    return [fault for fault, is_found in checks.items() if is_found]


def write_frames(path, rows=3300):
    with h5py.File(path, "w") as file:
        file["ep_len"], file["ep_offset"] = [rows], [0]
        file["action"] = np.zeros((rows, 2), "f4")
        frames = file.create_dataset("pixels", (rows, 224, 224, 3), "u1", chunks=(1, 224, 224, 3))
        for first in range(0, rows, 100):
            frames[first : first + 100] = np.ones((100, 224, 224, 3), "u1")


def main(folder):
    write_frames(folder / "frames.h5")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rf.LossWarning)
        rf.convert(folder / "frames.h5", folder / "frames.lance")
        rf.convert(folder / "frames.h5", folder / "video", format="video")
    print("| Scenario | Tracked: initial, peak, final, net | Resident MB | Allocations | Faults |")
    print("|---|--:|--:|--:|---|")
    is_right = True
    for name in SCENARIOS:
        result = json.loads(subprocess.check_output([sys.executable, __file__, name, folder]))
        tracked, process = ([*values, values[2] - values[0]] for values in result[:2])
        found = faults(name, *result)
        cells = [
            " / ".join(f"{n:,}" for n in tracked),
            " / ".join(f"{n / MB:.1f}" for n in process),
        ]
        print(f"| {name} | {' | '.join(cells)} | {result[2]:,} | {', '.join(found) or 'none'} |")
        planted = ["tracked net"] * ("batches" in name) + ["resident net"]
        is_right &= found == (planted if name.startswith("planted") else [])
    return is_right


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as name:
            sys.exit(not main(Path(name)))
