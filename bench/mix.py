"""A mix of 100 sources, beside the same episodes as one source."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import reelfeed as rf
from bench.corpora import DATA

SOURCES, ROUNDS, SECONDS = 100, 7, 2
CASES = {
    "HDF5": (".h5", None),
    "Lance": (".lance", None),
    "HDF5, without the frames": (".h5", ["action", "proprio"]),
}


def measure(clips):
    with rf.Loader(clips, 64, endless=True, frame_cache=False) as loader:
        batches, samples = iter(loader), 0
        start = time.perf_counter() + SECONDS / 2
        while time.perf_counter() < start:
            next(batches)
        start = time.perf_counter()
        while (seconds := time.perf_counter() - start) < SECONDS:
            samples += len(next(batches)["action"])
        return samples / seconds, loader.stats()["threads"], loader.stats()["memory_peak"]


def write_sets(folder, suffix):
    whole, parts = folder / f"all{suffix}", [folder / f"{n}{suffix}" for n in range(SOURCES)]
    if not whole.exists():
        for seed, part in enumerate(parts):
            synth = ["reelfeed", "synth", part, "--episodes=2", "--length=60", f"--seed={seed}"]
            subprocess.run(synth, check=True, capture_output=True)
        subprocess.run(["reelfeed", "convert", *parts, whole], check=True, capture_output=True)
    return whole, parts


def compare(title, whole, parts, keys):
    one = rf.open(whole).clips(4, 5, keys_to_load=keys)
    mixed = rf.mix([rf.open(part).clips(4, 5, keys_to_load=keys) for part in parts])
    rounds = [(measure(one), measure(mixed)) for _ in range(ROUNDS)]
    cells = []
    for side in zip(*rounds, strict=True):
        rates, threads, peaks = zip(*side, strict=True)
        cells.append(f"{statistics.median(rates):,.0f} | {max(threads)} | {max(peaks) / 1e6:.0f}")
    ratio = statistics.median(many[0] / single[0] for single, many in rounds)
    print(f"| {title} | {cells[0]} | {cells[1]} | {ratio:.0%} |")


if __name__ == "__main__":
    DATA.mkdir(parents=True, exist_ok=True)
    print("| Data | One source, samples/s | Threads | MB | The mix | Threads | MB | Ratio |")
    with tempfile.TemporaryDirectory(dir=DATA) as name:
        for title, (suffix, keys) in CASES.items():
            compare(title, *write_sets(Path(name), suffix), keys)
