"""Just the batches that LeRobot's DataLoader would give, once Accelerate has sharded it."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import islice
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from .._arrays import Batch
from .._errors import UnsupportedError
from .._tensors import pin
from .._torch_random import OwnGenerator
from ..torch import Loader

Ids = npt.NDArray[np.int64]


def shard(ids: Ids, batches: Any) -> Ids:
    """Ranks take whole batches in turn, and the first ids come again to fill the last round."""
    ranks, size = getattr(batches, "num_processes", 1), batches.batch_size
    if ranks == 1:
        return ids
    filler = np.resize(ids[: ranks * size], -len(ids) % (ranks * size))
    return np.concatenate([ids, filler]).reshape(-1, ranks, size)[:, batches.process_index].ravel()


def _epoch_of(sampler: Any, epoch: int) -> Ids:
    """All at once: the sampler takes microseconds for each, and there may be many millions."""
    places = torch.randperm(len(sampler), generator=sampler._epoch_generator(epoch)).numpy()
    episodes = sampler._cum_lengths.searchsorted(places, "right")
    rows: Ids = sampler._starts[episodes] + places - np.append(0, sampler._cum_lengths)[episodes]
    numbers = sampler._absolute_to_relative
    return rows if numbers is None else numbers.look_up(rows)


class _Order:
    """A rank's ids. With `start`, only the epoch's rest counts, and it lies where it would have."""

    def __init__(self, sampler: Any, batches: Any, start: int = 0) -> None:
        self._sampler, self._batches, self._start, self._epoch = sampler, batches, start, 0
        ranks, size = getattr(batches, "num_processes", 1), batches.batch_size
        self.skipped = start // (ranks * size) * size
        rest = len(sampler) - start
        self._length = self.skipped + (rest if ranks == 1 else -(-rest // (ranks * size)) * size)

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return int(self._length)

    def __iter__(self) -> Iterator[int]:
        rest = shard(_epoch_of(self._sampler, self._epoch)[self._start :], self._batches)
        return iter(np.concatenate([np.zeros(self.skipped, np.int64), rest]))


class _Workers:
    """Image transforms with the draws of a DataLoader's workers. Those take the batches in turn,
    and each has a copy of the transforms and a generator with a seed of its own."""

    def __init__(self, stock: Any, seed: int) -> None:
        self._keys, self._pins = stock.dataset._colour_keys, stock.pin_memory
        count, transform = stock.num_workers, stock.dataset.image_transforms
        self._threads = [ThreadPoolExecutor(1, "reelfeed-transforms") for _ in range(count)]
        self._own = [(copy.deepcopy(transform), OwnGenerator(seed + n)) for n in range(count)]
        self._in_the_loop = transform, nullcontext()

    def _apply(self, batch: Batch, transform: Any, draws: Any) -> Batch:
        with draws:
            images = zip(*(batch[key] for key in self._keys), strict=True)
            samples = [[transform(image) for image in own] for own in images]
        stacks = map(torch.stack, zip(*samples, strict=True))
        changed = dict(zip(self._keys, stacks, strict=True))
        return batch | (pin(changed) if self._pins else changed)

    def transform(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        count = len(self._threads)
        if not count:
            yield from (self._apply(batch, *self._in_the_loop) for batch in batches)
            return
        queue: deque[Future[Batch]] = deque()
        for number, batch in enumerate(batches):
            worker = number % count
            queue.append(self._threads[worker].submit(self._apply, batch, *self._own[worker]))
            if len(queue) > count:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()


class Training:
    """Gives an epoch at each call. It is told where it stands by the trainer's own sampler."""

    def __init__(self, sampler: Any, options: dict[str, Any]) -> None:
        self._sampler, self._options = sampler, options
        self._whole: Loader | None = None  # it lasts, and so does its frame cache
        self._workers: _Workers | None = None

    def _make(self, stock: Any, order: _Order) -> Loader:
        plain = copy.copy(stock.dataset)
        plain.image_transforms = None
        batches = stock.batch_sampler
        options = self._options | {
            "seed": self._options["seed"] + getattr(batches, "process_index", 0)
        }
        return Loader(
            plain,
            batches.batch_size,
            sampler=order,
            rank=0,
            world_size=1,
            pin_memory=stock.pin_memory,
            **options,
        )

    def _check(self, batches: Any, order: _Order, epoch: int) -> None:
        """Against the first batch of the trainer's own, after which it begins the next at 0."""
        theirs = list(next(iter(batches)))
        order.set_epoch(epoch)
        if list(islice(order, order.skipped, order.skipped + len(theirs))) != theirs:
            raise UnsupportedError(
                "this LeRobot or Accelerate orders samples in a way that reelfeed does not know; "
                "--reelfeed.shuffle=exact trains in reelfeed's own order"
            )

    def _load(self, stock: Any) -> Iterator[Batch]:
        state = self._sampler.state_dict()
        epoch, start = state["epoch"], state["start_index"]
        order = _Order(self._sampler, stock.batch_sampler, start)
        if self._whole is None:
            self._check(stock.batch_sampler, order, epoch)
        if start:
            with self._make(stock, order) as rest:
                rest.seek(epoch * len(order) + order.skipped)
                yield from rest
            return
        if self._whole is None:
            self._whole = self._make(stock, order)
        self._whole.set_epoch(epoch)
        yield from self._whole

    def __call__(self, stock: Any) -> Iterator[Batch]:
        if self._workers is None or not stock.persistent_workers:
            self._workers = _Workers(stock, draw_base_seed(stock))
        batches = self._load(stock)
        transforms = stock.dataset.image_transforms and stock.dataset._colour_keys
        return self._workers.transform(batches) if transforms else batches


def draw_base_seed(stock: Any) -> int:
    return int(torch.empty((), dtype=torch.int64).random_(generator=stock.generator).item())


def evaluate(stock: Any, options: dict[str, Any]) -> Iterator[Batch]:
    """Its memory goes back to training when it ends."""
    batches = stock.batch_sampler
    ids = shard(np.arange(len(stock.dataset)), batches)
    with Loader(
        stock.dataset,
        batches.batch_size,
        sampler=ids,
        rank=0,
        world_size=1,
        pin_memory=stock.pin_memory,
        **options,
    ) as loader:
        yield from loader
