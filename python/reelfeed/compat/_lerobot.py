"""LeRobot's dataset, read-only, with what its trainer touches."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from .. import _dataset
from .._arrays import Batch, samples_of
from .._errors import ArgumentError, UnsupportedError
from .._sources import Adapter, Hook
from .._tensors import collate, to_tensors
from .._transforms import Transforms, casts, keeps_levels
from ._lerobot_location import Request, Root, downloaded_commit
from ._lerobot_meta import LANGUAGE_COLUMNS, LeRobotDatasetMetadata


class RowNumbers(Mapping[int, int]):
    """From the rows of some episodes to their places among those, with no entry for each."""

    def __init__(self, firsts: Sequence[int], lengths: Sequence[int]) -> None:
        self._firsts, self._lengths = np.array(firsts, np.int64), np.array(lengths, np.int64)
        self._places = np.cumsum(self._lengths) - self._lengths

    def look_up(self, rows: Any) -> Any:
        episodes = self._firsts.searchsorted(rows, "right") - 1
        steps = rows - self._firsts[episodes]
        if np.any((episodes < 0) | (steps >= self._lengths[episodes])):
            raise KeyError(rows)
        return self._places[episodes] + steps

    def __getitem__(self, row: int) -> int:
        return int(self.look_up(row))

    def __iter__(self) -> Iterator[int]:
        for first, length in zip(self._firsts.tolist(), self._lengths.tolist(), strict=True):
            yield from range(first, first + length)

    def __len__(self) -> int:
        return int(self._lengths.sum())


class _Rows:
    """What callers use of `hf_dataset`: the rows without their videos, by number or by column."""

    def __init__(self, dataset: _dataset.Dataset, names: list[str], convert: Hook) -> None:
        self._dataset, self.column_names, self._convert = dataset, names, convert

    def __len__(self) -> int:
        return int(self._dataset.lengths.sum())

    def _read(self, names: list[str], rows: Any) -> Batch:
        return self._dataset.clips(offsets={}, keys_to_load=names).read(rows)

    def _whole(self, name: str) -> Any:
        return self._read([name], np.arange(len(self)))[name]

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            return self._convert(to_tensors({key: self._whole(key)}))[key]
        return samples_of(self._convert(to_tensors(self._read(self.column_names, [key]))))[0]

    def unique(self, column: str) -> list[Any]:
        return list(dict.fromkeys(np.asarray(self._whole(column)).tolist()))

    @property
    def data(self) -> SimpleNamespace:
        def column(name: str) -> SimpleNamespace:
            return SimpleNamespace(to_numpy=lambda **options: np.asarray(self._whole(name)))

        return SimpleNamespace(column=column)


def _parse_messages(text: str | None) -> Any:
    messages = json.loads(text or "null")
    for message in messages or ():
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [json.loads(c) if isinstance(c, str) else c for c in calls]
    return messages


def _convert(features: set[str], scaled: set[str], as_they_are: set[str], batch: Batch) -> Batch:
    """LeRobot makes tensors of Python's numbers, which gives float32 and int64."""
    for key in features & batch.keys():
        values = batch[key]
        if key in scaled:
            batch[key] = values / 255
        elif key in LANGUAGE_COLUMNS:
            batch[key] = [_parse_messages(text) for text in values]
        elif key not in as_they_are and getattr(values, "dtype", torch.bool) != torch.bool:
            batch[key] = values.float() if values.is_floating_point() else values.long()
    return batch


