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
    """A file of your own bytes that is read and written in batches of pages.

    It uses 3FS's USRBIO interface, io_uring or plain system calls, whichever is available. A buffer
    is an array, a CPU tensor or anything with the buffer protocol, taken in C order. Many threads
    may use the file at once.

    Args:
        path: The file. It is created, with its folders, if it does not exist.
        size: The size in bytes. A shorter file is extended to it, and a longer one is left whole.
        bytes_per_page: The largest number of bytes in one buffer.
        entries: The largest number of buffers in one batch.
        client_timeout: The number of seconds that the 3FS daemon may be silent before a batch
            fails. The default is 20.
        direct: If true, entries whose offset, size and address are multiples of 4096 bypass the
            kernel's page cache.

    Attributes:
        backend: The interface in use: "3fs", "io_uring" or "plain".

    Example:
        >>> page = bytearray(5)
        >>> with rf.PageFile("pages", size=8192, bytes_per_page=4096, entries=2) as file:
        ...     file.batch_write([0, 4096], [b"hello", b"world"])
        ...     file.batch_read([4096], [page])
        [5, 5]
        [5]
        >>> bytes(page)
        b'world'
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
        """Fills each of `buffers` from its byte offset in `offsets`.

        Returns:
            The number of bytes read for each entry. An entry that fails has fewer than its buffer
            holds, and does not stop the others.
        """
        return self._run(offsets, buffers, "r")

    def batch_write(self, offsets: Sequence[SupportsIndex], buffers: Sequence[Any]) -> list[int]:
        """Writes each of `buffers` at its byte offset in `offsets`.

        The entries are written in any order, so they should not overlap.

        Returns:
            The number of bytes written for each entry. An entry that fails has fewer than its
            buffer holds, and does not stop the others.
        """
        return self._run(offsets, buffers, "w")

    def check(self, offsets: Sequence[SupportsIndex], buffers: Sequence[Any]) -> None:
        """Checks `offsets` and `buffers` as a batch would, without reading or writing.

        Raises:
            ArgumentError: There are too many entries, or one is larger than a page or lies outside
                the file.
        """
        self._run(offsets, buffers, "c")

    def get_size(self) -> int:
        """Returns the `size` that the file was opened with."""
        return self.size

    def flush(self) -> None:
        """Waits until everything that was written is on the disk."""
        _native.page_file_flush(self._handle)

    def close(self) -> None:
        """Closes the file."""
        _native.page_file_close(self._handle)

    def __enter__(self) -> PageFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
