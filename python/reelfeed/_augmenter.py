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
    """Applies transforms to arrays of your own, with new random draws at each call.

    If any transform is for images, the array's last axes are read as (H, W, C), or else (C, H, W),
    with 1 or 3 channels, or else as (H, W). All images in one array share the draws. They come back
    channels first, as a loader delivers them.

    Args:
        transforms: A transform, the name of a preset, or a list of those.
        seed: The seed of the draws. The default is a random one, and another in each process that
            the augmenter is sent to. Each worker of a torch DataLoader mixes its own seed in.
        cache: The largest number of results to keep, by the `key` that they were made with.

    Example:
        >>> augment = rf.Augmenter([rf.RandomCrop(24), rf.Brightness(0.2)], seed=0)
        >>> augment(np.zeros((32, 32, 3), np.uint8)).shape
        (3, 24, 24)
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
        """Returns the transformed array.

        Args:
            array: The numbers or images to transform.
            key: A name for the result. If the cache has it, a copy of the earlier result is
                returned.
        """
        if worker_seed() != self._worker_seed:
            self._make_handle()
        held: list[object] = []
        inputs = _inputs.pack({"array": array}, False, held)
        result = _native.augmenter_apply(self._handle, inputs, None if key is None else ascii(key))
        return np.asarray(result)

    def stats(self) -> dict[str, Any]:
        """Returns the number of calls, the cache's hits and misses, and the seconds spent."""
        calls, hits, misses, seconds = _native.augmenter_stats(self._handle)
        times = {"total_seconds": seconds, "mean_seconds": seconds / max(calls, 1)}
        return {"calls": calls, "hits": hits, "misses": misses} | times

    def __reduce__(self) -> tuple[Any, ...]:
        return Augmenter, self._recipe
