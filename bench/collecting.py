"""Sampling a buffer while it grows, beside stable-worldmodel's and TorchRL's; and recording.

Each buffer runs in a process of its own, in which a thread adds 500 rows a second.
"""

import atexit
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from itertools import count
from pathlib import Path

import numpy as np
import psutil

import reelfeed as rf
from bench.corpora import DATA, filmed
from bench.timing import endless, rate, skip

BATCH, STEPS, ROWS, CAPACITY = 64, 4, 100, 8000
SECONDS, PERIOD, ROUNDS = 4, 0.2, 3


def reelfeed_buffer(codec, on_disk=False, **options):
    path = tempfile.mkdtemp(dir=DATA) if on_disk else None
    buffer = rf.ReplayBuffer(path, capacity=CAPACITY, codec=codec)
    if on_disk:
        atexit.register(shutil.rmtree, path)

    def sample():
        loader = rf.Loader(buffer.clips(STEPS), BATCH, endless=True, follow=True, **options)
        return iter(loader)

    return buffer.write_episode, sample, Path(buffer.path)


def worldmodel_buffer(workers):
    from stable_worldmodel.data import ReplayBuffer
    from torch.utils.data import DataLoader

    buffer = ReplayBuffer(CAPACITY, history_len=STEPS)

    def sample():
        return endless(DataLoader(buffer, BATCH, shuffle=True, num_workers=workers))

    return buffer.write_episode, sample, None


def torchrl_buffer():
    import torch
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, ReplayBuffer, SliceSampler

    sampler, numbers = SliceSampler(slice_len=STEPS, traj_key="episode"), count()
    buffer = ReplayBuffer(storage=LazyTensorStorage(CAPACITY), sampler=sampler)

    def add(columns):
        tensors = {name: torch.from_numpy(rows) for name, rows in columns.items()}
        buffer.extend(TensorDict(tensors | {"episode": torch.full([ROWS], next(numbers))}, [ROWS]))

    def sample():
        while True:
            yield {"pixels": buffer.sample(BATCH * STEPS)["pixels"].unflatten(0, (BATCH, STEPS))}

    return add, sample, None


BUFFERS = {
    "reelfeed, raw": lambda: reelfeed_buffer("none"),
    "reelfeed, raw, on disk": lambda: reelfeed_buffer("none", on_disk=True),
    "reelfeed, JPEG": lambda: reelfeed_buffer("jpeg"),
    "reelfeed, JPEG, no frame cache": lambda: reelfeed_buffer("jpeg", frame_cache=False),
    "stable-worldmodel": lambda: worldmodel_buffer(0),
    "stable-worldmodel, 2 workers": lambda: worldmodel_buffer(2),
    "TorchRL": torchrl_buffer,
}


def held_bytes(folder):
    files = sum(file.stat().st_size for file in folder.iterdir()) if folder else 0
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared + files


def measure(name):
    source = rf.open(filmed())
    episodes = []
    for e in np.flatnonzero(source.lengths >= ROWS)[:8]:
        own = {key: rows[:ROWS] for key, rows in source.episode(e).items()}
        episodes.append(own | {"pixels": own["pixels"].transpose(0, 2, 3, 1).copy()})
    add, sample, folder = BUFFERS[name]()
    empty, is_done = held_bytes(folder), threading.Event()
    for e in range(CAPACITY // ROWS * 3 // 4):
        add(episodes[e % len(episodes)])
    stored = (held_bytes(folder) - empty) / (CAPACITY * 3 // 4)

    def collect():
        for e in count():
            if is_done.wait(PERIOD):
                return
            add(episodes[e % len(episodes)])

    skip(batches := sample(), 3)
    (collector := threading.Thread(target=collect)).start()
    samples = rate(batches, SECONDS)
    is_done.set()
    collector.join()
    return samples, stored, held_bytes(folder) - empty


def compare_buffers():
    results = {name: [] for name in BUFFERS}
    for _ in range(ROUNDS):
        for name, own in results.items():
            own.append(
                json.loads(
                    subprocess.check_output([sys.executable, __file__, name]).splitlines()[-1]
                )
            )
    print("| Buffer | Samples/s | KB a row | MB in all while sampling |\n|---|--:|--:|--:|")
    for name, own in results.items():
        samples, stored, held = np.median(own, axis=0)
        print(f"| {name} | {samples:,.0f} | {stored / 1e3:.1f} | {held / 1e6:,.0f} |", flush=True)


def record(folder, format, episodes=10_000):
    columns = {"pixels": np.zeros((4, 32, 32, 3), "u1"), "action": np.zeros((4, 2), "f4")}
    writer, times = rf.Writer(folder / format, format, fps=10), []
    for _ in range(episodes):
        start = time.perf_counter()
        writer.write_episode(columns, {"task": "push"})
        times.append(time.perf_counter() - start)
    start = time.perf_counter()
    writer.close()
    costs = np.mean(times[5:105]), np.mean(times[-100:]), (time.perf_counter() - start) / episodes
    print(f"| {format} | " + " | ".join(f"{1e3 * cost:.2f}" for cost in costs) + " |", flush=True)


def compare_recordings():
    print("\n| Format | ms near the 10th | at the 10,000th | at close, each |\n|---|--:|--:|--:|")
    for format in ("hdf5", "lance", "lance_video", "video", "folder", "lerobot", "lerobot-v2"):
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            record(Path(folder), format)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        compare_buffers()
        compare_recordings()
