"""Checks arguments and puts them in the form that the C side takes."""

import operator
import os
from collections.abc import Iterable
from typing import SupportsIndex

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


def name(text: str) -> bytes:
    if not isinstance(text, str) or "\0" in text:
        raise ArgumentError(f"{text!r} is not a name")
    return text.encode("utf-8", "surrogateescape")


def names(texts: str | Iterable[str] | None) -> tuple[bytes, ...] | None:
    if texts is None:
        return None
    return tuple(name(text) for text in ([texts] if isinstance(texts, str) else texts))
