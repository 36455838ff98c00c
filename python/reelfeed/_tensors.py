"""Between NumPy's batches, tensors and samples."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np
import torch

from ._arrays import Batch, is_bfloat16
from ._fence import Fence


def to_tensors(batch: Batch, fence: Fence | None = None) -> Batch:
    """Without a copy. Lists stay as they are."""
    tensors = dict(batch)
    for key, array in batch.items():
        if isinstance(array, np.ndarray):
            tensor = torch.from_numpy(fence.guard(array) if fence else array)
            tensors[key] = tensor.view(torch.bfloat16) if is_bfloat16(array) else tensor
    return tensors


def collate(samples: list[Any]) -> Any:
    """As a DataLoader does, but that values with nulls or of several sizes become lists."""
    if not isinstance(samples[0], Mapping):
        return torch.utils.data.default_collate(samples)
    batch = {}
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        is_ragged = isinstance(values[0], np.ndarray) and len({np.shape(v) for v in values}) > 1
        is_list = is_ragged or any(value is None for value in values)
        batch[key] = values if is_list else torch.utils.data.default_collate(values)
    return batch


def _map_members(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container of the same type with its members changed. Anything else stays as it is."""
    if isinstance(value, Mapping):
        members = {key: change(own) for key, own in value.items()}
        if not isinstance(value, MutableMapping):
            return members
        value = copy.copy(value)
        value.update(members)
    elif isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(change, value))
    elif type(value) in (list, tuple):
        return type(value)(map(change, value))
    elif dataclasses.is_dataclass(type(value)) or hasattr(value, "pin_memory"):
        value = copy.copy(value)
        for name in [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]:
            object.__setattr__(value, name, change(getattr(value, name)))
    return value


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    return _map_members(value, lambda own: map_tensors(own, change))


def pin(value: Any) -> Any:
    """A batch of a class of its own may say how, as it may to a DataLoader."""
    return value.pin_memory() if hasattr(value, "pin_memory") else _map_members(value, pin)
