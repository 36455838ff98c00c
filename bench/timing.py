"""Timing batches, and putting the figures into cells."""

import os
import statistics
import sys
import tempfile
import time
from itertools import islice

from bench.corpora import chill, files_of, warm


def endless(loader):
    while True:
        yield from loader


def skip(batches, count):
    for _ in islice(batches, count):
        pass


def rate(batches, seconds, group=1):
    """Workers deliver in bursts, so it ends only after a whole group of batches."""
    samples, start = 0, time.perf_counter()
    for count, batch in enumerate(batches, 1):  # each is held until the next, as in training
        samples += len(next(iter(batch.values())))
        if count % group == 0 and time.perf_counter() - start >= seconds:
            break
    return samples / (time.perf_counter() - start)


def steady_rate(loader, seconds):
    """Of an endless loader, from a point at which as much is under way as at the end."""
    skip(batches := iter(loader), 12)
    return rate(batches, seconds)


def note(text):
    print(text, file=sys.stderr, flush=True)


def median_rate(results):
    return statistics.median(result["rate"] for result in results)


def range_cell(values, style=",.0f"):
    low, middle, high = (format(pick(values), style) for pick in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def rate_cell(results):
    return range_cell([result["rate"] for result in results])


def memory_cell(results):
    return f"{max(result['memory'] for result in results) / 1e6:,.0f}"


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def print_indexing(root):
    """Medians of three rounds, from the disk and from the page cache."""
    import reelfeed as rf

    def measure(prepare):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["REELFEED_INDEX_CACHE"] = folder
            prepare(root)
            reading = seconds(warm, root)
            prepare(root)
            return reading, seconds(rf.open, root), seconds(rf.open, root)

    size = sum(file.stat().st_size for file in files_of(root)) / 1e6
    for name, prepare in [("cold", chill), ("warm", warm)]:
        rounds = [measure(prepare) for _ in range(3)]
        reading, first, second = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{size:,.0f} MB, {name}: reading {size / reading:,.0f} MB/s,"
            f" indexing {size / first:,.0f} MB/s, second open {second:.3f} s"
        )
    os.environ["REELFEED_INDEX_CACHE"] = "off"
