"""What makes a loader pass for a DataLoader, with code that checks the type or sets the epoch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from .torch import Loader


class EpochSetter:
    """Stands where frameworks look for a sampler, to tell it the epoch."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        self._loader._follow_loop(epoch)


class _Batches(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Frameworks add no sampler of their own to an iterable dataset."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader

    def __iter__(self) -> Iterator[Any]:
        return iter(self.loader)


class DataLoader(torch.utils.data.DataLoader):  # type: ignore[misc]
    def __init__(self, loader: Loader) -> None:
        super().__init__(_Batches(loader), batch_size=None)
        self.loader = loader
        object.__setattr__(self, "sampler", EpochSetter(loader))  # a DataLoader would refuse

    def __iter__(self) -> Iterator[Any]:
        return iter(self.loader)

    def __len__(self) -> int:
        return len(self.loader)

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def state_dict(self) -> Any:
        return self.loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state)
