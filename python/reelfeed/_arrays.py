"""What a batch holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _native

Batch = dict[str, Any]
IDS = ("clip_id", "episode_id", "row_id", "is_repeat")
"""The keys that a loader's `with_ids` adds."""


def samples_of(batch: Batch) -> list[Batch]:
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def is_bfloat16(array: np.ndarray[Any, Any]) -> bool:
    """Of an array as it was delivered. NumPy has no such type, and takes it for uint16."""
    return _native.holds_bfloat16(array.base)


def is_text(dtype: str) -> bool:
    return dtype in ("str", "bytes")
