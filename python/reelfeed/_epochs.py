"""The epoch in which indexed clips draw.

A DataLoader tells its dataset nothing, and its workers have copies of it. So clips look up the
stack for a DataLoader's call, and take a new epoch from each of its passes.
"""

from __future__ import annotations

import ctypes
import inspect
import itertools
import os
import sys
import weakref
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawArray
from types import FrameType
from typing import Any, NamedTuple

_FETCH_MODULE = "torch.utils.data._utils.fetch"
_EPOCHS = 2**32

# Of this worker's passes, by the fetcher that a DataLoader makes anew for each.
_passes: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()
_pass_numbers = itertools.count()


class Fetch(NamedTuple):
    """A call that a DataLoader makes."""

    epoch: int
    """The same in all of a pass's workers. It follows from torch's seed, as the shuffle does."""
    is_of_subset: bool


def _epoch_of_pass(fetch: FrameType) -> int:
    worker = sys.modules["torch.utils.data"].get_worker_info()
    if worker is None:
        caller = fetch.f_back and fetch.f_back.f_locals.get("self")
        return int(getattr(caller, "_base_seed", 0)) % _EPOCHS
    fetcher = fetch.f_locals["self"]
    if fetcher not in _passes:  # a persistent worker keeps its seed
        _passes[fetcher] = next(_pass_numbers)
    return int(worker.seed - worker.id + _passes[fetcher]) % _EPOCHS


def worker_seed() -> int | None:
    """None outside a DataLoader's workers. It is each one's own, and new in each pass."""
    data = sys.modules.get("torch.utils.data")
    worker = data and data.get_worker_info()
    return int(worker.seed) if worker else None


def find_fetch() -> Fetch | None:
    if _FETCH_MODULE not in sys.modules:
        return None
    frame, is_of_subset = inspect.currentframe(), False
    while frame:
        module = frame.f_globals.get("__name__")
        if module == _FETCH_MODULE and frame.f_code.co_name == "fetch":
            return Fetch(_epoch_of_pass(frame), is_of_subset)
        if module == "torch.utils.data.dataset":
            is_of_subset |= hasattr(frame.f_locals.get("self"), "indices")
        frame = frame.f_back
    return None


class SetEpoch:
    """What `set_epoch` was last given. Running workers see it too, through shared memory."""

    def __init__(self, epoch: int | None = None, shared: Any = None) -> None:
        self.epoch, self._shared = epoch, shared
        self._owner: int | None = None

    def share(self) -> None:
        """Before any worker starts. Clips that draw nothing need not."""
        if self._shared is None:
            self._shared, self._owner = RawArray(ctypes.c_uint64, 2), os.getpid()
            self._shared[:] = self.epoch or 0, self.epoch is not None

    def set(self, epoch: int) -> None:
        self.epoch = epoch
        if self._owner == os.getpid():
            self._shared[:] = epoch, True
        elif self._shared is not None:  # a child must not change its parent's
            self._shared = None
            self.share()

    def in_fetch(self) -> int | None:
        epoch, is_set = self._shared
        return int(epoch) if is_set else None

    def __reduce__(self) -> tuple[Any, ...]:
        return SetEpoch, (self.epoch, self._shared if get_spawning_popen() else None)
