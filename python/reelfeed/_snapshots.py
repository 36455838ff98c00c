"""A dataset that may grow: whether it has, and how to open it as it is now or as it was."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ._dataset import Dataset, _open
from ._errors import Error, OutOfRangeError

_LOG_SUFFIX = ".pending-v2"
# What the last step of an append changes, where that is not the path itself.
_COMMITTED = {
    "folder": "ep_len.npz",
    "video": "ep_len.npz",
    "lance": "_versions",
    "lance_video": "_versions",
    "lerobot": "meta/info.json",
}
# Of file systems' clocks.
_SLACK_NS = 2 * 10**9


def newest_index(log: str) -> tuple[int, int] | None:
    """The number and the size of a log's last index, which change with each episode."""
    try:
        names = [name[:-6] for name in os.listdir(log) if name.endswith(".index")]
        last = max(int(name) for name in names if name.isdecimal())
        return last, os.stat(f"{log}/{last}.index").st_size
    except (OSError, ValueError):
        return None


def can_grow(dataset: Dataset) -> bool:
    """Whether it was opened from a local path, and with no choice of episodes or of a version."""
    if dataset._opening is None:
        return False
    choices = dataset._opening.choices
    is_pinned = choices["episodes"] is not None or choices["version"]
    return not is_pinned and os.path.exists(dataset.path)


class Growing:
    def __init__(self, dataset: Dataset) -> None:
        assert dataset._opening
        self.snapshot, self._opening = dataset, dataset._opening
        self._is_buffer = dataset.format == "log"
        path = os.path.realpath(dataset.path)
        self._log = path if self._is_buffer else path + _LOG_SUFFIX
        inner = "episode_log.json" if self._is_buffer else _COMMITTED.get(dataset.format)
        self._committed = os.path.join(path, inner) if inner else path
        self._seen = stored, logged = self._look()
        # It may have changed since it was opened.
        is_recent = stored and stored[0] > self._opening.time_ns - _SLACK_NS
        self._is_in_doubt = bool(logged or is_recent)

    def _look(self) -> tuple[tuple[int, int, int] | None, tuple[int, int] | None]:
        try:
            info = os.stat(self._committed)
        except OSError:
            return None, None
        return (info.st_mtime_ns, info.st_ino, info.st_size), newest_index(self._log)

    def has_changed(self) -> bool:
        """One that has been removed has not: what is open of it may well still be read."""
        now = self._look()
        return now[0] is not None and (self._is_in_doubt or now != self._seen)

    def _open(self, **choices: Any) -> Dataset:
        path, own = os.fsencode(self.snapshot.path), self._opening
        try:
            return _open(path, own.choices | choices, own.storage_options)
        except OutOfRangeError:
            raise
        except Error:  # a writer may have been half way through a step
            return _open(path, own.choices | choices, own.storage_options)

    def refresh(self) -> bool:
        """Opens the newest. True if an episode that both have is sure to be the same."""
        seen = self._look()
        self.snapshot = self._open()
        is_same = not self._is_in_doubt and self._seen[0] == seen[0] == self._look()[0]
        self._seen, self._is_in_doubt = seen, False
        return is_same

    def describe(self) -> list[int]:
        """The number of its first episode, that after its last, and how many it has."""
        numbers = self.snapshot.source_episodes
        return [int(numbers[0]), int(numbers[-1]) + 1, len(numbers)] if len(numbers) else [0, 0, 0]

    def go_back(self, first: int, end: int, count: int) -> bool:
        """Opens the snapshot that was so described, or if that has gone, the newest."""
        self.refresh()
        if self.describe() == [first, end, count]:
            return True
        numbers = self.snapshot.source_episodes
        if self._is_buffer and end - first == count and end <= numbers[-1] + 1:
            numbers = np.arange(first, end)  # evicted ones stay in its files for a while
        numbers = numbers[(numbers >= first) & (numbers < end)]
        if len(numbers) != count:
            return False
        try:
            self.snapshot = self._open(episodes=numbers.astype(np.uint64).tobytes())
        except OutOfRangeError:
            return False
        self._is_in_doubt = True
        return True
