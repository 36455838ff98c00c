"""Copies batches to a CUDA device on a side stream, one ahead of the consumer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ._fence import Fence
from ._tensors import map_tensors

Step = tuple[Any, dict[str, Any] | None]
"""A batch, and the loader's state after it."""


def make_fence(device: Any) -> Fence:
    return Fence(lambda: torch.cuda.current_stream(device).record_event())


class OnDevice:
    def __init__(self, steps: Iterator[Step], device: Any, fence: Fence) -> None:
        self._steps, self._device, self._fence = steps, device, fence
        self._stream = torch.cuda.Stream(device)
        self._next: tuple[Step, Any] | Exception | None = None

    def _begin(self) -> tuple[Step, Any] | Exception:
        try:
            batch, state = next(self._steps)
        except Exception as error:  # it belongs to the next batch, as does the end
            return error
        with torch.cuda.stream(self._stream):
            copies = map_tensors(batch, lambda own: own.to(self._device, non_blocking=True))
        event = self._stream.record_event()
        self._fence.hold(batch, event)
        return (copies, state), event

    def __iter__(self) -> OnDevice:
        return self

    def __next__(self) -> Step:
        due = self._next = self._next or self._begin()
        self._next = None if isinstance(due, Exception) else self._begin()
        if isinstance(due, Exception):
            raise due
        step, event = due
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(event)
        map_tensors(step[0], lambda copy: copy.record_stream(stream))
        return step
