"""A line on standard error, for work that the user has asked for and that takes long."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeAlias

from ._errors import ArgumentError
from ._launch import find_place

Report: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = bool | Report

_QUIET_SECONDS = 1
_REDRAW_SECONDS = 0.2
_LOG_SECONDS = 30


class _Line:
    """It is redrawn in a terminal or a notebook, and else written anew now and then."""

    def __init__(self, work: str) -> None:
        self._work = work
        self._is_redrawn = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._due = 0.0
        self._first: tuple[float, int] | None = None
        self._shown = ""

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        self._first = since, before = self._first or (now, done)
        if now < max(self._due, since + _QUIET_SECONDS) and not (self._shown and done == total):
            return
        self._due = now + (_REDRAW_SECONDS if self._is_redrawn else _LOG_SECONDS)
        text = f"reelfeed: {self._work}: {done:,} of {total:,}"
        if before < done < total:
            left = round((now - since) / (done - before) * (total - done))
            text += f", {timedelta(seconds=left)} left"
        if text != self._shown:
            sys.stderr.write(f"\r{text:{len(self._shown)}}" if self._is_redrawn else f"{text}\n")
            sys.stderr.flush()
        self._shown = text

    def end(self) -> None:
        if self._shown and self._is_redrawn:
            sys.stderr.write("\n")


@contextmanager
def reporting(progress: Progress, work: str) -> Iterator[Report]:
    """Gives what to call with the items that are done, and all items."""
    if callable(progress):
        yield progress
    elif not isinstance(progress, bool):
        raise ArgumentError(f"progress must be True, False or a function, not {progress!r}")
    elif progress and sys.stderr and find_place()[0] == 0:
        line = _Line(work)
        try:
            yield line
        finally:
            line.end()
    else:
        yield lambda done, total: None
