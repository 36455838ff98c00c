from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native
from ._arguments import UINT64_MAX, integer
from ._arrays import Batch, to_batch
from ._clips import Clips
from ._dataset import Dataset
from ._errors import ArgumentError, StateError

_CALLING_THREAD = -1


class Loader:
    """Batches of clips, made ahead by worker threads. Each `iter()` is a pass over one epoch.

    The batches depend only on the data, the options that choose them, the seed and the epoch.
    They are dicts of writable NumPy arrays (lists for strings), valid for as long as they are held.

    Args:
        source: Clips, or a dataset for its plain rows.
        rank, world_size: The ranks take the epoch's clips in turn.
        even: Repeats clips so that all ranks have equally many.
        drop_last: Leaves out the clips that do not fill a batch.
        with_ids: Adds "clip_id", "episode_id", "row_id" and "is_repeat" to each batch.
        threads: By default this rank's share of the cores. With 0, `next` does the work.
        prefetch: The most batches to make ahead.
        memory: Bytes, or a size such as "1GiB": the most that the engine holds. Batches leave
            the budget when they are delivered.
    """

    def __init__(
        self,
        source: Clips | Dataset,
        batch_size: int = 1,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        even: bool = True,
        drop_last: bool = False,
        with_ids: bool = False,
        threads: int | None = None,
        prefetch: int | None = None,
        memory: int | str | None = None,
    ) -> None:
        clips = source.clips(offsets={}) if isinstance(source, Dataset) else source
        if not isinstance(clips, Clips):
            raise ArgumentError(f"a loader takes clips or a dataset, not {type(source).__name__}")
        if not isinstance(shuffle, bool | np.bool_):
            raise ArgumentError(f"shuffle must be True or False, not {shuffle!r}")
        if isinstance(memory, str):
            memory = _native.parse_bytes(memory)
        self.clips = clips
        self._passes = 0
        self._handle: object | None
        self._handle, self._length = _native.loader_create(
            clips._handle,
            integer("batch_size", batch_size, 1),
            shuffle,
            integer("seed", seed, 0, UINT64_MAX),
            integer("rank", rank, 0),
            integer("world_size", world_size, 1),
            even,
            drop_last,
            with_ids,
            0 if threads is None else integer("threads", threads, 0, 2**31 - 1) or _CALLING_THREAD,
            0 if prefetch is None else integer("prefetch", prefetch, 1),
            0 if memory is None else integer("memory", memory, 1, UINT64_MAX),
        )

    def _open_handle(self) -> object:
        handle = self._handle
        if handle is None:
            raise StateError("the loader is closed")
        return handle

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        """Begins a pass over the epoch that was set, or else the next one."""
        _native.loader_start(self._open_handle())
        self._passes += 1
        return _Pass(self)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass."""
        _native.loader_set_epoch(self._open_handle(), integer("epoch", epoch, 0, UINT64_MAX))

    def stats(self) -> dict[str, Any]:
        """Counts since the loader was made, including work done ahead of delivery."""
        return _native.loader_stats(self._open_handle())

    def close(self) -> None:
        """Stops the workers. Batches already delivered stay valid."""
        self._handle = None

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Pass:
    """Not a generator, which an error or Ctrl-C would end for good."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._number = loader._passes
        self._ended = False

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> Batch:
        if self._ended:
            raise StopIteration
        if self._number != self._loader._passes:
            raise StateError("a newer pass over this loader has begun")
        arrays = _native.loader_next(self._loader._open_handle())
        if arrays is None:
            self._ended = True
            raise StopIteration
        return to_batch(arrays)
