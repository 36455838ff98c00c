"""The loader, with tensors, for training scripts."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch

from . import _loader
from ._ahead import Ahead
from ._arguments import UINT64_MAX, integer
from ._arrays import Batch
from ._data_loader import DataLoader
from ._device import OnDevice, Step, make_fence
from ._errors import ArgumentError, StateError
from ._fence import Fence
from ._launch import find_rank, guess_local_ranks
from ._sources import Hook, resolve
from ._tensors import collate, map_tensors, samples_of, to_tensors

__all__ = ["Loader"]

# A DataLoader's options for its worker processes, of which there are none here.
_IGNORED = (
    "num_workers",
    "persistent_workers",
    "prefetch_factor",
    "multiprocessing_context",
    "worker_init_fn",
    "timeout",
)


class Loader:
    """`reelfeed.Loader`, whose options it takes too, giving tensors without a copy.

    The rank and the world size are looked up at each pass, so it may be made before the process
    group is. It is no DataLoader, so Lightning and Accelerate leave its sharding alone.

    Args:
        source: Clips, a dataset, one of `reelfeed.compat`, or a Subset of those.
        process_group: The ranks that share the data. By default all.
        sampler: It is shared among the ranks, unless it has `num_replicas` and so does that itself.
        generator: In place of `seed`, its initial seed.
        on_sample: Changes each sample, which `collate_fn` then makes a batch of again.
        on_batch: Changes each batch, after that.
        hook_threads: They run the hooks ahead. By default as many as decode; with 0, `next` does.
        pin_memory: Page-locks the batches, if there is a GPU.
        device: Batches come there; to a GPU, on a side stream and one ahead.
    """

    def __init__(
        self,
        source: Any,
        batch_size: int = 1,
        *,
        process_group: Any = None,
        sampler: Any = None,
        generator: Any = None,
        on_sample: Hook | None = None,
        collate_fn: Callable[[list[Batch]], Any] | None = None,
        on_batch: Callable[[Any], Any] | None = None,
        hook_threads: int | None = None,
        pin_memory: bool = False,
        device: Any = None,
        **options: Any,
    ) -> None:
        self.dataset, self.batch_size, self.sampler = source, batch_size, sampler
        self._clips, self._adapter = resolve(source)
        self._group, self._hooks = process_group, (on_sample, collate_fn, on_batch)
        self._hook_threads = hook_threads and integer("hook_threads", hook_threads, 0, 1024)
        self._device = None if device is None else torch.device(device)
        self._pins = pin_memory or self._is_for_gpu
        self._options = {name: value for name, value in options.items() if name not in _IGNORED}
        if generator is not None:
            self._options.setdefault("seed", generator.initial_seed() & UINT64_MAX)
        self._state: Mapping[str, Any] | None = None  # where the engine's own is ahead
        self._epoch: int | None = None
        self._forget()
        self._check_options()

    def _forget(self) -> None:
        self._inner: _loader.Loader | None = None
        self._place: tuple[int, int] | None = None
        self._pid, self._has_begun, self._is_closed = os.getpid(), False, False
        self._fence: Fence | None = None
        self._ahead: weakref.ref[Ahead[Step]] | None = None
        self._passes = 0

    @property
    def _is_for_gpu(self) -> bool:
        return self._device is not None and self._device.type == "cuda"

    def _make(self, place: tuple[int, int], **more: Any) -> _loader.Loader:
        options = {"rank": place[0], "world_size": place[1], "local_ranks": guess_local_ranks()}
        options |= self._options | more
        return _loader.Loader(self._clips, self.batch_size, sampler=self.sampler, **options)  # type: ignore[arg-type]

    def _check_options(self) -> None:
        """Now and not at the first batch, but with no threads and no GPU: it may yet fork."""
        self._make(self._find_place(), threads=0).close()

    def _find_place(self) -> tuple[int, int]:
        return (0, 1) if hasattr(self.sampler, "num_replicas") else find_rank(self._group)

    def _check_process(self) -> None:
        if self._is_closed:
            raise StateError("the loader is closed")
        if self._pid != os.getpid():
            if self._has_begun:
                raise StateError("this loader was running before a fork; make a new one here")
            self._forget()

    def _engine(self) -> _loader.Loader:
        """Until the first pass, it is made anew whenever this process's place has changed."""
        self._check_process()
        if self._inner and (self._has_begun or self._place == self._find_place()):
            return self._inner
        self._place = self._find_place()
        self._inner = self._make(self._place)
        self._restore(self._inner)
        return self._inner

    def _restore(self, inner: _loader.Loader) -> None:
        if self._state is not None:
            inner.load_state_dict(self._state)
        if self._epoch is not None:
            inner.set_epoch(self._epoch)

    def _begin(self) -> _loader.Loader:
        """Pinning waits for the first pass, by which time the rank has chosen its GPU."""
        inner = self._engine()
        if self._pins and not self._has_begun and torch.cuda.is_available():
            index = self._device.index if self._device is not None else None
            index = torch.cuda.current_device() if index is None else index
            inner = self._inner = self._make(self._find_place(), pin_memory=True, cuda_device=index)
            self._restore(inner)
            self._fence = make_fence(index)
            weakref.finalize(self, self._fence.close).atexit = False
        self._has_begun = True
        return inner

    def _stop(self) -> None:
        self._passes += 1
        if ahead := self._ahead and self._ahead():
            ahead.close()

    def _work(self) -> Callable[[Step], Step] | None:
        on_sample, collate_fn, on_batch = self._hooks
        adapter = self._adapter
        first, second = (
            (None, None) if adapter is None else (adapter._batch_hook(), adapter._sample_hook())
        )
        per_sample = [hook for hook in (second, on_sample) if hook]
        stages: list[Callable[[Any], Any]] = [first] if first else []
        if per_sample or collate_fn:
            stages += [partial(_each, per_sample), collate_fn or collate]
        stages += [on_batch] if on_batch else []
        if stages and self._fence:
            stages.append(partial(map_tensors, change=torch.Tensor.pin_memory))
        if self._device is not None and not self._is_for_gpu:
            stages.append(
                partial(map_tensors, change=partial(torch.Tensor.to, device=self._device))
            )
        return partial(_run, stages) if stages else None

    def _steps(self) -> Iterator[Step]:
        inner = self._begin()
        self._stop()
        work = self._work()
        threads = inner.stats()["threads"] if self._hook_threads is None else self._hook_threads
        is_ahead = self._is_for_gpu or bool(work and threads)
        if is_ahead and self._options.get("checkpoint_path"):
            raise ArgumentError("with hooks or a GPU, save state_dict(): checkpoint_path is ahead")
        batches = iter(inner)
        self._state, self._epoch = inner.state_dict() if is_ahead else None, None
        steps: Iterator[Step] = map(partial(_step, inner, self._fence, is_ahead), batches)
        if work and threads:
            steps = Ahead(steps, work, threads)
            self._ahead = weakref.ref(steps)
        elif work:
            steps = map(work, steps)
        if self._is_for_gpu:
            if not self._fence:
                raise ArgumentError(f"there is no GPU for the device {self._device}")
            steps = OnDevice(steps, self._device, self._fence)
        return steps

    def __iter__(self) -> Iterator[Any]:
        """The pass begins at its first batch: frameworks make iterators that they never use."""
        self._check_process()
        return _Pass(self)

    def __len__(self) -> int:
        return len(self._engine())

    @property
    def rank(self) -> int:
        return self._engine().rank

    @property
    def world_size(self) -> int:
        return self._engine().world_size

    def set_epoch(self, epoch: int) -> None:
        self._engine().set_epoch(epoch)
        self._epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        inner = self._engine()
        return inner.state_dict() if self._state is None else dict(self._state)

    def _move(self, move: Callable[[_loader.Loader], Any]) -> Any:
        inner = self._engine()
        self._stop()
        result = move(inner)
        self._state, self._epoch = inner.state_dict(), None
        return result

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._move(lambda inner: inner.load_state_dict(state))

    def load_checkpoint(self) -> bool:
        return bool(self._move(_loader.Loader.load_checkpoint))

    def seek(self, samples_consumed: int) -> None:
        self._move(lambda inner: inner.seek(samples_consumed))

    def rebalance(self, rates: Sequence[float | None]) -> list[_loader.RankReport]:
        inner = self._engine()
        reports = inner.rebalance(rates)
        if self._state is not None:
            self._state = {**self._state, "next_shares": inner.state_dict()["next_shares"]}
        return reports

    def as_data_loader(self) -> DataLoader:
        """For code that insists on the type. Not for Accelerate, which would shard it again."""
        return DataLoader(self)

    def stats(self) -> dict[str, Any]:
        return self._engine().stats()

    def close(self) -> None:
        if self._pid == os.getpid():
            self._stop()
            if self._fence:
                self._fence.close()
            if self._inner:
                self._inner.close()
        self._is_closed = True

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        state = self.state_dict() if self._has_begun else self._state
        return vars(self) | {"_state": state} | dict.fromkeys(["_inner", "_fence", "_ahead"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


def _step(inner: _loader.Loader, fence: Fence | None, with_state: bool, batch: Batch) -> Step:
    return to_tensors(batch, fence), inner.state_dict() if with_state else None


def _each(hooks: list[Hook], batch: Batch) -> list[Batch]:
    samples = samples_of(batch)
    for hook in hooks:
        samples = [hook(sample) for sample in samples]
    return samples


def _run(stages: list[Callable[[Any], Any]], step: Step) -> Step:
    batch, state = step
    try:
        for stage in stages:
            batch = stage(batch)
    except StopIteration as error:  # which would end the epoch without a word
        raise RuntimeError("a hook raised StopIteration") from error
    return batch, state


class _Pass:
    def __init__(self, loader: Loader) -> None:
        self._loader, self._number = loader, -1
        self._steps: Iterator[Step] | None = None
        self._has_ended = False

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> Any:
        loader = self._loader
        if self._has_ended:
            raise StopIteration
        loader._check_process()
        if self._steps is None:
            self._steps, self._number = loader._steps(), loader._passes
        if self._number != loader._passes:
            raise StateError("a newer pass over this loader has begun, or it was restored")
        if loader._fence:
            loader._fence.release_ended()
        try:
            batch, loader._state = next(self._steps)
        except StopIteration:
            self._has_ended, self._steps = True, None
            raise
        return batch
