"""The choices of a loader's order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ._arguments import UINT64_MAX, integer, name
from ._errors import ArgumentError
from ._hints import hint


@dataclass(frozen=True)
class RoundRobin:
    """The ranks take the epoch's clips in turn. Its state resumes on any number of ranks."""


@dataclass(frozen=True)
class Contiguous:
    """Each rank has an equal block of the dataset."""


@dataclass(frozen=True)
class Hash:
    """Scatters the clips by a key, so that each stays with its rank from epoch to epoch."""

    num_partitions: int | None = None
    """Partition p is rank p % world_size's. By default, one for each rank."""
    hash_seed: int = 0


@dataclass(frozen=True)
class Range:
    """Each rank has the clips from its start up to its stop. They must cover all clips once."""

    ranges: Sequence[tuple[int, int] | range]


@dataclass(frozen=True)
class Stratified:
    """Each rank has an equal share of each class, to within one."""

    by: str | Sequence[Hashable] | npt.NDArray[Any]
    """The name of an episode column or of a column, or a class for each episode."""


@dataclass(frozen=True)
class Custom:
    """`assign(clip_ids, world_size)` gives the rank of each clip in an array of them."""

    assign: Callable[[npt.NDArray[np.int64], int], npt.ArrayLike]


@dataclass(frozen=True)
class Adaptive:
    """Lets `Loader.rebalance` give slow ranks smaller batches, and the others larger ones."""

    base: str | RoundRobin | Contiguous | Hash | Stratified = "round_robin"
    threshold: float = 0.1
    """How much longer than necessary a step must take before anything changes."""
    max_share: float = 2
    """The largest batch, in batch sizes."""


@dataclass(frozen=True)
class Grouped:
    """Shuffles runs of clips that share frames, so that a long GOP is decoded once for a run."""

    run_length: int = 8
    lanes: int | None = None
    """Runs that are played at once. By default, the batch size of all ranks together."""


@dataclass(frozen=True)
class BlockShuffle:
    """Shuffles exactly among random stretches of episodes, so a frame is decoded once an epoch."""

    size: int | None = None
    """The clips that are in play at a time, over all ranks. By default, 4096."""


Shuffle = bool | str | Grouped | BlockShuffle
Partition = str | RoundRobin | Contiguous | Hash | Range | Stratified | Custom | Adaptive

# By rf_partition_kind in reelfeed/order.h.
_KINDS: list[type] = [RoundRobin, Contiguous, Hash, Range, Stratified, Custom]
_SHUFFLES: dict[str, Shuffle] = {"block": BlockShuffle(), "grouped": Grouped()}
_NAMED: dict[str, Partition] = {
    "round_robin": RoundRobin(),
    "contiguous": Contiguous(),
    "hash": Hash(),
    "adaptive": Adaptive(),
}


def pack_shuffle(given: Shuffle) -> dict[str, int]:
    """Its fields of rf_loader_opts. The numbers are those of rf_shuffle."""
    shuffle = _SHUFFLES.get(given, given) if isinstance(given, str) else given
    if isinstance(shuffle, bool | np.bool_):
        return {"shuffle": 0 if shuffle else 1}
    if isinstance(shuffle, Grouped):
        lanes = 0 if shuffle.lanes is None else integer("lanes", shuffle.lanes, 1)
        run_length = integer("run_length", shuffle.run_length, 1)
        return {"shuffle": 2, "lanes": lanes, "run_length": run_length}
    if isinstance(shuffle, BlockShuffle):
        size = 0 if shuffle.size is None else integer("size", shuffle.size, 1, 2**48)
        return {"shuffle": 3, "block_size": size}
    raise ArgumentError(
        'shuffle must be True or False, "block" or a BlockShuffle, or "grouped" or a Grouped, '
        f"not {given!r}{hint(given, _SHUFFLES)}"
    )


def _pack_ranges(ranges: Sequence[tuple[int, int] | range], world_size: int) -> bytes:
    pairs = [(r.start, r.stop) if isinstance(r, range) and r.step == 1 else r for r in ranges]
    if len(pairs) != world_size or any(isinstance(p, range) or len(p) != 2 for p in pairs):
        raise ArgumentError(f"each of the {world_size} ranks needs one (start, stop)")
    ends = [integer("the end of a range", end, 0, UINT64_MAX) for pair in pairs for end in pair]
    return np.array(ends, np.uint64).tobytes()


def _pack_classes(classes: Sequence[Hashable] | npt.NDArray[Any], episodes: int) -> bytes:
    if len(classes) != episodes:
        raise ArgumentError(f"there are {len(classes)} classes for {episodes} episodes")
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(c, len(numbers)) for c in classes], np.uint64).tobytes()


def _assigner(custom: Custom) -> Callable[[int, int, int], bytes]:
    def assign(first: int, count: int, world_size: int) -> bytes:
        ranks = np.asarray(custom.assign(np.arange(first, first + count), world_size))
        if ranks.shape != (count,) or ranks.dtype.kind not in "biu":
            raise ArgumentError("a custom partition must give one integer for each clip")
        if ranks.min() < 0 or ranks.max() >= world_size:
            raise ArgumentError(f"a custom partition must give ranks from 0 to {world_size - 1}")
        return ranks.astype(np.uint32).tobytes()

    return assign


def _by_name(partition: Partition) -> Partition:
    return _NAMED.get(partition, partition) if isinstance(partition, str) else partition


def pack_partition(given: Partition, world_size: int, episodes: int) -> dict[str, object]:
    """The fields of rf_partition_opts."""
    base = _by_name(given)
    fields: dict[str, object] = {}
    if isinstance(base, Adaptive):
        if not (base.threshold > 0 and base.max_share >= 1):
            raise ArgumentError("adaptive needs a threshold above 0 and a max_share of at least 1")
        fields |= {"threshold": base.threshold, "max_share": base.max_share}
        base = _by_name(base.base)
    if type(base) not in _KINDS:
        near, named = hint(base, _NAMED), ", ".join(_NAMED)
        raise ArgumentError(f"{base!r} is no partition{near}; those with a name are {named}")
    if isinstance(base, Hash):
        if base.num_partitions is not None:
            fields["num_partitions"] = integer("num_partitions", base.num_partitions, 1)
        fields["hash_seed"] = integer("hash_seed", base.hash_seed, 0, UINT64_MAX)
    elif isinstance(base, Range):
        fields["ranges"] = _pack_ranges(base.ranges, world_size)
    elif isinstance(base, Stratified) and isinstance(base.by, str):
        fields["column"] = name(base.by)
    elif isinstance(base, Stratified):
        fields["episode_classes"] = _pack_classes(base.by, episodes)
    elif isinstance(base, Custom):
        fields["user"] = _assigner(base)
    return fields | {"kind": _KINDS.index(type(base))}
