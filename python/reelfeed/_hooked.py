"""The plain loader with hooks on threads, for fronts that have no torch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._ahead import Batches, BatchesAhead, Flow, HookThreads
from ._arguments import integer
from ._arrays import Batch, samples_of
from ._draws import Draws
from ._errors import ArgumentError, StateError
from ._hooks import Failure, Stage, Timing, for_each
from ._loader import Loader


def stack(samples: Sequence[Any]) -> Any:
    """Through dicts and tuples. Texts, nulls and values of several shapes become lists."""
    first = samples[0]
    if isinstance(first, Mapping):
        return {key: stack([sample[key] for sample in samples]) for key in first}
    if type(first) is tuple:
        return tuple(map(stack, zip(*samples, strict=True)))
    if any(sample is None or isinstance(sample, str | bytes) for sample in samples):
        return list(samples)
    arrays = [np.asarray(sample) for sample in samples]
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else arrays


def stages_of(
    on_sample: Callable[[Batch], Any] | None,
    collate_fn: Callable[[list[Any]], Any] | None,
    on_batch: Callable[[Any], Any] | None,
) -> list[Stage]:
    hooks = {"on_sample": on_sample, "collate_fn": collate_fn, "on_batch": on_batch}
    for name, hook in hooks.items():
        if hook is not None and not callable(hook):
            raise ArgumentError(f"{name} must be a function, not {type(hook).__name__}")
    stages: list[tuple[str, Any]] = [
        ("Splitting batches for the hooks", (on_sample or collate_fn) and samples_of),
        ("The hook on_sample", on_sample and for_each(on_sample)),
        ("The hook collate_fn", collate_fn),
        ("Collating after the hooks", on_sample and not collate_fn and stack),
        ("The hook on_batch", on_batch),
    ]
    return [Stage(name, change) for name, change in stages if callable(change)]


class HookedLoader(Loader):
    def __init__(
        self,
        source: Any,
        batch_size: int,
        stages: Sequence[Stage],
        hook_threads: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(source, batch_size, **options)
        self._stages, self._timing = stages, Timing()
        self._flow: Flow | None = None
        count = self.stats()["threads"] if hook_threads is None else hook_threads
        self._threads = HookThreads(integer("hook_threads", count, 0, 1024), hook_threads is None)

    def _stop(self) -> None:
        if self._flow:
            self._flow.close()
        self._flow = None

    def _start_flow(self) -> Flow:
        arguments = (self, dict, self._stages, self._timing, 0)
        threads = self._threads
        source = (
            BatchesAhead(threads, Draws(), *arguments) if threads.count else Batches(*arguments)
        )
        self._flow = Flow(self, source, source)
        return self._flow

    def __iter__(self) -> Iterator[Any]:
        self._stop()
        super().__iter__()
        return _Pass(self)

    def _note_restore(self) -> None:
        self._stop()
        super()._note_restore()

    def reset(self) -> None:
        super().reset()
        self._stop()

    def stats(self) -> dict[str, Any]:
        return self._timing.amend(super().stats())

    def close(self) -> None:
        if self._handle is not None:
            self._stop()
            self._threads.close()
        super().close()


class _Pass:
    def __init__(self, loader: HookedLoader) -> None:
        self._loader, self._number, self._has_ended = loader, loader._passes, False

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> Any:
        loader = self._loader
        if self._has_ended:
            raise StopIteration
        if self._number != loader._passes:
            raise StateError("a newer pass over this loader has begun")
        loader._open_handle()
        try:
            batch = (loader._flow or loader._start_flow()).deliver()
        except StopIteration:
            self._has_ended = True
            raise
        except BaseException:  # Ctrl-C can come anywhere, so go back to what is sure
            loader._stop()
            raise
        if isinstance(batch, Failure):
            raise batch.error
        return batch
