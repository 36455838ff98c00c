"""One round of reelfeed, in a process of its own. Usage: measure.py CASE PATH VARIANT SECONDS"""

import json
import re
import sys
import time
from pathlib import Path

import reelfeed as rf
from bench.cases import CASES
from bench.timing import endless, rate, skip

WARMUP_BATCHES = 5
ROUND = rf.Grouped().run_length  # batches, which are made together


def measure(case, path, variant, seconds):
    start = time.perf_counter()
    loader = case.loader(path, variant)
    if case.storage == "cold":
        result = {"rate": rate(iter(loader), seconds)}
    else:
        skip(loader, 1)
        result = {"first": time.perf_counter() - start}
        group = ROUND if "grouped" in variant else 1
        skip(loader, len(loader) if "cache" in variant else max(WARMUP_BATCHES, 2 * group))
        loader.set_epoch(10**6)  # drops what was made ahead, so that it does not count
        result["rate"] = rate(endless(loader), seconds, group)
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    stats = loader.stats()
    result |= {key: stats[key] / stats["samples"] for key in ("requests", "bytes_read")}
    return result | {"memory": int(peak_kib) * 1024}


if __name__ == "__main__":
    name, path, variant, seconds = sys.argv[1:]
    print(json.dumps(measure(CASES[name], path, variant, float(seconds))))
