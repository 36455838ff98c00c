from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _native


@dataclass(frozen=True)
class MemoryUsage:
    """The memory that reelfeed holds for one purpose, as `memory_usage` reports it.

    Attributes:
        current: The number of bytes that are held now.
        peak: The largest number of bytes that were held at once since the process began.
        allocations: The number of allocations from the system since the process began.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(8)})
        >>> total = rf.memory_usage()["total"]
        >>> 0 < total.current <= total.peak
        True
    """

    current: int
    peak: int
    allocations: int


@dataclass
class MemoryReport:
    """The result of `measure_memory`. All but `initial` are set when the `with` block ends.

    Attributes:
        initial: The number of bytes that reelfeed held when the block began.
        peak: The largest number of bytes that it held during the block.
        final: The number of bytes that it held when the block ended.
        allocations: The number of allocations from the system during the block.

    Example:
        >>> ds = rf.from_arrays({"x": np.zeros((1000, 1000), np.uint8)})
        >>> with rf.measure_memory() as report:
        ...     episode = ds.episode(0)
        >>> report.peak >= episode["x"].nbytes
        True
    """

    initial: int
    peak: int = 0
    final: int = 0
    allocations: int = 0

    @property
    def net(self) -> int:
        """The number of bytes by which the memory grew, which is `final - initial`."""
        return self.final - self.initial


def memory_usage() -> dict[str, MemoryUsage]:
    """Returns what reelfeed holds in this process, as a "total" and by purpose.

    Example:
        >>> list(rf.memory_usage())
        ['total', 'other', 'buffers', 'plans', 'index_cache', 'result_cache', 'scratch']
    """
    return {name: MemoryUsage(*numbers) for name, numbers in _native.memory_usage()}


@contextmanager
def measure_memory() -> Iterator[MemoryReport]:
    """Measures the memory that reelfeed holds, on all threads, while a `with` block runs.

    The `with` statement gives a `MemoryReport`, which is complete once the block has ended.
    """
    scope = _native.memory_scope_begin()
    report = MemoryReport(scope[0])
    try:
        yield report
    finally:
        _, report.peak, report.final, report.allocations, _ = _native.memory_scope_end(scope)
