"""LeRobot's dataset, read-only, with what its trainer touches."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import _dataset
from .._arrays import Batch
from .._sources import Adapter, Hook
from .._transforms import Transforms, casts, keeps_levels

_LANGUAGE_COLUMNS = ("language_persistent", "language_events")
_METRES = {"m": 1, "mm": 1e-3}


def _locate(repo_id: str, root: str | os.PathLike[str] | None, revision: str | None) -> str:
    hub = os.environ.get("HF_HOME") or Path.home() / ".cache/huggingface"
    local = Path(os.environ.get("HF_LEROBOT_HOME") or Path(hub, "lerobot"), repo_id)
    if root or (local / "meta/info.json").exists():
        return os.fspath(root or local)
    return f"hf://datasets/{repo_id}@{revision or 'main'}"


class _Episodes:
    """A table: by a name it gives a column, and by a number a row."""

    def __init__(self, dataset: _dataset.Dataset) -> None:
        self._dataset, ends = dataset, np.cumsum(dataset.lengths)
        self._columns = {
            "episode_index": list(range(len(ends))),
            "length": dataset.lengths.tolist(),
            "dataset_from_index": (ends - dataset.lengths).tolist(),
            "dataset_to_index": ends.tolist(),
        }

    def _tasks(self, episode: int) -> list[str]:
        return list(dict.fromkeys(self._dataset.episode(episode, ["task"])["task"]))

    def __len__(self) -> int:
        return len(self._dataset.lengths)

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            return (
                list(map(self._tasks, range(len(self)))) if key == "tasks" else self._columns[key]
            )
        row = {name: values[key] for name, values in self._columns.items()}
        return row | {"tasks": self._tasks(key)}


class LeRobotDatasetMetadata:
    def __init__(
        self,
        repo_id: str,
        root: str | os.PathLike[str] | None = None,
        revision: str | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
        _opened: _dataset.Dataset | None = None,
    ) -> None:
        self.repo_id, self.revision = repo_id, revision
        dataset = _opened
        if dataset is None:
            dataset = _dataset.open(
                _locate(repo_id, root, revision), storage_options=storage_options
            )
        self.root = dataset.path if "://" in dataset.path else Path(dataset.path)
        self.info, self.stats, self.episodes = dataset.info, dataset.stats, _Episodes(dataset)
        self.fps, self.robot_type = self.info["fps"], self.info.get("robot_type")
        self.tasks = dataset.tasks
        self.total_episodes, self.total_frames = len(dataset.lengths), int(dataset.lengths.sum())
        self.total_tasks = len(self.tasks)
        features = self.info["features"].items()
        self.features = {key: own | {"shape": tuple(own["shape"])} for key, own in features}
        self.shapes = {key: own["shape"] for key, own in self.features.items()}
        self.names = {key: own.get("names") for key, own in features}
        self.image_keys = [key for key, own in features if own["dtype"] == "image"]
        self.video_keys = [key for key, own in features if own["dtype"] == "video"]
        self.camera_keys = [key for key, own in features if own["dtype"] in ("image", "video")]
        self.depth_keys = [key for key in self.camera_keys if self._is_depth(key)]
        self.has_language_columns = any(key in self.features for key in _LANGUAGE_COLUMNS)

    def _camera_info(self, key: str) -> dict[str, Any]:
        return self.features[key].get("info") or self.features[key].get("video_info") or {}

    def _is_depth(self, key: str) -> bool:
        info = self._camera_info(key)
        return bool(info.get("is_depth_map") or info.get("video.is_depth_map"))

    def _give_depth_in(self, unit: str) -> None:
        for key in self.depth_keys:
            factor = _METRES[self._camera_info(key).get("depth_unit") or unit] / _METRES[unit]
            for name in self.stats.get(key, {}).keys() - {"count"}:
                self.stats[key][name] = self.stats[key][name] * factor


class LeRobotDataset(Adapter):
    """Its options for downloading, decoding and recording are taken, and have no effect."""

    def __init__(
        self,
        repo_id: str,
        root: str | os.PathLike[str] | None = None,
        episodes: Iterable[int] | None = None,
        episode_filter: Callable[[dict[str, Any]], bool] | None = None,
        image_transforms: Callable[[Any], Any] | None = None,
        delta_timestamps: Mapping[str, Iterable[float]] | None = None,
        tolerance_s: float = 1e-4,
        revision: str | None = None,
        force_cache_sync: bool = False,
        download_videos: bool = True,
        video_backend: str | None = None,
        return_uint8: bool = False,
        depth_output_unit: str = "mm",
        *,
        repo_type: str = "dataset",
        video_decoder_cache_size: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        subfolder: str | None = None,
    ) -> None:
        location = _locate(repo_id, root, revision) + (f"/{subfolder}" if subfolder else "")
        options: dict[str, Any] = {
            "layout": {"depth_unit": depth_output_unit},
            "storage_options": storage_options,
        }
        dataset = _dataset.open(location, **options)
        meta = LeRobotDatasetMetadata(repo_id, location, revision, _opened=dataset)
        self.episodes = None if episodes is None else list(episodes)
        if episode_filter:
            among = range(meta.total_episodes) if self.episodes is None else self.episodes
            self.episodes = [episode for episode in among if episode_filter(meta.episodes[episode])]
        if self.episodes is not None:  # the metadata stays that of all episodes
            pinned = meta.root if "hf://" in location else location  # which has the commit
            dataset = _dataset.open(pinned, episodes=self.episodes, **options)
        meta._give_depth_in(depth_output_unit)
        self.clips = dataset.clips(delta_timestamps=delta_timestamps or {})
        self.meta, self.repo_id, self.root, self.revision = meta, repo_id, meta.root, revision
        self.fps, self.features = meta.fps, meta.features
        self.num_frames, self.num_episodes = len(self.clips), len(dataset.lengths)
        self.image_transforms, self.delta_timestamps = image_transforms, delta_timestamps
        self.depth_output_unit = depth_output_unit
        colour = [key for key in meta.camera_keys if key not in meta.depth_keys]
        self._colour_keys = [key for key in colour if key in dataset.columns]
        self._scaled_keys = [
            k for k in self._colour_keys if not return_uint8 or k in meta.image_keys
        ]

    @cached_property
    def absolute_to_relative_idx(self) -> dict[int, int] | None:
        if self.episodes is None:
            return None
        firsts, ends = (self.meta.episodes[f"dataset_{end}_index"] for end in ("from", "to"))
        rows = (row for e in sorted(set(self.episodes)) for row in range(firsts[e], ends[e]))
        return {row: index for index, row in enumerate(rows)}

    def set_image_transforms(self, image_transforms: Callable[[Any], Any] | None) -> None:
        self.image_transforms = image_transforms

    def clear_image_transforms(self) -> None:
        self.image_transforms = None

    def _batch_hook(self, transforms: Mapping[str, Transforms]) -> Hook:
        scaled = {key for key in self._scaled_keys if keeps_levels(transforms.get(key, []))}
        as_they_are = {*self.meta.camera_keys, *(k for k, own in transforms.items() if casts(own))}
        return partial(self._convert, scaled, as_they_are)

    def _convert(self, scaled: set[str], as_they_are: set[str], batch: Batch) -> Batch:
        """LeRobot makes tensors of Python's numbers, which gives float32 and int64."""
        for key in self.features.keys() & batch.keys():
            values = batch[key]
            if key in scaled:
                batch[key] = values / 255
            elif key in _LANGUAGE_COLUMNS:
                batch[key] = [json.loads(text or "null") for text in values]
            elif key not in as_they_are and getattr(values, "dtype", torch.bool) != torch.bool:
                batch[key] = values.float() if values.is_floating_point() else values.long()
        return batch

    def _sample_hook(self) -> Hook | None:
        return self._transform_images if self.image_transforms else None

    def _transform_images(self, sample: Batch) -> Batch:
        change = self.image_transforms
        return sample | {key: change(sample[key]) for key in self._colour_keys if change}
