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
    """The default partition, in which the ranks take the epoch's clips in turn.

    Its saved state resumes on any number of ranks. `partition="round_robin"` means the same.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(8)})
        >>> in_turn = rf.RoundRobin()
        >>> loader = rf.Loader(ds, 4, shuffle=False, rank=1, world_size=2, partition=in_turn)
        >>> next(iter(loader))["x"].tolist()
        [1, 3, 5, 7]
    """


@dataclass(frozen=True)
class Contiguous:
    """A partition that gives each rank an equally long run of consecutive clips.

    `partition="contiguous"` means the same.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(8)})
        >>> loader = rf.Loader(ds, 4, rank=1, world_size=2, partition=rf.Contiguous())
        >>> sorted(next(iter(loader))["x"].tolist())
        [4, 5, 6, 7]
    """


@dataclass(frozen=True)
class Hash:
    """A partition that scatters the clips over the ranks, in the same way in every epoch.

    Each clip stays with its rank, which keeps the rank's caches useful. `partition="hash"` means
    the same with the defaults.

    Args:
        num_partitions: The number of parts to scatter the clips into. Part `p` belongs to rank
            `p % world_size`. The default is one part for each rank.
        hash_seed: The seed that decides which part a clip is in.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(8)})
        >>> loader = rf.Loader(ds, 4, rank=0, world_size=2, partition=rf.Hash())
        >>> for epoch in range(2):
        ...     print(sorted(next(iter(loader))["x"].tolist()))
        [1, 3, 5, 6]
        [1, 3, 5, 6]
    """

    num_partitions: int | None = None
    hash_seed: int = 0


@dataclass(frozen=True)
class Range:
    """A partition that gives each rank a range of clips that you choose.

    Args:
        ranges: One `(start, stop)` or `range` for each rank. Together they must cover every clip
            exactly once.

    Example:
        >>> ds, partition = rf.from_arrays({"x": np.arange(8)}), rf.Range([(0, 5), (5, 8)])
        >>> loader = rf.Loader(ds, 8, rank=1, world_size=2, partition=partition, even=False)
        >>> sorted(next(iter(loader))["x"].tolist())
        [5, 6, 7]
    """

    ranges: Sequence[tuple[int, int] | range]


@dataclass(frozen=True)
class Stratified:
    """A partition that gives each rank an equal share of each class, to within one clip.

    Args:
        by: The name of the episode column or column that holds the classes, or a list with one
            class for each episode.

    Example:
        >>> ds = rf.from_arrays({"task": ["pick"] * 6 + ["pour"] * 2}, lengths=[6, 2])
        >>> loader = rf.Loader(ds, 4, rank=0, world_size=2, partition=rf.Stratified("task"))
        >>> sorted(next(iter(loader))["task"])
        ['pick', 'pick', 'pick', 'pour']
    """

    by: str | Sequence[Hashable] | npt.NDArray[Any]


@dataclass(frozen=True)
class Custom:
    """A partition in which your own function assigns the clips to the ranks.

    Args:
        assign: A function `assign(clip_ids, world_size)`. It gets an array of clip indexes and
            returns an array with the rank of each.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(8)})
        >>> in_pairs = rf.Custom(lambda clip_ids, world_size: clip_ids // 2 % world_size)
        >>> loader = rf.Loader(ds, 4, rank=0, world_size=2, partition=in_pairs)
        >>> sorted(next(iter(loader))["x"].tolist())
        [0, 1, 4, 5]
    """

    assign: Callable[[npt.NDArray[np.int64], int], npt.ArrayLike]


@dataclass(frozen=True)
class Adaptive:
    """A partition that lets `Loader.rebalance` give slow ranks smaller batches.

    The other ranks get larger ones, so the batch size of all ranks together stays the same.
    `partition="adaptive"` means the same with the defaults.

    Args:
        base: The partition that the shares are taken from. It cannot be a `Range` or a `Custom`.
        threshold: How much longer than necessary a training step must take before the batch sizes
            change. 0.1 means 10% longer.
        max_share: The largest batch that a rank may get, as a multiple of `batch_size`.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(64)})
        >>> loader = rf.Loader(ds, 8, rank=0, world_size=2, partition=rf.Adaptive())
        >>> [report.batch_size for report in loader.rebalance([300, 100])]
        [12, 4]
    """

    base: str | RoundRobin | Contiguous | Hash | Stratified = "round_robin"
    threshold: float = 0.1
    max_share: float = 2


@dataclass(frozen=True)
class Grouped:
    """A `shuffle` option that shuffles short runs of clips that share frames.

    A video's frames are then decoded once for a run, and not once for each clip. It takes little
    memory, but each batch is much like the one before it, so prefer `BlockShuffle`.
    `shuffle="grouped"` means the same with the defaults.

    Args:
        run_length: The number of clips in a run.
        lanes: The number of runs that are played side by side. The default is the batch size of all
            ranks together.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(16)})
        >>> loader = rf.Loader(ds, 2, shuffle=rf.Grouped(run_length=4))
        >>> [batch["x"].tolist() for batch in loader][:4]
        [[12, 0], [13, 1], [14, 2], [15, 3]]
    """

    run_length: int = 8
    lanes: int | None = None


@dataclass(frozen=True)
class BlockShuffle:
    """A `shuffle` option for video that is far larger than memory.

    It cuts the episodes into stretches of rows, puts the stretches in a random order, and shuffles
    the clips within one block of stretches at a time. Each clip still comes once per epoch, and if
    the frame cache holds a block, each frame is decoded about once. `shuffle="block"` means the
    same with the default size.

    Args:
        size: The approximate number of clips in a block, over all ranks. The default is 4096. A
            larger size mixes better, and needs a larger frame cache.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(2048)}, lengths=[128] * 16)
        >>> loader = rf.Loader(ds, 64, shuffle=rf.BlockShuffle(size=512), with_ids=True)
        >>> len(set(next(iter(loader))["episode_id"]))  # a batch draws on a few of the 16 episodes
        4
    """

    size: int | None = None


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
