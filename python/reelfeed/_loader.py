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
    rate: float | None
    """Samples a second."""
    health: str
    """healthy; slow, at under three quarters of the median rate; or silent."""
    batch_size: int
    """From the next epoch on."""


@dataclass(frozen=True)
class Skip:
    """For `on_error`: replaces samples whose data is damaged or missing, with a `SkipWarning`."""

    most_share: float = 0.01
    """Of a rank's epoch. Past it, the error is raised."""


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
    """Batches of clips, made ahead by worker threads. Each `iter()` is a pass over one epoch.

    The batches depend only on the data, the options that choose them, the seed and the epoch.
    They are dicts of writable NumPy arrays (lists for strings), valid for as long as they are held.

    Args:
        source: Clips, or a dataset for its plain rows.
        shuffle: True or False; for data far larger than memory, "block" or a `BlockShuffle`; or
            "grouped" or a `Grouped`.
        sampler: Gives each epoch's clips for all ranks, in place of a shuffle. If it is random, it
            needs a `set_epoch` that fixes them, unless it draws from torch's global generator.
        rank, world_size: By default 0 and 1. Under a launcher such as torchrun they must be given.
        partition: How the ranks share the clips. By default they take them in turn.
        even: Repeats clips so that all ranks have equally many.
        drop_last: Leaves out the clips that do not fill a batch.
        endless: A pass goes on through epoch after epoch.
        follow: Goes on to the episodes that are added to a `ReplayBuffer`, or to a dataset that is
            being recorded. The batches then depend on when those come, and `clips` are those of
            the last batch.
        checkpoint_path: The state is saved there after each `checkpoint_interval` samples.
        transforms: A list for each key, applied after the clips' own.
        on_error: "raise", or "skip" or a `Skip` to replace bad samples.
        with_ids: Adds "clip_id", "episode_id", "row_id" and "is_repeat" to each batch.
        threads: By default this rank's share of the cores, and fewer if `memory` has no room for
            them. With 0, `next` does the work.
        prefetch: The most batches to make ahead.
        memory: Bytes, or a size such as "1GiB": the most that the engine holds. Batches leave
            the budget when they are delivered.
        frame_cache: By default, what the batches leave of `memory` keeps the decoded frames that
            are wanted soonest, where that saves work. False turns this off, a size sets its share,
            True keeps plain frames too, and a `DiskCache` keeps them on disk as well.
        local_ranks: That share this machine's cores and memory. By default, as the launcher says.
        pin_memory: Page-locks the batches, through `cuda_device`. Hold an array until any copy from
            it has ended, which `reelfeed.torch.Loader` sees to.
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
        """Chooses the epoch of the next pass."""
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
        """Where the delivered batches have got to. It is small, and can be saved as JSON."""
        state: dict[str, Any] = json.loads(_native.loader_get_state(self._open_handle()))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from there. `set_epoch` with that same epoch keeps the position."""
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
        """Goes on from the state at `checkpoint_path`, and says whether there is one."""
        if self._follower and self._checkpoint_path and os.path.exists(self._checkpoint_path):
            with open(self._checkpoint_path, "rb") as file:
                self.load_state_dict(json.load(file))
            return True
        is_found = _native.loader_load_checkpoint(self._open_handle())
        if is_found:
            self._note_restore()
        return is_found

    def seek(self, samples_consumed: int) -> None:
        """Goes to where all ranks together have taken so many samples since epoch 0 began."""
        samples = integer("samples_consumed", samples_consumed, 0, UINT64_MAX)
        _native.loader_seek(self._open_handle(), samples)
        self._note_restore()

    def reset(self) -> None:
        """Goes back to the start of the current epoch."""
        _native.loader_reset(self._open_handle())
        self._has_set_epoch = False

    def rebalance(self, rates: Sequence[float | None]) -> list[RankReport]:
        """Takes each rank's samples a second, or None, and sets an adaptive partition's shares.

        All ranks must give the same figures at the same step, which `distributed.Coordinator` does.
        """
        rates = as_list("rates", rates)
        if len(rates) != self.world_size:
            raise ArgumentError(f"there are {len(rates)} rates for {self.world_size} ranks")
        packed = numbers("rates", [rate or 0 for rate in rates]).tobytes()
        result = _native.loader_rebalance(self._open_handle(), packed)
        health, sizes = np.frombuffer(result, np.uint32).reshape(2, -1).tolist()
        return [RankReport(rate, _HEALTH[health[r]], sizes[r]) for r, rate in enumerate(rates)]

    def stats(self) -> dict[str, Any]:
        """Counts since the loader was made, including work done ahead of delivery."""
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
        """Stops the workers. Batches already delivered stay valid."""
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
