from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeVar

import numpy as np

from . import _native
from ._arguments import UINT64_MAX, Path, as_list, integer, number, numbers, path
from ._arrays import Batch
from ._clips import Clips
from ._dataset import Dataset
from ._errors import ArgumentError, DatasetWarning, Error, SkipWarning, StateError, warn
from ._follow import Follower
from ._frame_cache import FrameCache, pack_frame_cache
from ._hints import checks_keywords, hint
from ._launch import Place, complete_place, find_place
from ._order import Partition, Shuffle, pack_partition, pack_shuffle
from ._sampler import Sampler, Sampling, is_sharded
from ._transforms import Transforms, describe_by_key

Taken = TypeVar("Taken")

_CALLING_THREAD = -1
_HEALTH = ("healthy", "slow", "silent")


@dataclass(frozen=True)
class RankReport:
    """Describes one rank's speed. `Loader.rebalance` returns one for each rank.

    Attributes:
        rate: The rank's samples per second, or None if it did not report.
        health: "healthy", "slow" if the rate is under three quarters of the median, or "silent" if
            the rank did not report.
        batch_size: The rank's batch size from the next epoch on.

    Example:
        >>> loader = rf.Loader(rf.from_arrays({"x": np.arange(64)}), 8, rank=0, world_size=2)
        >>> loader.rebalance([100.0, None])[1]
        RankReport(rate=None, health='silent', batch_size=8)
    """

    rate: float | None
    health: str
    batch_size: int


@dataclass(frozen=True)
class Skip:
    """A loader's `on_error` option that replaces damaged or missing samples with other clips.

    Each replacement gives a `SkipWarning`. A failure of the storage itself is never skipped.

    Args:
        most_share: The largest share of a rank's epoch that may be replaced. Beyond it, the error
            is raised.

    Example:
        >>> import os, warnings
        >>> with rf.Writer("frames", "folder", codec="png") as writer:
        ...     writer.write_episode({"pixels": np.zeros((8, 16, 16, 3), np.uint8)})
        >>> os.remove("frames/pixels/ep_0_step_5.png")
        >>> loader = rf.Loader(rf.open("frames"), 8, on_error=rf.Skip(most_share=0.25))
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", rf.SkipWarning)
        ...     batch = next(iter(loader))
        >>> len(batch["pixels"]), loader.stats()["samples_skipped"]
        (8, 1)
    """

    most_share: float = 0.01


def _most_skipped(on_error: str | Skip) -> float:
    if isinstance(on_error, Skip):
        return number("most_share", on_error.most_share)
    if on_error not in ("raise", "skip"):
        near = hint(on_error, ["raise", "skip"])
        raise ArgumentError(f'on_error must be "raise", "skip" or a Skip, not {on_error!r}{near}')
    return Skip.most_share if on_error == "skip" else 0


def _optional(name: str, value: int | None, most: int = 2**32 - 1) -> int | None:
    return None if value is None else integer(name, value, 1, most)


def _pack_threads(threads: int | None) -> int | None:
    if threads is None:
        return None
    return integer("threads", threads, 0, 2**31 - 1) or _CALLING_THREAD


def _choose_place(rank: int | None, world_size: int | None, sampler: Sampler | None) -> Place:
    found = (0, 1) if is_sharded(sampler) else find_place()
    if rank is None and world_size is None and found[1] > 1:
        raise ArgumentError(
            f"this process is rank {found[0]} of {found[1]}, and all would get the same batches: "
            "give rank and world_size to share the clips (reelfeed.torch.Loader looks them up), "
            "or world_size=1 to load all of them here"
        )
    return complete_place(rank, 1 if world_size is None else world_size, found)


