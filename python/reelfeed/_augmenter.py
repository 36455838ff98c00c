from __future__ import annotations

import secrets
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _inputs, _native
from ._arguments import UINT64_MAX, integer
from ._epochs import worker_seed
from ._transforms import Transforms, describe


class Augmenter:
    """Applies transforms to arrays of your own, with a new draw at each call.

    With any transform that is for images, the last axes are (H, W, 1 or 3), or else (1 or 3, H, W),
    or else (H, W). An array's images share a draw, and come back as a loader's do.

    Args:
        seed: By default a random one, and another in each process that this is sent to. Each
            worker of a DataLoader mixes its own in.
        cache: The most results to keep by their keys.
    """

    def __init__(self, transforms: Transforms, seed: int | None = None, cache: int = 0) -> None:
        self._recipe = (transforms, seed, cache)
        self._make_handle()

    def _make_handle(self) -> None:
        transforms, seed, cache = self._recipe
        self._worker_seed = worker_seed()
        seed = secrets.randbits(64) if seed is None else integer("seed", seed, 0, UINT64_MAX)
        self._handle = _native.augmenter_create(
            describe(transforms), seed ^ (self._worker_seed or 0), integer("cache", cache, 0)
        )

    def __call__(self, array: npt.ArrayLike, key: str | int | None = None) -> npt.NDArray[Any]:
        """With a key that is in the cache, gives a copy of the earlier result."""
        if worker_seed() != self._worker_seed:
            self._make_handle()
        held: list[object] = []
        inputs = _inputs.pack({"array": array}, False, held)
        result = _native.augmenter_apply(self._handle, inputs, None if key is None else ascii(key))
        return np.asarray(result)

    def stats(self) -> dict[str, Any]:
        calls, hits, misses, seconds = _native.augmenter_stats(self._handle)
        times = {"total_seconds": seconds, "mean_seconds": seconds / max(calls, 1)}
        return {"calls": calls, "hits": hits, "misses": misses} | times

    def __reduce__(self) -> tuple[Any, ...]:
        return Augmenter, self._recipe
