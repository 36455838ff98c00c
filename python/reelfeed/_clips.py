from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from . import _arguments, _native
from ._arrays import Batch, to_batch

if TYPE_CHECKING:
    from ._dataset import Dataset


class Clips:
    """The samples of a dataset, numbered by episode and then by row. Made by `Dataset.clips`."""

    dataset: Dataset

    def __init__(self, dataset: Dataset, *options: Any) -> None:
        self.dataset = dataset
        self._options = options
        self._handle, self._count = _native.clips_create(dataset._handle, *options)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: SupportsIndex) -> Batch:
        batch = self.read([index])
        return {k: v[0, ...] if isinstance(v, np.ndarray) else v[0] for k, v in batch.items()}

    def read(self, indexes: Iterable[SupportsIndex]) -> Batch:
        """Reads these clips as one batch, on the calling thread."""
        ids = np.array([_arguments.position("clip", i, self._count) for i in indexes], np.uint64)
        return to_batch(_native.clips_read(self._handle, ids.tobytes()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Clips, (self.dataset, *self._options)

    def __repr__(self) -> str:
        return f"<reelfeed.Clips: {self._count} of {self.dataset.path!r}>"
