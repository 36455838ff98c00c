"""Copies batches to a CUDA device on a side stream, one ahead of the consumer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ._fence import Event, Fence
from ._tensors import map_tensors


def make_fence(device: Any) -> Fence:
    def record() -> Event | None:
        # A collection can come while a CUDA graph is captured, where no event may be recorded.
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return None
        event: Event = torch.cuda.current_stream(device).record_event()
        return event

    return Fence(record)


class OnDevice:
    def __init__(self, batches: Iterator[Any], device: Any, fence: Fence) -> None:
        self._batches, self._device, self._fence = batches, device, fence
        self._stream = torch.cuda.Stream(device)
        self._next: tuple[Any, Any] | Exception | None = None

    def _begin(self) -> tuple[Any, Any] | Exception:
        try:
            batch = next(self._batches)
        except Exception as error:  # it belongs to the next batch, as does the end
            return error
        with torch.cuda.stream(self._stream):
            copies = map_tensors(batch, lambda own: own.to(self._device, non_blocking=True))
        event = self._stream.record_event()
        self._fence.hold(batch, event)
        return copies, event

    def __iter__(self) -> OnDevice:
        return self

    def __next__(self) -> Any:
        due = self._next = self._next or self._begin()
        self._next = None if isinstance(due, Exception) else self._begin()
        if isinstance(due, Exception):
            raise due
        copies, event = due
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(event)
        map_tensors(copies, lambda copy: copy.record_stream(stream) or copy)
        return copies
