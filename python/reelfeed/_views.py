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
    """Makes a `Dataset` of arrays in memory.

    Contiguous arrays are not copied, so they must not change afterwards.

    Args:
        columns: For each column's name, an array or a list of strings with the rows of all
            episodes, one episode after another. Images are (N, H, W, C).
        lengths: The number of rows of each episode. By default all rows are one episode.
        fps: The number of rows per second.

    Example:
        >>> ds = rf.from_arrays({"reward": [0, 1, 0, 0, 1]}, lengths=[2, 3], fps=10)
        >>> ds.episode(1)["reward"].tolist()
        [0, 0, 1]
    """
    if lengths is not None:
        lengths = [
            integer("a length", length, 0, UINT64_MAX) for length in as_list("lengths", lengths)
        ]
    packed = None if lengths is None else np.array(lengths, np.uint64).tobytes()
    return _of_arrays(dict(as_mapping("columns", columns)), packed, number("fps", fps or 0))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Returns a view with the episodes of several datasets, one dataset after another.

    Columns that differ between the datasets are left out, with a `DatasetWarning`. The datasets'
    tasks become one list, which "task_index" then refers to.

    Args:
        datasets: The datasets, which may be of different formats. If they are drop-in datasets of
            `reelfeed.compat`, the result is a drop-in dataset too.

    Example:
        >>> first, second = rf.from_arrays({"x": [0, 1]}), rf.from_arrays({"x": [2, 3, 4]})
        >>> rf.concat([first, second]).lengths.tolist()
        [2, 3]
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
    """Returns a view with the columns of several datasets that have the same episodes.

    Args:
        datasets: The datasets. If several have a column of the same name, the first one's is used.
        fps: If given, each dataset is resampled to this rate, over the time in which all have rows.
            Without it, the episodes must be equally long in all datasets.
        interpolation: How values between two rows are made, as in `Dataset.resample`.
        clock: Where the rows' times come from, as in `Dataset.resample`.

    Example:
        >>> states, rewards = rf.from_arrays({"state": [4, 5]}), rf.from_arrays({"reward": [0, 1]})
        >>> sorted(rf.merge([states, rewards]).columns)
        ['reward', 'state']
    """
    sources = tuple(as_list("the datasets", datasets))
    if fps is not None:
        return derive(
            "dataset_resample", sources, pack_resampling(fps, interpolation, clock)
        )._warn()
    if interpolation is not None or clock is not None:
        raise ArgumentError("an interpolation and a clock need an fps")
    return derive("dataset_merge", sources)._warn()
