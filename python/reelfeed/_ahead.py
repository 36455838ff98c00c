"""Runs Python hooks on threads, ahead of the consumer, and keeps the batches' order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Ahead(Generic[Item]):
    """An error comes at its item's place, and the items after it still come."""

    def __init__(self, items: Iterator[Item], work: Callable[[Item], Item], threads: int) -> None:
        self._items, self._work, self._depth = items, work, threads + 1
        self._fetcher = ThreadPoolExecutor(1, "reelfeed-fetch")
        self._workers = ThreadPoolExecutor(threads, "reelfeed-hook")
        self._queue: deque[Future[Item]] = deque()

    def _fill(self) -> None:
        work = self._work  # and not self, which would keep an abandoned pass alive
        while len(self._queue) < self._depth:
            fetched = self._fetcher.submit(self._items.__next__)
            self._queue.append(self._workers.submit(_after, fetched, work))

    def __iter__(self) -> Ahead[Item]:
        return self

    def __next__(self) -> Item:
        self._fill()
        wait([self._queue[0]])  # Ctrl-C here loses nothing
        done = self._queue.popleft()
        if done.exception() is None:
            self._fill()
        return done.result()

    def close(self) -> None:
        """Returns once nothing is using the items any more."""
        self._fetcher.shutdown(cancel_futures=True)
        self._workers.shutdown(cancel_futures=True)
        self._queue.clear()


def _after(fetched: Future[Item], work: Callable[[Item], Item]) -> Item:
    return work(fetched.result())
