"""What the torch loader can load."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from ._arrays import Batch, samples_of
from ._clips import Clips, mix
from ._dataset import Dataset
from ._errors import ArgumentError
from ._tensors import collate, to_tensors
from ._transforms import Transforms

Hook = Callable[[Batch], Batch]


class Adapter(ABC):
    """Another library's dataset class: clips, and what makes its samples of theirs."""

    clips: Clips

    def _batch_hook(self, transforms: Mapping[str, Transforms]) -> Hook | None:
        """It gets batches that have been through these transforms."""
        return None

    @classmethod
    def _batch_hook_of(
        cls, parts: Sequence[Any], transforms: Mapping[str, Transforms]
    ) -> Hook | None:
        """The same for batches that draw on several of this class."""
        return None

    @staticmethod
    def _collate(samples: list[Batch]) -> Any:
        return collate(samples)

    @staticmethod
    def _mix(
        sources: Sequence[Any], weights: npt.ArrayLike | None, epoch_length: int | None
    ) -> Adapter:
        return Mixed(sources, weights, epoch_length)

    @staticmethod
    def _concat(sources: Sequence[Any]) -> Adapter:
        return Joined(sources)

    def __add__(self, other: Any) -> Adapter:
        return Joined([self, other])

    @abstractmethod
    def _sample_hook(self) -> Hook | None:
        """It comes after the other. Scripts assign transforms late, so each pass asks anew."""

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            indexes = range(len(self))[index]
            return self.__getitems__(indexes) if indexes else []
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Batch]:
        batch = to_tensors(self.clips.read(indexes))
        on_batch, on_sample = self._batch_hook({}), self._sample_hook()
        samples = samples_of(on_batch(batch) if on_batch else batch)
        return list(map(on_sample, samples)) if on_sample else samples


class Mixed(Adapter):
    """Drop-in datasets of one library, or Subsets of them, as `mix` takes them in turn."""

    def __init__(
        self, sources: Sequence[Any], weights: npt.ArrayLike | None, epoch_length: int | None
    ) -> None:
        self.datasets = list(sources)
        clips, adapters = zip(*map(resolve, sources), strict=True)
        if len({type(own).__module__ for own in adapters}) > 1 or not all(map(_is_plain, adapters)):
            raise ArgumentError(
                "only drop-in datasets of one library go together, each as it is or as a Subset: "
                "for anything else, mix their `clips`"
            )
        self._parts: list[Adapter] = list(adapters)
        self.clips = mix(clips, weights, epoch_length)

    def _batch_hook(self, transforms: Mapping[str, Transforms]) -> Hook | None:
        return self._parts[0]._batch_hook_of(self._parts, transforms)

    def _collate(self, samples: list[Batch]) -> Any:  # type: ignore[override]
        return self._parts[0]._collate(samples)

    def _sample_hook(self) -> Hook | None:
        hooks = [part._sample_hook() for part in self._parts]
        return partial(self._apply_own, hooks) if any(hooks) else None

    def _apply_own(self, hooks: list[Hook | None], sample: Batch) -> Batch:
        hook = hooks[int(sample["source_id"])]
        return hook(sample) if hook else sample


class Joined(Mixed):
    """The same, end to end. Samples still have the "source_id" of their dataset."""

    def __init__(self, sources: Sequence[Any]) -> None:
        flat = [own for s in sources for own in (s.datasets if isinstance(s, Joined) else [s])]
        super().__init__(flat, None, None)
        ids = self.clips._fixed_ids
        self.clips = self.clips.select(np.arange(ids.start, ids.stop))


def _is_plain(adapter: Adapter | None) -> bool:
    return adapter is not None and not isinstance(adapter, Mixed)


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
    parts = getattr(source, "datasets", ())  # of a ConcatDataset
    if parts and not any(isinstance(own, Clips | Dataset) for own in parts):
        return resolve(Joined(parts))
    advice = ": rf.concat and rf.mix put several together" if parts else ""
    raise ArgumentError(
        "a loader takes clips, a dataset, one of reelfeed.compat's or a Subset of those, "
        f"not {type(source).__name__}{advice}"
    )
