"""Turns a caller's values into the arrays that the C side writes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from . import _arguments, _native
from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._native import Input


def is_text(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    if isinstance(values, np.ndarray):
        return values.dtype.kind in "OSUT"
    return isinstance(values, str | bytes)


def _pack_texts(name: str, values: Any) -> tuple[str, tuple[int, ...], npt.NDArray[Any], bytes]:
    # As objects, since NumPy's own strings lose their trailing NULs.
    array = np.array(values, object)
    items = array.ravel().tolist()
    if all(isinstance(item, str) for item in items):
        dtype, items = "str", [item.encode("utf-8", "surrogateescape") for item in items]
    elif all(isinstance(item, bytes) for item in items):
        dtype = "bytes"
    else:
        raise ArgumentError(f"{name!r} must be all numbers, all str or all bytes")
    offsets = np.cumsum([0, *map(len, items)], dtype=np.uint64)
    return dtype, array.shape, np.frombuffer(b"".join(items), np.uint8), offsets.tobytes()


def _is_channels_first(array: npt.NDArray[Any]) -> bool:
    """Whether these are images as a dataset delivers them, and would be again once stored."""
    if array.ndim != 4 or array.shape[1] not in (1, 3) or array.shape[3] in (1, 3):
        return False
    _, channels, height, width = array.shape
    return _native.is_image_shape(array.dtype == np.uint8, height, width, channels)


def pack_numbers(name: str, values: Any, has_rows: bool) -> npt.NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ArgumentError(f"the rows of {name!r} differ in shape") from error
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise ArgumentError(f"{name!r} is {array.dtype}, which cannot be written")
    if has_rows and _is_channels_first(array):
        array = array.transpose(0, 2, 3, 1)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def pack(values: Mapping[str, Any], has_rows: bool, keep: list[object]) -> tuple[Input, ...]:
    """Adds to `keep` what must live for as long as the result is used."""
    inputs = []
    for name, value in values.items():
        offsets = None
        if is_text(value):
            dtype, shape, array, offsets = _pack_texts(name, value)
        else:
            array = pack_numbers(name, value, has_rows)
            dtype, shape = array.dtype.name, array.shape
        keep.append(array)
        packed_shape = np.array(shape, np.uint64).tobytes()
        inputs.append((_arguments.name(name), dtype, packed_shape, array.ctypes.data, offsets))
    return tuple(inputs)
