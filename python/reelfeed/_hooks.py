"""The Python code that a loader's batches go through, and the time that it takes."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from time import perf_counter
from typing import Any

# A consumer that waits for less of its time than this is the slower one, as in loader/stats.c.
_NOTABLE_WAIT = 0.05


@dataclass(frozen=True)
class Stage:
    name: str
    change: Callable[[Any], Any]


def for_each(hook: Callable[[Any], Any]) -> Callable[[list[Any]], list[Any]]:
    return lambda samples: [hook(sample) for sample in samples]


@dataclass(frozen=True)
class Failure:
    """In the place of a batch whose hook has raised."""

    error: Exception


class Timing:
    """Adds the hooks to the engine's statistics, to which they look like a slow consumer."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stage_seconds: Counter[str] = Counter()
        self._wait_seconds = 0.0
        self._first: float | None = None
        self._last = 0.0
        self._were_ready: Counter[bool] = Counter()

    def now(self) -> float:
        """For the consumer's thread."""
        self._last = perf_counter()
        self._first = self._last if self._first is None else self._first
        return self._last

    def add_wait(self, began: float) -> None:
        self._wait_seconds += self.now() - began

    def add_batch(self, was_ready: bool) -> None:
        self._were_ready[was_ready] += 1

    def add_stage(self, name: str, seconds: Any) -> None:
        with self._lock:
            self._stage_seconds[name] += seconds

    def amend(self, stats: dict[str, Any]) -> dict[str, Any]:
        waited, engine_waited = self._wait_seconds, stats["wait_seconds"]
        stats = stats | {"wait_hooks_seconds": waited, "wait_seconds": engine_waited + waited}
        if not self._were_ready:
            return stats
        stats["prefetch_hits"] = self._were_ready[True]
        stats["prefetch_misses"] = self._were_ready[False]
        share = min(stats["wait_seconds"] / max(self._last - (self._first or 0), 1e-9), 1)
        if waited > engine_waited and share >= _NOTABLE_WAIT:
            with self._lock:
                slowest = self._stage_seconds.most_common(1)[0][0]
            stats["bottleneck"] = (
                f"{slowest} is the bottleneck: the consumer waits for {share:.0%} of its time."
            )
        return stats


def run(
    stages: Iterable[Stage], timing: Timing, batch: Any, draws: AbstractContextManager[Any]
) -> Any:
    """Gives the batch as the stages leave it, or a Failure."""
    try:
        with draws:
            for stage in stages:
                began = perf_counter()
                try:
                    batch = stage.change(batch)
                except StopIteration as error:  # which would end the epoch without a word
                    raise RuntimeError("a hook raised StopIteration") from error
                finally:
                    timing.add_stage(stage.name, perf_counter() - began)
    except Exception as error:
        return Failure(error)
    return batch
