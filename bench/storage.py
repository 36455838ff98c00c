"""Times the page file beside fio, and a remote dataset's second epoch beside its local copy."""

import json
import mmap
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import reelfeed as rf
from bench.cases import BATCH_SIZE, CLIPS
from bench.corpora import DATA, drawn
from bench.serving import served
from bench.timing import range_cell

FILE_BYTES = 2 << 30
DEPTH = 32
SECONDS = 0.7
ROUNDS = 9


def fio_rate(path, verb, page, is_direct):
    command = ["fio", "--name=pages", f"--filename={path}", "--ioengine=io_uring", "--time_based"]
    command += [
        f"--rw=rand{verb}",
        f"--bs={page}",
        f"--iodepth={DEPTH}",
        f"--runtime={SECONDS * 1000:.0f}ms",
    ]
    command += [f"--direct={is_direct:d}", "--invalidate=0", "--output-format=json"]
    command += ["--randrepeat=0"]  # or a cache under the disk would have every run's pages
    return json.loads(subprocess.check_output(command))["jobs"][0][verb]["bw_bytes"]


def page_file_rate(path, verb, page, is_direct):
    memory = np.frombuffer(mmap.mmap(-1, DEPTH * page, mmap.MAP_PRIVATE), np.uint8)
    memory[:] = np.random.default_rng().integers(0, 256, len(memory), np.uint8)
    buffers = list(memory.reshape(DEPTH, page))
    batches = (np.random.default_rng().permutation(FILE_BYTES // page) * page).reshape(-1, DEPTH)
    batches = batches.tolist()
    with rf.PageFile(path, FILE_BYTES, page, DEPTH, direct=is_direct) as file:
        run, moved, start = getattr(file, f"batch_{verb}"), 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < SECONDS:
            moved += sum(run(batches[moved // (DEPTH * page) % len(batches)], buffers))
    return moved / elapsed


def compare_pages(path):
    with path.open("wb") as file:
        for _ in range(FILE_BYTES >> 24):
            file.write(os.urandom(1 << 24))
    print("| Pages | Page file, MB/s | fio, MB/s | Share |\n|---|--:|--:|--:|")
    for verb, is_direct in [("read", False), ("read", True), ("write", True)]:
        for page in (64 << 10, 1 << 20):
            os.sync()
            rounds = [
                [rate(path, verb, page, is_direct) / 1e6 for rate in (page_file_rate, fio_rate)]
                for _ in range(ROUNDS)
            ]
            ours, theirs = np.median(rounds, axis=0)
            title = f"{verb}, {page >> 10} KiB, {'direct' if is_direct else 'in memory'}"
            shares = range_cell(np.divide(*np.transpose(rounds)), ".0%")
            print(f"| {title} | {ours:,.0f} | {theirs:,.0f} | {shares} |", flush=True)
    path.unlink()


def epoch_rate(loader):
    start = time.perf_counter()
    return sum(len(batch["pixels"]) for batch in loader) / (time.perf_counter() - start)


def compare_cache(title, path, folder):
    with served(path) as url:
        sets = [rf.open(url, cache_dir=folder, cache_size="4GiB"), rf.open(path)]
        remote, local = (
            rf.Loader(dataset.clips(**CLIPS), BATCH_SIZE, frame_cache=False) for dataset in sets
        )
        first, _ = epoch_rate(remote), epoch_rate(local)
        os.sync()
        before = remote.stats()["requests"]
        rounds = [(epoch_rate(remote), epoch_rate(local)) for _ in range(ROUNDS)]
        later, own = map(statistics.median, zip(*rounds, strict=True))
        cells = [f"{rate:,.0f}" for rate in (first, later, own)]
        cells += [f"{later / own:.0%}", str(remote.stats()["requests"] - before)]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        compare_pages(Path(folder, "pages"))
        plain, lance = drawn("none"), DATA / "pusht-160-own.lance"
        if not lance.exists():
            subprocess.run(["reelfeed", "convert", plain, lance, "--format=lance"], check=True)
        print("\n| Storage | First epoch | Later epochs | Local | Share | Later requests |")
        print("|---|--:|--:|--:|--:|--:|")
        compare_cache("HDF5, a frame a chunk", plain, folder)
        compare_cache("HDF5, Blosc", drawn("blosc"), folder)
        compare_cache("Lance, JPEG", lance, folder)
