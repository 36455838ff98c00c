"""Datasets made of others, or of arrays in memory. Nothing is copied."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from . import _inputs, _native
from ._arguments import UINT64_MAX, as_list, as_mapping, integer, number
from ._clips import find_drop_in
from ._dataset import Dataset, derive
from ._errors import ArgumentError
from ._hints import checks_keywords
from ._time import Clock, Interpolations, pack_resampling


def _of_arrays(columns: dict[str, Any], lengths: bytes | None, fps: float) -> Dataset:
    held: list[object] = []
    inputs = _inputs.pack(columns, True, held)
    opened = _native.dataset_from_arrays(inputs, lengths, fps, (inputs, held))
    return Dataset(opened, lambda: (_of_arrays, (columns, lengths, fps)))


def from_arrays(
    columns: Mapping[str, Any], lengths: Iterable[int] | None = None, *, fps: float | None = None
) -> Dataset:
    """Arrays, or lists of strings, with all episodes' rows. They must not change afterwards.

    Contiguous arrays are used where they lie; images are (N, H, W, C). With no `lengths`, the rows
    are one episode.
    """
    if lengths is not None:
        lengths = [
            integer("a length", length, 0, UINT64_MAX) for length in as_list("lengths", lengths)
        ]
    packed = None if lengths is None else np.array(lengths, np.uint64).tobytes()
    return _of_arrays(dict(as_mapping("columns", columns)), packed, number("fps", fps or 0))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """One's episodes after another's. Columns that differ are left out, with a warning.

    Their tasks become one list, which "task_index" then refers to. Datasets of `reelfeed.compat`
    give one like themselves.
    """
    sources = tuple(as_list("the datasets", datasets))
    if drop_in := find_drop_in(sources):
        return cast(Dataset, drop_in._concat(sources))
    return derive("dataset_concat", sources)._warn()


@checks_keywords
def merge(
    datasets: Iterable[Dataset],
    fps: float | None = None,
    interpolation: Interpolations | None = None,
    *,
    clock: Clock | str | None = None,
) -> Dataset:
    """The columns of datasets with the same episodes. Of namesakes, the first counts.

    The episodes must be equally long, unless there is an `fps`: each dataset is then resampled as
    `Dataset.resample` does, over the time in which all have rows.
    """
    sources = tuple(as_list("the datasets", datasets))
    if fps is not None:
        return derive(
            "dataset_resample", sources, pack_resampling(fps, interpolation, clock)
        )._warn()
    if interpolation is not None or clock is not None:
        raise ArgumentError("an interpolation and a clock need an fps")
    return derive("dataset_merge", sources)._warn()
