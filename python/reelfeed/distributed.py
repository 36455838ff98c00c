"""Gathers the ranks' rates and health over torch.distributed, and agrees on adaptive shares."""

from __future__ import annotations

import importlib
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._loader import Loader, RankReport

__all__ = ["Coordinator"]

_POLL_SECONDS = 0.02


def _default_store() -> Any:
    """With a prefix of its own, since a store can outlive a restart of the ranks."""
    dist = importlib.import_module("torch.distributed")
    prefix = [f"reelfeed/{uuid.uuid4()}"]
    dist.broadcast_object_list(prefix)
    return dist.PrefixStore(prefix[0], dist.distributed_c10d._get_default_store())


class Coordinator:
    """Gathers the ranks' speeds, finds slow and silent ranks, and rebalances their batches.

    Make one on every rank, at the same point in the program, after `init_process_group`. The rates
    go through the process group's store and not through a collective, so a silent rank is reported
    and holds nobody up for longer than `timeout`.

    Args:
        loader: This rank's loader. Its batch size changes only with an `Adaptive` partition.
        timeout: The number of seconds to wait for the other ranks' rates.
        store: A store of `torch.distributed` to exchange them through. The default is that of the
            default process group.

    Example:
        >>> from torch.distributed import HashStore
        >>> from reelfeed.distributed import Coordinator
        >>> loader = rf.Loader(rf.from_arrays({"x": np.arange(64)}), 8, partition="adaptive")
        >>> coordinator = Coordinator(loader, store=HashStore())  # one rank, with no process group
        >>> for batch in loader:
        ...     with coordinator.working():
        ...         loss = batch["x"].mean()
        >>> [(report.health, report.batch_size) for report in coordinator.rebalance()]
        [('healthy', 8)]
    """

    def __init__(self, loader: Loader, timeout: float = 60, store: Any = None) -> None:
        self._loader, self._timeout = loader, timeout
        self._store = _default_store() if store is None else store
        self._round = 0
        self._restart_clock()

    def _restart_clock(self) -> None:
        self._before, self._began, self._worked = self._loader.stats(), time.perf_counter(), 0.0

    @contextmanager
    def working(self) -> Iterator[None]:
        """Times the part of a training step that this rank does alone, as a `with` block.

        Ranks that wait for each other all seem equally fast. So if this is used, a rank's rate
        counts only the time inside the block and the time spent waiting for the loader.
        """
        began = time.perf_counter()
        try:
            yield
        finally:
            self._worked += time.perf_counter() - began

    def _rate(self) -> float:
        now = self._loader.stats()
        waited = now["wait_seconds"] - self._before["wait_seconds"]
        seconds = self._worked + waited if self._worked else time.perf_counter() - self._began
        return float((now["samples"] - self._before["samples"]) / seconds)

    def rebalance(self) -> list[RankReport]:
        """Exchanges the rates since the last call, and returns a `RankReport` for each rank.

        Call it on all ranks at the same training step. New batch sizes apply from the next epoch.
        """
        store, self._round = self._store, self._round + 1
        keys = [f"{self._round}/{rank}" for rank in range(self._loader.world_size)]
        agreed, deadline = f"{self._round}/agreed", time.monotonic() + self._timeout
        store.set(keys[self._loader.rank], json.dumps(self._rate()))
        while not (store.check(keys) or store.check([agreed]) or time.monotonic() > deadline):
            time.sleep(_POLL_SECONDS)
        # The first rank to get here decides for all, also for one that comes too late to be heard.
        if not store.check([agreed]):
            heard = [json.loads(store.get(key)) if store.check([key]) else None for key in keys]
            store.compare_set(agreed, "", json.dumps(heard))
        reports = self._loader.rebalance(json.loads(store.get(agreed)))
        self._restart_clock()
        return reports
