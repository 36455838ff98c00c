"""The choices of what a sample holds."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ._arguments import UINT64_MAX, as_list, as_mapping, integer, name, number, numbers
from ._errors import ArgumentError

# By rf_pad and rf_mask in reelfeed/clips.h.
_PADS = ("edge", "zeros", "drop")
_MASKS = ("is_pad", "is_real", None)


@dataclass(frozen=True)
class Window:
    """A key's rows around the sample's own, its anchor: for `offsets` and `delta_timestamps`."""

    offsets: Iterable[Any]
    _: KW_ONLY
    column: str | None = None
    """By default, the one that the key names."""
    pad: str = "edge"
    """Rows outside the episode repeat its "edge" or are "zeros"; "drop" leaves out the sample."""
    mask: str | None = "is_pad"
    """Adds "<key>_is_pad", or its opposite "<key>_is_real", or neither."""
    slide: bool = False
    """A window that would begin before the episode begins with it instead."""
    relative_to: str | None = None
    """This column's row at the anchor is taken from each row."""
    relative_dims: Iterable[int] | None = None
    """Only from these elements."""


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


def pack_window(key: str, given: Window | Iterable[Any], in_seconds: bool) -> dict[str, object]:
    """The fields of rf_key_offsets."""
    window = given if isinstance(given, Window) else Window(given)
    if window.pad not in _PADS or window.mask not in _MASKS:
        raise ArgumentError(f"the pad of {key!r} must be in {_PADS}, and its mask in {_MASKS}")
    distances = as_list(f"the offsets of {key!r}", window.offsets)
    if in_seconds:
        offsets = numbers(f"the offsets of {key!r}", distances).tobytes()
    else:
        rows = [integer(f"an offset of {key!r}", n, -(2**63), 2**63 - 1) for n in distances]
        offsets = np.array(rows, np.int64).tobytes()
    dims = None
    if window.relative_dims is not None:
        dims = np.array([integer("a dim", d, 0) for d in window.relative_dims], np.uint64).tobytes()
    return {
        "key": name(key),
        "seconds" if in_seconds else "offsets": offsets,
        "column": None if window.column is None else name(window.column),
        "pad": _PADS.index(window.pad),
        "mask": _MASKS.index(window.mask),
        "slides": window.slide,
        "relative_to": None if window.relative_to is None else name(window.relative_to),
        "relative_dims": dims,
    }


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
