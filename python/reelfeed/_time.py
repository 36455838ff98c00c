"""The choices of a dataset's resampling."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from . import _arguments
from ._errors import ArgumentError
from ._poses import Pose, pack_pose

# By rf_between in reelfeed/geometry.h.
BETWEENS = (None, "latest", "nearest", "linear", "slerp", "sum")
_UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

Interpolations: TypeAlias = str | Mapping[str, str | Pose]


@dataclass(frozen=True)
class Clock:
    """Tells `Dataset.resample` and `merge` when the rows were recorded.

    It is needed only where reelfeed does not find the right times by itself.

    Args:
        column: The column of timestamps. The default is "timestamp", "timestamps" or "time".
        unit: The timestamps' unit: "s", "ms", "us" or "ns". By default it is inferred from them.
        fps: A steady rate of the stored rows, in place of `column` and `unit`.

    Example:
        >>> ds = rf.from_arrays({"stamp": [0, 100, 200, 300, 400]})
        >>> ds.resample(5, clock=rf.Clock("stamp", unit="ms")).episode(0)["stamp"].tolist()
        [0, 200, 400]
    """

    column: str | None = None
    unit: str | None = None
    _: KW_ONLY
    fps: float | None = None


def _positive(name: str, value: float) -> float:
    if not (number := _arguments.number(name, value)) > 0:
        raise ArgumentError(f"{name} must be above 0, not {value}")
    return number


def _pack_key(column: str, given: str | Pose) -> dict[str, object]:
    if isinstance(given, Pose):
        return {"column": _arguments.name(column), "geometry": pack_pose(given)}
    between = _arguments.choice(f"the interpolation of {column!r}", given, BETWEENS)
    return {"column": _arguments.name(column), "between": between}


def pack_resampling(
    fps: float, interpolation: Interpolations | None, clock: Clock | str | None
) -> dict[str, object]:
    """The fields of rf_resample_opts."""
    clock = clock if isinstance(clock, Clock) else Clock(clock)
    _arguments.choice("a clock's unit", clock.unit, [None, *_UNITS])
    is_for_all = isinstance(interpolation, str)
    by_key = {} if isinstance(interpolation, str) else interpolation
    pairs = _arguments.as_mapping("interpolation", by_key).items()
    return {
        "fps": _positive("fps", fps),
        "keys": tuple(_pack_key(column, given) for column, given in pairs),
        "between": _arguments.choice("interpolation", interpolation, BETWEENS) if is_for_all else 0,
        "clock": None if clock.column is None else _arguments.name(clock.column),
        "clock_unit": _UNITS.get(clock.unit or ""),
        "clock_fps": None if clock.fps is None else _positive("a clock's fps", clock.fps),
    }
