from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np
import numpy.typing as npt

from . import _arguments, _filter, _native, _preview, _storage
from ._arrays import Batch, is_text
from ._clips import QUANTILES, Clips
from ._errors import ArgumentError, DatasetWarning, warn
from ._hints import checks_keywords
from ._progress import Progress, Report, reporting
from ._stats import Stats
from ._time import Clock, Interpolations, pack_resampling
from ._transforms import Transforms, describe_by_key
from ._windows import Goals, OneOf, Ranges, Window, pack_goals, pack_ranges, pack_window

if TYPE_CHECKING:
    from ._native import Opened, RawColumn


@dataclass(frozen=True)
class Column:
    """What one row of a column is."""

    name: str
    kind: str
    """One of numeric, image, string, bytes and ragged (lists of numbers, of any length)."""
    dtype: np.dtype[Any]
    """object for strings and bytes, and uint16 for the bits of bfloat16."""
    shape: tuple[int, ...]
    """As stored: an image is (H, W, C) here and (C, H, W) when read."""
    storage: str
    has_mixed_sizes: bool = False
    """Its images differ in size, and `shape` is that of the first episode's."""


def _numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype("O" if is_text(name) else "uint16" if name == "bfloat16" else name)


def _describe(columns: list[RawColumn]) -> dict[str, Column]:
    return {
        name: Column(name, kind, _numpy_dtype(dtype), (*shape,), storage, mixed)
        for name, kind, dtype, shape, storage, mixed in columns
    }


class _Columns(dict[str, Column]):
    """An alias is found by its name, as it is everywhere, but is not listed."""

    def __init__(self, columns: dict[str, Column], aliases: dict[str, Column]) -> None:
        super().__init__(columns)
        self._aliases = aliases

    def __missing__(self, name: str) -> Column:
        return self._aliases[name]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._aliases


@dataclass(frozen=True, repr=False)
class Opening:
    """How a dataset was opened, and when, for a loader that follows it."""

    choices: dict[str, Any]
    storage_options: _storage.Options
    time_ns: int


