"""LeRobot sets of 100,000 episodes and of 10,000 videos: first batch, descriptors and memory."""

import os
import resource
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import reelfeed as rf
from cases import DATA
from order import resident_bytes

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
from lerobot_support import write_info, write_lines, write_v2, write_v3

CAMERA = "observation.images.top"
LENGTH = 60


def write_many_files(root, episodes):
    """Version 2, with each episode's files linked to those of the first."""
    write_v2(root, [LENGTH], [CAMERA])
    (data,), (video,) = root.rglob("*.parquet"), root.rglob("*.mp4")
    for episode in range(episodes):
        for original, folder in ((data, "data"), (video, "videos")):
            (root / folder / f"{episode}{original.suffix}").symlink_to(original)
    paths = {
        "data_path": "data/{episode_index}.parquet",
        "video_path": "videos/{episode_index}.mp4",
    }
    write_info(root, "v2.1", [LENGTH] * episodes, [CAMERA], **paths)
    lines = [{"episode_index": e, "tasks": ["push"], "length": LENGTH} for e in range(episodes)]
    write_lines(root / "meta/episodes.jsonl", lines)
    return root


def open_loader(root, **options):
    return rf.Loader(rf.open(root).clips(offsets={"action": range(16)}), 64, **options)


def time_first_batch(title, root):
    start = time.perf_counter()
    next(iter(open_loader(root)))
    print(f"{title}: the first batch comes after {time.perf_counter() - start:.2f} s")


def watch_memory(root):
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    before, batches = resident_bytes(), iter(open_loader(root, memory="64MiB"))
    for quarter in range(1, 5):
        samples = sum(len(batch["action"]) for batch in islice(batches, 500))
        megabytes, descriptors = (resident_bytes() - before) / 1e6, len(os.listdir("/proc/self/fd"))
        print(f"10,000 videos in 64 MiB, after {quarter * samples:,} samples:", end=" ")
        print(f"{megabytes:.0f} MB more, {descriptors} descriptors")


if __name__ == "__main__":
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as name:
        folder = Path(name)
        watch_memory(write_many_files(folder / "videos", 10_000))
        time_first_batch("100,000 episodes, v2.1", write_many_files(folder / "v2", 100_000))
        time_first_batch(
            "100,000 episodes, v3.0", write_v3(folder / "v3", [LENGTH] * 100_000, {}, 5000)
        )
