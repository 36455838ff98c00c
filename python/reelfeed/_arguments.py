"""Checks arguments and puts them in the form that the C side takes."""

import operator
import os
from collections.abc import Iterable, Sequence
from typing import SupportsIndex

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import ArgumentError, OutOfRangeError

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

UINT32_MAX = 2**32 - 1
UINT64_MAX = 2**64 - 1


def integer(name: str, value: SupportsIndex, least: int, most: int = UINT32_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise ArgumentError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ArgumentError(f"{name} must be at most {most}, not {number}")
    return number


def position(noun: str, index: SupportsIndex, count: int) -> int:
    """Counts negative indexes from the end, as sequences do."""
    number = operator.index(index)
    if not -count <= number < count:
        raise OutOfRangeError(f"no {noun} {number}; there are {count}")
    return number % count


def positions(noun: str, indexes: npt.ArrayLike, count: int) -> bytes:
    """Of many, or of where a mask is true."""
    array = np.asarray(indexes)
    if array.dtype == bool and array.shape == (count,):
        array = np.flatnonzero(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ArgumentError(f"give a list of {noun}s' numbers, or a mask of all {count}")
    for end in (array.min(), array.max()) if array.size else ():
        position(noun, end, count)
    return (array.astype(np.int64) % max(count, 1)).tobytes()


def weights(values: npt.ArrayLike, count: int, nouns: str) -> bytes:
    array = np.asarray(values, np.float64)
    if array.shape != (count,):
        raise ArgumentError(f"there are {array.size} weights for {count} {nouns}")
    return array.tobytes()


def split(count: int, fractions: Sequence[float], seed: int) -> list[npt.NDArray[np.bool_]]:
    """A mask for each part."""
    packed = weights(fractions, len(fractions), "parts")
    parts = _native.split(count, packed, integer("seed", seed, 0, UINT64_MAX))
    return [np.frombuffer(parts, np.uint32) == part for part in range(len(fractions))]


def name(text: str) -> bytes:
    if not isinstance(text, str) or "\0" in text:
        raise ArgumentError(f"{text!r} is not a name")
    return text.encode("utf-8", "surrogateescape")


def names(texts: str | Iterable[str] | None) -> tuple[bytes, ...] | None:
    if texts is None:
        return None
    return tuple(name(text) for text in ([texts] if isinstance(texts, str) else texts))
