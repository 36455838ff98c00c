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
    """Picks one of several columns at random for each sample, such as one of two cameras.

    As a value of `offsets` in `Dataset.clips`, it gives the key one row with no time axis. It can
    also be the `column` of a `Window`.

    Args:
        columns: The columns to choose from.
        weights: The relative chance of each column. By default the chances are equal.
        group: Keys with the same group make the same choice, such as a camera and its calibration.
            By default, keys with the same columns make the same choice.

    Example:
        >>> ds = rf.from_arrays({"left": ["L"] * 8, "right": ["R"] * 8})
        >>> clips = ds.clips(offsets={"side": rf.OneOf(["left", "right"])})
        >>> clips.read(range(8))["side"]
        ['R', 'L', 'L', 'R', 'R', 'L', 'R', 'R']
    """

    columns: Sequence[str]
    weights: Sequence[float] | None = None
    _: KW_ONLY
    group: str | None = None


@dataclass(frozen=True)
class Window:
    """Says which rows a key takes around a sample's own row, which is called its anchor.

    Use it as a value of `offsets` or `delta_timestamps` in `Dataset.clips`.

    Args:
        offsets: The distances from the anchor. They count rows in `offsets`, and seconds in
            `delta_timestamps`.
        column: The column to read, or a `OneOf`. The default is the column with the key's name.
        pad: What stands for a row outside the episode. "edge" repeats the episode's first or last
            row, "repeat" repeats the window's nearest row that is inside, and "zeros" gives zeros.
            "drop" leaves out the whole sample.
        mask: "is_pad" adds the key `<key>_is_pad`, which is true at padded rows. "is_real" adds its
            opposite, `<key>_is_real`. None adds neither.
        slide: If true, a window that would begin before the episode is moved to begin with it.
        count_from: Where offset 0 is: at the "anchor", or at the episode's "start" or "end".
        interpolation: How an offset between two rows is read: "latest", "nearest", "linear" or
            "slerp". With "sum", each offset has the sum of the rows up to the next offset.
        dropout: The chance that the key is replaced by zeros, or by None for text. `<key>_mask` is
            then false.
        relative_to: Makes each row relative to an origin. Give a column's name for its row at the
            anchor, or a `Window` with one offset for that row.
        relative_dims: The elements from which the origin is subtracted. The default is all of them,
            or none outside the pose if there is a `pose`.
        pose: A `Pose`, if the rows hold poses. They are then converted, interpolated and made
            relative as poses, and not element by element.
        angles: The elements that are angles in radians. Their differences and blends take the short
            way round the circle.
        stepwise: If true, each row is relative to the one before it. The first is relative to
            `relative_to`, or else to the column's own row at the anchor.
        frame: The reference frame of relative poses. "body" gives `inverse(origin) @ pose`, and
            "world" gives the change along the world's axes.

    Example:
        >>> ds = rf.from_arrays({"action": [1, 2, 3, 4]})
        >>> sample = ds.clips(offsets={"action": rf.Window(range(3), pad="zeros")})[2]
        >>> sample["action"].tolist()
        [3, 4, 0]
        >>> sample["action_is_pad"].tolist()
        [False, False, True]
    """

    offsets: Iterable[Any]
    _: KW_ONLY
    column: str | OneOf | None = None
    pad: str = "edge"
    mask: str | None = "is_pad"
    slide: bool = False
    count_from: str = "anchor"
    interpolation: str | None = None
    dropout: float = 0
    relative_to: str | Window | None = None
    relative_dims: Iterable[int] | None = None
    pose: Pose | None = None
    angles: Iterable[int] | None = None
    stepwise: bool = False
    frame: str = "body"

    def apply(self, rows: npt.ArrayLike, origin: npt.ArrayLike | None = None) -> Floats:
        """Converts your own rows as a loader would, such as a robot's live observations.

        Args:
            rows: The rows as they would be stored, in the shape `(..., offsets, width)`.
            origin: The row that they are made relative to, in the shape `(..., width)`. Give it
                only if the window is relative.
        """
        return _convert(self, rows, origin, is_delivered=False)

    def invert(self, rows: npt.ArrayLike, origin: npt.ArrayLike | None = None) -> Floats:
        """Undoes `apply`, for example to turn a policy's relative actions into absolute ones.

        Args:
            rows: The rows as a loader delivers them, in the shape `(..., offsets, width)`.
            origin: The row that they are relative to, in the shape `(..., width)`. Give it only if
                the window is relative.
        """
        return _convert(self, rows, origin, is_delivered=True)


@dataclass(frozen=True)
class Goals:
    """Adds a goal to each sample: one more row of some columns, drawn anew in each epoch.

    Use it as the `goals` of `Dataset.clips`. The rules are those of stable-worldmodel's
    `GoalDataset`.

    Args:
        goal_probabilities: The chances of four kinds of goal. In order, these are any row of the
            dataset, a later step at a geometrically distributed distance, a later step chosen
            uniformly, and the current step.
        gamma: The chance that a geometric goal lies yet another step further on.
        current_goal_offset: Which step of the clip is the current one, counted from 1. The default
            is the clip's last step.
        goal_keys: For each column, the key under which its goal is delivered. By default "pixels"
            gives "goal_pixels" and "proprio" gives "goal_proprio", if those columns are loaded.
        seed: The seed of the draws.

    Example:
        >>> later = rf.Goals((0, 0, 1, 0), goal_keys={"state": "goal"})
        >>> sample = rf.from_arrays({"state": np.arange(10)}).clips(num_steps=2, goals=later)[0]
        >>> sample["state"].tolist(), sample["goal"].tolist()
        ([0, 1], [4])
    """

    goal_probabilities: Sequence[float] = (0.3, 0.5, 0.0, 0.2)
    gamma: float = 0.99
    current_goal_offset: int | None = None
    goal_keys: Mapping[str, str] | None = None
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
