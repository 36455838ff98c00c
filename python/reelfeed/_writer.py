from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from . import _arguments, _dataset, _filter, _native
from ._arguments import Path
from ._clips import Clips
from ._dataset import Dataset
from ._errors import ArgumentError, StateError, announce
from ._hints import checks_keywords, hint
from ._steps import Recorder
from ._transforms import Transforms, describe_by_key

if TYPE_CHECKING:
    from ._native import Input

# By rf_write_mode in reelfeed/writer.h.
_MODES = ("error", "append", "overwrite")


def _options(
    format: str | None,
    mode: str,
    codec: str | None,
    checksums: bool,
    fps: float | None,
    **numbers: int | None,
) -> dict[str, object]:
    """The fields of rf_writer_opts."""
    if mode not in _MODES:
        raise ArgumentError(
            f"mode must be one of {', '.join(_MODES)}, not {mode!r}{hint(mode, _MODES)}"
        )
    given = {name: _arguments.integer(name, n, 1) for name, n in numbers.items() if n is not None}
    rate = 0.0 if fps is None else _arguments.number("fps", fps)
    if fps is not None and not rate > 0:
        raise ArgumentError(f"fps must be above 0, not {fps!r}")
    return {
        "format": format,
        "codec": codec,
        "mode": _MODES.index(mode),
        "exact_fps": rate,
        "no_checksums": not checksums,
        **given,
    }


def _end_forgotten(handle: object, path: bytes, is_atomic: bool, owner: int) -> None:
    if os.getpid() != owner:
        return
    if is_atomic:
        announce(f"{os.fsdecode(path)}: its atomic writer was never closed, so nothing is stored")
    else:
        _native.writer_close(handle)


class Writer(Recorder):
    """Records episodes to a dataset on disk.

    If the process is killed or the disk fills up, the episodes written earlier stay whole. If the
    format cannot keep something, a `LossWarning` says so before anything is written. A `with` block
    calls `close` at its end, or `abort` if it ends with an exception.

    Args:
        path: The file or folder to write.
        format: "hdf5", "lance", "lance_video", "video", "folder", "lerobot" (version 3.0) or
            "lerobot-v2" (version 2.1). The default is the format of the dataset that is appended
            to, or else follows from the path's suffix.
        mode: What to do if the dataset exists: "error", "append" or "overwrite". An overwritten
            dataset is removed only when the first new episodes are stored.
        atomic: If true, all episodes are stored at `close`, or none are. Otherwise each is stored
            as it is written.
        codec: How images are encoded. HDF5 takes "none" or "blosc". The lance and folder formats
            take "jpeg" or "png". Videos take "h264", "hevc", "av1" or "vp9", and LeRobot takes
            those, "png" or "jpeg". The default is the first of each list. An append keeps the
            dataset's codec, quality, gop and fps.
        quality: The quality of a lossy codec, from 1 to 100. The default is 95 for JPEG and 65 for
            video.
        gop: The number of frames from one key frame of a video to the next. The default is 4.
        fps: The number of rows per second, which `Dataset.fps` then gives. Without it, videos play
            at 25 frames per second.
        chunk_rows: The number of frames in an HDF5 chunk. The default is 1.
        checksums: If true, HDF5 chunks have Fletcher32 checksums.
        threads: The number of threads that encode.

    Example:
        >>> with rf.Writer("demos.h5", fps=10) as writer:
        ...     writer.write_episode({"action": np.zeros((5, 2))})
        ...     for step in range(3):
        ...         writer.add({"action": [0.5, -0.5]})
        ...     writer.end_episode()
        >>> rf.open("demos.h5").lengths.tolist()
        [5, 3]
    """

    @checks_keywords
    def __init__(
        self,
        path: Path,
        format: str | None = None,
        *,
        mode: str = "error",
        atomic: bool = False,
        codec: str | None = None,
        quality: int | None = None,
        gop: int | None = None,
        fps: float | None = None,
        chunk_rows: int | None = None,
        checksums: bool = True,
        threads: int | None = None,
    ) -> None:
        options = _options(
            format,
            mode,
            codec,
            checksums,
            fps,
            quality=quality,
            gop=gop,
            chunk_rows=chunk_rows,
            threads=threads,
        )
        super().__init__()
        self._is_atomic = atomic
        self._lock = threading.Lock()
        self._path = _arguments.path("the target", path)
        self._handle: object | None = _native.writer_create(
            self._path, options | {"atomic": atomic}
        )
        self._if_forgotten: weakref.finalize[..., Writer] | None = None

    def _store(self, columns: tuple[Input, ...], data: tuple[Input, ...]) -> None:
        with self._lock:
            if self._handle is None:
                raise StateError("the writer is closed")
            _native.writer_add(self._handle, columns, data)
            self._if_forgotten = self._if_forgotten or weakref.finalize(
                self, _end_forgotten, self._handle, self._path, self._is_atomic, os.getpid()
            )

    def close(self) -> None:
        """Finishes the dataset. If no episode was written, nothing is created or replaced."""
        with self._lock:
            if (handle := self._let_go()) is not None:
                _native.writer_close(handle)
        steps, self._steps = self._count_unfinished(), {}
        if steps:
            name = os.fsdecode(self._path)
            announce(f"{name}: {steps} steps are left out, since their episode never ended")

    def abort(self) -> None:
        """Closes the writer and drops unfinished steps. An atomic writer stores nothing at all."""
        self._steps = {}
        if self._is_atomic:
            self._let_go()
        self.close()

    def _let_go(self) -> object | None:
        if self._if_forgotten:
            self._if_forgotten.detach()
        handle, self._handle = self._handle, None
        return handle

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()


