"""A folder of 100,000 short videos: from a new process's start to its first batch."""

import os
import subprocess
import sys
import tempfile

import numpy as np

from bench.corpora import kept
from tests.support.media import moving, write_video

VIDEOS = 100_000
PROGRAM = """
import sys, time
start = time.perf_counter()
import reelfeed as rf
ds = rf.open(sys.argv[1], episode_table=sys.argv[2] or None)
alike = {"pixels": rf.Resize((32, 32))}
clips = ds.clips(4, fps=4, keys_to_load=["pixels", "caption"], transforms=alike)
next(iter(rf.Loader(clips.one_per_episode(), 64)))
print(time.perf_counter() - start, len(ds.lengths))
"""


def write_collection(root):
    """Of three sizes and rates, each with a caption."""
    (root / "videos").mkdir(parents=True)
    kinds = [(32, 48, 15), (48, 32, 24), (36, 64, 30)]
    contents = [
        write_video(root / "a.mp4", moving(30, h, w), rate=r).read_bytes() for h, w, r in kinds
    ]
    for number in range(VIDEOS):
        (root / f"videos/{number}.mp4").write_bytes(contents[number % 3])
        (root / f"videos/{number}.txt").write_text(f"video {number}")
    lines = (f"videos/{number}.mp4,{number % 7 / 7}\n" for number in range(VIDEOS))
    (root / "metadata.csv").write_text("path,score\n" + "".join(lines))


def first_batch(index_folder, path, table=""):
    environment = os.environ | {"REELFEED_INDEX_CACHE": index_folder}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, path, table], env=environment)
    seconds, episodes = output.split()
    assert int(episodes) == VIDEOS
    return float(seconds)


if __name__ == "__main__":
    root = kept("collection", write_collection)
    with tempfile.TemporaryDirectory() as folder:
        print(f"While the index is made: {first_batch(folder, root / 'videos/**/*.mp4'):.2f} s")
        for title, *arguments in [
            ("By a pattern", root / "videos/**/*.mp4"),
            ("With a table", root / "videos/**/*.mp4", root / "metadata.csv"),
            ("As a folder", root / "videos"),
        ]:
            print(
                f"{title}: {np.median([first_batch(folder, *arguments) for _ in range(5)]):.2f} s"
            )
