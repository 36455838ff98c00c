"""The loader, with tensors, for training scripts."""

from __future__ import annotations

import inspect
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from types import SimpleNamespace
from typing import Any

import torch

from . import _loader, _native
from ._ahead import Batches, BatchesAhead, Flow, HookThreads
from ._arguments import UINT64_MAX, Path, integer
from ._arrays import Batch, samples_of
from ._clips import Clips
from ._data_loader import DataLoader, EpochSetter
from ._device import OnDevice, make_fence
from ._errors import ArgumentError, StateError, TimedOutError
from ._fence import Fence
from ._frame_cache import FrameCache
from ._hints import checks_keywords
from ._hooks import Failure, Stage, Timing, for_each
from ._launch import Place, complete_place, find_place
from ._order import Partition, Shuffle
from ._sampler import is_sharded
from ._sources import Adapter, Hook, resolve
from ._tensors import collate, map_tensors, pin, to_tensors
from ._torch_random import TorchDraws
from ._transforms import Transforms

__all__ = ["Loader"]

# The plain loader's options, but for those that depend on the process.
_PASSED_ON = inspect.signature(_loader.Loader).parameters.keys() - {
    "source",
    "batch_size",
    "rank",
    "world_size",
    "local_ranks",
    "pin_memory",
    "cuda_device",
}


