"""Times reelfeed beside stable-worldmodel on the same files, after checking that they agree.

Run it with `make compare`, which installs the peer. Options go in COMPARE_ARGS.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

from cases import CASES, DATA, SETTINGS, served

WORKER_COUNTS = (0, 1, 2, 4)


def run(*arguments):
    """Each step has its own process, so that one side's imports and memory spare the other."""
    command = [
        sys.executable,
        "-Wignore",
        Path(__file__).with_name("measure.py"),
        *map(str, arguments),
    ]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def warm(path):
    os.sync()
    for file in [path] if path.is_file() else path.rglob("*"):
        if file.is_file():
            with file.open("rb") as stream:
                while stream.read(1 << 24):
                    pass


def note(text):
    print(text, file=sys.stderr, flush=True)


def compare(name, options):
    path = CASES[name].make(options.data, options.episodes)
    warm(path)
    with served(path) if CASES[name].is_remote else nullcontext(path) as place:
        return time_both(name, place, options)


def time_both(name, path, options):
    note(f"{name}: {run('check', name, path)} batches are equal")

    cores = len(os.sched_getaffinity(0))
    waiting = [4 * cores] if CASES[name].is_remote else []
    trials = {}
    for workers in options.workers or sorted(
        {*WORKER_COUNTS, cores // 2, cores, cores + 1, *waiting}
    ):
        trials[workers] = run("peer", name, path, options.seconds / 2, workers)["rate"]
        note(f"{name}: the peer gives {trials[workers]:.0f} samples/s with {workers} workers")
    workers = max(trials, key=trials.get)

    rounds = {"peer": [], "reelfeed": []}
    for _ in range(options.rounds):
        for side, results in rounds.items():
            results.append(run(side, name, path, options.seconds, workers))
    return workers, rounds


def median_rate(results):
    return statistics.median(result["rate"] for result in results)


def rate_cell(results):
    rates = [result["rate"] for result in results]
    return f"{median_rate(results):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def memory_cell(results):
    return f"{max(result['memory'] for result in results) / 1e6:,.0f}"


def describe_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    packages = ", ".join(
        f"{name} {version(name)}"
        for name in ("stable-worldmodel", "torch", "h5py", "pylance", "decord")
    )
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {models[0] if models else platform.machine()}; {packages}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, default=DATA, help="where the files go")
    parser.add_argument("--episodes", type=int, default=160)
    parser.add_argument("--workers", type=int, nargs="+", help="the peer's counts to try")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=8, help="of each timing")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    options.data.mkdir(parents=True, exist_ok=True)

    results = {name: compare(name, options) for name in options.cases or CASES}
    print(f"\n{describe_machine()}\n{SETTINGS}; median and range of {options.rounds} rounds\n")
    print(
        "| Storage | reelfeed, samples/s | Peer, samples/s | Times "
        "| reelfeed, MB | Peer, MB | Peer's workers |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (workers, rounds) in results.items():
        ours, peer = rounds["reelfeed"], rounds["peer"]
        cells = [CASES[name].title, rate_cell(ours), rate_cell(peer)]
        cells += [
            f"{median_rate(ours) / median_rate(peer):.1f}",
            memory_cell(ours),
            memory_cell(peer),
        ]
        print(f"| {' | '.join(cells)} | {workers} |")
    for name, (_, rounds) in results.items():
        if CASES[name].is_remote:
            worst = {key: max(r[key] for r in rounds["reelfeed"]) for key in rounds["reelfeed"][0]}
            print(
                f"\n{CASES[name].title}: first batch after {worst['first']:.2f} s; a sample takes "
                f"{worst['requests']:.1f} requests and {worst['bytes_read'] / 1e3:,.0f} kB"
            )


if __name__ == "__main__":
    main()