class LeRobotDataset(Adapter):
    """Replaces LeRobot's `LeRobotDataset` for reading. A sample is a dict of tensors.

    It also accepts LeRobot's options for downloading, decoding and recording, and `tolerance_s`.
    Those have no effect. What is not on the disk is read from the Hugging Face Hub in place.

    Args:
        repo_id: The dataset's name on the Hub.
        root: The dataset's folder or URL. The default is `$HF_LEROBOT_HOME/<repo_id>`.
        episodes: The only episodes to load, by their "episode_index".
        episode_filter: A function that gets an episode's row of `meta.episodes`, and returns
            whether to load the episode.
        image_transforms: A function that is applied to each colour camera's tensor in a sample.
        delta_timestamps: For each key, the offsets of its window in seconds.
        revision: The branch, tag or commit on the Hub. The default is the first of "v3.0", "v2.1",
            "v2.0" and "main" that exists.
        force_cache_sync: If true, the Hub is read even if the folder has the dataset.
        return_uint8: If true, video frames come as uint8, and not as floats from 0 to 1.
        depth_output_unit: The unit of depth images, "mm" or "m".
        repo_type: "dataset", or "bucket" for a bucket on the Hub.
        token: A token for the Hub, or False to send none.
        storage_options: Settings for a URL, as in `reelfeed.open`.
        subfolder: The dataset's folder within the repository or `root`.

    Attributes:
        meta: The `LeRobotDatasetMetadata`, which describes all episodes and not only those loaded.
        clips: The `Clips` that the samples are read from.

    Example:
        >>> from reelfeed.compat import LeRobotDataset
        >>> with rf.Writer("demo", "lerobot", fps=10) as writer:
        ...     writer.write_episode({"action": np.zeros((5, 2), np.float32), "task": ["wave"] * 5})
        >>> dataset = LeRobotDataset("me/demo", root="demo", delta_timestamps={"action": [0, 0.1]})
        >>> dataset[4]["action"].shape, dataset[4]["action_is_pad"].tolist()
        (torch.Size([2, 2]), [False, True])
    """

    def __init__(
        self,
        repo_id: str,
        root: Root = None,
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
        batch_encoding_size: int = 1,
        rgb_encoder: object = None,
        depth_encoder: object = None,
        encoder_threads: int | None = None,
        streaming_encoding: bool = False,
        encoder_queue_maxsize: int = 30,
        *,
        repo_type: str = "dataset",
        token: str | bool | None = None,
        video_decoder_cache_size: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        subfolder: str | None = None,
    ) -> None:
        request = Request(
            repo_id, root, revision, force_cache_sync, repo_type, token, storage_options, subfolder
        )
        self.episodes = None if episodes is None else list(episodes)
        layout = {"depth_unit": depth_output_unit}
        self._dataset = self._open(request, episode_filter, layout)
        self.meta.rescale_depth_stats(depth_output_unit)
        self.clips = self._dataset.clips(delta_timestamps=delta_timestamps or {})
        self.repo_id, self.root, self.revision = repo_id, self.meta.root, self.meta.revision
        self.num_frames, self.num_episodes = len(self.clips), len(self._dataset.lengths)
        self.image_transforms, self.delta_timestamps = image_transforms, delta_timestamps
        self.tolerance_s, self.depth_output_unit = tolerance_s, depth_output_unit
        self._return_uint8 = return_uint8
        for name in self._dataset.skipped.keys() & LANGUAGE_COLUMNS:
            raise UnsupportedError(f"{repo_id}: {name!r}: {self._dataset.skipped[name]}")

    def _open(
        self,
        request: Request,
        episode_filter: Callable[[dict[str, Any]], bool] | None,
        layout: dict[str, str],
    ) -> _dataset.Dataset:
        """Sets the metadata, which stays that of all episodes."""
        location, dataset = request.open(layout=layout)
        self.meta = LeRobotDatasetMetadata(
            request.repo_id,
            repo_type=request.repo_type,
            subfolder=request.subfolder,
            _opened=(location, dataset),
        )
        if episode_filter:
            self.episodes = self.meta.filter_episodes(episode_filter, self.episodes)
            if not self.episodes:
                raise ArgumentError("the episode_filter keeps no episode")
        is_in_root = request.root is not None and "://" not in location.path
        commit = is_in_root and downloaded_commit(Path(request.root or ""), request.subfolder or "")
        if commit and self._lacks_files(Path(location.path)):
            return request.open_on_hub(commit, layout=layout, episodes=self.episodes)[1]
        if self.episodes is None:
            return dataset
        return location.open(layout=layout, episodes=self.episodes)

    def _lacks_files(self, root: Path) -> bool:
        """As when only other episodes have been downloaded."""
        meta = self.meta
        if meta.storage_format != "lerobot":
            return False
        episodes = range(meta.total_episodes) if self.episodes is None else self.episodes
        paths = {meta.get_data_file_path(e) for e in episodes}
        paths |= {meta.get_video_file_path(e, key) for e in episodes for key in meta.video_keys}
        return not all((root / path).exists() for path in paths)

    @property
    def fps(self) -> Any:
        """The number of rows per second."""
        return self.meta.fps

    @property
    def features(self) -> dict[str, dict[str, Any]]:
        """The description of each column, from meta/info.json."""
        return self.meta.features

    @cached_property
    def absolute_to_relative_idx(self) -> RowNumbers | None:
        """Maps a row's index in the whole dataset to its index among the loaded episodes.

        It is None if no episodes were chosen.
        """
        if self.episodes is None:
            return None
        places = np.searchsorted(self.meta.episodes["episode_index"], self._dataset.source_episodes)
        firsts = np.array(self.meta.episodes["dataset_from_index"])[places]
        return RowNumbers(firsts.tolist(), self._dataset.lengths.tolist())

    @property
    def hf_dataset(self) -> _Rows:
        """The rows without their videos, indexed by a row's number or a column's name.

        Of the Hugging Face class, it also has `column_names`, `unique` and `data.column`.
        """
        left_out = {"task", *self.meta.video_keys}
        names = [name for name in self._dataset.columns if name not in left_out]
        return _Rows(self._dataset, names, self._batch_hook({}))

    def get_raw_item(self, idx: int) -> Any:
        """Reads the row `idx` without videos, windows or image transforms."""
        return self.hf_dataset[idx]

    def set_image_transforms(self, image_transforms: Callable[[Any], Any] | None) -> None:
        """Sets the function that is applied to each colour camera's tensor, or None for none."""
        self.image_transforms = image_transforms

    def clear_image_transforms(self) -> None:
        """Removes the image transforms."""
        self.image_transforms = None

    @property
    def _colour_keys(self) -> list[str]:
        depth, stored = self.meta.depth_keys, self._dataset.columns
        return [key for key in self.meta.camera_keys if key not in depth and key in stored]

    @classmethod
    def _batch_hook_of(cls, parts: Sequence[Any], transforms: Mapping[str, Transforms]) -> Hook:
        """A camera that is floats in one part is so in all."""
        scaled = {
            key
            for part in parts
            for key in part._colour_keys
            if (not part._return_uint8 or key in part.meta.image_keys)
            and keeps_levels(transforms.get(key, []))
        }
        as_they_are = {key for part in parts for key in part.meta.camera_keys}
        as_they_are |= {key for key, own in transforms.items() if casts(own)}
        features = {key for part in parts for key in part.features}
        return partial(_convert, features, scaled, as_they_are)

    def _batch_hook(self, transforms: Mapping[str, Transforms]) -> Hook:
        return self._batch_hook_of([self], transforms)

    def _sample_hook(self) -> Hook | None:
        return partial(self._transform_images, self._colour_keys) if self.image_transforms else None

    def _transform_images(self, keys: list[str], sample: Batch) -> Batch:
        change = self.image_transforms
        return sample | {key: change(sample[key]) for key in keys if change}

    @staticmethod
    def _collate(samples: list[Batch]) -> Any:
        """Each sample's messages stay a list, as with LeRobot's own function."""
        if not isinstance(samples[0], Mapping):
            return collate(samples)
        lists = {
            key: [own[key] for own in samples] for key in LANGUAGE_COLUMNS if key in samples[0]
        }
        return (
            collate([{k: v for k, v in own.items() if k not in lists} for own in samples]) | lists
        )

    def __repr__(self) -> str:
        return f"<reelfeed.compat.LeRobotDataset {self.repo_id!r}: {self._dataset._summary()}>"
