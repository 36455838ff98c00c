"""Episodes as environments give them: in nested dicts, and a step at a time."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arguments, _inputs
from ._errors import ArgumentError, StateError

if TYPE_CHECKING:
    from ._native import Input


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": x}} becomes {"a.b": x}."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = prefix + os.fsdecode(_arguments.name(key))
        inner = flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if twice := flat.keys() & inner.keys():
            raise ArgumentError(f"{min(twice)!r} is given twice")
        flat |= inner
    return flat


def _flatten_rows(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A column may also be a list of dicts, one for each step."""
    nested = {}
    for name, rows in flatten(columns).items():
        is_of_dicts = isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping)
        nested[name] = _by_key([flatten(row) for row in rows]) if is_of_dicts else rows
    return flatten(nested)


def _count_rows(rows: Any) -> int | None:
    is_scalar = isinstance(rows, str | bytes) or getattr(rows, "ndim", 1) == 0
    return len(rows) if isinstance(rows, Sized) and not is_scalar else None


def split_longer(columns: dict[str, Any]) -> dict[str, Any]:
    """A column with one row more than the others gives NAME and next_NAME, so that none is lost."""
    counts = {name: _count_rows(rows) for name, rows in columns.items()}
    least = min((count or 0 for count in counts.values()), default=0)
    longer = [name for name, count in counts.items() if count != least]
    if not least or any(
        counts[name] != least + 1 or name.startswith("action") or f"next_{name}" in columns
        for name in longer
    ):
        return columns
    return (
        columns
        | {name: columns[name][:-1] for name in longer}
        | {f"next_{name}": columns[name][1:] for name in longer}
    )


def _by_key(steps: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Only the first step or the last may lack keys, as a reset has no action."""
    columns: dict[str, list[Any]] = {}
    for name in {name: None for step in steps for name in step}:
        lacking = [number for number, step in enumerate(steps) if name not in step]
        if lacking not in ([], [0], [len(steps) - 1]):
            raise ArgumentError(f"step {lacking[len(lacking) > 1]} of the episode has no {name!r}")
        columns[name] = [step[name] for step in steps if name in step]
    return columns


def _keep(value: Any) -> Any:
    """A copy, since environments use their arrays again."""
    return value if isinstance(value, str | bytes) else np.asarray(value).copy()


class Recorder(ABC):
    """Takes episodes whole, or a step at a time."""

    def __init__(self) -> None:
        self._steps: dict[tuple[int, threading.Thread], list[dict[str, Any]]] = {}

    @abstractmethod
    def _store(self, columns: tuple[Input, ...], data: tuple[Input, ...]) -> None: ...

    def write_episode(
        self, columns: Mapping[str, Any], data: Mapping[str, Any] | None = None
    ) -> None:
        """Adds a whole episode. The first episode fixes the columns' names, types and shapes.

        Args:
            columns: For each column's name, an array or a list with one row for each step. Images
                are (T, H, W, C) or (T, C, H, W). The keys of nested dicts are joined with dots. A
                column with one row more than the others, such as observations that include the
                final one, is stored as the two columns `NAME` and `next_NAME`.
            data: The episode data, which are values for the episode as a whole.
        """
        keep: list[object] = []
        given = _flatten_rows(_arguments.as_mapping("an episode", columns))
        rows, whole = split_longer(given), flatten(_arguments.as_mapping("an episode's data", data))
        try:
            self._store(_inputs.pack(rows, True, keep), _inputs.pack(whole, False, keep))
        except ArgumentError as error:
            if rows is given or "next_" not in str(error):
                raise
            shorter = next(name for name in given if f"next_{name}" not in rows)
            raise ArgumentError(f"{error}; it is made because {shorter!r} is a row short") from None

    def add(self, step: Mapping[str, Any]) -> None:
        """Adds a step to the calling thread's episode. Nothing is stored until `end_episode`.

        Args:
            step: One row for each column's name. The values are copied.
        """
        values = flatten(_arguments.as_mapping("a step", step))
        own = self._steps.setdefault((os.getpid(), threading.current_thread()), [])
        own.append({name: _keep(value) for name, value in values.items()})

    def end_episode(self, data: Mapping[str, Any] | None = None) -> None:
        """Stores the steps that the calling thread has added as one episode.

        The first or the last step may have only the observations.

        Args:
            data: The episode data, which are values for the episode as a whole.
        """
        collector = os.getpid(), threading.current_thread()
        if collector not in self._steps:
            raise StateError("this thread has added no step since its last episode")
        self.write_episode(_by_key(self._steps[collector]), data)
        del self._steps[collector]

    def discard_episode(self) -> None:
        """Forgets the steps that the calling thread has added since its last episode."""
        self._steps.pop((os.getpid(), threading.current_thread()), None)

    def _count_unfinished(self) -> int:
        return sum(
            len(steps) for (pid, _), steps in list(self._steps.items()) if pid == os.getpid()
        )
