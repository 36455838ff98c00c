from __future__ import annotations

import operator
import sys
from collections.abc import Iterator, Sized
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any, Protocol, SupportsIndex

import numpy as np
import numpy.typing as npt

from ._arguments import integer
from ._errors import ArgumentError


class Sampler(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[SupportsIndex]: ...


def is_sharded(sampler: Any) -> bool:
    """Whether it gives one rank's part, as a DistributedSampler does."""
    return hasattr(sampler, "num_replicas")


def _draw_ids(sampler: Sampler) -> npt.NDArray[np.int64]:
    try:
        return np.fromiter(map(operator.index, sampler), np.int64)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:  # the sampler's own code raised it
            raise
        raise ArgumentError(f"a sampler must give single integers: {error}") from None


class _OwnEpoch(int):
    """Tells an epoch that a loader gave a sampler from an equal one that the user's loop gave."""


class Sampling:
    """What the loader calls for an epoch's ids. That may be ahead of time, so a failure is kept."""

    def __init__(self, sampler: Any, seed: int, world_size: int) -> None:
        if not isinstance(sampler, Sized):
            raise ArgumentError(f"a sampler needs a length, and {type(sampler).__name__} has none")
        self.sampler: Any = sampler
        self._seed, self._is_shared = seed, world_size > 1
        self.length = len(sampler)
        self.failure: BaseException | None = None
        self._left_epoch: object = None
        if not self.length:
            raise ArgumentError("the sampler is empty")

    def _rank(self) -> int:
        rank = getattr(self.sampler, "rank", 0) if is_sharded(self.sampler) else 0
        return integer("the sampler's rank", rank, 0)

    def pack(self) -> dict[str, object]:
        """Its fields of rf_loader_opts."""
        fields = {"sampler_user": self, "sampler_length": self.length}
        if is_sharded(self.sampler):
            fields["sampler_rank"] = self._rank()
            fields["sampler_world_size"] = integer("num_replicas", self.sampler.num_replicas, 1)
        return fields

    def epoch_of_loop(self) -> int | None:
        """What the user's loop has given the sampler's own `set_epoch` since the last draw."""
        epoch = getattr(self.sampler, "epoch", None)
        is_own = isinstance(epoch, _OwnEpoch) or epoch is self._left_epoch
        is_told = hasattr(self.sampler, "set_epoch") and isinstance(epoch, Integral) and not is_own
        return int(self.sampler.epoch) if is_told else None

    def _draws(self, epoch: int) -> AbstractContextManager[Any]:
        """Fixes the ids of torch's random samplers, which have no `set_epoch` to do it.

        Ranks that share them must agree, though each may have seeded torch in its own way.
        """
        if hasattr(self.sampler, "set_epoch") or "torch" not in sys.modules:
            return nullcontext()
        from ._torch_random import Probe

        torch_seed = 0 if self._is_shared else sys.modules["torch"].initial_seed()
        seeds = np.random.SeedSequence([self._seed, epoch, self._rank(), torch_seed])
        return Probe(int(seeds.generate_state(1, np.uint64)[0]))

    def __call__(self, epoch: int) -> bytes | None:
        try:
            if hasattr(self.sampler, "set_epoch"):
                self.sampler.set_epoch(
                    _OwnEpoch(epoch) if hasattr(self.sampler, "epoch") else epoch
                )
            with self._draws(epoch):
                ids = _draw_ids(self.sampler)
            if len(ids) != self.length:
                raise ArgumentError(f"the sampler has given {len(ids)} ids, not {self.length}")
        except BaseException as failure:
            self.failure = failure
            return None
        finally:
            self._left_epoch = getattr(self.sampler, "epoch", None)
        self.failure = None
        return ids.tobytes()