class Loader:
    """Delivers batches of clips, which worker threads make ahead of time.

    Each `iter()` begins a pass over one epoch, and `len` gives this rank's number of batches in it.
    A batch is a dict of writable NumPy arrays, with lists for strings, and stays valid for as long
    as you hold it. The batches depend only on the data, the options that choose them, the seed and
    the epoch. Threads and memory change only the speed.

    Args:
        source: The `Clips` to load, or a `Dataset`, each of whose rows is then a sample.
        batch_size: The number of samples in a batch of this rank.
        shuffle: True shuffles all clips anew in each epoch, and False keeps their order. "block" or
            a `BlockShuffle` suits video that is far larger than memory. "grouped" or a `Grouped`
            shuffles runs of clips.
        sampler: An iterable with a length that gives each epoch's clip indexes for all ranks, in
            place of a shuffle. A random sampler needs a `set_epoch` method that fixes its draws,
            unless it draws from torch's global generator.
        seed: The seed of the shuffle and of all other random draws.
        rank: This process's number among those that share the clips. The default is 0, but under a
            launcher such as torchrun it must be given.
        world_size: The number of ranks. The default is 1, but under a launcher it must be given.
        partition: How the ranks share the clips: "round_robin", "contiguous", "hash", "adaptive",
            or an object such as `Range`, `Stratified` or `Custom`.
        even: If true, some clips are repeated so that all ranks have equally many.
        drop_last: If true, the clips that do not fill a last batch are left out.
        endless: If true, a pass goes on through one epoch after another.
        follow: If true, the loader goes on to episodes that are added to a `ReplayBuffer` or to a
            dataset that is being recorded. The batches then depend on when those arrive, and the
            `clips` attribute has the clips that the last batch came from.
        checkpoint_path: A file to which the loader saves its state, for `load_checkpoint`.
        checkpoint_interval: The number of this rank's samples between two such saves.
        transforms: A list of transforms for each key. They are applied after the clips' own.
        on_error: "raise" raises the error of a damaged or missing sample. "skip" or a `Skip`
            replaces that sample with another.
        with_ids: If true, each batch also has "clip_id", "episode_id", "row_id" and "is_repeat".
        threads: The number of worker threads. The default is this rank's share of the cores, and
            fewer start if `memory` has no room for them. With 0, `next` does the work.
        prefetch: The largest number of batches to make ahead.
        memory: The memory budget, in bytes or as a size such as "1GiB". It limits what the loader
            holds, and a batch stops counting once it is delivered.
        frame_cache: Controls the cache of decoded frames. By default it takes what the batches
            leave of `memory`, and keeps the frames that are needed soonest, where that saves work.
            False turns it off, a size sets its part of the budget, True also keeps frames that need
            no decoding, and a `DiskCache` keeps frames on disk as well.
        local_ranks: The number of ranks that share this machine's cores and memory. The default
            comes from the launcher's environment variables.
        pin_memory: If true, the batches are in page-locked memory. Hold each array until any copy
            from it has ended, which `reelfeed.torch.Loader` does for you.
        cuda_device: The GPU whose CUDA context locks the pages.

    Example:
        >>> clips = rf.from_arrays({"state": np.zeros((12, 7))}).clips(num_steps=3)
        >>> with rf.Loader(clips, batch_size=4, seed=0) as loader:
        ...     for batch in loader:
        ...         print(batch["state"].shape)
        (4, 3, 7)
        (4, 3, 7)
        (2, 3, 7)
    """

    @checks_keywords
    def __init__(
        self,
        source: Clips | Dataset,
        batch_size: int = 1,
        *,
        shuffle: Shuffle = True,
        sampler: Sampler | None = None,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        partition: Partition = "round_robin",
        even: bool = True,
        drop_last: bool = False,
        endless: bool = False,
        follow: bool = False,
        checkpoint_path: Path | None = None,
        checkpoint_interval: int = 1000,
        transforms: Mapping[str, Transforms] | None = None,
        on_error: str | Skip = "raise",
        with_ids: bool = False,
        threads: int | None = None,
        prefetch: int | None = None,
        memory: int | str | None = None,
        frame_cache: FrameCache = None,
        local_ranks: int | None = None,
        pin_memory: bool = False,
        cuda_device: int = 0,
    ) -> None:
        clips = source.clips(offsets={}) if isinstance(source, Dataset) else source
        if not isinstance(clips, Clips):
            raise ArgumentError(f"a loader takes clips or a dataset, not {type(source).__name__}")
        if isinstance(memory, str):
            memory = _native.parse_bytes(memory)
        self.clips, self._follower = clips, Follower(clips) if follow else None
        rank, world_size = _choose_place(rank, world_size, sampler)
        self.rank = integer("rank", rank, 0)
        self.world_size = integer("world_size", world_size, 1)
        self._passes = 0
        self._is_restored = self._has_set_epoch = False  # since the last pass began
        self._follows_loop = True
        self._skips: list[tuple[int, str]] = []
        seed = integer("seed", seed, 0, UINT64_MAX)
        self._sampling = None if sampler is None else Sampling(sampler, seed, self.world_size)
        episodes = 0 if clips.dataset is None else len(clips.dataset.lengths)
        options = {
            "batch_size": integer("batch_size", batch_size, 1),
            **pack_shuffle(shuffle),
            **(self._sampling.pack() if self._sampling else {}),
            "seed": seed,
            "rank": self.rank,
            "world_size": self.world_size,
            "uneven": not even,
            "drop_last": drop_last,
            "endless": endless,
            "follow": follow,
            "checkpoint_path": (
                None if checkpoint_path is None else path("checkpoint_path", checkpoint_path)
            ),
            "checkpoint_interval": integer("checkpoint_interval", checkpoint_interval, 1, 2**63),
            "transforms": describe_by_key(transforms),
            "most_skipped": _most_skipped(on_error),
            "skip_user": self._skips,
            "with_ids": with_ids,
            "threads": _pack_threads(threads),
            "prefetch": _optional("prefetch", prefetch),
            "memory": _optional("memory", memory, UINT64_MAX),
            **pack_frame_cache(frame_cache),
            "local_ranks": _optional("local_ranks", local_ranks),
            "pinned": pin_memory,
            "cuda_device": integer("cuda_device", cuda_device, 0),
        }
        self._handle: object | None
        self._handle, self._length = _native.loader_create(
            clips._handle, options, pack_partition(partition, self.world_size, episodes)
        )
        self._is_endless = endless
        self._checkpoint_path = checkpoint_path and os.path.abspath(
            os.path.expanduser(checkpoint_path)
        )
        if self._follower:
            self._follower.begin(self._handle)

    def _open_handle(self) -> object:
        handle = self._handle
        if handle is None:
            raise StateError("the loader is closed")
        return handle

    def __len__(self) -> int:
        return self._follower.length if self._follower else self._length

    def __iter__(self) -> Iterator[Batch]:
        """Begins a pass: from a restored position, or over the epoch that was set, or the next."""
        epoch = self._sampling.epoch_of_loop() if self._sampling else None
        # A new sampler's epoch is 0, though nobody has set it.
        if epoch is not None and (epoch or self._passes) and not self._has_set_epoch:
            self._follow_loop(epoch)
        if self._follower and not self._is_restored:
            self._follower.move_now(self._open_handle())
        _native.loader_start(self._open_handle())
        self._is_restored = self._has_set_epoch = False
        self._passes += 1
        return _Pass(self)

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass. Without this, each pass takes the next epoch."""
        _native.loader_set_epoch(self._open_handle(), integer("epoch", epoch, 0, UINT64_MAX))
        self._has_set_epoch = True

    def _follow_loop(self, epoch: int) -> bool:
        """Takes an epoch that came through a sampler, unless the loop knows nothing of a restore.

        Such a loop counts from 0 again, and following it would replay the run.
        """
        if self._is_restored and not self._has_set_epoch:
            self._follows_loop = epoch >= int(self.state_dict()["epoch"])
        if self._follows_loop:
            self.set_epoch(epoch)
        return self._follows_loop

    def _note_restore(self) -> None:
        self._is_restored, self._has_set_epoch = True, False

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last delivered batch, as a small dict that fits JSON."""
        state: dict[str, Any] = json.loads(_native.loader_get_state(self._open_handle()))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from a `state` that `state_dict` returned.

        A later `set_epoch` with the state's own epoch keeps the position.
        """
        try:
            text = json.dumps(dict(state))
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"that is not the state of a reelfeed loader: {error}") from None
        if self._follower and not self._follower.go_back(self._open_handle(), state):
            warn(
                "some episodes of the saved state's snapshot have gone, so the loader goes on with "
                "a new epoch of the newest",
                DatasetWarning,
            )
            self.set_epoch(
                integer("the state's epoch", state.get("epoch", 0), 0, UINT64_MAX - 1) + 1
            )
            return
        _native.loader_set_state(self._open_handle(), text)
        self._note_restore()

    def load_checkpoint(self) -> bool:
        """Resumes from the state saved at `checkpoint_path`, and returns whether there was one."""
        if self._follower and self._checkpoint_path and os.path.exists(self._checkpoint_path):
            with open(self._checkpoint_path, "rb") as file:
                self.load_state_dict(json.load(file))
            return True
        is_found = _native.loader_load_checkpoint(self._open_handle())
        if is_found:
            self._note_restore()
        return is_found

    def seek(self, samples_consumed: int) -> None:
        """Moves to a position in the run, without reading what comes before it.

        Args:
            samples_consumed: The number of samples that all ranks together have taken since epoch 0
                began, including repeated ones.
        """
        samples = integer("samples_consumed", samples_consumed, 0, UINT64_MAX)
        _native.loader_seek(self._open_handle(), samples)
        self._note_restore()

    def reset(self) -> None:
        """Goes back to the start of the current epoch."""
        _native.loader_reset(self._open_handle())
        self._has_set_epoch = False

    def rebalance(self, rates: Sequence[float | None]) -> list[RankReport]:
        """Reports on each rank's speed and, with an `Adaptive` partition, sets new batch sizes.

        All ranks must make this call with the same rates at the same training step.
        `reelfeed.distributed.Coordinator` does that for you.

        Args:
            rates: Each rank's samples per second, or None for a rank that did not report.
        """
        rates = as_list("rates", rates)
        if len(rates) != self.world_size:
            raise ArgumentError(f"there are {len(rates)} rates for {self.world_size} ranks")
        packed = numbers("rates", [rate or 0 for rate in rates]).tobytes()
        result = _native.loader_rebalance(self._open_handle(), packed)
        health, sizes = np.frombuffer(result, np.uint32).reshape(2, -1).tolist()
        return [RankReport(rate, _HEALTH[health[r]], sizes[r]) for r, rate in enumerate(rates)]

    def stats(self) -> dict[str, Any]:
        """Returns counters and timings since the loader was made, including work done ahead.

        The entry "bottleneck" is a sentence that says what limits the speed.
        """
        return _native.loader_stats(self._open_handle())

    def _next_ahead(self, timeout_ms: int) -> tuple[Batch, int] | Literal[False] | None:
        """This and the next two are described in reelfeed/loader.h."""
        return self._take(_native.loader_next_ahead, timeout_ms)

    def _confirm(self) -> None:
        _native.loader_confirm(self._open_handle())

    def _rewind(self) -> None:
        _native.loader_rewind(self._open_handle())

    def _goes_on(self) -> bool:
        """Whether the pass has more batches, after the end of those that can be taken ahead."""
        if self._follower:
            return not self._follower.is_pass_over(self._open_handle())
        return self._is_endless

    def _take(self, call: Callable[..., Taken], *arguments: int) -> Taken | None:
        follower = self._follower
        if follower is None:
            return self._take_next(call, *arguments)
        while True:
            follower.look(self._open_handle())
            try:
                taken: Taken | None = self._take_next(call, *arguments)
            except Error as error:  # a writer may have replaced the files
                if not isinstance(error, OSError) or not follower.look(self._open_handle()):
                    raise
                taken = None
            if taken is None and follower.move_if_ready(self._open_handle()):
                continue
            self.clips = follower.clips
            # Now, so that the next batch is made while this one is used. A failure comes again.
            with suppress(Error):
                follower.move_if_ready(self._open_handle())
            return taken

    def _take_next(self, call: Callable[..., Taken], *arguments: int) -> Taken:
        try:
            taken = call(self._open_handle(), *arguments)
        except Error as error:
            if type(error) is Error and self._sampling and self._sampling.failure:
                raise self._sampling.failure from None
            raise
        while self._skips:
            count, cause = self._skips.pop()
            warn(f"{count} of a batch replaced: {cause}", SkipWarning)
        return taken

    def close(self) -> None:
        """Stops the worker threads. Batches that have been delivered stay valid."""
        self._handle = None

    def __reduce__(self) -> NoReturn:
        raise StateError("a loader cannot be pickled: pickle its clips and its state_dict()")

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Pass:
    """Not a generator, which an error or Ctrl-C would end for good."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._number = loader._passes
        self._ended = False

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> Batch:
        if self._ended:
            raise StopIteration
        loader = self._loader
        if self._number != loader._passes:
            raise StateError("a newer pass over this loader has begun")
        batch = loader._take(_native.loader_next)
        if batch is None:
            self._ended = True
            raise StopIteration
        return batch
