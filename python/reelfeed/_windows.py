"""The choices of what a sample holds."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _poses
from ._arguments import (
    UINT64_MAX,
    as_list,
    as_mapping,
    choice,
    elements,
    integer,
    name,
    names,
    number,
    numbers,
    weights,
)
from ._errors import ArgumentError
from ._poses import Floats, Pose
from ._time import BETWEENS

# By rf_pad, rf_mask and rf_zero in reelfeed/clips.h.
_PADS = ("edge", "zeros", "drop", "repeat")
_MASKS = ("is_pad", "is_real", None)
_ZEROS = ("anchor", "start", "end")

Ranges = Mapping[Any, Iterable[Sequence[int] | range]]


@dataclass(frozen=True)
class OneOf:
    """One of these columns, drawn for each sample: a `Window`'s column, or a key's one row."""

    columns: Sequence[str]
    weights: Sequence[float] | None = None
    _: KW_ONLY
    group: str | None = None
    """Keys of one group draw alike, such as a camera and its calibration. By default, keys with the
    same columns do."""


@dataclass(frozen=True)
class Window:
    """A key's rows around the sample's own, its anchor: for `offsets` and `delta_timestamps`."""

    offsets: Iterable[Any]
    _: KW_ONLY
    column: str | OneOf | None = None
    """By default, the one that the key names."""
    pad: str = "edge"
    """Rows outside the episode repeat its "edge", "repeat" the window's nearest row that is inside,
    or are "zeros"; "drop" leaves out the sample."""
    mask: str | None = "is_pad"
    """Adds "<key>_is_pad", or its opposite "<key>_is_real", or neither."""
    slide: bool = False
    """A window that would begin before the episode begins with it instead."""
    count_from: str = "anchor"
    """Offset 0 is the "anchor", or the row at the episode's "start" or "end"."""
    interpolation: str | None = None
    """For offsets between rows: "latest", "nearest", "linear" or "slerp". With "sum", each has the
    sum of the rows up to the next."""
    dropout: float = 0
    """The chance that the key is zeros or None, and false in "<key>_mask"."""
    relative_to: str | Window | None = None
    """Each row is relative to this column's row at the anchor, or to the one row of a window."""
    relative_dims: Iterable[int] | None = None
    """The elements that are subtracted. By default all, or beside a pose none."""
    pose: Pose | None = None
    """The rows hold poses, which are converted, interpolated and made relative as such."""
    angles: Iterable[int] | None = None
    """Elements in radians, whose differences and blends take the short way round."""
    stepwise: bool = False
    """Each row is relative to the one before it, and the first to `relative_to` or the anchor's."""
    frame: str = "body"
    """Of relative poses: "body", for inverse(origin) @ pose, or "world"."""

    def apply(self, rows: npt.ArrayLike, origin: npt.ArrayLike | None = None) -> Floats:
        """What a loader delivers for these rows, such as a robot's observations.

        Args:
            rows: Of (..., offsets, width).
            origin: The row that they are relative to, of (..., width).
        """
        return _convert(self, rows, origin, is_delivered=False)

    def invert(self, rows: npt.ArrayLike, origin: npt.ArrayLike | None = None) -> Floats:
        """The other way, such as from a policy's actions to absolute ones as they are stored."""
        return _convert(self, rows, origin, is_delivered=True)


@dataclass(frozen=True)
class Goals:
    """Gives each sample one more row of some columns, drawn anew in each epoch."""

    goal_probabilities: Sequence[float] = (0.3, 0.5, 0.0, 0.2)
    """Of any row; of a later step, geometrically or evenly spread; and of the current step."""
    gamma: float = 0.99
    """The chance that a geometric goal lies yet a step further."""
    current_goal_offset: int | None = None
    """The current step is the last of so many. By default, of the clip's."""
    goal_keys: Mapping[str, str] | None = None
    """Each column's key. By default "goal_pixels" and "goal_proprio", if those are loaded."""
    seed: int = 0


def _pack_geometry(window: Window) -> dict[str, object]:
    """The fields of rf_geometry_opts that are not zeros."""
    origin = window.relative_to
    origin_pose = _poses.pack_pose(origin.pose if isinstance(origin, Window) else None)
    fields = _poses.pack_pose(window.pose) | {
        "angles": elements("angles", window.angles) or None,
        "origin_pose": origin_pose.get("pose"),
        "origin_at": origin_pose.get("at"),
        "is_stepwise": window.stepwise or None,
        "in_world_frame": choice("frame", window.frame, ("body", "world")) or None,
    }
    return {field: value for field, value in fields.items() if value is not None}


def _convert(
    window: Window, rows: npt.ArrayLike, origin: npt.ArrayLike | None, is_delivered: bool
) -> Floats:
    if (origin is None) == (window.relative_to is not None or window.stepwise):
        raise ArgumentError("give an origin if the window is relative, and only then")
    pose = window.pose or Pose("")
    origin_pose = getattr(window.relative_to, "pose", None) or pose
    return _poses.convert(
        _pack_geometry(window),
        _poses.flatten_matrices(rows, (is_delivered and pose.to) or pose.format),
        None if origin is None else _poses.flatten_matrices(origin, origin_pose.format),
        elements("relative_dims", window.relative_dims),
        is_delivered,
    )


