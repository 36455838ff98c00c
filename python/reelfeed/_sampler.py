from __future__ import annotations

from collections.abc import Iterator, Sized
from numbers import Integral
from typing import Any, Protocol, SupportsIndex

import numpy as np

from ._arguments import integer
from ._errors import ArgumentError


class Sampler(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[SupportsIndex]: ...


def is_sharded(sampler: Any) -> bool:
    """Whether it gives one rank's part, as a DistributedSampler does."""
    return hasattr(sampler, "num_replicas")


class _OwnEpoch(int):
    """Tells an epoch that a loader gave a sampler from an equal one that the user's loop gave."""


class Sampling:
    """What the loader calls for an epoch's ids. That may be ahead of time, so a failure is kept."""

    def __init__(self, sampler: Any) -> None:
        if not isinstance(sampler, Sized):
            raise ArgumentError(f"a sampler needs a length, and {type(sampler).__name__} has none")
        self.sampler: Any = sampler
        self.length = len(sampler)
        self.failure: BaseException | None = None
        self._left_epoch: object = None
        if not self.length:
            raise ArgumentError("the sampler is empty")

    def pack(self) -> tuple[int, int, int]:
        if not is_sharded(self.sampler):
            return self.length, 0, 1
        rank = integer("the sampler's rank", getattr(self.sampler, "rank", 0), 0)
        return self.length, rank, integer("num_replicas", self.sampler.num_replicas, 1)

    def epoch_of_loop(self) -> int | None:
        """What the user's loop has given the sampler's own `set_epoch` since the last draw."""
        epoch = getattr(self.sampler, "epoch", None)
        is_own = isinstance(epoch, _OwnEpoch) or epoch is self._left_epoch
        is_told = hasattr(self.sampler, "set_epoch") and isinstance(epoch, Integral) and not is_own
        return int(self.sampler.epoch) if is_told else None

    def __call__(self, epoch: int) -> bytes | None:
        try:
            if hasattr(self.sampler, "set_epoch"):
                self.sampler.set_epoch(
                    _OwnEpoch(epoch) if hasattr(self.sampler, "epoch") else epoch
                )
            ids = np.fromiter(self.sampler, np.int64)
            if len(ids) != self.length:
                raise ArgumentError(f"the sampler has given {len(ids)} ids, not {self.length}")
        except BaseException as failure:
            self.failure = failure
            return None
        finally:
            self._left_epoch = getattr(self.sampler, "epoch", None)
        self.failure = None
        return ids.tobytes()
