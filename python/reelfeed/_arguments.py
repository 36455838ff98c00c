"""Checks arguments and puts them in the form that the C side takes."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import SupportsFloat, SupportsIndex, TypeVar

import numpy as np
import numpy.typing as npt

from . import _native
from ._errors import ArgumentError, OutOfRangeError
from ._hints import hint

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Item = TypeVar("Item")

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


def number(name: str, value: SupportsFloat) -> float:
    if not isinstance(value, SupportsFloat):
        raise ArgumentError(f"{name} must be a number, not {value!r}")
    return float(value)


def choice(name: str, value: object, choices: Sequence[str | None]) -> int:
    """Its place among them."""
    if isinstance(value, str | None) and value in choices:
        return choices.index(value)
    words = [word for word in choices if word]
    raise ArgumentError(
        f"{name} must be one of {', '.join(words)}, not {value!r}{hint(value, words)}"
    )


def path(name: str, value: Path) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike) or b"\0" in os.fsencode(value):
        raise ArgumentError(f"{name} must be one path, not {value!r}")
    return os.fsencode(value)


def position(noun: str, index: SupportsIndex, count: int, also: range = range(0)) -> int:
    """Counts negative indexes from the end, as sequences do. Those in `also` count as they are."""
    try:
        own = operator.index(index)
    except TypeError:
        raise ArgumentError(f"give the {noun} as one number, not as {index!r}") from None
    if own in also:
        return own
    if not -count <= own < count:
        raise OutOfRangeError(f"no {noun} {own}; there are {count}")
    return own % count


def positions(noun: str, indexes: npt.ArrayLike, count: int, also: range = range(0)) -> bytes:
    """Of many, or of where a mask is true."""
    array = np.asarray(indexes)
    if array.dtype == bool and array.shape == (count,):
        array = np.flatnonzero(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ArgumentError(f"give a list of {noun}s' numbers, or a mask of all {count}")
    plain = array[(array < also.start) | (array >= also.stop)] if also.start else array
    for end in (plain.min(), plain.max()) if plain.size else ():
        position(noun, end, count)
    array = array.astype(np.int64)
    return np.where(array < 0, array + count, array).tobytes()


def as_list(name: str, values: Iterable[Item]) -> list[Item]:
    if not isinstance(values, Iterable) or isinstance(values, str | Mapping):
        raise ArgumentError(f"{name} must be a list, not {values!r}")
    return list(values)


def elements(name: str, values: Iterable[SupportsIndex] | None) -> bytes | None:
    """Places in a row."""
    if values is None:
        return None
    places = [integer(f"each of {name}", value, 0) for value in as_list(name, values)]
    return np.array(places, np.uint64).tobytes()


def as_mapping(name: str, values: Mapping[str, Item] | None) -> Mapping[str, Item]:
    if values is not None and not isinstance(values, Mapping):
        raise ArgumentError(f"{name} must be a dict, not {type(values).__name__}")
    return values or {}


def numbers(name: str, values: npt.ArrayLike) -> npt.NDArray[np.float64]:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} must be a list of numbers, not {values!r}") from None


def weights(values: npt.ArrayLike, count: int, nouns: str) -> bytes:
    array = numbers("weights", values)
    if array.shape != (count,):
        raise ArgumentError(f"there are {array.size} weights for {count} {nouns}")
    return array.tobytes()


def fractions(values: npt.ArrayLike) -> list[float]:
    array = numbers("fractions", values)
    if array.ndim != 1:
        raise ArgumentError(f"give a fraction for each part, such as [0.9, 0.1], not {values!r}")
    return [float(fraction) for fraction in array]


def split(count: int, shares: Sequence[float], seed: int) -> list[npt.NDArray[np.bool_]]:
    """A mask for each part."""
    packed = np.array(shares := fractions(shares)).tobytes()
    parts = _native.split(count, packed, integer("seed", seed, 0, UINT64_MAX))
    return [np.frombuffer(parts, np.uint32) == part for part in range(len(shares))]


def name(text: str) -> bytes:
    if not isinstance(text, str) or "\0" in text:
        raise ArgumentError(f"{text!r} is not a name")
    return text.encode("utf-8", "surrogateescape")


def names(texts: str | Iterable[str] | None) -> tuple[bytes, ...] | None:
    if texts is None:
        return None
    is_many = isinstance(texts, Iterable) and not isinstance(texts, str)
    return tuple(name(text) for text in (texts if is_many else [texts]))  # type: ignore[arg-type]
