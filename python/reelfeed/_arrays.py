"""Turns the C side's arrays into NumPy arrays, without a copy, and lists of strings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ._native import RawArray

Batch = dict[str, Any]


class _Loan:
    """The base of an array. Its memory goes back to the pool when this is collected."""

    __slots__ = ("__array_interface__", "_owner", "dtype")

    def __init__(self, dtype: str, shape: list[int], address: int, owner: object) -> None:
        self._owner, self.dtype = owner, dtype
        self.__array_interface__ = {
            "version": 3,
            "typestr": np.dtype("uint16" if dtype == "bfloat16" else dtype).str,
            "shape": tuple(shape),
            "data": (address, False),
        }


def is_bfloat16(array: np.ndarray[Any, Any]) -> bool:
    """Of an array as it was delivered. NumPy has no such type, and takes it for uint16."""
    return isinstance(array.base, _Loan) and array.base.dtype == "bfloat16"


def is_text(dtype: str) -> bool:
    return dtype in ("str", "bytes")


def _convert(dtype: str, shape: list[int], address: int, holder: Any) -> Any:
    if not isinstance(holder, list):
        return np.asarray(_Loan(dtype, shape, address, holder))
    if not is_text(dtype):
        holder = [None if value is None else np.frombuffer(value, dtype) for value in holder]
    if len(shape) == 1:
        return holder
    return np.fromiter(holder, object, len(holder)).reshape(shape).tolist()


def to_batch(arrays: list[RawArray]) -> Batch:
    return {array[0]: _convert(*array[1:]) for array in arrays}
