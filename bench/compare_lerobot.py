"""Times reelfeed beside LeRobotDataset on the same files, after checking that they agree."""

import argparse
import json
import os
import subprocess
import sys
from importlib.metadata import version
from itertools import islice

import numpy as np
import psutil

import reelfeed as rf
from cases import BATCH_SIZE, DATA
from compare import median_rate, memory_cell, note, rate_cell, warm
from lerobot_sets import CAMERAS, WINDOWS, open_peer, record
from measure import endless, rate, skip

CASES = {
    "cameras": ("Two AV1 cameras of 640x480", [300] * 10, CAMERAS),
    "numbers": ("States and actions alone", [300] * 200, []),
}


def path_of(name):
    return DATA / f"lerobot-{name}"


def windows_of(name):
    return {k: v for k, v in WINDOWS.items() if k in CASES[name][2] or k not in CAMERAS}


def open_loader(name, **options):
    clips = rf.open(path_of(name)).clips(delta_timestamps=windows_of(name))
    return rf.Loader(clips, BATCH_SIZE, **options)


def make(name):
    _, lengths, cameras = CASES[name]
    if not path_of(name).exists():
        unfinished = DATA / f"unfinished-{os.getpid()}"
        record(unfinished, lengths, cameras, streaming_encoding=bool(cameras)).rename(path_of(name))
    peer = open_peer(path_of(name), delta_timestamps=windows_of(name))
    for ours in islice(open_loader(name), 2):
        theirs = [peer[int(index)] for index in ours["index"]]
        for key in theirs[0]:
            np.testing.assert_array_equal(
                ours[key], [sample[key] for sample in theirs], err_msg=key
            )


def held_bytes():
    """Proportional sizes, so that what workers share is counted once."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(process.memory_full_info().pss for process in processes)


def measure(name, side, seconds, workers):
    import lerobot.datasets.lerobot_dataset  # noqa: F401
    from torch.utils.data import DataLoader

    before, workers = held_bytes(), int(workers)
    if side == "peer":
        peer = open_peer(path_of(name), delta_timestamps=windows_of(name))
        loader = DataLoader(
            peer, BATCH_SIZE, True, num_workers=workers, persistent_workers=workers > 0
        )
    else:
        loader = open_loader(name)
    batches = endless(loader)
    skip(batches, max(3, workers))
    if side != "peer":
        batches = endless(loader)  # drops what was made ahead, so that it does not count
    result, peak = rate(batches, float(seconds), "action"), 0
    for _ in islice(batches, 4):
        peak = max(peak, held_bytes())
    return {"rate": result, "memory": peak - before}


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
        CASES[name][0],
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
