"""Statistics as files, and of several sources together."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _arguments
from ._errors import ArgumentError, FormatError, UnsupportedError

Doubles = npt.NDArray[np.float64]
Stats = dict[str, dict[str, Doubles]]
StatsLike = Mapping[str, Mapping[str, npt.ArrayLike]]

_FORMAT, _VERSION = "reelfeed.stats", 1


def _plain(values: npt.ArrayLike) -> Any:
    """JSON has no number for what is not finite."""
    array = _arguments.numbers("a statistic", values)
    words = np.where(np.isnan(array), "NaN", np.where(array > 0, "Infinity", "-Infinity"))
    return np.where(np.isfinite(array), array.astype(object), words.astype(object)).tolist()


def save_stats(stats: StatsLike, path: _arguments.Path) -> None:
    """Writes statistics to a JSON file, from which `load_stats` reads the very same numbers.

    Args:
        stats: The statistics by key and name, as `Dataset.compute_stats` returns them.
        path: The file to write. An existing one is replaced atomically.

    Example:
        >>> rf.save_stats(rf.from_arrays({"action": [[1.0], [3.0]]}).compute_stats(), "stats.json")
        >>> rf.load_stats("stats.json")["action"]["mean"].tolist()
        [2.0]
    """
    plain = {
        key: {name: _plain(values) for name, values in _arguments.as_mapping(key, own).items()}
        for key, own in _arguments.as_mapping("stats", stats).items()
    }
    target = Path(os.fsdecode(_arguments.path("path", path)))
    # Ranks may all save at once, while another loads.
    temporary = target.with_name(f".{target.name}.{os.urandom(8).hex()}")
    try:
        temporary.write_text(json.dumps({"format": _FORMAT, "version": _VERSION, "stats": plain}))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def load_stats(path: _arguments.Path) -> Stats:
    """Reads statistics from a JSON file, in the form that `Dataset.compute_stats` returns.

    Args:
        path: A file from `save_stats`, LeRobot's stats.json or openpi's norm_stats.json.
    """
    name = os.fsdecode(_arguments.path("path", path))
    try:
        tree = json.loads(Path(name).read_bytes())
        if tree.get("format") != _FORMAT:
            tree = {"version": _VERSION, "stats": tree.get("norm_stats", tree)}
        if tree["version"] == _VERSION:
            return {
                key: {n: np.array(v, np.float64) for n, v in own.items() if v is not None}
                for key, own in tree["stats"].items()
            }
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise FormatError(f"{name}: it is not JSON with statistics by key: {error}") from None
    raise UnsupportedError(f"{name}: its version, {tree['version']!r}, is not {_VERSION}")


def _stack(key: str, arrays: list[Doubles]) -> tuple[Doubles, tuple[int, ...]]:
    """A flat row for each, padded with NaN as a mix pads vectors, and the shape of the widest."""
    widest = max(arrays, key=np.size)
    if any(array.shape != widest.shape and array.squeeze().ndim > 1 for array in arrays):
        raise ArgumentError(f"the statistics of {key!r} differ in more than their last axis")
    rows = np.full((len(arrays), widest.size), np.nan)
    for row, array in zip(rows, arrays, strict=True):
        row[: array.size] = array.ravel()
    return rows, widest.shape


def _merge_quantiles(knots: Doubles, levels: Doubles, shares: Doubles) -> Doubles:
    """Of one element. Each source's values count as spread evenly between its knots."""
    places = np.unique(knots)
    places = np.column_stack([np.nextafter(places, -np.inf), places]).ravel()
    below = shares @ [np.interp(places, own, levels, left=0, right=1) for own in knots]
    return np.asarray(np.interp(levels, below, places).clip(knots.min(), knots.max()))


def _add_quantiles(rows: dict[str, Doubles], shares: Doubles, merged: dict[str, Doubles]) -> None:
    levels = {name: float(name[1:]) / 100 for name in rows if re.fullmatch(r"q\d+(\.\d+)?", name)}
    quantiles = list(levels)
    levels |= {name: level for name, level in (("min", 0), ("max", 1)) if name in rows}
    names = sorted(levels, key=levels.__getitem__)
    merged |= {name: np.full(shares.shape[1], np.nan) for name in quantiles}
    for element in range(shares.shape[1]) if quantiles else ():
        has = shares[:, element] > 0
        knots = np.sort([rows[name][has, element] for name in names], axis=0).T
        if knots.size and np.isfinite(knots).all():
            own = _merge_quantiles(
                knots, np.array([levels[n] for n in names]), shares[has, element]
            )
            for name in quantiles:
                merged[name][element] = own[names.index(name)]


def _merge_key(
    key: str, sources: list[dict[str, Doubles]], weights: Doubles | None
) -> dict[str, Doubles]:
    names = [name for name in sources[0] if all(name in own for own in sources)]
    stacked = {name: _stack(key, [own[name] for own in sources]) for name in names}
    rows = {name: values for name, (values, _) in stacked.items()}
    measures = [values for name, values in rows.items() if name != "count"]
    if not measures or (weights is None and "count" not in rows):
        raise ArgumentError(
            f"the sources' {key!r} need a statistic in common, and counts or weights"
        )
    shares = np.nan_to_num(rows["count"] if weights is None else weights[:, None])
    shares = shares * ~np.isnan(measures).all(axis=0)
    counted = shares > 0
    merged = {}
    with np.errstate(invalid="ignore"):
        shares = shares / shares.sum(axis=0)
        for name in rows.keys() & {"mean", "min", "max"}:
            values = np.where(counted, rows[name], 0 if name == "mean" else np.nan)
            extreme = np.fmin if name == "min" else np.fmax
            merged[name] = (
                (shares * values).sum(axis=0) if name == "mean" else extreme.reduce(values)
            )
        if "mean" in rows and "std" in rows:
            squares = rows["std"] ** 2 + (rows["mean"] - merged["mean"]) ** 2
            merged["std"] = np.sqrt((shares * np.where(counted, squares, 0)).sum(axis=0))
    if "count" in rows:
        merged["count"] = np.nansum(rows["count"], axis=0)
    _add_quantiles(rows, shares, merged)
    return {name: merged[name].reshape(stacked[name][1]) for name in names if name in merged}


def merge_stats(stats: Iterable[StatsLike], weights: npt.ArrayLike | None = None) -> Stats:
    """Computes the statistics of a mix from those of its sources, without reading any data.

    An element counts only among the sources that have it. Means, standard deviations and extremes
    are exact, and quantiles are estimated from the sources' own.

    Args:
        stats: The statistics of each source.
        weights: The weights of the mix. The default is the sources' counts.

    Example:
        >>> parts = [rf.from_arrays({"action": [[value]]}).compute_stats() for value in (0.0, 8.0)]
        >>> rf.merge_stats(parts, weights=[3, 1])["action"]["mean"].tolist()
        [2.0]
    """
    sources = [
        {key: {n: _arguments.numbers(n, v) for n, v in own.items()} for key, own in source.items()}
        for source in (
            _arguments.as_mapping("stats", s) for s in _arguments.as_list("stats", stats)
        )
    ]
    given = None
    if weights is not None:
        given = np.frombuffer(_arguments.weights(weights, len(sources), "sources"))
        if not (given.min(initial=0) >= 0 and 0 < given.sum() < np.inf):
            raise ArgumentError("weights must be finite, none below 0, and not all 0")
    merged = {}
    for key in dict.fromkeys(key for source in sources for key in source):
        having = [i for i, source in enumerate(sources) if key in source]
        own = None if given is None else given[having]
        merged[key] = _merge_key(key, [sources[i][key] for i in having], own)
    return merged
