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
    """For `frame_cache`: keeps decoded frames on disk too, for a machine's ranks and later runs."""

    path: _arguments.Path
    size: int | str | None = None
    """Bytes, or a size such as "500GiB". By default, half the free space."""

    def used_bytes(self) -> int:
        """What this user's frames take there."""
        return _native.frame_folder_bytes(_arguments.path("the cache's path", self.path))

    def clear(self) -> None:
        """Removes this user's frames, and nothing else. Running loaders go on."""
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
