"""What is compared: the datasets, and the settings that all sides get."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import reelfeed as rf
from bench.corpora import SIDE, converted, drawn, filmed, lerobot_cameras

BATCH_SIZE = 64
CLIPS = {
    "num_steps": 4,
    "frameskip": 5,
    "keys_to_load": ["pixels", "action", "proprio"],
    "keys_to_cache": ["action", "proprio"],
}
FPS = 30
CAMERAS = ["observation.images.top", "observation.images.wrist"]
WINDOWS = {key: [-1 / FPS, 0] for key in [*CAMERAS, "observation.state"]}
WINDOWS["action"] = [step / FPS for step in range(16)]


@dataclass
class Caching:
    """A way to run reelfeed with its frame cache, which is timed in whole epochs."""

    part: int = 0
    """`memory` is 1/part of the frames as delivered. With 0, it is the default."""
    options: dict = field(default_factory=dict)
    ranks: int = 1
    """They share a batch, and run one after the other."""
    on_disk: bool = False


THIRD = {"a third": Caching(3)}
BLOCK = {"a third, block shuffle": Caching(3, {"shuffle": "block"})}
DEFAULT = {"default memory": Caching()}


@dataclass
class Case:
    title: str
    make: Callable[[], Path]
    kind: str
    """hdf5, lance, video or lerobot."""
    rivals: tuple[str, ...] = ("peer",)
    """In rivals.py."""
    cachings: dict[str, Caching] = field(default_factory=dict)
    shuffle: bool = True
    storage: str = "warm"
    """Or cold, or remote."""
    is_resized: bool = False
    is_filmed: bool = False

    @property
    def is_headline(self):
        return self.is_filmed and self.storage == "warm"

    @property
    def cameras(self):
        return CAMERAS if self.kind == "lerobot" else ["pixels"]

    def clips(self, path):
        dataset = rf.open(path)
        if self.kind == "lerobot":
            resize = {key: [rf.Resize((SIDE, SIDE))] for key in CAMERAS if self.is_resized}
            return dataset.clips(delta_timestamps=WINDOWS, transforms=resize)
        return dataset.clips(**CLIPS)

    def chosen(self, clips):
        """From a cold disk, clips that share no frame, so that none comes from the page cache."""
        if self.storage != "cold":
            return np.arange(len(clips))
        span = CLIPS["num_steps"] * CLIPS["frameskip"]
        starts = np.concatenate([np.arange(n - span + 1) for n in clips.dataset.lengths])
        return np.flatnonzero(starts % span < CLIPS["frameskip"])

    def loader(self, path, batch_size=BATCH_SIZE, **options):
        """With no frame cache, unless the options ask for one."""
        clips = self.clips(path)
        clips = clips.select(self.chosen(clips)) if self.storage == "cold" else clips
        options = {"shuffle": self.shuffle, "frame_cache": False, **options}
        return rf.Loader(clips, batch_size, **options)

    def options_for(self, path, caching, folder):
        """`folder` is for a disk cache."""
        clips = self.clips(path)
        frames = sum(clips[0][key][0].nbytes for key in self.cameras) * sum(clips.dataset.lengths)
        return caching.options | {
            "memory": int(frames) // caching.part if caching.part else None,
            "frame_cache": rf.DiskCache(folder) if caching.on_disk else None,
        }


BOTH = ("peer", "expert")
CASES = {
    "hdf5": Case("HDF5, plain", lambda: drawn("none"), "hdf5"),
    "blosc": Case("HDF5, Blosc", lambda: drawn("blosc"), "hdf5", cachings=DEFAULT),
    "lance": Case("Lance, JPEG", lambda: converted(drawn("none"), "lance"), "lance", BOTH, THIRD),
    "video": Case("H.264, long GOP", lambda: converted(drawn("none"), "video"), "video", BOTH),
}
FOR_VIDEO = THIRD | {"a seventh": Caching(7)} | BLOCK
FOR_VIDEO["a third, block shuffle, 8 ranks"] = Caching(3, {"shuffle": "block"}, ranks=8)
FOR_VIDEO["a third, grouped shuffle"] = Caching(3, {"shuffle": "grouped"})
for name, make, cachings in [
    ("blosc", filmed, THIRD),
    ("lance", lambda: converted(filmed(), "lance"), THIRD),
    ("video", lambda: converted(filmed(), "video"), FOR_VIDEO),
]:
    title = f"Filmed: {CASES[name].title}"
    CASES[f"filmed-{name}"] = replace(
        CASES[name], title=title, make=make, cachings=cachings, is_filmed=True
    )
CASES["filmed-video"].rivals += ("spdl",)
CASES["lerobot-full"] = Case(
    "Filmed: LeRobot, AV1",
    lambda: lerobot_cameras(os.environ["LEROBOT_PYTHON"]),
    "lerobot",
    rivals=("peer", "streaming", "spdl"),
    cachings={"a seventh, disk cache": Caching(7, on_disk=True)},
    is_filmed=True,
)
CASES["lerobot"] = replace(
    CASES["lerobot-full"],
    title="Filmed: LeRobot, AV1, resized",
    rivals=(*BOTH, "on_lance", "streaming", "spdl"),
    cachings={"a third, disk cache": Caching(3, on_disk=True)},
    is_resized=True,
)
for prefix, words, names, changes in [
    ("ordered", "In order", ["blosc", "lance", "video"], {"shuffle": False}),
    ("s3", "S3", ["hdf5", "blosc", "lance"], {"storage": "remote"}),
    ("cold", "Cold disk", ["hdf5"], {"storage": "cold"}),
]:
    for name in names:
        changes |= {"title": f"{words}: {CASES[name].title}", "rivals": ("peer",), "cachings": {}}
        CASES[f"{prefix}-{name}"] = replace(CASES[name], **changes)
CASES["ordered-blosc"].cachings = DEFAULT
# The peer does not read video from S3.
CASES["s3-filmed-video"] = replace(
    CASES["filmed-video"], title="S3: Filmed: H.264", rivals=(), cachings=BLOCK, storage="remote"
)
# Real footage leads, and LeRobot's format before the others, since most readers have that.
CASES = dict(sorted(CASES.items(), key=lambda c: (c[1].kind != "lerobot", not c[1].is_headline)))
