"""Between NumPy's batches, tensors and samples."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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


def samples_of(batch: Batch) -> list[Batch]:
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def collate(samples: list[Batch]) -> Batch:
    """As a DataLoader does, but that values with nulls or of several sizes become lists."""
    batch = {}
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        is_ragged = isinstance(values[0], np.ndarray) and len({np.shape(v) for v in values}) > 1
        is_list = is_ragged or any(value is None for value in values)
        batch[key] = values if is_list else torch.utils.data.default_collate(values)
    return batch


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, Mapping):
        return {key: map_tensors(own, change) for key, own in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_tensors(own, change) for own in value)
    return value
