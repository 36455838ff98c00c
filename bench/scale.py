"""Large datasets: the rate at ten times the rows, the first batch, descriptors and memory."""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import islice
from pathlib import Path

import h5py
import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import reelfeed as rf
from bench.cases import BATCH_SIZE, CLIPS
from bench.corpora import DATA, drawn, kept, warm
from bench.order import resident_bytes
from bench.timing import rate, skip
from tests.support.lerobot import write_info, write_lines, write_v2, write_v3
from tests.support.media import encode_image, moving

CAMERA = "observation.images.top"
LENGTH = 60
ROWS = 2_500_000


def write_many_files(root, episodes):
    """Version 2, with each episode's video linked to that of the first."""
    write_v2(root, [LENGTH], [CAMERA])
    (data,), (video,) = root.rglob("*.parquet"), root.rglob("*.mp4")
    table = pq.read_table(data).drop_columns("episode_index")
    for episode in range(episodes):
        own = table.append_column("episode_index", pa.array(np.full(LENGTH, episode)))
        pq.write_table(own, root / f"data/{episode}.parquet")
        (root / f"videos/{episode}.mp4").symlink_to(video)
    paths = {
        "data_path": "data/{episode_index}.parquet",
        "video_path": "videos/{episode_index}.mp4",
    }
    write_info(root, "v2.1", [LENGTH] * episodes, [CAMERA], **paths)
    lines = [{"episode_index": e, "tasks": ["push"], "length": LENGTH} for e in range(episodes)]
    write_lines(root / "meta/episodes.jsonl", lines)
    return root


def write_many_chunks(path):
    with h5py.File(path, "w", libver="latest") as file:
        file["ep_len"], file["ep_offset"] = np.full(ROWS // 250, 250), np.arange(0, ROWS, 250)
        file["action"] = np.zeros((ROWS, 2), "f4")
        pixels = np.ones((ROWS, 8, 8, 3), "u1")
        file.create_dataset("pixels", data=pixels, chunks=(1, 8, 8, 3), maxshape=(None, 8, 8, 3))


def write_many_fragments(path):
    rows, jpeg = np.arange(ROWS, dtype="i4"), encode_image(moving(1, 32, 32)[0], quality=50)
    action = pa.FixedSizeListArray.from_arrays(np.zeros(2 * ROWS, "f4"), 2)
    table = {"episode_idx": rows // 250, "step_idx": rows % 250, "action": action}
    table["pixels"] = pa.chunked_array([pa.array([jpeg] * 250)] * (ROWS // 250))
    lance.write_dataset(pa.table(table), path, max_rows_per_file=250)


def write_many_demos(path):
    with h5py.File(path, "w") as file:
        first = file.create_group("data/demo_0")
        first["actions"] = np.zeros((10, 7), "f4")
        first.attrs["num_samples"] = 10
        first.update({f"obs/sensor_{n}": np.zeros((10, 3), "f4") for n in range(19)})
        for demo in range(1, 50_000):
            file.copy(first, f"data/demo_{demo}")


def time_opening(path, columns):
    """In a new process, whose peak includes Python and NumPy."""
    program = f"""
import time, reelfeed
start = time.perf_counter()
reelfeed.open({str(path)!r}, columns={columns!r})
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    runs = [subprocess.check_output([sys.executable, "-c", program]).split() for _ in range(3)]
    seconds, kibibytes = np.median(np.array(runs, float), axis=0)
    megabytes = kibibytes * 1024 / 1e6
    print(f"50,000 demos, columns={columns}: open takes {seconds:.2f} s, {megabytes:.0f} MB")


def compare_sizes(title, suffix, **options):
    """Both sizes are in one budget, and are timed in turns."""
    paths = [
        kept(f"pusht-{n}x{suffix}", lambda p, n=n: rf.convert([drawn("blosc")] * n, p, **options))
        for n in (1, 10)
    ]
    rates, peak = np.zeros((7, 2)), 0
    for path in paths:
        warm(path)
    for turn, path in enumerate(paths * len(rates)):
        with rf.Loader(
            rf.open(path).clips(**CLIPS),
            BATCH_SIZE,
            memory="256MiB",
            frame_cache=False,
            endless=True,
        ) as loader:
            skip(loader, 5)
            loader.set_epoch(1)
            rates.flat[turn], peak = rate(iter(loader), 1), max(peak, loader.stats()["memory_peak"])
    share = np.median(rates[:, 1] / rates[:, 0])
    print(f"{title}, ten times the rows: {share:.0%} of the rate, {peak / 2**20:.0f} of 256 MiB")


def open_loader(root, **options):
    return rf.Loader(rf.open(root).clips(offsets={"action": range(16)}), 64, **options)


def time_first_batch(title, root):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        next(iter(open_loader(root)))
        seconds.append(time.perf_counter() - start)
    print(f"{title}: the first batch comes after {sorted(seconds)[1]:.2f} s")


def watch_memory(root):
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    before, batches = resident_bytes(), iter(open_loader(root, memory="64MiB"))
    for quarter in range(1, 5):
        samples = sum(len(batch["action"]) for batch in islice(batches, 500))
        megabytes, descriptors = (resident_bytes() - before) / 1e6, len(os.listdir("/proc/self/fd"))
        print(f"10,000 videos in 64 MiB, after {quarter * samples:,} samples:", end=" ")
        print(f"{megabytes:.0f} MB more, {descriptors} descriptors")


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.LossWarning)
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as name:
        folder = Path(name)
        watch_memory(write_many_files(folder / "videos", 10_000))
        time_first_batch("100,000 episodes, v2.1", write_many_files(folder / "v2", 100_000))
        time_first_batch(
            "100,000 episodes, v3.0", write_v3(folder / "v3", [LENGTH] * 100_000, {}, 5000)
        )
    for title, name, write in [
        ("HDF5, 2.5 million chunks", "many-chunks.h5", write_many_chunks),
        ("Lance, 10,000 fragments", "many-fragments.lance", write_many_fragments),
    ]:
        warm(path := kept(name, write))
        time_first_batch(title, path)
    warm(path := kept("many-demos.h5", write_many_demos))
    time_opening(path, ["actions", "obs/sensor_3"])
    time_opening(path, None)
    compare_sizes("HDF5, Blosc", ".h5", codec="blosc", chunk_rows=100, checksums=False)
    compare_sizes("Lance, JPEG", ".lance")