def _pack_one_of(column: str | OneOf | None) -> dict[str, object]:
    if not isinstance(column, OneOf):
        return {}
    columns = as_list("the columns of OneOf", column.columns)
    shares = None if column.weights is None else weights(column.weights, len(columns), "columns")
    group = None if column.group is None else name(column.group)
    return {"one_of": names(columns), "weights": shares, "group": group}


def _pack_origin(key: str, window: Window) -> tuple[bytes | None, dict[str, object]]:
    """Its column, and fields of rf_window_opts."""
    origin = window.relative_to
    if not isinstance(origin, Window):
        return None if origin is None else name(origin), {}
    offsets = as_list("the offsets of relative_to", origin.offsets)
    plain = Window(
        origin.offsets, column=origin.column, count_from=origin.count_from, pose=origin.pose
    )
    column = origin.column or window.column or key
    if len(offsets) != 1 or origin != plain or not isinstance(column, str):
        raise ArgumentError(
            f"what {key!r} is relative to has one offset, "
            "and at most a column, count_from and a pose"
        )
    return name(column), {
        "relative_offset": number("the offset of relative_to", offsets[0]),
        "relative_zero": choice("count_from", origin.count_from, _ZEROS),
    }


def pack_window(
    key: str, given: Window | OneOf | Iterable[Any], in_seconds: bool
) -> dict[str, object]:
    """The fields of rf_key_offsets."""
    if isinstance(given, OneOf):
        window = Window([0], column=given, mask=None)
    else:
        window = given if isinstance(given, Window) else Window(given)
    distances = as_list(f"the offsets of {key!r}", window.offsets)
    offsets = np.array([number(f"an offset of {key!r}", n) for n in distances]).tobytes()
    origin, of_origin = _pack_origin(key, window)
    more = (
        _pack_one_of(window.column)
        | of_origin
        | {
            "rows": None if in_seconds else offsets,
            "between": choice(f"the interpolation of {key!r}", window.interpolation, BETWEENS),
            "zero": choice(f"count_from of {key!r}", window.count_from, _ZEROS),
            "geometry": _pack_geometry(window) or None,
            "has_no_axis": isinstance(given, OneOf),
            "dropout": number(f"the dropout of {key!r}", window.dropout),
        }
    )
    return {
        "key": name(key),
        "count": len(distances),
        "seconds": offsets if in_seconds else None,
        "column": None if isinstance(window.column, OneOf | None) else name(window.column),
        "pad": choice(f"the pad of {key!r}", window.pad, _PADS),
        "mask": choice(f"the mask of {key!r}", window.mask, _MASKS),
        "slides": window.slide,
        "relative_to": origin,
        "relative_dims": elements("relative_dims", window.relative_dims),
        "more": more,
    }


def pack_ranges(where: Ranges) -> npt.NDArray[np.uint64]:
    """A row of an episode, a start and a stop for each."""
    packed = []
    for key, ranges in as_mapping("where", where).items():
        given: Any = int(key) if isinstance(key, str) and key.isdecimal() else key  # as JSON has it
        episode = integer("an episode of where", given, 0, UINT64_MAX)
        for own in as_list(f"the ranges of episode {episode}", ranges):
            ends = (own.start, own.stop) if isinstance(own, range) and own.step == 1 else own
            if isinstance(ends, range) or np.shape(ends) != (2,):
                raise ArgumentError(f"a range of where is (start, stop), not {own!r}")
            packed.append([episode, *(integer("a row of where", n, 0, UINT64_MAX) for n in ends)])
    return np.array(packed, np.uint64).reshape(-1, 3)


def pack_goals(goals: Goals, columns: Container[str]) -> dict[str, object]:
    """The fields of rf_goal_opts."""
    if not isinstance(goals, Goals):
        raise ArgumentError(f"goals must be a Goals(), not {goals!r}")
    keys = goals.goal_keys
    if keys is None:
        keys = {column: f"goal_{column}" for column in ("pixels", "proprio") if column in columns}
    chances = numbers("goal_probabilities", goals.goal_probabilities)
    if chances.shape != (4,):
        raise ArgumentError(
            "goal_probabilities are of random, geometric, uniform and current goals"
        )
    random, geometric, uniform, current = chances.tolist()
    gamma = number("gamma", goals.gamma)
    offset = goals.current_goal_offset
    steps = 0 if offset is None else integer("current_goal_offset", offset, 1)
    seed = integer("seed", goals.seed, 0, UINT64_MAX)
    return {
        "keys": tuple(as_mapping("goal_keys", keys).items()),
        "random": random,
        "geometric": geometric,
        "uniform": uniform,
        "current": current,
        "gamma": gamma,
        "current_steps": steps,
        "seed": seed,
    }
