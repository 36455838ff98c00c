"""Digests of what a computed column depends on."""

from __future__ import annotations

import dis
import functools
import hashlib
import math
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from .. import _arguments, _native
from ._results import Mapper

_MOST_HASHED_ROW = 1024  # elements; larger rows go by their files, so that they need not be decoded
_MOST_DEPTH = 8


def _bytes_of(values: Any) -> Iterator[bytes]:
    if isinstance(values, list):
        yield b"list of %d" % len(values)
        for value in values:
            yield from _bytes_of(value)
    elif isinstance(values, np.ndarray):
        yield values.tobytes()
    else:
        yield ascii(values).encode()


def _describe_input(mapper: Mapper, name: str) -> Iterator[bytes]:
    dataset = mapper.dataset
    column = (dataset.columns if mapper.is_of_rows(name) else dataset.episode_columns)[name]
    yield ascii((name, column.kind, column.dtype.name, column.shape)).encode()
    if not mapper.is_of_rows(name):
        yield from _bytes_of(dataset.episode_values(name))
        return
    is_large = column.kind == "image" or math.prod(column.shape) > _MOST_HASHED_ROW
    if is_large and (files := _native.dataset_identify(dataset._handle, _arguments.name(name))):
        yield files
        return
    for episode in mapper.episodes:
        yield from _bytes_of(dataset.episode(episode, [name])[name])


def _digest(parts: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.hexdigest()


def identify_inputs(mapper: Mapper, version: object) -> str:
    def parts() -> Iterator[bytes]:
        yield ascii((mapper.name, str(version))).encode()
        yield mapper.dataset.lengths.tobytes()
        for name in sorted(mapper.inputs):
            yield from _describe_input(mapper, name)

    return _digest(parts())


def _constants_of(function: FunctionType) -> list[object]:
    """What it closes over, but for the variables that it counts in."""
    code = function.__code__
    assigned = {i.argval for i in dis.get_instructions(code) if i.opname == "STORE_DEREF"}
    constants: list[object] = []
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            constants += [] if name in assigned else [cell.cell_contents]
        except ValueError:  # it has no value yet
            continue
    return constants


def _describe_code(value: object, depth: int = 0) -> Iterator[bytes]:
    members: list[object] = []
    if isinstance(value, functools.partial):
        members = [value.func, value.args, *sorted(value.keywords.items())]
    elif isinstance(value, MethodType):
        members = [value.__func__]
    elif isinstance(value, FunctionType):
        defaults = [value.__defaults__, *sorted((value.__kwdefaults__ or {}).items())]
        members = [value.__code__, *defaults, *_constants_of(value)]
    elif isinstance(value, CodeType):
        members = [value.co_code, value.co_consts, value.co_names]
    elif isinstance(value, tuple):
        members = list(value)
    elif isinstance(value, int | float | str | bytes | np.generic | np.ndarray):
        yield from _bytes_of(value)
    elif callable(value):
        members = [
            getattr(value, "__name__", None),
            getattr(type(value), "forward", type(value).__call__),
        ]
    yield type(value).__qualname__.encode()
    for member in members if depth < _MOST_DEPTH else ():
        yield from _describe_code(member, depth + 1)


def identify_function(mapper: Mapper) -> str:
    """By its code and its constants. Weights, globals and whatever else may change do not count."""
    return _digest(_describe_code(mapper.function))
