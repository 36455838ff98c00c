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
    """Records episodes. A kill or a full disk leaves the earlier ones whole.

    What the format cannot keep is announced with a `LossWarning`, before anything is written.

    Args:
        format: "hdf5", "lance", "lance_video", "video", "folder", "lerobot" (version 3.0) or
            "lerobot-v2" (2.1). By default that of the dataset that is appended to, or else by the
            path's suffix.
        mode: If the dataset is there: "error", "append" or "overwrite". The old one goes
            in the step that stores the first new episodes.
        atomic: Stores all episodes at `close`, or none, instead of each as it is written.
        codec: For hdf5 "none" or "blosc"; for lance and folder "jpeg" or "png"; for videos
            "h264", "hevc", "av1" or "vp9"; for LeRobot those, "png" or "jpeg". By default the
            first. An append keeps the dataset's codec, quality, gop and fps.
        quality: 1 to 100. By default 95 for JPEG and 65 for video.
        gop: Of videos: frames to a key frame (4).
        fps: Rows a second, which `Dataset.fps` then gives. Without it, videos play at 25.
        chunk_rows, checksums: Of HDF5: frames to a chunk (1), and Fletcher32.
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
        """Finishes the dataset. With no episodes written, nothing is made or replaced."""
        with self._lock:
            if (handle := self._let_go()) is not None:
                _native.writer_close(handle)
        steps, self._steps = self._count_unfinished(), {}
        if steps:
            name = os.fsdecode(self._path)
            announce(f"{name}: {steps} steps are left out, since their episode never ended")

    def abort(self) -> None:
        """Closes, but if the writer is atomic, without storing anything."""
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
    """Writes the sources' episodes as one dataset, all or nothing, in bounded memory.

    Encoded frames are copied if the format can hold them, unless codec, quality or gop is given.
    The options not described here are those of `Writer`.

    Args:
        columns: Only these.
        episodes: Only these, counted through all the sources.
        filter: Only those for which this is true, as in `Dataset.filter`.
        resample: Leaves out or repeats rows, for so many a second, as `Dataset.resample` does.
        transforms: A list for each column, with none that is random.
        progress: Called now and then with the rows that are done, and all rows.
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
