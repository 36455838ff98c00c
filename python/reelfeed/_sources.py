"""What the torch loader can load."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np

from ._arrays import Batch
from ._clips import Clips
from ._dataset import Dataset
from ._errors import ArgumentError
from ._tensors import samples_of, to_tensors
from ._transforms import Transforms

Hook = Callable[[Batch], Batch]


class Adapter(ABC):
    """Another library's dataset class: clips, and what makes its samples of theirs."""

    clips: Clips

    def _batch_hook(self, transforms: Mapping[str, Transforms]) -> Hook | None:
        """It gets batches that have been through these transforms."""
        return None

    @abstractmethod
    def _sample_hook(self) -> Hook | None:
        """It comes after the other. Scripts assign transforms late, so each pass asks anew."""

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: SupportsIndex) -> Batch:
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Batch]:
        batch = to_tensors(self.clips.read(indexes))
        on_batch, on_sample = self._batch_hook({}), self._sample_hook()
        samples = samples_of(on_batch(batch) if on_batch else batch)
        return list(map(on_sample, samples)) if on_sample else samples


def resolve(source: Any) -> tuple[Clips, Adapter | None]:
    if isinstance(source, Clips):
        return source, None
    if isinstance(source, Dataset):
        return source.clips(offsets={}), None
    if isinstance(source, Adapter):
        return source.clips, source
    if hasattr(source, "dataset") and hasattr(source, "indices"):  # a Subset, of any library
        clips, adapter = resolve(source.dataset)
        clips._check_subset()
        return clips.select(np.asarray(source.indices)), adapter
    advice = ": rf.concat and rf.mix put several together" if hasattr(source, "datasets") else ""
    raise ArgumentError(
        "a loader takes clips, a dataset, one of reelfeed.compat's or a Subset of those, "
        f"not {type(source).__name__}{advice}"
    )
