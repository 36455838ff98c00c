"""Writes the datasets that are measured, once, into the cache."""

import os
import subprocess
import sys
from pathlib import Path

DATA = Path(os.environ.get("REELFEED_CACHE", Path.home() / ".cache" / "reelfeed"), "bench")
EPISODES = 160
SIDE = 224


def run(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)


def kept(name, write):
    path, unfinished = DATA / name, DATA / f"unfinished-{os.getpid()}" / name
    if not path.exists():
        unfinished.parent.mkdir(parents=True, exist_ok=True)
        write(unfinished)
        unfinished.rename(path)
    return path


def drawn(compression):
    options = [f"--episodes={EPISODES}", f"--compression={compression}"]
    name = f"pusht-{EPISODES}-{compression}.h5"
    return kept(name, lambda path: run("reelfeed", "synth", path, *options))


def footage(**size):
    """Of a robot's wrist camera: 640x480, unless a width and a height are given."""
    import av

    path = Path(os.environ["REELFEED_TEST_DATA"], "video/so101_wrist_av1/episode_000000.mp4")
    with av.open(path) as file:
        return [frame.to_ndarray(format="rgb24", **size) for frame in file.decode(video=0)]


def write_filmed(path):
    """Each episode is another stretch and another crop of the footage."""
    import numpy as np

    import reelfeed as rf

    frames, rng = np.stack(footage(width=352, height=264)), np.random.default_rng(0)
    with rf.Writer(path, codec="blosc", chunk_rows=100, checksums=False, atomic=True) as writer:
        for length in rng.integers(94, 157, EPISODES):
            t, y, x = rng.integers(np.subtract(frames.shape[:3], [length, SIDE, SIDE]))
            columns = {"pixels": frames[t : t + length, y : y + SIDE, x : x + SIDE]}
            columns |= {key: rng.random((length, 2), "f4") for key in ("action", "proprio")}
            writer.write_episode(columns)


def filmed():
    return kept(f"filmed-{EPISODES}-blosc.h5", write_filmed)


def converted(source, format):
    """As stable-worldmodel's own writer stores it."""
    script = "import sys, stable_worldmodel.data as d; _, a, b, f = sys.argv; "
    script += "d.convert(a, b, dest_format=f, progress=False, mode='overwrite')"
    name = f"{source.name.rpartition('-')[0]}.{format}"
    return kept(
        name, lambda path: run(sys.executable, "-Wignore", "-c", script, source, path, format)
    )


def lerobot_cameras(python=sys.executable):
    """As LeRobot records it."""
    script = Path(__file__).with_name("lerobot_sets.py")
    return kept("lerobot-cameras", lambda path: run(python, "-Wignore", script, path))


def lerobot_on_lance():
    """In LeRobot's environment."""
    command = [Path(sys.executable).with_name("lerobot-lance-convert"), "--root", lerobot_cameras()]
    return kept("lerobot-cameras-lance", lambda path: run(*command, "--out", path))


def files_of(path):
    return [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]


def warm(path):
    os.sync()
    for file in files_of(path):
        with file.open("rb") as stream:
            while stream.read(1 << 24):
                pass


def chill(path):
    for file in files_of(path):
        with file.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
