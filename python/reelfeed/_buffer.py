from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arguments, _dataset, _native
from ._clips import Clips
from ._dataset import Dataset
from ._errors import StateError, TimedOutError, announce
from ._hints import checks_keywords
from ._snapshots import newest_index
from ._steps import Recorder

if TYPE_CHECKING:
    from ._native import Input

_SHARED_MEMORY = Path("/dev/shm")
_PREFIX = "reelfeed-buffer-"
_POLL_SECONDS = 0.01


def _remove_abandoned(parent: Path) -> None:
    """A process that is killed cannot give its buffer's memory back, but its lock goes with it."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(fd).st_uid == os.getuid():
                    shutil.rmtree(folder)
            finally:
                os.close(fd)


def _make_in_memory() -> tuple[Path, int]:
    """A folder, and the descriptor whose lock says that it is in use."""
    parent = _SHARED_MEMORY if _SHARED_MEMORY.is_dir() else Path(tempfile.gettempdir())
    _remove_abandoned(parent)
    unlocked = Path(tempfile.mkdtemp(prefix=f".{_PREFIX}", dir=parent))
    fd = os.open(unlocked, os.O_RDONLY)
    fcntl.flock(fd, fcntl.LOCK_SH)
    return unlocked.rename(parent / unlocked.name[1:]), fd


def _remove_own(folder: Path, fd: int, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
    os.close(fd)


class ReplayBuffer(Recorder):
    """Holds the newest episodes. Threads and processes add to it while loaders sample from it.

    To collect in another process, pass the buffer to that process, or make a buffer with the same
    path there. `len` gives the number of rows that it holds now. If there already is a buffer at
    `path`, the other options default to that buffer's.

    Args:
        path: A folder that keeps the episodes from run to run. Without one, they are in shared
            memory until this buffer is closed.
        capacity: The largest number of rows. The oldest episodes are evicted, whole, to stay within
            it.
        codec: How images are stored: "none", "jpeg" or "png".
        quality: The JPEG quality, from 1 to 100. The default is 95.
        fps: The number of rows per second, which `Dataset.fps` then gives.
        threads: The number of threads that encode an episode.

    Example:
        >>> with rf.ReplayBuffer(capacity=10) as buffer:
        ...     for episode in range(3):
        ...         buffer.write_episode({"reward": np.full(4, episode)})
        ...     print(len(buffer), buffer.clips(num_steps=4)[0]["reward"].tolist())
        8 [1, 1, 1, 1]
    """

    path: str
    capacity: int

    @checks_keywords
    def __init__(
        self,
        path: _arguments.Path | None = None,
        capacity: int | None = None,
        *,
        codec: str | None = None,
        quality: int | None = None,
        fps: float | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__()
        self._options = {
            "codec": codec,
            "quality": None if quality is None else _arguments.integer("quality", quality, 1),
            "fps": None if fps is None else _arguments.number("fps", fps),
            "threads": None if threads is None else _arguments.integer("threads", threads, 1),
        }
        rows = None if capacity is None else _arguments.integer("capacity", capacity, 1, 2**48)
        self._remove: weakref.finalize[..., ReplayBuffer] | None = None
        if path is None:
            path, fd = _make_in_memory()
            self._remove = weakref.finalize(self, _remove_own, path, fd, os.getpid())
        folder = os.path.expanduser(_arguments.path("a buffer's path", path))
        self.path = os.fsdecode(os.path.abspath(folder))
        in_memory = Path(self.path).match(f"{_SHARED_MEMORY}/{_PREFIX}*")
        self._handle: object | None
        self._handle, self.capacity = _native.buffer_create(
            os.fsencode(self.path), self._options | {"capacity": rows, "in_memory": in_memory}
        )

    def _open_handle(self) -> object:
        if (handle := self._handle) is None:
            raise StateError("the buffer is closed")
        return handle

    def _store(self, columns: tuple[Input, ...], data: tuple[Input, ...]) -> None:
        _native.buffer_add(self._open_handle(), columns, data)

    def _is_empty(self) -> bool:
        self._open_handle()
        return newest_index(self.path) in (None, (0, 0))

    def snapshot(self) -> Dataset:
        """Returns the current episodes as a `Dataset`, which stays readable after eviction."""
        if self._is_empty():
            raise StateError("the buffer has no episodes yet: add one, or wait() for collectors")
        dataset = _dataset.open(self.path)
        dataset._buffer = self
        return dataset

    def clips(self, *arguments: Any, **options: Any) -> Clips:
        """Cuts a snapshot into clips. It takes the arguments of `Dataset.clips`.

        A loader with `follow=True` goes on from these clips to episodes that are added later.
        """
        return self.snapshot().clips(*arguments, **options)

    def __len__(self) -> int:
        """The rows that it has now."""
        return 0 if self._is_empty() else int(self.snapshot().lengths.sum())

    def wait(self, rows: int = 1, timeout: float | None = None) -> None:
        """Waits until the buffer has enough rows, or has begun to evict episodes.

        Args:
            rows: The number of rows to wait for.
            timeout: The number of seconds after which `TimedOutError` is raised. By default there
                is no limit.
        """
        began = time.monotonic()
        while self._is_empty() or (
            (now := self.snapshot()).lengths.sum() < rows and not now.source_episodes[0]
        ):
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimedOutError(f"the buffer has {len(self)} rows after {timeout} seconds")
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        """Closes the buffer.

        If it is in shared memory and this process made it, its episodes are removed.
        """
        steps, self._steps = self._count_unfinished(), {}
        self._handle = None
        if self._remove:
            self._remove()
        elif steps:
            announce(f"{self.path}: {steps} steps are left out, since their episode never ended")

    def __reduce__(self) -> tuple[Any, ...]:
        self._open_handle()
        return _join, (self.path, self.capacity, self._options)

    def __enter__(self) -> ReplayBuffer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<reelfeed.ReplayBuffer {self.path!r}: up to {self.capacity} rows>"


def _join(path: str, capacity: int, options: dict[str, Any]) -> ReplayBuffer:
    if not os.path.isdir(path):
        raise StateError(f"the buffer at {path} has been closed or removed")
    return ReplayBuffer(path, capacity, **options)
