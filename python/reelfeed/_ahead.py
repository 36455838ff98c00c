"""Takes batches from the engine ahead of the consumer, and has their hooks run on threads.

Only the consumer's thread calls the engine, so nothing that is left of an abandoned pass can take
a later one's batches.
"""

from __future__ import annotations

import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from queue import Empty, SimpleQueue
from typing import Any

from . import _hooks
from ._arrays import Batch
from ._draws import Draws
from ._errors import TimedOutError
from ._loader import Loader

# How long a wait for the engine may keep Ctrl-C waiting.
_WAIT_MS = 50
# How often the engine is asked for more while a hook is waited for.
_POLL_SECONDS = 0.002
_CLOSING_SECONDS = 1


_Errand = tuple[Future[Any], tuple[Any, ...]]


def _run_hooks(errands: SimpleQueue[_Errand | None]) -> None:
    while errand := errands.get():
        future, arguments = errand
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(_hooks.run(*arguments))
            except BaseException as error:
                future.set_exception(error)
        del errand, future, arguments  # or an idle thread would hold a batch


def _end(threads: list[threading.Thread], errands: SimpleQueue[_Errand | None]) -> None:
    with suppress(Empty):
        while True:
            if errand := errands.get_nowait():
                errand[0].cancel()
    for _ in threads:
        errands.put(None)
    deadline = time.monotonic() + _CLOSING_SECONDS
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(deadline - time.monotonic(), 0))


class HookThreads:
    """They last from pass to pass, so that no more hooks ever run at once than were asked for.

    A `ThreadPoolExecutor` would keep the program from ending for as long as a hook hangs.
    """

    def __init__(self, count: int, may_take_turns: bool) -> None:
        self.count, self.may_take_turns = count, may_take_turns
        self._errands: SimpleQueue[_Errand | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._end = weakref.finalize(self, _end, self._threads, self._errands)

    def submit(self, *arguments: Any) -> Future[Any]:
        if len(self._threads) < self.count:
            name = f"reelfeed-hook_{len(self._threads)}"
            thread = threading.Thread(None, _run_hooks, name, [self._errands], daemon=True)
            thread.start()
            self._threads.append(thread)
        future: Future[Any] = Future()
        self._errands.put((future, arguments))
        return future

    def close(self) -> None:
        """A hook that hangs is left behind."""
        self._end()


class Batches:
    """Those of one epoch, with their hooks run in `next`. The caller confirms each that it uses.

    After its end it can be called again, for the next epoch of an endless pass.
    """

    def __init__(
        self,
        engine: Loader,
        convert: Callable[[Batch], Batch],
        stages: Sequence[_hooks.Stage],
        timing: _hooks.Timing,
        timeout: float,
    ) -> None:
        self._engine, self._convert, self._stages = engine, convert, stages
        self._timing, self._timeout = timing, timeout

    def __iter__(self) -> Batches:
        return self

    def _deadline(self) -> float:
        return time.monotonic() + self._timeout if self._timeout else math.inf

    def _check(self, deadline: float, awaited: str) -> None:
        if time.monotonic() > deadline:
            raise TimedOutError(f"the loader timed out after {self._timeout} seconds of {awaited}")

    def _take(self, timeout_ms: int) -> tuple[Batch, int] | None:
        taken = self._engine._next_ahead(timeout_ms)
        if taken is None:
            raise StopIteration
        return (self._convert(taken[0]), taken[1]) if taken else None

    def _wait_for_engine(self, deadline: float) -> tuple[Batch, int]:
        while not (taken := self._take(_WAIT_MS)):
            self._check(deadline, "waiting for data")
        return taken

    def __next__(self) -> Any:
        if not self._stages:
            return self._wait_for_engine(self._deadline())[0]
        self._timing.now()
        batch, _ = self._wait_for_engine(self._deadline())
        began = self._timing.now()
        batch = _hooks.run(self._stages, self._timing, batch, nullcontext())
        self._timing.add_wait(began)
        self._timing.add_batch(was_ready=False)
        return batch

    def close(self) -> None:
        pass


class BatchesAhead(Batches):
    """With their hooks on threads. An error, or the end, comes at its place in the order.

    The first batch's hooks run alone, while the consumer waits. If they turn out to use a global
    random generator, so do all the rest, which is the only way for such a run to repeat.
    """

    def __init__(self, threads: HookThreads, draws: Draws, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._threads, self._draws = threads, draws
        self._queue: deque[Future[Any]] = deque()
        self._end: Exception | None = None
        self._probe: Any = None
        self._overlaps = not threads.may_take_turns

    def _submit(self, batch: Batch, batch_seed: int) -> None:
        draws: AbstractContextManager[Any] = nullcontext()
        if self._overlaps:
            draws = self._draws.overlapping(batch_seed)
        elif not (self._probe and self._probe.uses_globals):
            draws = self._probe = self._draws.probing(batch_seed)
        self._queue.append(self._threads.submit(self._stages, self._timing, batch, draws))

    def _has_room(self) -> bool:
        return self._overlaps and not self._end and len(self._queue) <= self._threads.count

    def _fill(self) -> None:
        try:
            while self._has_room() and (taken := self._take(0)):
                self._submit(*taken)
        except Exception as error:
            self._end = error

    def __next__(self) -> Any:
        deadline = self._deadline()
        self._timing.now()
        if not self._queue and self._end:
            end, self._end = self._end, None
            raise end
        was_ready = bool(self._queue) and self._queue[0].done()
        if not self._queue:
            self._submit(*self._wait_for_engine(deadline))
        while not self._queue[0].done():
            self._fill()
            self._check(deadline, "waiting for a hook")
            began = self._timing.now()
            wait([self._queue[0]], _POLL_SECONDS if self._has_room() else _WAIT_MS / 1000)
            self._timing.add_wait(began)
        batch = self._queue.popleft().result()
        self._timing.add_batch(was_ready)
        if self._probe and not self._probe.uses_globals:
            self._overlaps |= not isinstance(batch, _hooks.Failure)
        self._fill()
        return batch

    def close(self) -> None:
        while self._queue:
            self._queue.pop().cancel()


class Flow:
    """Delivers the batches that come from one position on, and tells the engine of each."""

    def __init__(self, engine: Loader, source: Batches, batches: Iterator[Any]) -> None:
        self._engine, self._source, self._batches = engine, source, batches
        self._has_failed = False

    def deliver(self) -> Any:
        """A batch whose hook has failed is passed over only once the loop asks for another."""
        if self._has_failed:
            self._engine._confirm()
            self._has_failed = False
        try:
            batch = next(self._batches)
        except StopIteration:
            if not self._engine._goes_on():
                raise
            batch = next(self._batches)
        self._has_failed = isinstance(batch, _hooks.Failure)
        if not self._has_failed:
            self._engine._confirm()
        return batch

    def close(self) -> None:
        self._source.close()
        self._engine._rewind()
