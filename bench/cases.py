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
GROUPED = {"grouped shuffle": {"shuffle": "grouped"}}


@dataclass
class Case:
    title: str
    make: Callable[[], Path]
    kind: str
    """hdf5, lance, video or lerobot."""
    rivals: tuple[str, ...] = ("peer",)
    """In rivals.py."""
    variants: dict[str, dict] = field(default_factory=dict)
    """Further rows, each with options for reelfeed alone."""
    shuffle: bool = True
    storage: str = "warm"
    """Or cold, or remote."""

    @property
    def cameras(self):
        return CAMERAS if self.kind == "lerobot" else ["pixels"]

    def clips(self, path):
        dataset = rf.open(path)
        if self.kind == "lerobot":
            resize = {key: [rf.Resize((SIDE, SIDE))] for key in CAMERAS}
            return dataset.clips(delta_timestamps=WINDOWS, transforms=resize)
        return dataset.clips(**CLIPS)

    def chosen(self, clips):
        """From a cold disk, clips that share no frame, so that none comes from the page cache."""
        if self.storage != "cold":
            return np.arange(len(clips))
        span = CLIPS["num_steps"] * CLIPS["frameskip"]
        starts = np.concatenate([np.arange(n - span + 1) for n in clips.dataset.lengths])
        return np.flatnonzero(starts % span < CLIPS["frameskip"])

    def loader(self, path, variant="", **options):
        clips = self.clips(path)
        clips = clips.select(self.chosen(clips)) if self.storage == "cold" else clips
        options = {"shuffle": self.shuffle, **self.variants.get(variant, {}), **options}
        return rf.Loader(clips, BATCH_SIZE, **options)


BOTH = ("peer", "expert")
CASES = {
    "hdf5": Case("HDF5, plain", lambda: drawn("none"), "hdf5"),
    "blosc": Case("HDF5, Blosc", lambda: drawn("blosc"), "hdf5"),
    "lance": Case("Lance, JPEG", lambda: converted(drawn("none"), "lance"), "lance", BOTH),
    "video": Case(
        "H.264, long GOP", lambda: converted(drawn("none"), "video"), "video", BOTH, GROUPED
    ),
}
for name, make in [
    ("blosc", filmed),
    ("lance", lambda: converted(filmed(), "lance")),
    ("video", lambda: converted(filmed(), "video")),
]:
    CASES[f"filmed-{name}"] = replace(CASES[name], title=f"Filmed: {CASES[name].title}", make=make)
CASES["lerobot"] = Case(
    "Filmed: LeRobot, AV1",
    lambda: lerobot_cameras(os.environ["LEROBOT_PYTHON"]),
    "lerobot",
    (*BOTH, "on_lance"),
    GROUPED | {"frame cache warm": {"frame_cache": True}},
)
for prefix, words, names, changes in [
    ("ordered", "In order", ["blosc", "lance", "video"], {"shuffle": False}),
    ("s3", "S3", ["hdf5", "blosc", "lance"], {"storage": "remote"}),
    ("cold", "Cold disk", ["hdf5"], {"storage": "cold"}),
]:
    for name in names:
        changes |= {"title": f"{words}: {CASES[name].title}", "rivals": ("peer",), "variants": {}}
        CASES[f"{prefix}-{name}"] = replace(CASES[name], **changes)
