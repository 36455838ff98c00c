"""Computes a column in memory, or into a cache that ranks and runs share."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from .. import _arguments, _dataset, _views
from .._errors import ArgumentError, DatasetWarning, warn
from .._launch import find_place
from .._progress import Report
from ._identity import identify_function, identify_inputs
from ._results import Form, Mapper, Result
from ._store import Note, Store, Work, array_name

# How long a rank waits for any episode to be finished before it takes on those of the others.
_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.05


def _attach(mapper: Mapper, results: _dataset.Dataset, form: Form) -> _dataset.Dataset:
    options = (_arguments.name(mapper.name), not form.is_image, form.dtype == "bfloat16")
    return _dataset.derive("dataset_with_column", (mapper.dataset, results), *options)


def _in_memory(mapper: Mapper, report: Report) -> _dataset.Dataset:
    """Numbers of several types come in one that holds them all."""
    episodes, parts, first = mapper.episodes, [], None
    for result in mapper.run(episodes):
        first, own = first or result.form, result.form
        is_special = {first.dtype, own.dtype} & {"bfloat16", "object"} or own.is_image
        if (first != own and is_special) or (first.shape, first.is_image) != (
            own.shape,
            own.is_image,
        ):
            raise mapper.refuse(result, first)
        parts.append(result.rows.copy())  # the function may use its array again
        report(len(parts), len(episodes))
    assert first
    columns = {mapper.name: np.concatenate(parts)}
    return _attach(mapper, _views.from_arrays(columns, mapper.dataset.lengths), first)


class _Cached:
    """A file is never replaced, since a run may be reading it. Results for other inputs go beside
    it, as z.1.h5 beside z.h5."""

    def __init__(self, mapper: Mapper, path: Path, version: object, report: Report) -> None:
        self._mapper, self._path, self._report = mapper, path, report
        self._lengths = mapper.dataset.lengths
        self._inputs, self._function = identify_inputs(mapper, version), identify_function(mapper)
        rank, world_size = find_place()
        self._own = mapper.episodes[rank::world_size]
        self._has_ranks = world_size > 1

    def _open(self, store: Store, note: Note) -> _dataset.Dataset:
        stored = _dataset.open(store.path, columns=[note.array])
        return _attach(self._mapper, stored.rename({note.array: self._mapper.name}), note.form)

    def _find_sample(self, store: Store, note: Note) -> tuple[int, bytes] | None:
        """The longest episode that is done, and its bytes."""
        with suppress(FileNotFoundError), store.work(note.form, self._lengths) as work:
            lengths = self._lengths * work.find_done()
            return (
                (int(lengths.argmax()), work.read(int(lengths.argmax()))) if lengths.any() else None
            )
        episode, name = int(self._lengths.argmax()), self._mapper.name
        rows = self._open(store, note).episode(episode, [name])[name]
        return episode, (np.moveaxis(rows, 1, -1) if note.form.is_image else rows).tobytes()

    def _is_ours(self, store: Store, note: Note) -> bool:
        """An edited function has to give one episode again, to the bit."""
        if note.inputs != self._inputs or note.function == self._function:
            return note.inputs == self._inputs
        if (sample := self._find_sample(store, note)) is None:
            return False
        (result,) = self._mapper.run([sample[0]])
        return result.form == note.form and result.rows.tobytes() == sample[1]

    def _find_store(self) -> tuple[Store, Note, Result | None]:
        """A new one takes a first result, which shows the form of its rows."""
        path, first = self._path, None
        for number in itertools.count(1):
            store = Store(path)
            while (note := store.find_note()) is None:
                if number > 1 and not first:
                    warn(f"{self._path} has other results, so these go to {path}", DatasetWarning)
                (first,) = (
                    [first] if first else self._mapper.run((self._own or self._mapper.episodes)[:1])
                )
                if first.form.dtype == "object" or not first.rows.size:
                    raise ArgumentError("only numbers can be cached: leave out cache=")
                array = array_name(self._mapper.name)
                store.begin(Note(self._inputs, self._function, array, first.form), self._lengths)
            if self._is_ours(store, note):
                return store, note, first
            path = self._path.with_name(f"{self._path.stem}.{number}{self._path.suffix}")
        raise AssertionError

    def _tell(self, work: Work) -> int:
        """The episodes that are done, by any rank."""
        empty = len(self._lengths) - np.count_nonzero(self._lengths)
        done = int(np.count_nonzero(work.find_done()))
        self._report(done - int(empty), len(self._lengths) - int(empty))
        return done

    def _store(self, work: Work, form: Form, results: Iterable[Result]) -> None:
        for result in results:
            if result.form != form:
                raise self._mapper.refuse(result, form)
            work.write(result)
            self._tell(work)

    def _fill(self, store: Store, form: Form, first: Result | None) -> None:
        with store.work(form, self._lengths) as work:
            self._store(work, form, [first] if first and work.claim(first.episode) else [])
            self._store(work, form, self._mapper.run(filter(work.claim, self._own)))
            seen, since = 0, time.monotonic()
            while (done := self._tell(work)) < len(self._lengths) and not store.is_whole():
                if done > seen:
                    seen, since = done, time.monotonic()
                if not self._has_ranks or time.monotonic() > since + _PATIENCE_SECONDS:
                    left = np.flatnonzero(~work.find_done())[::-1].tolist()
                    self._store(work, form, self._mapper.run(filter(work.claim, left)))
                time.sleep(_POLL_SECONDS)

    def compute(self) -> _dataset.Dataset:
        store, note, first = self._find_store()
        try:
            if not store.is_whole():
                self._fill(store, note.form, first)
            store.finish()
        except OSError:
            if not store.is_whole():  # or else another rank has finished, and cleared up
                raise
        return self._open(store, note)


def compute_column(
    mapper: Mapper, cache: _arguments.Path | None, version: object, report: Report
) -> _dataset.Dataset:
    if not mapper.episodes:
        raise ArgumentError("the dataset has no rows")
    if cache is None:
        return _in_memory(mapper, report)
    name = os.fsdecode(_arguments.path("cache", cache))
    if "://" in name:
        raise ArgumentError(f"cache must be a file on this machine or on a shared disk, not {name}")
    return _Cached(mapper, Path(name).expanduser().absolute(), version, report).compute()
