from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _native


@dataclass(frozen=True)
class MemoryUsage:
    """Bytes, and allocations from the system, since the process began."""

    current: int
    peak: int
    allocations: int


@dataclass
class MemoryReport:
    """All but the first are set when the measurement ends."""

    initial: int
    peak: int = 0
    final: int = 0
    allocations: int = 0

    @property
    def net(self) -> int:
        return self.final - self.initial


def memory_usage() -> dict[str, MemoryUsage]:
    """What reelfeed holds in this process: the "total", and then by purpose."""
    return {name: MemoryUsage(*numbers) for name, numbers in _native.memory_usage()}


@contextmanager
def measure_memory() -> Iterator[MemoryReport]:
    """Measures what reelfeed holds, on all threads, while the block runs."""
    scope = _native.memory_scope_begin()
    report = MemoryReport(scope[0])
    try:
        yield report
    finally:
        _, report.peak, report.final, report.allocations, _ = _native.memory_scope_end(scope)
