from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from . import _arguments, _native, _storage
from ._arrays import Batch, is_text, to_batch
from ._clips import Clips
from ._errors import ArgumentError, DatasetWarning, StorageError

if TYPE_CHECKING:
    from ._native import Names, RawArray, RawColumn


@dataclass(frozen=True)
class Column:
    """What one row of a column is."""

    name: str
    kind: str
    """One of numeric, image, string, bytes and ragged (lists of numbers, of any length)."""
    dtype: np.dtype[Any]
    """object for strings and bytes."""
    shape: tuple[int, ...]
    """As stored: an image is (H, W, C) here and (C, H, W) when read."""
    storage: str


def _describe(columns: list[RawColumn]) -> dict[str, Column]:
    return {
        name: Column(name, kind, np.dtype("O" if is_text(dtype) else dtype), (*shape,), storage)
        for name, kind, dtype, shape, storage in columns
    }


class Dataset:
    """An immutable snapshot of episodes and their columns. Made by `open`."""

    path: str
    format: str
    layout: str
    version: int | None
    """Of a Lance table."""
    fps: float | None
    """Rows a second, if the dataset or its layout says."""
    lengths: npt.NDArray[np.int64]
    """The rows of each episode."""
    columns: dict[str, Column]
    episode_columns: dict[str, Column]
    """With one row for each episode."""
    skipped: dict[str, str]
    """What is in the file but is not a column, and why."""

    def __init__(
        self,
        path: bytes,
        columns: Names,
        layout: str | None,
        version: int,
        raw_columns: Names,
        episodes: bytes | None,
        split: str | None,
        storage_options: _storage.Options,
    ) -> None:
        opened = _native.dataset_open(
            path, columns, layout, version, raw_columns, episodes, split, storage_options
        )
        self._handle = opened["handle"]
        self._choices = (columns, layout, opened["version"], raw_columns, episodes, split)
        self.fps = opened["fps"] or None
        self._given = path, storage_options
        self.version = opened["version"] or None
        self._warning = opened["warning"]
        self.path = os.fsdecode(opened["path"])
        self.format = opened["format"]
        self.layout = opened["layout"]
        self.lengths = np.frombuffer(opened["lengths"], np.int64)
        self.columns = _describe(opened["columns"])
        self.episode_columns = _describe(opened["episode_columns"])
        self.skipped = dict(opened["skipped"])

    def _metadata(self, name: str) -> Any:
        return json.loads(_native.dataset_metadata(self._handle, name) or "null")

    @cached_property
    def tasks(self) -> list[str | None]:
        """The instructions; of LeRobot, by task_index."""
        return self._metadata("tasks") or []

    @cached_property
    def splits(self) -> dict[str, list[int]]:
        """The episodes of each split that the dataset names."""
        return self._metadata("splits") or {}

    @cached_property
    def info(self) -> dict[str, Any]:
        """LeRobot's meta/info.json."""
        return self._metadata("info") or {}

    @cached_property
    def stats(self) -> dict[str, dict[str, npt.NDArray[np.float64]]]:
        """The stored statistics of all episodes, such as stats["action"]["mean"]."""
        return {
            column: {name: np.array(values, np.float64) for name, values in stats.items()}
            for column, stats in (self._metadata("stats") or {}).items()
            if isinstance(stats, dict)
        }

    def episode(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads all rows of an episode. Images are (T, C, H, W); strings and bytes are lists."""
        episode = _arguments.position("episode", index, len(self.lengths))
        return to_batch(_native.dataset_episode(self._handle, episode, _arguments.names(keys)))

    def episode_data(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads an episode's row of `episode_columns`."""
        episode = _arguments.position("episode", index, len(self.lengths))
        return _unwrap(_native.dataset_episode_data(self._handle, episode, _arguments.names(keys)))

    def attributes(self, name: str = "/") -> dict[str, Any]:
        """Reads the attributes of an object in an HDF5 file, such as "data/demo_0"."""
        return _unwrap(_native.dataset_attributes(self._handle, _arguments.name(name)))

    def clips(
        self,
        num_steps: int | None = None,
        frameskip: int = 1,
        *,
        offsets: Mapping[str, Iterable[int]] | None = None,
        delta_timestamps: Mapping[str, Iterable[float]] | None = None,
        keys_to_load: Iterable[str] | None = None,
        keys_to_cache: Iterable[str] | None = None,
    ) -> Clips:
        """Cuts the episodes into samples.

        Args:
            num_steps: Each start that leaves room for `num_steps * frameskip` rows is a clip. Keys
                take every `frameskip`-th row; "action" takes all, as (num_steps, the rest);
                strings and bytes give the first. 1 unless `offsets` is given.
            offsets: Each row is a sample, and these keys take the rows at these distances from
                it. Rows outside the episode repeat its edge and are true in "<key>_is_pad".
                Other keys have no time axis.
            delta_timestamps: Offsets in seconds, each a whole number of rows at the dataset's fps.
            keys_to_load: By default, every column.
            keys_to_cache: Columns to read whole now and keep in memory.
        """
        if num_steps is None and offsets is None and delta_timestamps is None:
            num_steps = 1
        packed = tuple(
            (_arguments.name(key), _pack(key, steps), False)
            for key, steps in (offsets or {}).items()
        ) + tuple(
            (_arguments.name(key), np.array(list(seconds), np.float64).tobytes(), True)
            for key, seconds in (delta_timestamps or {}).items()
        )
        return Clips(
            self,
            0 if num_steps is None else _arguments.integer("num_steps", num_steps, 1),
            _arguments.integer("frameskip", frameskip, 1),
            _arguments.names(keys_to_load),
            _arguments.names(keys_to_cache),
            packed,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        path, options = _storage.for_pickle(os.fsencode(self.path), *self._given)
        return _reopen, ((path, *self._choices, options), self.lengths)

    def __repr__(self) -> str:
        return (
            f"<reelfeed.Dataset {self.path!r}: {len(self.lengths)} episodes, "
            f"{self.lengths.sum()} rows, {len(self.columns)} columns>"
        )


def _unwrap(arrays: list[RawArray]) -> Batch:
    """Gives NumPy scalars for arrays with no axes."""
    return {k: v[()] if isinstance(v, np.ndarray) else v for k, v in to_batch(arrays).items()}


def _pack(key: str, steps: Iterable[int]) -> bytes:
    what = f"an offset of {key!r}"
    checked = [_arguments.integer(what, step, -(2**63), 2**63 - 1) for step in steps]
    return np.array(checked, np.int64).tobytes()


def _pack_layout(layout: _arguments.Path | Mapping[str, Any] | None) -> str | None:
    if isinstance(layout, Mapping):
        try:
            return json.dumps(dict(layout), ensure_ascii=False)
        except TypeError as error:
            raise ArgumentError(f"the layout is not plain data: {error}") from None
    text = None if layout is None else os.fsdecode(layout)
    is_path = text and text.endswith((".yaml", ".yml", ".json")) and ": " not in text
    return os.path.abspath(text) if text and is_path else text


def _pack_episodes(episodes: Iterable[SupportsIndex] | None) -> bytes | None:
    if episodes is None:
        return None
    numbers = [_arguments.integer("an episode", e, 0, _arguments.UINT64_MAX) for e in episodes]
    return np.array(numbers, np.uint64).tobytes()


def _reopen(source: tuple[Any, ...], lengths: npt.NDArray[np.int64]) -> Dataset:
    dataset = Dataset(*source)
    # Episodes added since are harmless: they come last, so no clip's number changes.
    if not np.array_equal(dataset.lengths[: len(lengths)], lengths):
        raise StorageError(f"{dataset.path}: its episodes have changed since it was pickled")
    return dataset


def open(
    path: _arguments.Path,
    *,
    columns: Iterable[str] | None = None,
    episodes: Iterable[SupportsIndex] | None = None,
    split: str | None = None,
    layout: _arguments.Path | Mapping[str, Any] | None = None,
    version: int | None = None,
    raw_columns: Iterable[str] | None = None,
    storage_options: Mapping[str, object] | None = None,
    cache_dir: _arguments.Path | None = None,
    cache_size: int | str | None = None,
) -> Dataset:
    """Opens a file or a folder, and detects its format and layout.

    Args:
        path: A path, or an s3://, http(s):// or hf:// URL.
        columns: Opens only these. In the "arrays" layout, picks the arrays of the one episode.
        episodes: Keeps only these, in their stored order. Of LeRobot, by episode_index.
        split: Keeps only the episodes of this one of `Dataset.splits`.
        layout: The name of one, in place of detecting it; or your own, as a dict or a YAML file.
        version: Of a Lance table; by default the newest.
        raw_columns: These give images as their bytes, and lists as ragged.
        storage_options: For a URL: endpoint_url, region, anonymous, profile, token and more.
        cache_dir: For a URL: what is fetched is kept there, for later epochs and other processes.
        cache_size: Bytes, or a size such as "500GiB": the most that the folder's files take.
    """
    folder = cache_dir and os.path.abspath(os.path.expanduser(os.fsdecode(cache_dir)))
    cache = {"cache_dir": folder, "cache_size": cache_size}
    dataset = Dataset(
        os.fsencode(path),
        _arguments.names(columns),
        _pack_layout(layout),
        0 if version is None else _arguments.integer("version", version, 1, _arguments.UINT64_MAX),
        _arguments.names(raw_columns),
        _pack_episodes(episodes),
        split,
        _storage.pack(cache) + _storage.pack(storage_options or {}),
    )
    if dataset._warning:
        warnings.warn(dataset._warning, DatasetWarning, stacklevel=2)
    return dataset