class Loader:
    """A `reelfeed.Loader` that delivers tensors without a copy, in place of a torch DataLoader.

    It has the options and methods of `reelfeed.Loader`, and those listed here are new or differ.
    The rank and the world size are looked up at each pass, so it may be made before the process
    group is. It is not a subclass of DataLoader, so Lightning and Accelerate leave its sharding
    alone.

    It accepts a DataLoader's `num_workers`, `persistent_workers`, `prefetch_factor`,
    `multiprocessing_context`, `worker_init_fn`, `pin_memory_device` and `in_order`. They have no
    effect, since there are no worker processes and batches always come in order. A `batch_sampler`
    is refused.

    Args:
        source: `Clips`, a `Dataset`, a drop-in dataset of `reelfeed.compat`, or a torch `Subset` of
            one of those.
        sampler: An iterable of clip indexes, in place of a shuffle. The ranks share its indexes,
            unless it has `num_replicas` and so divides them itself.
        generator: A `torch.Generator` whose initial seed is used if no `seed` is given.
        rank: This process's rank. The default comes from the process group, or else the launcher.
        world_size: The number of ranks. The default is found in the same way.
        process_group: The group of ranks that share the clips. The default is all ranks.
        on_sample: A function that takes a sample and returns the changed one.
        collate_fn: A function that makes a batch of a list of samples.
        on_batch: A function that takes a batch, after the other hooks, and returns the changed one.
        hook_threads: The number of threads that run those three hooks ahead. The default is as many
            as decode, unless the hooks use a global random generator. With 0, `next` runs them.
        pin_memory: If true and there is a GPU, the batches are in page-locked memory.
        cuda_device: The GPU whose CUDA context locks the pages. The default is `device`, or else
            the current GPU.
        device: The device that batches are delivered on. They are copied to a GPU on a side stream,
            one batch ahead.
        timeout: The number of seconds after which a waiting `next` raises `TimedOutError`. With 0
            it waits without limit.

    Example:
        >>> from reelfeed.torch import Loader
        >>> clips = rf.from_arrays({"state": np.zeros((20, 7), np.float32)}).clips(num_steps=3)
        >>> with Loader(clips, batch_size=8) as loader:
        ...     batch = next(iter(loader))
        >>> batch["state"].shape, batch["state"].dtype
        (torch.Size([8, 3, 7]), torch.float32)
    """

    dataset: Any
    _clips: Clips
    batch_size: int
    _adapter: Adapter | None
    _hooks: dict[str, Any]
    _given_place: tuple[int | None, int | None]
    _local_ranks: int | None
    _hook_threads: int | None
    _cuda_device: int | None
    _timeout: float
    _device: Any
    _group: Any
    _pins: bool

    @checks_keywords
    def __init__(
        self,
        source: Any,
        batch_size: int = 1,
        *,
        shuffle: Shuffle | None = True,
        sampler: Any = None,
        seed: int | None = None,
        generator: Any = None,
        rank: int | None = None,
        world_size: int | None = None,
        process_group: Any = None,
        partition: Partition = "round_robin",
        even: bool = True,
        drop_last: bool = False,
        endless: bool = False,
        follow: bool = False,
        checkpoint_path: Path | None = None,
        checkpoint_interval: int = 1000,
        transforms: Mapping[str, Transforms] | None = None,
        on_error: str | _loader.Skip = "raise",
        with_ids: bool = False,
        threads: int | None = None,
        prefetch: int | None = None,
        memory: int | str | None = None,
        frame_cache: FrameCache = None,
        local_ranks: int | None = None,
        on_sample: Hook | None = None,
        collate_fn: Callable[[list[Batch]], Any] | None = None,
        on_batch: Callable[[Any], Any] | None = None,
        hook_threads: int | None = None,
        pin_memory: bool = False,
        cuda_device: int | None = None,
        device: Any = None,
        timeout: float = 0,
        num_workers: int = 0,
        persistent_workers: bool = False,
        prefetch_factor: int | None = None,
        multiprocessing_context: Any = None,
        worker_init_fn: Callable[[int], None] | None = None,
        pin_memory_device: str = "",
        in_order: bool = True,
        batch_sampler: None = None,
    ) -> None:
        if batch_sampler is not None:
            raise ArgumentError("in place of a batch_sampler, give its sampler and a batch_size")
        if not isinstance(timeout or 0, Real) or (timeout or 0) < 0:
            raise ArgumentError(f"timeout must be seconds from 0 up, not {timeout!r}")
        self._hooks = {"on_sample": on_sample, "collate_fn": collate_fn, "on_batch": on_batch}
        for name, hook in self._hooks.items():
            if hook is not None and not callable(hook):
                raise ArgumentError(f"{name} must be a function, not {type(hook).__name__}")
        if generator is not None and not isinstance(generator, torch.Generator):
            raise ArgumentError(f"generator must be a torch.Generator, not {generator!r}")
        if seed is None:
            seed = 0 if generator is None else generator.initial_seed() & UINT64_MAX
        self.dataset, self.batch_size, self.drop_last = source, batch_size, drop_last
        self._clips, self._adapter = resolve(source)
        self._given_place, self._group = (rank, world_size), process_group
        self._local_ranks, self._cuda_device, self._timeout = local_ranks, cuda_device, timeout
        self._hook_threads = hook_threads and integer("hook_threads", hook_threads, 0, 1024)
        self._device = None if device is None else torch.device(device)
        self._pins = pin_memory or self._is_for_gpu
        given = locals() | {"shuffle": False if shuffle is None else shuffle}
        self._options: dict[str, Any] = {name: given[name] for name in _PASSED_ON}
        # Where the next pass begins, for an engine that has to be made anew.
        self._state: Mapping[str, Any] | None = None
        self._epoch: int | None = None
        self._forget()
        # Now and not at the first batch, but with no threads and no GPU: it may yet fork.
        self._make(self._find_place(), threads=0).close()

    def _forget(self) -> None:
        """All that belongs to one process."""
        self._inner: _loader.Loader | None = None
        self._pid, self._has_begun, self._is_closed = os.getpid(), False, False
        self._fence: Fence | None = None
        self._threads: HookThreads | None = None
        self._flow: Flow | None = None
        self._timing = Timing()
        self._passes = 0

    @property
    def clips(self) -> Clips:
        """The clips that are loaded. With `follow`, those that the latest batch came from."""
        return self._clips if self._inner is None else self._inner.clips

    @property
    def sampler(self) -> Any:
        """The sampler that was given, or else a stand-in that has only `set_epoch`."""
        given = self._options["sampler"]
        return EpochSetter(self) if given is None else given

    @property
    def batch_sampler(self) -> Any:
        """A stand-in through which Lightning sets the epoch, whatever the sampler is."""
        return SimpleNamespace(sampler=EpochSetter(self))

    @property
    def _is_for_gpu(self) -> bool:
        return self._device is not None and self._device.type == "cuda"

    def _find_place(self) -> Place:
        found = (0, 1) if is_sharded(self._options["sampler"]) else find_place(self._group)
        return complete_place(*self._given_place, found)

    def _count_local_ranks(self) -> int | None:
        """Unless the launcher says, there is one for each GPU, or all are here."""
        if self._local_ranks is not None or _native.launcher_local_ranks():
            return self._local_ranks
        ranks = find_place()[1]
        return ranks if ranks == 1 else min(ranks, torch.cuda.device_count() or ranks)

    def _make(self, place: Place, **more: Any) -> _loader.Loader:
        options: dict[str, Any] = self._options | {"local_ranks": self._count_local_ranks()} | more
        return _loader.Loader(
            self._clips, self.batch_size, rank=place[0], world_size=place[1], **options
        )

    def _check_process(self) -> None:
        if self._is_closed:
            raise StateError("the loader is closed")
        if self._pid != os.getpid():
            if self._has_begun:
                raise StateError("this loader was running before a fork; make a new one here")
            self._forget()

    def _engine(self) -> _loader.Loader:
        """It is made anew when this process's place has changed, but for a group's end."""
        self._check_process()
        inner, place = self._inner, self._find_place()
        if inner is None:
            return self._replace_engine(place)
        if place == (inner.rank, inner.world_size) or (self._has_begun and place[1] == 1):
            return inner
        if self._has_begun and self._state is None and self._epoch is None:
            self._epoch = int(inner.state_dict()["epoch"]) + 1
        self._passes += 1
        self._has_begun = False
        return self._replace_engine(place)

    def _replace_engine(self, place: Place, **more: Any) -> _loader.Loader:
        self._stop()
        inner = self._make(place, **more)
        if self._state is not None:
            inner.load_state_dict(self._state)
        if self._epoch is not None:
            inner.set_epoch(self._epoch)
        inner._follows_loop = self._inner is None or self._inner._follows_loop
        self._inner = inner
        return inner

    def _begin(self) -> _loader.Loader:
        """Pinning waits for the first pass, by which time the rank has chosen its GPU."""
        inner = self._engine()
        if self._pins and not self._has_begun and torch.cuda.is_available():
            index = self._cuda_device
            if index is None and self._device is not None:
                index = self._device.index
            index = torch.cuda.current_device() if index is None else index
            inner = self._replace_engine(self._find_place(), pin_memory=True, cuda_device=index)
            self._fence = make_fence(index)
            weakref.finalize(self, self._fence.close).atexit = False
        if self._is_for_gpu and not self._fence:
            raise ArgumentError(f"there is no GPU for the device {self._device}")
        self._stop()
        iter(inner)
        self._passes += 1
        self._has_begun, self._epoch = True, None
        return inner

    def _stop(self) -> None:
        if self._flow:
            self._flow.close()
        self._flow = None

    def _stages(self) -> list[Stage]:
        on_sample, collate_fn, on_batch = self._hooks.values()
        transforms = self._options["transforms"] or {}
        convert = self._adapter._batch_hook(transforms) if self._adapter is not None else None
        transform = self._adapter._sample_hook() if self._adapter is not None else None
        own_collate = collate if self._adapter is None else self._adapter._collate
        by_sample = transform or on_sample or collate_fn
        to_device = partial(map_tensors, change=partial(torch.Tensor.to, device=self._device))
        is_hooked = convert or by_sample or on_batch
        stages: list[tuple[str, Any]] = [
            ("Converting for the drop-in dataset", convert),
            ("Splitting batches for the hooks", by_sample and samples_of),
            ("The dataset's transform, a hook,", transform and for_each(transform)),
            ("The hook on_sample", on_sample and for_each(on_sample)),
            ("The hook collate_fn", collate_fn),
            ("Collating after the hooks", by_sample and not collate_fn and own_collate),
            ("The hook on_batch", on_batch),
            ("Pinning after the hooks", is_hooked and self._fence and pin),
            ("Copying to the device", self._device and not self._is_for_gpu and to_device),
        ]
        return [Stage(name, change) for name, change in stages if callable(change)]

    def _start_flow(self, inner: _loader.Loader) -> Flow:
        stages = self._stages()
        count = inner.stats()["threads"] if self._hook_threads is None else self._hook_threads
        arguments = (
            inner,
            partial(to_tensors, fence=self._fence),
            stages,
            self._timing,
            self._timeout,
        )
        if stages and count:
            self._threads = self._threads or HookThreads(count, self._hook_threads is None)
            source: Batches = BatchesAhead(self._threads, TorchDraws(), *arguments)
        else:
            source = Batches(*arguments)
        batches: Iterator[Any] = source
        if self._is_for_gpu and self._fence:
            batches = OnDevice(source, self._device, self._fence)
        self._flow, self._state = Flow(inner, source, batches), None
        return self._flow

    def __iter__(self) -> Iterator[Any]:
        """The pass begins at its first batch: frameworks make iterators that they never use."""
        self._check_process()
        return _Pass(self)

    def __len__(self) -> int:
        return len(self._engine())

    @property
    def rank(self) -> int:
        """This process's rank, as it was given or is found now."""
        return self._engine().rank

    @property
    def world_size(self) -> int:
        """The number of ranks that share the clips, as it was given or is found now."""
        return self._engine().world_size

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next pass. Without this, each pass takes the next epoch."""
        self._engine().set_epoch(epoch)
        self._epoch = epoch

    def _follow_loop(self, epoch: int) -> None:
        if self._engine()._follow_loop(epoch):
            self._epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last delivered batch, as a small dict that fits JSON."""
        return self._engine().state_dict()

    def _note_move(self) -> None:
        """The engine has a new position, and has forgotten what was taken ahead."""
        self._stop()
        self._state, self._epoch = self.state_dict(), None

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from a `state` that `state_dict` returned."""
        self._engine().load_state_dict(state)
        self._note_move()

    def load_checkpoint(self) -> bool:
        """Resumes from the state saved at `checkpoint_path`, and returns whether there was one."""
        is_found = self._engine().load_checkpoint()
        if is_found:
            self._note_move()
        return is_found

    def seek(self, samples_consumed: int) -> None:
        """Moves to where all ranks together have taken `samples_consumed` samples since epoch 0."""
        self._engine().seek(samples_consumed)
        self._note_move()

    def reset(self) -> None:
        """Goes back to the start of the current epoch."""
        self._engine().reset()
        self._note_move()

    def rebalance(self, rates: Sequence[float | None]) -> list[_loader.RankReport]:
        """Takes each rank's samples per second, and does what `reelfeed.Loader.rebalance` does."""
        reports = self._engine().rebalance(rates)
        if self._state is not None:
            self._state = {**self._state, "next_shares": self.state_dict()["next_shares"]}
        return reports

    def as_data_loader(self) -> DataLoader:
        """Returns this loader wrapped in a torch DataLoader, for code that insists on that type.

        Do not give the result to Accelerate, which would shard it a second time.
        """
        return DataLoader(self)

    def stats(self) -> dict[str, Any]:
        """Returns the counters of `reelfeed.Loader.stats`, and the wait for the hooks."""
        return self._timing.amend(self._engine().stats())

    def close(self) -> None:
        """Stops the worker threads. Batches that have been delivered stay valid."""
        if self._pid == os.getpid():
            self._stop()
            for part in (self._threads, self._fence, self._inner):
                if part is not None:
                    part.close()
        self._is_closed = True

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        state = self.state_dict() if self._has_begun else self._state
        of_this_process = ["_inner", "_fence", "_threads", "_flow", "_timing"]
        return vars(self) | {"_state": state} | dict.fromkeys(of_this_process)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


class _Pass:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._number: int | None = None
        self._has_ended = False

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> Any:
        loader = self._loader
        if self._has_ended:
            raise StopIteration
        loader._check_process()
        if self._number is None:
            self._engine = loader._begin()
            self._number = loader._passes
        if self._number != loader._passes:
            raise StateError("a newer pass over this loader has begun")
        flow = loader._flow or loader._start_flow(self._engine)
        if loader._fence:
            loader._fence.release_ended()
        try:
            batch = flow.deliver()
        except StopIteration:
            self._has_ended = True
            raise
        except TimedOutError:
            raise
        except BaseException:  # Ctrl-C can come anywhere, so go back to what is sure
            loader._stop()
            raise
        if isinstance(batch, Failure):
            raise batch.error
        return batch
