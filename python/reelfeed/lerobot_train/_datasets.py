"""The trainer's datasets. LeRobot's own factory makes each, out of the drop-in classes."""

from __future__ import annotations

import copy
import threading
from collections.abc import Mapping, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
from lerobot.datasets import factory

from .._errors import ArgumentError
from .._sources import Mixed
from .._stats import merge_stats
from .._transforms import Resize
from ..compat import LeRobotDataset, LeRobotDatasetMetadata
from ..compat._lerobot_meta import Features, Tasks
from ._options import Options

# What the config says of the first dataset alone.
_UNSET = dict.fromkeys(["root", "revision", "subfolder", "episodes", "exclude_episodes"])


def open_part(cfg: Any, source: Mapping[str, Any] | None, options: Options) -> tuple[Any, Any]:
    """For training, and for evaluation or else None. With no source, the config's own dataset."""
    own = copy.copy(cfg)
    own.dataset = config = copy.copy(cfg.dataset)
    if source:
        vars(config).update(_UNSET | {"repo_type": "dataset"} | dict(source))
    if config.repo_type == "bucket":  # which the factory allows only for streaming
        config.root, config.repo_type = f"hf://buckets/{config.repo_id}", "dataset"
    if options.cache_dir:
        config.storage_options = {"cache_dir": options.cache_dir} | (config.storage_options or {})
    with patch.multiple(
        factory, LeRobotDataset=LeRobotDataset, load_dataset_metadata=LeRobotDatasetMetadata
    ):
        datasets = factory.make_train_eval_datasets(own)
    for dataset in datasets:
        if dataset is not None:
            _rename(dataset, (source or {}).get("rename") or {}, cfg)
            _resize(dataset, options)
    return datasets[0], datasets[1]


def _rename(dataset: LeRobotDataset, names: Mapping[str, str], cfg: Any) -> None:
    if not names:
        return
    meta = dataset.meta
    dataset._dataset = dataset._dataset.rename(names)
    meta.features = {names.get(key, key): own for key, own in meta.features.items()}
    meta.stats = {names.get(key, key): own for key, own in meta.stats.items()}
    dataset.delta_timestamps = factory.resolve_delta_timestamps(
        cfg.trainable_config, meta, cfg.rename_map
    )


def _sizing(dataset: LeRobotDataset, options: Options) -> dict[str, Any]:
    cameras = [key for key in dataset.meta.camera_keys if key in dataset._dataset.columns]
    blends = {key: key not in dataset.meta.depth_keys for key in cameras}
    return {
        key: [Resize(options.resize, "bilinear" if blends[key] else "nearest")]
        for key in cameras
        if options.resize
    }


def _cut(dataset: LeRobotDataset, options: Options, first: int = 0, last: int = 0) -> None:
    dataset.clips = dataset._dataset.clips(
        delta_timestamps=dataset.delta_timestamps or {},
        transforms=_sizing(dataset, options),
        drop_first=first,
        drop_last=last,
    )


def _first_frame(dataset: LeRobotDataset, key: str, transforms: list[Any]) -> Any:
    return dataset._dataset.clips(offsets={}, keys_to_load=[key], transforms={key: transforms})[0][
        key
    ]


def _resize(dataset: LeRobotDataset, options: Options) -> None:
    """Policies are built for the shapes in the metadata."""
    _cut(dataset, options)
    sizing = _sizing(dataset, options)
    for key, transforms in sizing.items():
        channels, height, width = _first_frame(dataset, key, transforms).shape
        names = ["height", "width", "channels"]
        dataset.features[key] |= {"shape": (height, width, channels), "names": names}
    for key in dataset._colour_keys if options.transforms else ():
        plain = _first_frame(dataset, key, sizing.get(key, []))
        changed = _first_frame(dataset, key, [*sizing.get(key, []), *as_list(options.transforms)])
        if (changed.shape, changed.dtype) != (plain.shape, plain.dtype):
            raise ArgumentError(
                "--reelfeed.transforms must keep the images' size and type, since evaluation goes "
                "without them: use --reelfeed.resize"
            )


def as_list(transforms: Any) -> list[Any]:
    return transforms if isinstance(transforms, list) else [transforms]


class _CopyForEachThread:
    """LeRobot's transforms keep their draws in themselves."""

    def __init__(self, transform: Any) -> None:
        self._original, self._own = transform, threading.local()

    def __call__(self, image: Any) -> Any:
        if not hasattr(self._own, "transform"):
            self._own.transform = copy.deepcopy(self._original)
        return self._own.transform(image)


def for_own_order(dataset: LeRobotDataset, cfg: Any, options: Options) -> LeRobotDataset:
    """Without the rows that LeRobot's sampler would leave out."""
    own = copy.copy(dataset)
    ends = (getattr(cfg.trainable_config, f"drop_n_{end}_frames", 0) for end in ("first", "last"))
    _cut(own, options, *ends)
    if own.image_transforms:
        own.image_transforms = _CopyForEachThread(own.image_transforms)
    return own


class _MixedMetadata(Features):
    """Every feature of any part, at its widest. Statistics are merged by the parts' weights."""

    def __init__(self, parts: Sequence[LeRobotDatasetMetadata], weights: Sequence[float]) -> None:
        self.features = {}
        for part in parts:
            for key, feature in part.features.items():
                known = self.features.setdefault(key, feature)
                if len(feature["shape"]) == 1 and feature["shape"] > known["shape"]:
                    self.features[key] = feature
        stats = [
            {key: {n: np.asarray(v) for n, v in own.items()} for key, own in part.stats.items()}
            for part in parts
        ]
        self.stats = merge_stats(stats, weights)
        first = parts[0]
        self.repo_id, self.root, self.fps = first.repo_id, first.root, first.fps
        self.robot_type = (
            ", ".join(dict.fromkeys(p.robot_type for p in parts if p.robot_type)) or None
        )
        self.tasks = Tasks(dict.fromkeys(task for part in parts for task in part.tasks))
        self.total_episodes = sum(part.total_episodes for part in parts)
        self.total_frames = sum(part.total_frames for part in parts)


class MixedDatasets(Mixed):
    """With what the trainer asks of a dataset."""

    def __init__(self, parts: Sequence[LeRobotDataset], weights: Sequence[float] | None) -> None:
        super().__init__(parts, weights, None)
        self.meta = _MixedMetadata([part.meta for part in parts], weights or list(map(len, parts)))
        self.image_transforms = parts[0].image_transforms
        self.num_frames = sum(part.num_frames for part in parts)
        self.num_episodes = sum(part.num_episodes for part in parts)
