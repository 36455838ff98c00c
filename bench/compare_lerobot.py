"""Times reelfeed beside LeRobotDataset on the same files, after checking that they agree."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

import reelfeed as rf
from bench.cases import CAMERAS, WINDOWS
from bench.corpora import DATA, kept, warm
from bench.lerobot_sets import open_peer, record
from bench.timing import endless, median_rate, memory_cell, note, rate, rate_cell, skip

Case = namedtuple("Case", ["title", "lengths", "cameras", "batch_size"])
CASES = {
    "cameras": Case("Two AV1 cameras of 640x480, batch 64", [300] * 10, CAMERAS, 64),
    "cameras-8": Case("The same, in LeRobot's default batch of 8", [300] * 10, CAMERAS, 8),
    "numbers": Case("States and actions alone, batch 64", [300] * 200, [], 64),
}


def path_of(name):
    return DATA / f"lerobot-{name.partition('-')[0]}"


def windows_of(name):
    return {k: v for k, v in WINDOWS.items() if k in CASES[name].cameras or k not in CAMERAS}


def open_loader(name, **options):
    clips = rf.open(path_of(name)).clips(delta_timestamps=windows_of(name))
    return rf.Loader(clips, CASES[name].batch_size, frame_cache=False, **options)


def make(name):
    _, lengths, cameras, _ = CASES[name]
    kept(
        path_of(name).name, lambda p: record(p, lengths, cameras, streaming_encoding=bool(cameras))
    )
    peer = open_peer(path_of(name), delta_timestamps=windows_of(name))
    for ours in islice(open_loader(name), 2):
        theirs = [peer[int(index)] for index in ours["index"]]
        for key in theirs[0]:
            np.testing.assert_array_equal(
                ours[key], [sample[key] for sample in theirs], err_msg=key
            )


def held_bytes():
    """Private memory, with what forked workers share counted once, and batches on their way."""
    total = shutil.disk_usage("/dev/shm").used
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        sizes = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        total += 1024 * int(re.search(r"Pss_Anon:\s*(\d+)", sizes)[1])
    return total


def peak_bytes(batches, seconds):
    with ThreadPoolExecutor(1) as pool:
        consumer, peak = pool.submit(rate, batches, seconds), 0
        while not consumer.done():
            peak = max(peak, held_bytes())
            time.sleep(0.05)
    return peak


def measure(name, side, seconds, workers):
    import lerobot.datasets.lerobot_dataset  # noqa: F401
    from torch.utils.data import DataLoader

    before, workers = held_bytes(), int(workers)
    if side == "peer":
        peer = open_peer(path_of(name), delta_timestamps=windows_of(name))
        loader = DataLoader(
            peer, CASES[name].batch_size, True, num_workers=workers, persistent_workers=workers > 0
        )
    else:
        loader = open_loader(name)
    batches = endless(loader)
    skip(batches, max(3, workers))
    if side != "peer":
        batches = endless(loader)  # drops what was made ahead, so that it does not count
    result = rate(batches, float(seconds))
    return {"rate": result, "memory": peak_bytes(batches, float(seconds) / 2) - before}


def run(*arguments):
    command = [sys.executable, "-Wignore", __file__, "--step", *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def compare(name, options):
    run("make", name)
    warm(path_of(name))
    trials = {n: run("measure", name, "peer", options.seconds, n)["rate"] for n in options.workers}
    note(f"{name}: the peer's samples/s by workers: {trials}")
    workers, ours, peer = max(trials, key=trials.get), [], []
    for _ in range(options.rounds):
        peer.append(run("measure", name, "peer", options.seconds, workers))
        ours.append(run("measure", name, "reelfeed", options.seconds, 0))
    cells = [
        CASES[name].title,
        rate_cell(ours),
        rate_cell(peer),
        f"{median_rate(ours) / median_rate(peer):.1f}",
    ]
    return f"| {' | '.join(cells)} | {memory_cell(ours)} | {memory_cell(peer)} | {workers} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--step", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        print(json.dumps({"make": make, "measure": measure}[options.step[0]](*options.step[1:])))
        return
    DATA.mkdir(parents=True, exist_ok=True)
    rows = [compare(name, options) for name in options.cases]
    print(", ".join(f"{name} {version(name)}" for name in ("lerobot", "torch", "torchcodec")))
    print("\n| Data | reelfeed | LeRobot | Times | reelfeed, MB | LeRobot, MB | Its workers |")
    print("|---|--:|--:|--:|--:|--:|--:|", *rows, sep="\n")


if __name__ == "__main__":
    main()
