"""One step of compare.py. It prints its result as JSON."""

import json
import re
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

import reelfeed as rf
from cases import BATCH_SIZE, CASES, CLIPS

WARMUP_BATCHES = 5
CHECKED_BATCHES = 4


def endless(loader):
    while True:
        yield from loader


def rate(batches, seconds, key="pixels"):
    samples, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        batch = next(batches)  # held until the next one comes, as in a training loop
        samples += len(batch[key])
    return samples / elapsed


def skip(batches, count):
    for _ in islice(batches, count):
        pass


def open_loader(case, path, **options):
    options = {"shuffle": case.shuffle, **case.options, **options}
    return rf.Loader(rf.open(path).clips(**CLIPS), BATCH_SIZE, **options)


def check(case, path):
    from torch.utils.data import default_collate

    peer = case.open_peer(path)
    loader = open_loader(case, path, with_ids=True)
    if len(peer) != len(loader.clips):
        sys.exit(f"the peer has {len(peer)} clips, and reelfeed {len(loader.clips)}")
    checked = 0
    for ours in islice(loader, 1 if case.is_remote else CHECKED_BATCHES):
        theirs = default_collate([peer[int(i)] for i in ours["clip_id"]])
        for key in CLIPS["keys_to_load"]:
            np.testing.assert_array_equal(ours[key], theirs[key].numpy(), strict=True, err_msg=key)
        checked += 1
    return checked


def time_reelfeed(case, path, seconds, _workers):
    start = time.perf_counter()
    loader = open_loader(case, path)
    skip(endless(loader), 1)
    first = time.perf_counter() - start
    skip(endless(loader), WARMUP_BATCHES)
    loader.set_epoch(10**6)  # drops what was made ahead, so that it does not count
    result = rate(endless(loader), float(seconds))
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    stats = loader.stats()
    costs = {key: stats[key] / stats["samples"] for key in ("requests", "bytes_read")}
    return {"rate": result, "memory": int(peak_kib) * 1024, "first": first, **costs}


def time_peer(case, path, seconds, workers):
    from torch.utils.data import DataLoader

    loader = DataLoader(
        case.open_peer(path),
        batch_size=BATCH_SIZE,
        shuffle=case.shuffle,
        num_workers=int(workers),
        # s3fs does not survive a fork.
        multiprocessing_context="forkserver" if case.is_remote and int(workers) else None,
        persistent_workers=int(workers) > 0,
    )
    batches = endless(loader)
    skip(batches, max(WARMUP_BATCHES, int(workers)))
    result = rate(batches, float(seconds))
    # Proportional sizes, so that what the workers share is counted once.
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {"rate": result, "memory": sum(p.memory_full_info().pss for p in processes)}


if __name__ == "__main__":
    step, name, *arguments = sys.argv[1:]
    steps = {"check": check, "reelfeed": time_reelfeed, "peer": time_peer}
    print(json.dumps(steps[step](CASES[name], *arguments)))
