from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol, SupportsIndex

import numpy as np

from ._errors import ArgumentError


class Sampler(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[SupportsIndex]: ...


class Sampling:
    """What the loader calls for an epoch's ids. That may be ahead of time, so a failure is kept."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.length = sampler, len(sampler)
        self.failure: BaseException | None = None
        if not self.length:
            raise ArgumentError("the sampler is empty")

    def __call__(self, epoch: int) -> bytes | None:
        try:
            if hasattr(self.sampler, "set_epoch"):
                self.sampler.set_epoch(epoch)
            ids = np.fromiter(self.sampler, np.int64)
            if len(ids) != self.length:
                raise ArgumentError(f"the sampler has given {len(ids)} ids, not {self.length}")
        except BaseException as failure:
            self.failure = failure
            return None
        self.failure = None
        return ids.tobytes()
