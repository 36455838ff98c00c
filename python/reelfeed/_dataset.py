from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from . import _arguments, _native
from ._arrays import Batch, is_variable, to_batch
from ._clips import Clips
from ._errors import DatasetWarning, StorageError


@dataclass(frozen=True)
class Column:
    """What one row of a column is."""

    name: str
    kind: str
    """One of numeric, image, string and bytes."""
    dtype: np.dtype[Any]
    """object for strings and bytes."""
    shape: tuple[int, ...]
    """As stored: an image is (H, W, C) here and (C, H, W) when read."""
    storage: str


class Dataset:
    """An immutable snapshot of episodes and their columns. Made by `open`."""

    path: str
    format: str
    layout: str
    lengths: npt.NDArray[np.int64]
    """The rows of each episode."""
    columns: dict[str, Column]
    skipped: dict[str, str]
    """What is in the file but is not a column, and why."""

    def __init__(self, path: bytes, columns: tuple[bytes, ...] | None, layout: str | None) -> None:
        opened = _native.dataset_open(path, columns, layout)
        self._handle = opened["handle"]
        self._source = (opened["path"], columns, layout)
        self._warning = opened["warning"]
        self.path = os.fsdecode(opened["path"])
        self.format = opened["format"]
        self.layout = opened["layout"]
        self.lengths = np.frombuffer(opened["lengths"], np.int64)
        self.columns = {
            name: Column(name, kind, np.dtype("O" if is_variable(dtype) else dtype), (*shape,), how)
            for name, kind, dtype, shape, how in opened["columns"]
        }
        self.skipped = dict(opened["skipped"])

    def episode(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads all rows of an episode. Images are (T, C, H, W); strings and bytes are lists."""
        episode = _arguments.position("episode", index, len(self.lengths))
        return to_batch(_native.dataset_episode(self._handle, episode, _arguments.names(keys)))

    def attributes(self, name: str = "/") -> dict[str, Any]:
        """Reads the attributes of an object in the file, such as "data/demo_0"."""
        values = to_batch(_native.dataset_attributes(self._handle, _arguments.name(name)))
        return {k: v[()] if isinstance(v, np.ndarray) else v for k, v in values.items()}

    def clips(
        self,
        num_steps: int | None = None,
        frameskip: int = 1,
        *,
        offsets: Mapping[str, Iterable[int]] | None = None,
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
            keys_to_load: By default, every column.
            keys_to_cache: Columns to read whole now and keep in memory.
        """
        if num_steps is None and offsets is None:
            num_steps = 1
        packed = tuple(
            (_arguments.name(key), _pack(key, steps)) for key, steps in (offsets or {}).items()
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
        return _reopen, (self._source, self.lengths)

    def __repr__(self) -> str:
        return (
            f"<reelfeed.Dataset {self.path!r}: {len(self.lengths)} episodes, "
            f"{self.lengths.sum()} rows, {len(self.columns)} columns>"
        )


def _pack(key: str, steps: Iterable[int]) -> bytes:
    what = f"an offset of {key!r}"
    checked = [_arguments.integer(what, step, -(2**63), 2**63 - 1) for step in steps]
    return np.array(checked, np.int64).tobytes()


def _reopen(source: tuple[Any, ...], lengths: npt.NDArray[np.int64]) -> Dataset:
    dataset = Dataset(*source)
    # Episodes added since are harmless: they come last, so no clip's number changes.
    if not np.array_equal(dataset.lengths[: len(lengths)], lengths):
        raise StorageError(f"{dataset.path}: its episodes have changed since it was pickled")
    return dataset


def open(
    path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
    *,
    columns: Iterable[str] | None = None,
    layout: str | None = None,
) -> Dataset:
    """Opens a file, or a folder that holds exactly one, and detects its layout.

    Args:
        columns: Opens only these. In the "arrays" layout, picks the arrays of the one episode.
        layout: "stable-worldmodel", "episode-groups", "terminal-flags" or "arrays".
    """
    dataset = Dataset(os.fsencode(path), _arguments.names(columns), layout)
    if dataset._warning:
        warnings.warn(dataset._warning, DatasetWarning, stacklevel=2)
    return dataset
