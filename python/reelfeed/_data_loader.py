"""A loader dressed as a DataLoader, for code that checks the type."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from .torch import Loader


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

    def __iter__(self) -> Iterator[Any]:
        return iter(self.loader)

    def __len__(self) -> int:
        return len(self.loader)

    def state_dict(self) -> Any:
        return self.loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state)
