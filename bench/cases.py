"""What is compared: the datasets, and the settings that both sides get."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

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


CASES = {
    "hdf5": Case("HDF5, a frame a chunk", partial(synth, "none"), peer_hdf5),
    "hdf5-blosc": Case("HDF5, Blosc, 100 frames a chunk", partial(synth, "blosc"), peer_hdf5),
}
