"""Times HDF5 to Lance beside stable-worldmodel's convert, and checks that the tables are equal.

Run it with `make compare-convert`. Options go in COMPARE_ARGS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time

from bench.corpora import DATA, drawn, warm
from bench.timing import range_cell

# The peer's clock starts after its imports; reelfeed's runs for its whole process.
PEER = """
import sys, time
from stable_worldmodel.data import convert
start = time.perf_counter()
convert(*sys.argv[1:], dest_format="lance", progress=False)
print(time.perf_counter() - start)
"""


def run(side, source, target):
    shutil.rmtree(target, ignore_errors=True)
    os.sync()
    command = (
        [sys.executable, "-Wignore", "-c", PEER] if side == "peer" else ["reelfeed", "convert"]
    )
    start = time.perf_counter()
    with subprocess.Popen([*command, source, target], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{side} failed")
    seconds = float(output.split()[-1]) if side == "peer" else time.perf_counter() - start
    return seconds, usage.ru_maxrss * 1024


def check(targets):
    import lance  # only now, since a child's peak memory begins at its parent's

    ours, theirs = (lance.dataset(target).to_table() for target in targets)
    if ours.select(theirs.column_names) != theirs:
        sys.exit("the tables differ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    source = drawn("none")
    warm(source)
    targets = {side: DATA / f"converted-by-{side}.lance" for side in ("reelfeed", "peer")}
    rounds = [[run(side, source, t) for side, t in targets.items()] for _ in range(options.rounds)]
    check(targets.values())

    print(f"\nEqual tables; median and range of {options.rounds} rounds\n")
    print("| | Seconds | Peak MB |\n|---|--:|--:|")
    for (side, target), results in zip(targets.items(), zip(*rounds, strict=True), strict=True):
        seconds, memory = zip(*results, strict=True)
        span = range_cell(seconds, ".1f")
        print(f"| {side} | {span} | {max(memory) / 1e6:,.0f} |")
        shutil.rmtree(target)


if __name__ == "__main__":
    main()