def _choose_episodes(
    datasets: list[Dataset],
    episodes: Iterable[SupportsIndex] | None,
    keeps: Callable[[Mapping[str, Any]], object] | None,
) -> bytes | None:
    if episodes is None and keeps is None:
        return None
    *firsts, total = np.cumsum([0, *(len(dataset.lengths) for dataset in datasets)]).tolist()
    asked = range(total) if episodes is None else episodes
    numbers = [_arguments.position("episode", episode, total) for episode in asked]
    if keeps is not None:
        if not callable(keeps):
            raise ArgumentError("filter takes a function: for a list, use episodes")
        kept = {
            first + episode
            for first, dataset in zip(firsts, datasets, strict=True)
            for episode in _filter.find_episodes(dataset, keeps)
        }
        numbers = [number for number in numbers if number in kept]
    return np.array(numbers, np.uint64).tobytes()


@checks_keywords
def convert(
    sources: Path | Dataset | Iterable[Path | Dataset],
    path: Path,
    format: str | None = None,
    *,
    columns: Iterable[str] | None = None,
    episodes: Iterable[SupportsIndex] | None = None,
    filter: Callable[[Mapping[str, Any]], object] | None = None,
    resample: float | None = None,
    transforms: Mapping[str, Transforms] | None = None,
    progress: Callable[[int, int], object] | None = None,
    mode: str = "error",
    codec: str | None = None,
    quality: int | None = None,
    gop: int | None = None,
    fps: float | None = None,
    chunk_rows: int | None = None,
    checksums: bool = True,
    threads: int | None = None,
) -> None:
    """Writes the episodes of one or more datasets as one new dataset, in bounded memory.

    Either all episodes are stored or none are. Encoded frames are copied without decoding if the
    format can hold them, unless `codec`, `quality` or `gop` is given. The options `format`, `mode`,
    `codec`, `quality`, `gop`, `fps`, `chunk_rows`, `checksums` and `threads` are those of `Writer`.

    Args:
        sources: A dataset or a path, or a list of them.
        path: The file or folder to write.
        columns: The only columns to write.
        episodes: The only episodes to write, numbered through all the sources.
        filter: A function that says which episodes to write, as in `Dataset.filter`.
        resample: A new number of rows per second. Rows are left out or repeated, as in
            `Dataset.resample`.
        transforms: A list of transforms for each column. None of them may be random.
        progress: A function that is called now and then with the number of written rows and the
            total.

    Example:
        >>> ds = rf.from_arrays({"action": np.zeros((9, 2), np.float32)}, lengths=[2, 3, 4])
        >>> rf.convert(ds, "long.h5", filter=lambda episode: episode["length"] > 2)
        >>> rf.open("long.h5").lengths.tolist()
        [3, 4]
    """
    if isinstance(sources, Clips):
        raise ArgumentError("convert takes datasets or paths, and not clips")
    if isinstance(sources, str | bytes | os.PathLike | Dataset):
        sources = [sources]
    datasets = [s if isinstance(s, Dataset) else _dataset.open(s) for s in sources]
    chosen = _choose_episodes(datasets, episodes, filter)
    if resample is not None:
        datasets = [dataset.resample(resample) for dataset in datasets]
    options = _options(
        format,
        mode,
        codec,
        checksums,
        fps,
        quality=quality,
        gop=gop,
        chunk_rows=chunk_rows,
        threads=threads,
    )
    handles = tuple(dataset._handle for dataset in datasets)
    _native.convert(
        handles,
        _arguments.path("the target", path),
        options,
        _arguments.names(columns),
        chosen,
        describe_by_key(transforms),
        progress,
    )