class Dataset:
    """An immutable snapshot of episodes and their columns. Made by `open`, or of others."""

    path: str
    format: str
    layout: str
    version: int | None
    """Of a Lance table."""
    fps: float | None
    """Rows a second, if the dataset or its layout says."""
    lengths: npt.NDArray[np.int64]
    """The rows of each episode."""
    source_episodes: npt.NDArray[np.int64]
    """Each episode's number in the dataset that it was opened from, as `open` takes them."""
    columns: dict[str, Column]
    aliases: dict[str, Column]
    """Other names for columns or their parts, as GR00T gives them. They are read only if named."""
    episode_columns: dict[str, Column]
    """With one row for each episode."""
    skipped: dict[str, str]
    """What is in the file but is not a column, and why."""

    _opening: Opening | None = None
    _buffer: object = None  # which lasts as long as its snapshots
    # Of a view: what it is made of, and how, unless it names their episodes.
    _parts: tuple[Dataset, ...] = ()
    _remake: Callable[..., Dataset] | None = None

    def __init__(self, opened: Opened, recipe: Callable[[], tuple[Any, ...]]) -> None:
        self._handle, self._recipe = opened["handle"], recipe
        self.fps = opened["fps"] or None
        self.version = opened["version"] or None
        self._warning = opened["warning"]
        self.path = os.fsdecode(opened["path"])
        self.format = opened["format"]
        self.layout = opened["layout"]
        self.lengths = np.frombuffer(opened["lengths"], np.int64)
        numbers = opened["source_episodes"] or np.arange(len(self.lengths)).tobytes()
        self.source_episodes = np.frombuffer(numbers, np.int64)
        self.aliases = _describe(opened["aliases"])
        self.columns = _Columns(_describe(opened["columns"]), self.aliases)
        self.episode_columns = _describe(opened["episode_columns"])
        self.skipped = dict(opened["skipped"])

    def _warn(self) -> Dataset:
        if self._warning:
            warn(self._warning, DatasetWarning)
        return self

    def _metadata(self, name: str) -> Any:
        return json.loads(_native.dataset_metadata(self._handle, name) or "null")

    @cached_property
    def tasks(self) -> list[str | None]:
        """The instructions; of LeRobot, by task_index."""
        return self._metadata("tasks") or []

    @cached_property
    def splits(self) -> dict[str, list[int]]:
        """The episodes of each split that the dataset names."""
        return self._metadata("splits") or {}

    @cached_property
    def info(self) -> dict[str, Any]:
        """LeRobot's meta/info.json."""
        return self._metadata("info") or {}

    @cached_property
    def stats(self) -> Stats:
        """The stored statistics of all stored episodes, such as stats["action"]["mean"]."""
        return {
            column: {name: np.array(values, np.float64) for name, values in stats.items()}
            for column, stats in (self._metadata("stats") or {}).items()
            if isinstance(stats, dict)
        }

    @checks_keywords
    def compute_stats(
        self,
        keys: Iterable[str] | None = None,
        quantiles: Sequence[float] = QUANTILES,
        samples: int | None = None,
    ) -> Stats:
        """`Clips.compute_stats` of the rows. By default, of the columns of kind "numeric"."""
        numeric = [name for name, column in self.columns.items() if column.kind == "numeric"]
        clips = self.clips(offsets={}, keys_to_load=(numeric or None) if keys is None else keys)
        return clips.compute_stats(quantiles, samples)

    def episode(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads all rows of an episode. Images are (T, C, H, W); strings and bytes are lists."""
        episode = _arguments.position("episode", index, len(self.lengths))
        return _native.dataset_episode(self._handle, episode, _arguments.names(keys))

    def episode_data(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads an episode's row of `episode_columns`."""
        episode = _arguments.position("episode", index, len(self.lengths))
        return _unwrap(_native.dataset_episode_data(self._handle, episode, _arguments.names(keys)))

    def episode_values(self, name: str) -> Any:
        """Reads one of `episode_columns` for all episodes: an array, or a list of texts."""
        return _native.dataset_episode_values(self._handle, _arguments.name(name))[name]

    def attributes(self, name: str = "/") -> dict[str, Any]:
        """Reads the attributes of an object in an HDF5 file, such as "data/demo_0"."""
        return _unwrap(_native.dataset_attributes(self._handle, _arguments.name(name)))

    def select(self, episodes: npt.ArrayLike) -> Dataset:
        """These episodes in this order, or those where a mask is true."""
        chosen = _arguments.positions("episode", episodes, len(self.lengths))
        return derive("dataset_select", (self,), chosen)

    def filter(self, keeps: Callable[[Mapping[str, Any]], object]) -> Dataset:
        """The episodes for which a function is true. It gets their episode data and "length"."""
        if not callable(keeps):
            raise ArgumentError("filter takes a function: for a mask or a list, use select")
        view = self.select(_filter.find_episodes(self, keeps))
        view._remake = lambda later: later.filter(keeps)
        return view

    @checks_keywords
    def resample(
        self,
        fps: float,
        interpolation: Interpolations | None = None,
        *,
        clock: Clock | str | None = None,
    ) -> Dataset:
        """Rows at a steady rate, by each episode's timestamps, its video's times or the fps.

        Args:
            interpolation: What a column has between two of its rows: the "latest" (the default),
                the "nearest", a "linear" blend, "slerp" of a quaternion, a `Pose`, or the "sum" up
                to the next new row. A dict by column, or one of the first three for all.
            clock: The column of timestamps, or a `Clock`.
        """
        return derive("dataset_resample", (self,), pack_resampling(fps, interpolation, clock))

    @checks_keywords
    def map(
        self,
        name: str,
        fn: Callable[[Batch], Any],
        inputs: str | Iterable[str] | None = None,
        *,
        cache: _arguments.Path | None = None,
        version: str | int | None = None,
        progress: Progress = True,
    ) -> Dataset:
        """Adds a column, or replaces one, that a function computes now, an episode at a time.

        Args:
            fn: Gets a dict as `episode` gives it, and returns as many rows: an array, a tensor or
                a list of texts.
            inputs: Columns and episode data. By default, all columns.
            cache: An HDF5 file for the results, which are otherwise kept in memory. The work then
                resumes after a kill, and ranks that call this together share it.
            version: Change it when something that the function uses has, such as its weights.
            progress: Shows a line on standard error after a second; or a function, which gets the
                episodes that are done and all of them.
        """
        from ._map import Mapper, compute_column  # which makes datasets

        keys = tuple(
            map(os.fsdecode, _arguments.names(self.columns if inputs is None else inputs) or ())
        )
        if not callable(fn) or not keys or not _arguments.name(name):
            raise ArgumentError("map takes a name, a function and its inputs")
        for key in set(keys) - {*self.columns, *self.aliases, *self.episode_columns}:
            self.episode(0, [key])  # which says why there is none
        with reporting(progress, f"computing {name!r} for episodes") as report:
            return compute_column(Mapper(self, name, fn, keys), cache, version, report)

    @checks_keywords
    def split(self, fractions: Sequence[float], seed: int = 0) -> list[Dataset]:
        """Shares the episodes out among parts of these relative sizes, at random."""
        return [self.select(part) for part in _arguments.split(len(self.lengths), fractions, seed)]

    def rename(self, names: Mapping[str, str]) -> Dataset:
        """Gives columns new names, by their old ones."""
        pairs = tuple(_arguments.as_mapping("names", names).items())
        _arguments.names(name for pair in pairs for name in pair)  # only to check them
        return derive("dataset_rename", (self,), pairs)

    def slice(
        self, column: str, start: int = 0, stop: int | None = None, *, name: str | None = None
    ) -> Dataset:
        """Keeps a part of a column's last axis; or with `name`, adds that part as a column."""
        shape = self.columns[column].shape if column in self.columns else ()
        for end in (start or 0, stop or 0):
            _arguments.integer("the end of a slice", end, -(2**63), 2**63)
        part = range(shape[-1] if shape else 1)[start:stop]
        slices = ((_arguments.name(column), part.start, part.stop),)
        return derive("dataset_join", (self,), _arguments.name(name or column), slices)

    def join(self, name: str, columns: str | Iterable[str]) -> Dataset:
        """Adds a column with these side by side, or those whose names begin as a regex says."""
        if isinstance(columns, str):
            try:
                pattern = re.compile(columns)
            except re.error as error:
                raise ArgumentError(f"{columns!r} is no regular expression: {error}") from None
            columns = [column for column in self.columns if pattern.match(column)]
        slices = tuple((own, 0, _arguments.UINT64_MAX) for own in _arguments.names(columns) or ())
        return derive("dataset_join", (self,), _arguments.name(name), slices)

    @checks_keywords
    def clips(
        self,
        num_steps: int | None = None,
        frameskip: int = 1,
        *,
        offsets: Mapping[str, Window | OneOf | Iterable[float]] | None = None,
        delta_timestamps: Mapping[str, Window | OneOf | Iterable[float]] | None = None,
        fps: float | None = None,
        where: str | Ranges | None = None,
        drop_first: int = 0,
        drop_last: int = 0,
        dense: Iterable[str] | None = None,
        summed: Iterable[str] | None = None,
        goals: Goals | None = None,
        transforms: Mapping[str, Transforms] | None = None,
        keys_to_load: Iterable[str] | None = None,
        keys_to_cache: Iterable[str] | None = None,
        keys_to_merge: Mapping[str, str | Iterable[str]] | None = None,
    ) -> Clips:
        """Cuts the episodes into samples.

        Args:
            num_steps: Each start that leaves room for `num_steps * frameskip` rows is a clip. Keys
                take every `frameskip`-th row, dense ones all, and strings and bytes the first.
                1 unless `offsets` is given.
            offsets: Each row is a sample, and these keys take the rows at these distances from
                it. Rows outside the episode repeat its edge and are true in "<key>_is_pad",
                unless a `Window` says otherwise. Other keys have no time axis.
            delta_timestamps: Offsets in seconds, at the dataset's fps.
            fps: The clips are those of `resample(fps)`, whose rows all other options count.
            where: Only the rows at which this column is true are anchors; or only those in these
                ranges, as {episode: [(start, stop), ...]}.
            dense: The keys that keep every row, as (num_steps, the rest). By default "action", and
                under a frameskip "actions" and those that begin with either and "." or "/".
            summed: The keys that have, for each step, the sum of the rows up to the next.
            drop_first: Samples to leave out at the start of each episode.
            drop_last: And at its end. Below 0, it adds samples past the end.
            transforms: A list for each key. A goal that has none takes its column's.
            keys_to_load: Columns and episode data. By default, every column.
            keys_to_cache: Columns to read whole now and keep in memory.
            keys_to_merge: More keys, each made as `join` makes a column.
        """
        if num_steps is None and offsets is None and delta_timestamps is None:
            num_steps = 1
        dataset, keys = self, _arguments.names(keys_to_load)
        for name, columns in _arguments.as_mapping("keys_to_merge", keys_to_merge).items():
            dataset = dataset.join(name, columns)
            keys = None if keys is None else (*keys, _arguments.name(name))
        sums = _arguments.names(summed)
        if fps is not None:
            dataset = dataset.resample(fps, {os.fsdecode(key): "sum" for key in sums or ()})
            sums = None if frameskip == 1 else sums
        in_rows = _arguments.as_mapping("offsets", offsets)
        in_seconds = _arguments.as_mapping("delta_timestamps", delta_timestamps)
        windows = [pack_window(key, given, False) for key, given in in_rows.items()]
        windows += [pack_window(key, given, True) for key, given in in_seconds.items()]
        loaded = dataset.columns if keys is None else [os.fsdecode(key) for key in keys]
        options = {
            "num_steps": 0 if num_steps is None else _arguments.integer("num_steps", num_steps, 1),
            "frameskip": _arguments.integer("frameskip", frameskip, 1),
            "keys_to_load": keys,
            "keys_to_cache": _arguments.names(keys_to_cache),
            "offsets": tuple(windows),
            "drop_first": _arguments.integer("drop_first", drop_first, 0),
            "drop_last": _arguments.integer("drop_last", drop_last, -(2**31), 2**31 - 1),
            "transforms": describe_by_key(transforms),
            "dense": _arguments.names(dense),
            "summed": sums,
            **_pack_where(where, dataset, fps),
        }
        goal_options = {} if goals is None else pack_goals(goals, [*loaded, *in_rows, *in_seconds])
        return Clips("create", dataset, options, goal_options)

    @checks_keywords
    def preview(
        self,
        episode: SupportsIndex = 0,
        keys: Iterable[str] | None = None,
        *,
        frames: int = 32,
        size: int = 160,
    ) -> _preview.Preview:
        """Draws an episode: frames from all through it for each camera, and plots of its numbers.

        Args:
            frames: The most of each camera.
            size: The longest that a frame's side is drawn.
        """
        number = _arguments.position("episode", episode, len(self.lengths))
        return _preview.draw(self._handle, keys, number, 0, frames, size)

    def __getitem__(self, key: object) -> NoReturn:
        raise ArgumentError("a dataset has no items: index its clips(), or call episode(index)")

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe()

    def _summary(self) -> str:
        kind = f"a view of {self.format}" if self._parts else self.format
        rate = f" at {self.fps:g} fps" if self.fps else ""
        return f"{kind}, {len(self.lengths)} episodes, {self.lengths.sum()} rows{rate}"

    def __repr__(self) -> str:
        columns = f"{len(self.columns)} columns: {_preview.list_names(list(self.columns))}"
        return f"<reelfeed.Dataset {self.path!r}: {self._summary()}, {columns}>"

    def _repr_html_(self) -> str:
        return _preview.dataset_html(self, self._summary())


def _pack_where(
    where: str | Ranges | None, dataset: Dataset, fps: float | None
) -> dict[str, bytes]:
    if where is None or isinstance(where, str):
        return {} if where is None else {"where": _arguments.name(where)}
    ranges = pack_ranges(where)
    for episode, _, stop in ranges.tolist() if fps else ():
        if episode < len(dataset.lengths) and stop > dataset.lengths[episode]:
            raise ArgumentError(
                f"a range of episode {episode} stops at {stop}, but at {fps:g} fps it has "
                f"{dataset.lengths[episode]} rows: for stored rows, give where a column"
            )
    return {"ranges": ranges.tobytes()}


def _unwrap(arrays: Batch) -> Batch:
    """Gives NumPy scalars for arrays with no axes."""
    return {k: v[()] if isinstance(v, np.ndarray) else v for k, v in arrays.items()}


def derive(maker: str, sources: tuple[Dataset, ...], *options: Any) -> Dataset:
    if not all(isinstance(source, Dataset) for source in sources):
        raise ArgumentError("that takes datasets, which open makes")
    opened = getattr(_native, maker)(*(source._handle for source in sources), *options)
    view = Dataset(opened, lambda: (derive, (maker, sources, *options)))
    view._parts = sources
    if maker not in ("dataset_select", "dataset_with_column"):
        view._remake = lambda *later: derive(maker, later, *options)
    return view


def _pack_layout(layout: _arguments.Path | Mapping[str, Any] | None) -> str | None:
    if isinstance(layout, Mapping):
        try:
            return json.dumps(dict(layout), ensure_ascii=False)
        except TypeError as error:
            raise ArgumentError(f"the layout is not plain data: {error}") from None
    text = None if layout is None else os.fsdecode(_arguments.path("a layout", layout))
    is_path = text and text.endswith((".yaml", ".yml", ".json")) and ": " not in text
    return os.path.abspath(text) if text and is_path else text


def _pack_table(path: _arguments.Path | None) -> bytes | None:
    table = None if path is None else _arguments.path("episode_table", path)
    return os.path.abspath(os.path.expanduser(table)) if table and b"://" not in table else table


def _pack_episodes(episodes: Iterable[SupportsIndex] | None) -> bytes | None:
    if episodes is None:
        return None
    numbers = [
        _arguments.integer("an episode", e, 0, _arguments.UINT64_MAX)
        for e in _arguments.as_list("episodes", episodes)
    ]
    return np.array(numbers, np.uint64).tobytes()


def _open(
    path: bytes,
    choices: dict[str, Any],
    storage_options: _storage.Options,
    snapshot: str | None = None,
    report: Report | None = None,
    asked: dict[str, Any] | None = None,
) -> Dataset:
    """`asked` has the choices without those that keep a pickled dataset as it was."""
    opening = Opening(asked or choices, storage_options, 0 if snapshot else time.time_ns())
    opened = _native.dataset_open(
        path, choices | {"storage_options": storage_options, "snapshot": snapshot, "user": report}
    )
    get_snapshot = cache(lambda: snapshot or _native.dataset_snapshot(opened["handle"]))

    def recipe() -> tuple[Any, ...]:
        found, options = _storage.for_pickle(opened["path"], path, storage_options)
        pinned = choices | {"version": opened["version"]}
        if table := choices.get("episode_table"):
            pinned["episode_table"] = _storage.for_pickle(
                _storage.without_secrets(table), table, ()
            )[0]
        if opened["format"] == "log":  # whose first episodes may be evicted
            pinned["episodes"] = opened["source_episodes"]
        followed = opening.choices | {"episode_table": pinned.get("episode_table")}
        return _open, (found, pinned, options, get_snapshot(), None, followed)

    dataset = Dataset(opened, recipe)
    dataset._opening = opening
    return dataset


@checks_keywords
def open(
    path: _arguments.Path,
    *,
    columns: Iterable[str] | None = None,
    episodes: Iterable[SupportsIndex] | None = None,
    split: str | None = None,
    layout: _arguments.Path | Mapping[str, Any] | None = None,
    version: int | None = None,
    episode_table: _arguments.Path | None = None,
    raw_columns: Iterable[str] | None = None,
    storage_options: Mapping[str, object] | None = None,
    cache_dir: _arguments.Path | None = None,
    cache_size: int | str | None = None,
    progress: Progress = True,
) -> Dataset:
    """Opens a file or a folder, and detects its format and layout.

    Args:
        path: A path, or an s3://, gs://, http(s):// or hf:// URL. With wildcards, such as
            "videos/**/*.mp4", it stands for the files that match.
        columns: Opens only these. In the "arrays" layout, picks the arrays of the one episode.
        episodes: Keeps only these, in their stored order. Of LeRobot, by episode_index.
        split: Keeps only the episodes of this one of `Dataset.splits`. RLDS takes "train[:95%]".
        layout: The name of one, in place of detecting it; or your own, as a dict or a YAML file.
        version: Of a Lance table; by default the newest.
        episode_table: A CSV, JSON Lines or Parquet file, whose columns become episode data.
        raw_columns: These give images as their bytes, and lists as ragged.
        storage_options: For a URL: endpoint_url, region, anonymous, profile, token and more.
        cache_dir: For a URL: what is fetched is kept there, for later epochs and other processes.
        cache_size: Bytes, or a size such as "500GiB": the most that the folder's files take.
        progress: Shows a line on standard error if files take over a second to index; or a
            function, which gets those that are done and all of them.
    """
    if isinstance(path, list | tuple):
        raise ArgumentError("open takes one path: for a list, use concat([open(a), open(b)])")
    if not isinstance(split, str | None):
        raise ArgumentError(f"split must be the name of one, not {split!r}")
    cache_dir = cache_dir and _arguments.path("cache_dir", cache_dir)
    folder = cache_dir and os.path.abspath(os.path.expanduser(os.fsdecode(cache_dir)))
    on_disk = {"cache_dir": folder, "cache_size": cache_size}
    if version is not None:
        version = _arguments.integer("version", version, 1, _arguments.UINT64_MAX)
    choices = {
        "columns": _arguments.names(columns),
        "layout": _pack_layout(layout),
        "version": version,
        "raw_columns": _arguments.names(raw_columns),
        "episodes": _pack_episodes(episodes),
        "split": split,
        "episode_table": _pack_table(episode_table),
    }
    options = _storage.pack(on_disk) + _storage.pack(
        _arguments.as_mapping("storage_options", storage_options)
    )
    with reporting(progress, "indexing files") as report:
        dataset = _open(_arguments.path("what is opened", path), choices, options, None, report)
    return dataset._warn()
