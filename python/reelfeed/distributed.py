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
    """Make one on every rank, at the same point, after `init_process_group`.

    Figures go through the process group's store and not through a collective, so a rank that is
    silent is reported and holds nobody up for longer than `timeout` seconds.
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
        """Goes around the part of a step that this rank does alone.

        Ranks that wait for each other all seem equally fast. So if this is used, a rank's rate
        counts only the time in here and the time that it waits for the loader.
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
        """Call it on all ranks at the same step. The next epoch has the new batch sizes."""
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
