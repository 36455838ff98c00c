from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from . import _native
from ._arguments import UINT64_MAX, Path, integer, number
from ._errors import ArgumentError


def _stage_tensor(tensor: Any) -> Any:
    if tensor.device.type != "cpu":
        raise ArgumentError(f"a buffer must be on the CPU, not on {tensor.device}")
    return tensor.resolve_conj().resolve_neg().contiguous()


def _as_array(buffer: Any, is_filled: bool) -> Any:
    try:
        array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    except (TypeError, ValueError, BufferError):
        if is_filled or not hasattr(buffer, "__array__"):
            raise ArgumentError(f"a {type(buffer).__name__} is no buffer") from None
        array = np.asarray(buffer)
    if array.dtype.hasobject:
        raise ArgumentError("a buffer cannot hold Python objects")
    if is_filled and not array.flags.writeable:
        raise ArgumentError("a buffer to read into must be writable")
    return array


class PageFile:
    """A file that is read and written in batches, through 3FS's USRBIO, io_uring or plain calls.

    Buffers are arrays, CPU tensors or anything with the buffer protocol, taken in C order. It may
    be used from many threads at once.

    Args:
        size: A shorter file is extended to this, and a longer one is left whole.
        bytes_per_page: The most in one buffer.
        entries: The most buffers in one batch.
        client_timeout: Seconds that the 3FS daemon may be silent before a batch fails (20).
        direct: Entries whose offset, size and address are multiples of 4096 go past the kernel's
            cache.
    """

    def __init__(
        self,
        path: Path,
        size: int,
        bytes_per_page: int,
        entries: int,
        client_timeout: float | None = None,
        *,
        direct: bool = False,
    ) -> None:
        self.path = os.fsdecode(path)
        self.size = integer("size", size, 1, UINT64_MAX)
        self.bytes_per_page = integer("bytes_per_page", bytes_per_page, 1, UINT64_MAX)
        self.entries = integer("entries", entries, 1)
        timeout = 0 if client_timeout is None else number("client_timeout", client_timeout)
        options = {
            "size": self.size,
            "bytes_per_page": self.bytes_per_page,
            "entries": self.entries,
            "direct": direct,
            "timeout": timeout,
        }
        self._handle, self.backend = _native.page_file_open(os.fsencode(path), options)

    def _run(
        self, offsets: Sequence[SupportsIndex], buffers: Sequence[Any], verb: str
    ) -> list[int]:
        if len(offsets) != len(buffers):
            raise ArgumentError(f"there are {len(offsets)} offsets for {len(buffers)} buffers")
        pages, held = [], []
        for offset, buffer in zip(offsets, buffers, strict=True):
            if hasattr(buffer, "data_ptr"):
                staged = _stage_tensor(buffer)
                pages.append((offset, staged.nbytes, staged.data_ptr()))
            else:
                buffer = _as_array(buffer, verb == "r")
                staged = buffer if buffer.flags.c_contiguous else buffer.copy()
                pages.append((offset, staged.nbytes, staged.ctypes.data))
            held.append((buffer, staged))
        try:
            counts = _native.page_file_run(self._handle, tuple(pages), verb)
        except (TypeError, OverflowError):
            raise ArgumentError("offsets must be integers inside the file") from None
        for buffer, staged in held if verb == "r" else ():
            if staged is not buffer:
                (buffer if isinstance(buffer, np.ndarray) else buffer.detach())[...] = staged
        return counts

    def batch_read(self, offsets: Sequence[SupportsIndex], buffers: Sequence[Any]) -> list[int]:
        """Gives each entry's byte count. One that fails has fewer, and the others proceed."""
        return self._run(offsets, buffers, "r")

    def batch_write(self, offsets: Sequence[SupportsIndex], buffers: Sequence[Any]) -> list[int]:
        """As `batch_read`. The entries go in any order, so they should not overlap."""
        return self._run(offsets, buffers, "w")

    def check(self, offsets: Sequence[SupportsIndex], buffers: Sequence[Any]) -> None:
        """Refuses too many entries, or any above a page or outside the file, as a batch would."""
        self._run(offsets, buffers, "c")

    def get_size(self) -> int:
        return self.size

    def flush(self) -> None:
        """Returns once what was written is on the disk."""
        _native.page_file_flush(self._handle)

    def close(self) -> None:
        _native.page_file_close(self._handle)

    def __enter__(self) -> PageFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
