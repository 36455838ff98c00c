"""Keeps pinned memory from being reused while a device may still be copying it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import numpy.typing as npt


class Event(Protocol):
    def query(self) -> bool: ...

    def synchronize(self) -> None: ...


class Fence:
    def __init__(self, record: Callable[[], Event | None]) -> None:
        """`record` marks the end of all that has been asked of the device so far.

        It gives None if it cannot just now, and is then asked again later.
        """
        self._record = record
        self._lock = threading.RLock()  # a collection can come in at any point
        self._pending: list[tuple[Event | None, object]] = []
        self._is_closed = False

    def hold(self, memory: object, event: Event | None = None) -> None:
        with self._lock:
            self._pending.append((event or self._record(), memory))
        if self._is_closed:
            self.close()

    def guard(self, array: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """Gives a view. Once that is dropped, the memory is held for the copies begun so far."""
        view = array.view()
        weakref.finalize(view, self.hold, array).atexit = False
        return view

    def release_ended(self) -> None:
        with self._lock:
            pending, self._pending = self._pending, []
            for event, memory in pending:
                if not event or not event.query():
                    self._pending.append((event or self._record(), memory))

    def close(self) -> None:
        self._is_closed = True
        with self._lock:
            while self._pending:
                event, _memory = self._pending.pop()
                if event := event or self._record():
                    event.synchronize()
