"""What is compared: the datasets, and the settings that both sides get."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

DATA = Path(os.environ.get("REELFEED_CACHE", Path.home() / ".cache" / "reelfeed"), "bench")
DELAY_MS = 20
BATCH_SIZE = 64
CLIPS = {
    "num_steps": 4,
    "frameskip": 5,
    "keys_to_load": ["pixels", "action", "proprio"],
    "keys_to_cache": ["action", "proprio"],
}
SETTINGS = f"batch {BATCH_SIZE}, {CLIPS['num_steps']} steps, frameskip {CLIPS['frameskip']}"


@dataclass
class Case:
    title: str
    make: Callable[[Path, int], Path]
    """Given a folder and a number of episodes, writes the dataset if it is not there."""
    open_peer: Callable
    shuffle: bool = True
    is_remote: bool = False
    options: dict = field(default_factory=dict)
    """For reelfeed's loader alone."""


def synth(compression, folder, episodes):
    path = folder / f"pusht-{episodes}-{compression}.h5"
    if not path.exists():
        command = [
            "reelfeed",
            "synth",
            path,
            f"--episodes={episodes}",
            f"--compression={compression}",
        ]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return path


def peer_hdf5(path):
    from stable_worldmodel.data import HDF5Dataset

    return HDF5Dataset(path=path, **CLIPS)


def converted(format, folder, episodes):
    """The plain HDF5 set, as the peer's own writer stores it."""
    path = folder / f"pusht-{episodes}.{format}"
    if not path.exists():
        source, unfinished = synth("none", folder, episodes), folder / "unfinished" / path.name
        script = "import sys, stable_worldmodel.data as d; _, a, b, f = sys.argv; "
        script += "d.convert(a, b, dest_format=f, progress=False, mode='overwrite')"
        command = [sys.executable, "-Wignore", "-c", script, source, unfinished, format]
        subprocess.run(command, check=True, stdout=sys.stderr)
        unfinished.rename(path)
    return path


def peer_lance(path):
    from stable_worldmodel.data import LanceDataset

    options = {"endpoint": os.environ["AWS_ENDPOINT_URL"]} if "://" in path else {}
    return LanceDataset(path=path, connect_kwargs={"storage_options": options}, **CLIPS)


def peer_video(path):
    from stable_worldmodel.data import VideoDataset

    options = {key: value for key, value in CLIPS.items() if key != "keys_to_cache"}
    return VideoDataset(path=path, video_keys=["pixels"], **options)  # which caches by itself


@contextmanager
def served(path):
    """Yields the path's URL on a server on loopback, which both sides find by the environment."""
    program = path.parent / "range_server"
    source = Path(__file__).with_name("range_server.c")
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", program], check=True)
    command = [program, path.parents[1], str(DELAY_MS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        os.environ |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{int(server.stdout.readline())}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "any",
            "AWS_SECRET_ACCESS_KEY": "any",
            "AWS_REGION": "us-east-1",
        }
        try:
            yield f"s3://{path.parent.name}/{path.name}"
        finally:
            server.kill()


CASES = {
    "hdf5": Case("HDF5, a frame a chunk", partial(synth, "none"), peer_hdf5),
    "hdf5-blosc": Case("HDF5, Blosc, 100 frames a chunk", partial(synth, "blosc"), peer_hdf5),
    "lance": Case("Lance, JPEG", partial(converted, "lance"), peer_lance),
    "lance-in-order": Case("Lance, JPEG, in order", partial(converted, "lance"), peer_lance, False),
    "video": Case("H.264, a key frame an episode", partial(converted, "video"), peer_video),
}
CASES["video-grouped"] = replace(
    CASES["video"], title="The same, grouped", options={"shuffle": "grouped", "memory": "768MiB"}
)
CASES |= {
    f"s3-{name}": replace(CASES[name], title=f"S3: {CASES[name].title}", is_remote=True)
    for name in ("hdf5", "hdf5-blosc", "lance")
}
