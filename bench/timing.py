"""Timing batches, and putting the figures into cells."""

import statistics
import sys
import time
from itertools import islice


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


def note(text):
    print(text, file=sys.stderr, flush=True)


def median_rate(results):
    return statistics.median(result["rate"] for result in results)


def rate_cell(results):
    rates = [result["rate"] for result in results]
    return f"{median_rate(results):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def memory_cell(results):
    return f"{max(result['memory'] for result in results) / 1e6:,.0f}"
