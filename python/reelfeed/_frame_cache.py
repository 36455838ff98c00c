"""The choices of a loader's frame cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from . import _arguments, _native

# RF_FRAME_CACHE_OFF and RF_FRAME_CACHE_AUTO in reelfeed/loader.h.
_OFF, _AUTO = _arguments.UINT64_MAX - 1, _arguments.UINT64_MAX


@dataclass(frozen=True)
class DiskCache:
    """A loader's `frame_cache` option that keeps decoded frames on disk as well as in memory.

    All ranks of a machine, and later runs, can share the folder.

    Args:
        path: The folder for the frames.
        size: The most that the frames may take, in bytes or as a size such as "500GiB". The default
            is half the free space.

    Example:
        >>> with rf.Writer("frames", "folder", codec="png") as writer:
        ...     writer.write_episode({"pixels": np.zeros((8, 16, 16, 3), np.uint8)})
        >>> cache = rf.DiskCache("decoded", size="64MiB")
        >>> with rf.Loader(rf.open("frames"), 4, frame_cache=cache) as loader:
        ...     batches = list(loader)
        >>> cache.used_bytes() > 0
        True
        >>> cache.clear()
    """

    path: _arguments.Path
    size: int | str | None = None

    def used_bytes(self) -> int:
        """Returns the number of bytes that the current user's frames take in the folder."""
        return _native.frame_folder_bytes(_arguments.path("the cache's path", self.path))

    def clear(self) -> None:
        """Removes the current user's frames and nothing else. Running loaders are not stopped."""
        _native.frame_folder_clear(_arguments.path("the cache's path", self.path))


FrameCache: TypeAlias = bool | int | str | DiskCache | None


def _bytes(name: str, size: int | str, least: int) -> int:
    size = _native.parse_bytes(size) if isinstance(size, str) else size
    return _arguments.integer(name, size, least, 2**63)


def pack_frame_cache(given: FrameCache) -> dict[str, object]:
    """Its fields of rf_loader_opts."""
    if given is None:
        return {}
    if isinstance(given, bool | np.bool_):
        return {"frame_cache": _AUTO if given else _OFF}
    if not isinstance(given, DiskCache):
        return {"frame_cache": _bytes("frame_cache", given, 0) or _OFF}
    return {
        "frame_folder": _arguments.path("the cache's path", given.path),
        "frame_folder_size": None if given.size is None else _bytes("size", given.size, 1),
    }
