"""The samples that openpi's own datasets give, before any of its transforms."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _dataset
from .._arrays import IDS, Batch
from .._clips import Clips, mix
from .._errors import ArgumentError
from .._windows import OneOf

# What stands in for a frame where only numbers count.
_BLANK_SHAPE = (3, 8, 8)


class Samples(ABC):
    """Load the clips `with_ids`, and give each sample to `convert`."""

    clips: Clips

    @abstractmethod
    def convert(self, sample: Batch) -> Batch: ...


def _leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, Mapping | list | tuple):
        for branch in tree.values() if isinstance(tree, Mapping) else tree:
            yield from _leaves(branch)
    else:
        yield tree


def _open_lerobot(repo_id: str) -> _dataset.Dataset:
    from ..compat._lerobot_location import Request, lerobot_home  # which needs torch

    # The LeRobot that openpi pins downloads to that folder, and takes a path for a name.
    folder = lerobot_home() / repo_id
    return Request(repo_id, folder if folder.exists() else None).open()[1]


class LeRobotSamples(Samples):
    def __init__(self, config: Any, horizon: int, has_frames: bool) -> None:
        dataset = _open_lerobot(config.repo_id)
        self._gives_prompt = config.prompt_from_task
        # All that a first step of repacking does not name would be decoded only to be dropped.
        repacks = config.repack_transforms.inputs
        structure = getattr(repacks[0], "structure", None) if repacks else None
        named = dict.fromkeys([*_leaves(structure), "task"]) if structure else dataset.columns
        keys = [key for key in named if key in dataset.columns]
        self._cameras = {key for key in keys if dataset.columns[key].kind == "image"}
        self._blanks = (
            {} if has_frames else dict.fromkeys(self._cameras, np.zeros(_BLANK_SHAPE, "u1"))
        )
        self.clips = dataset.clips(
            offsets={key: range(horizon) for key in config.action_sequence_keys},
            keys_to_load=[key for key in keys if key not in self._blanks],
        )

    def convert(self, sample: Batch) -> Batch:
        """As LeRobot types them: float32 and int64, and images from 0 to 1."""
        own = {key: value for key, value in sample.items() if key not in IDS} | self._blanks
        for key, value in own.items():
            kind = getattr(value, "dtype", np.dtype(bool)).kind
            if key in self._cameras and value.dtype == np.uint8:
                own[key] = value / np.float32(255)
            elif kind in "fiu":
                own[key] = np.array(value, np.float32 if kind == "f" else np.int64)
        return own | ({"prompt": own["task"]} if self._gives_prompt else {})


_EXTERIORS = [f"observation/exterior_image_{n}_left" for n in (1, 2)]
_INSTRUCTIONS = [f"language_instruction{end}" for end in ("", "_2", "_3")]
_WRIST, _JOINTS, _GRIPPER = (
    f"observation/{name}" for name in ("wrist_image_left", "joint_position", "gripper_position")
)
_FOLDER, _FILE = "episode_metadata/recording_folderpath", "episode_metadata/file_path"


def _read_ranges(path: str) -> dict[str, list[list[int]]]:
    from openpi.shared import download

    ranges: dict[str, list[list[int]]] = json.loads(
        Path(download.maybe_download(path)).read_bytes()
    )
    return ranges


class DroidSamples(Samples):
    """Successful episodes, within the listed ranges, with a random camera and instruction."""

    def __init__(self, config: Any, horizon: int, has_frames: bool) -> None:
        self._names: list[list[str]] = []
        self._has_frames = has_frames
        sources = [self._clips_of(config, own, horizon) for own in config.datasets]
        self.clips = mix(sources, [own.weight for own in config.datasets])

    def _clips_of(self, config: Any, source: Any, horizon: int) -> Clips:
        path = f"{config.rlds_data_dir}/{source.name}/{source.version}"
        dataset = _dataset.open(path, split="train").filter(lambda own: "success" in own[_FILE])
        pairs = zip(dataset.episode_values(_FOLDER), dataset.episode_values(_FILE), strict=True)
        self._names.append(names := ["--".join(pair) for pair in pairs])
        ranges = None
        if source.filter_dict_path:
            kept = _read_ranges(source.filter_dict_path)
            ranges = {episode: kept.get(name, []) for episode, name in enumerate(names)}
        is_position = getattr(config.action_space, "name", None) == "JOINT_POSITION"
        arm = "joint_position" if is_position else "joint_velocity"
        dataset = dataset.join("actions", [f"action_dict/{arm}", "action_dict/gripper_position"])
        windows: dict[str, Any] = {"actions": range(horizon), "prompt": OneOf(_INSTRUCTIONS)}
        keys = [_JOINTS, _GRIPPER]
        if self._has_frames:
            windows["image"] = OneOf(_EXTERIORS)
            keys.append(_WRIST)
        return dataset.clips(offsets=windows, where=ranges, keys_to_load=keys)

    def convert(self, sample: Batch) -> Batch:
        def frame(key: str) -> Any:
            return np.moveaxis(
                sample[key] if self._has_frames else np.zeros(_BLANK_SHAPE, "u1"), 0, -1
            )

        name = self._names[sample["source_id"]][sample["episode_id"]]
        return {
            "actions": sample["actions"],
            "observation": {
                "image": frame("image"),
                "wrist_image": frame(_WRIST),
                "joint_position": sample[_JOINTS],
                "gripper_position": sample[_GRIPPER],
            },
            "prompt": sample["prompt"].encode(),
            "step_id": f"{name}--{sample['row_id']}".encode(),
        }


def open_samples(config: Any, horizon: int, has_frames: bool = True) -> Samples:
    """Of one of openpi's DataConfigs. Without frames, small blank ones stand in for them."""
    if config.rlds_data_dir is not None:
        return DroidSamples(config, horizon, has_frames)
    if config.repo_id in (None, "fake"):
        raise ArgumentError(
            f"the config's repo_id is {config.repo_id!r}, so it has no data to read"
        )
    return LeRobotSamples(config, horizon, has_frames)
