"""One round of reelfeed, in a process of its own. Usage: measure.py CASE PATH CACHING SECONDS"""

import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.cases import BATCH_SIZE, CASES
from bench.corpora import DATA, chill
from bench.timing import endless, rate, skip

WARMUP_BATCHES = 5
COUNTED = ("samples", "frames_decoded", "bytes_read")


def peak_memory():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def measure_uncached(case, path, seconds):
    start = time.perf_counter()
    loader = case.loader(path)
    if case.storage == "cold":
        result = {"rate": rate(iter(loader), seconds)}
    else:
        skip(loader, 1)
        result = {"first": time.perf_counter() - start}
        skip(loader, WARMUP_BATCHES)
        loader.set_epoch(10**6)  # drops what was made ahead, so that it does not count
        result["rate"] = rate(endless(loader), seconds)
    stats = loader.stats()
    return result | {key: stats[key] / stats["samples"] for key in ("requests", "bytes_read")}


def time_epoch(loader):
    before, start = loader.stats(), time.perf_counter()
    for _ in loader:
        pass
    seconds, after = time.perf_counter() - start, loader.stats()
    return {"seconds": seconds} | {key: after[key] - before[key] for key in COUNTED}


def measure_epochs(case, path, caching, folder):
    """With a disk cache, each epoch has a new loader, so that it finds nothing in memory."""
    options = case.options_for(path, caching, folder) | {"world_size": caching.ranks}
    runs = [["first"], ["later"], ["cold"]] if caching.on_disk else [["first", "later"]]
    totals = {epoch: Counter() for run in runs for epoch in run}
    for number, run in enumerate(runs):
        os.sync()
        if run == ["cold"]:
            chill(folder)
        for rank in range(caching.ranks):
            with case.loader(path, BATCH_SIZE // caching.ranks, rank=rank, **options) as loader:
                loader.set_epoch(number)
                for epoch in run:
                    totals[epoch].update(time_epoch(loader))
                stats = loader.stats()
    result = {
        epoch: {key: total[key] / total["samples"] for key in COUNTED}
        | {"rate": total["samples"] / total["seconds"], "epoch_bytes": total["bytes_read"]}
        for epoch, total in totals.items()
    }
    held = stats["frame_cache_bytes"] / stats["all_frames_bytes"]
    return result | {"held": min(held, 1), "budget": stats["memory_budget"]}


def main(name, path, caching, seconds):
    case = CASES[name]
    if not caching:
        return measure_uncached(case, path, float(seconds))
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        return measure_epochs(case, path, case.cachings[caching], Path(folder))


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:]) | {"memory": peak_memory()}))
