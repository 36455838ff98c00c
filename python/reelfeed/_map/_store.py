"""A computed column on disk: an HDF5 file that is filled in place, and gets its name once it is
whole. docs/computed.md describes the files."""

from __future__ import annotations

import errno
import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import numpy.typing as npt

from .. import _dataset, _native
from .._errors import CorruptError, ExistsError, FormatError, UnsupportedError
from ._results import Form, Result

_NOTE = "reelfeed_map.v1"


@dataclass(frozen=True)
class Note:
    """What a file was made from, and what it holds."""

    inputs: str
    function: str
    array: str
    form: Form

    @staticmethod
    def parse(text: str) -> Note:
        fields = json.loads(text)
        form = fields.pop("form")
        return Note(**fields, form=Form(form["dtype"], tuple(form["shape"]), form["is_image"]))


def array_name(column: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.-]*", column, re.ASCII) and not column.startswith("ep_")
    return column if is_plain else "values"


class Work:
    """An unfinished file, which any number of processes fill. Each locks an episode's byte in
    `done` while it makes that episode."""

    def __init__(self, data: BinaryIO, done: BinaryIO, places: npt.NDArray[np.int64]) -> None:
        self._data, self._done, self._places = data, done, places

    def find_done(self) -> npt.NDArray[np.bool_]:
        return np.frombuffer(os.pread(self._done.fileno(), len(self._places) - 1, 0), np.uint8) > 0

    def claim(self, episode: int) -> bool:
        """False if it is done, or if another process is at it."""
        try:
            fcntl.lockf(self._done, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, episode)
        except OSError as error:  # without locks, an episode may only be made twice
            if error.errno in (errno.EAGAIN, errno.EACCES):
                return False
        if os.pread(self._done.fileno(), 1, episode) == b"\0":
            return True
        self._release(episode)
        return False

    def _release(self, episode: int) -> None:
        with suppress(OSError):
            fcntl.lockf(self._done, fcntl.LOCK_UN, 1, episode)

    def write(self, result: Result) -> None:
        """The rows are on disk before the mark that says so."""
        self._data.seek(int(self._places[result.episode]))
        self._data.write(result.rows.reshape(-1).view(np.uint8).data)
        self._data.flush()
        os.fsync(self._data.fileno())
        os.pwrite(self._done.fileno(), b"\1", result.episode)
        self._release(result.episode)

    def read(self, episode: int) -> bytes:
        self._data.seek(int(self._places[episode]))
        return self._data.read(int(self._places[episode + 1] - self._places[episode]))


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder = path.with_name(path.name + ".partial")

    def is_whole(self) -> bool:
        return self.path.exists()

    def _read_own_note(self) -> Note:
        try:
            return Note.parse(_dataset.open(self.path, progress=False).attributes()[_NOTE])
        except (FormatError, KeyError, TypeError, UnsupportedError, ValueError):
            raise ExistsError(
                f"{self.path} is there, and is no cache of a map: name another file"
            ) from None

    def find_note(self) -> Note | None:
        """None if there is nothing yet."""
        if not self.is_whole():
            with suppress(FileNotFoundError):
                return Note.parse((self._folder / _NOTE).read_text())
        return self._read_own_note() if self.is_whole() else None

    def begin(self, note: Note, lengths: npt.NDArray[np.int64]) -> None:
        """It does nothing if another process has been quicker."""
        folder = self.path.with_name(f".{self.path.name}.{os.urandom(8).hex()}")
        folder.mkdir(parents=True)
        text, form = json.dumps(asdict(note)), note.form
        shape = np.array([lengths.sum(), *form.shape], np.uint64).tobytes()
        column = (note.array.encode(), form.stored_dtype.name, shape, 0, None)
        try:
            offset = _native.write_blank(
                os.fsencode(folder / "data"), (column,), lengths.tobytes(), _NOTE, text
            )
            files = {
                _NOTE: text.encode(),
                "offset": b"%d" % offset,
                "done": (lengths == 0).tobytes(),
            }
            for name, contents in files.items():
                with (folder / name).open("wb") as file:
                    file.write(contents)
                    file.flush()
                    os.fsync(file.fileno())
            folder.rename(self._folder)
        except OSError:
            if not self.find_note():
                raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def work(self, form: Form, lengths: npt.NDArray[np.int64]) -> Iterator[Work]:
        row_bytes = form.stored_dtype.itemsize * np.prod(form.shape, dtype=np.int64)
        offset = int((self._folder / "offset").read_bytes())
        places = offset + np.concatenate([[0], lengths.cumsum()]) * row_bytes
        with (
            (self._folder / "data").open("r+b") as data,
            (self._folder / "done").open("r+b") as done,
        ):
            sizes = [os.fstat(file.fileno()).st_size for file in (data, done)]
            if sizes[0] < places[-1] or sizes[1] != len(lengths):
                raise CorruptError(f"{self._folder} has been cut short: delete it")
            yield Work(data, done, places)

    def finish(self) -> None:
        """Once every episode is done. Several processes may get here."""
        if not self.is_whole():
            (self._folder / "data").rename(self.path)
        if (self._folder / _NOTE).exists():
            shutil.rmtree(self._folder, ignore_errors=True)
