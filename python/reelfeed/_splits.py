"""Splits clips, and those that they are made of, so that no part can deliver another's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from . import _arguments
from ._errors import ArgumentError
from ._hints import hint

if TYPE_CHECKING:
    from ._clips import Clips


@dataclass(frozen=True)
class _Part:
    clips: Clips | None
    """None if it is empty."""
    members: Callable[[], npt.NDArray[np.bool_]]
    """Which it has, of all that the whole has to choose from. Only selections need to know."""


@dataclass(frozen=True)
class _Choice:
    fractions: Sequence[float]
    seed: int
    part: int
    by_clip: bool

    def mask(self, count: int) -> npt.NDArray[np.bool_]:
        return _arguments.split(count, self.fractions, self.seed)[self.part]

    def epoch_length(self, whole: int) -> int | None:
        """Of a part, if the whole's was given."""
        return (
            max(round(whole * self.fractions[self.part] / sum(self.fractions)), 1)
            if whole
            else None
        )


def _of_clips(clips: Clips, choice: _Choice) -> _Part:
    mask = choice.mask(len(clips))
    return _Part(clips.select(mask) if mask.any() else None, lambda: mask)


def _of_dataset(clips: Clips, choice: _Choice) -> _Part:
    """They are made anew, so that goals too come only from the part's episodes."""
    maker, dataset, options, goals = clips._recipe
    mask = choice.mask(len(dataset.lengths))
    counts = clips._count_by_episode()
    if "ranges" in options:
        ranges = np.frombuffer(options["ranges"], np.uint64).reshape(-1, 3)
        ranges = ranges[mask[ranges[:, 0]]]
        ranges[:, 0] = (np.cumsum(mask) - 1)[ranges[:, 0]]
        options = options | {"ranges": ranges.tobytes()}
    own = type(clips)(maker, dataset.select(mask), options, goals) if counts[mask].any() else None
    return _Part(own, lambda: np.repeat(mask, counts))


def _of_selection(clips: Clips, choice: _Choice) -> _Part:
    _, source, packed = clips._recipe
    under = _part_of(source, choice)
    members = under.members()
    numbers = np.frombuffer(source._fix(packed), np.int64) - source._fixed_ids.start
    mask = members[numbers]
    if under.clips is None or not mask.any():
        return _Part(None, lambda: mask)
    ids = under.clips._fixed_ids.start + (np.cumsum(members) - 1)[numbers[mask]]
    return _Part(under.clips.select(ids), lambda: mask)


def _of_weighted(clips: Clips, choice: _Choice) -> _Part:
    _, source, packed, length = clips._recipe
    under, weights = _part_of(source, choice), np.frombuffer(packed, np.float64)
    if not choice.by_clip:
        weights = weights[choice.mask(len(weights))]
    if under.clips is None or not weights @ under.clips._count_by_episode():
        return _Part(None, under.members)
    return _Part(under.clips.weighted(weights, choice.epoch_length(length)), under.members)


def _of_mix(mix: Clips, choice: _Choice) -> _Part:
    """A source that has nothing for this part stays, with no turns, to keep ids and keys alike."""
    maker, sources, packed, length = mix._recipe
    parts = [_part_of(source, choice) for source in sources]
    lengths = np.array([len(part.clips or ()) for part in parts], np.float64)
    weights = lengths if packed is None else np.frombuffer(packed, np.float64) * (lengths > 0)
    kept = tuple(part.clips or source for part, source in zip(parts, sources, strict=True))
    options: tuple[Any, ...] = (packed, choice.epoch_length(length) or 0)
    if not lengths.all():
        options = (weights.tobytes(), options[1] or int(lengths.sum()))
    own = type(mix)(maker, kept, *options) if weights.any() else None
    return _Part(own, lambda: np.concatenate([part.members() for part in parts]))


def _part_of(clips: Clips, choice: _Choice) -> _Part:
    maker = clips._recipe[0]
    if maker in ("weight", "mix"):
        return (_of_mix if maker == "mix" else _of_weighted)(clips, choice)
    if maker == "one_per_episode":
        under = _part_of(clips._recipe[1], choice)
        return _Part(under.clips and under.clips.one_per_episode(), under.members)
    if choice.by_clip:
        return _of_clips(clips, choice)
    return (_of_selection if maker == "select" else _of_dataset)(clips, choice)


def split(clips: Clips, fractions: Sequence[float], seed: int, by: str) -> list[Clips]:
    if by not in ("episode", "clip"):
        near = hint(by, ["episode", "clip"])
        raise ArgumentError(f'split by "episode" or by "clip", not by {by!r}{near}')
    fractions = _arguments.fractions(fractions)
    parts = []
    for number in range(len(fractions)):
        part = _part_of(clips, _Choice(fractions, seed, number, by == "clip")).clips
        if part is None:
            raise ArgumentError(
                f"part {number} of the split would be empty: there are too few {by}s that give "
                f"samples, for the fractions {fractions}"
            )
        parts.append(part)
    return parts
