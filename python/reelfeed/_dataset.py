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
    """Describes one column of a dataset. `Dataset.columns` holds one for each name.

    Attributes:
        name: The column's name.
        kind: One of "numeric", "image", "string", "bytes" and "ragged". A ragged column has a list
            of numbers of any length in each row.
        dtype: The NumPy type of the values. It is `object` for strings and bytes, and `uint16` for
            the bits of bfloat16.
        shape: The shape of one row as it is stored. An image is (H, W, C) here, and (C, H, W) when
            it is read.
        storage: A short description of how the files store the column.
        has_mixed_sizes: True if the images differ in size. `shape` is then that of the first
            episode's.

    Example:
        >>> ds = rf.from_arrays({"pixels": np.zeros((5, 48, 64, 3), np.uint8)})
        >>> column = ds.columns["pixels"]
        >>> column.kind, column.dtype, column.shape
        ('image', dtype('uint8'), (48, 64, 3))
    """

    name: str
    kind: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    storage: str
    has_mixed_sizes: bool = False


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
    """A read-only snapshot of episodes, whose columns have one row for each time step.

    Get one from `open` or `from_arrays`. Methods such as `select` and `rename` return a view, which
    is a new dataset that reads the same data and copies none of it. `clips` cuts a dataset into
    samples for training.

    Attributes:
        path: The path or URL that the dataset was opened from.
        format: The file format, such as "hdf5" or "lerobot".
        layout: The name of the convention by which episodes and columns were found in the files.
        version: The version of a Lance table, or None for other formats.
        fps: The number of rows per second, or None if neither the dataset nor its layout says.
        lengths: An array with the number of rows of each episode.
        source_episodes: An array with each episode's number in the stored dataset, as the
            `episodes` option of `open` takes them.
        columns: The `Column` of each name.
        aliases: Other names for columns or their parts, such as those that GR00T gives them. An
            alias is read only when you ask for it by name.
        episode_columns: The columns that have one value for each episode. Their values are called
            episode data.
        skipped: The names of things in the files that are not read as columns, each with the
            reason.

    Example:
        >>> ds = rf.from_arrays({"action": np.arange(5)}, lengths=[2, 3])
        >>> ds.lengths.tolist()
        [2, 3]
        >>> ds.episode(1)["action"].tolist()
        [2, 3, 4]
        >>> ds.filter(lambda episode: episode["length"] > 2).source_episodes.tolist()
        [1]
    """

    path: str
    format: str
    layout: str
    version: int | None
    fps: float | None
    lengths: npt.NDArray[np.int64]
    source_episodes: npt.NDArray[np.int64]
    columns: dict[str, Column]
    aliases: dict[str, Column]
    episode_columns: dict[str, Column]
    skipped: dict[str, str]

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
        """The task instructions. In a LeRobot dataset, "task_index" is an index into this list."""
        return self._metadata("tasks") or []

    @cached_property
    def splits(self) -> dict[str, list[int]]:
        """The episodes of each split that the dataset names, such as "train"."""
        return self._metadata("splits") or {}

    @cached_property
    def info(self) -> dict[str, Any]:
        """The contents of a LeRobot dataset's meta/info.json, or an empty dict."""
        return self._metadata("info") or {}

    @cached_property
    def stats(self) -> Stats:
        """The statistics that are stored with the dataset, such as `stats["action"]["mean"]`.

        They cover all stored episodes, even in a view that has only some.
        """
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
        """Reads the rows and computes their statistics, in the form of `Clips.compute_stats`.

        Args:
            keys: The columns to measure. The default is every column of kind "numeric".
            quantiles: The quantiles to compute, as numbers from 0 to 1.
            samples: If given, only this many rows are read, chosen at random.
        """
        numeric = [name for name, column in self.columns.items() if column.kind == "numeric"]
        clips = self.clips(offsets={}, keys_to_load=(numeric or None) if keys is None else keys)
        return clips.compute_stats(quantiles, samples)

    def episode(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads all rows of one episode into a dict of arrays.

        Images come as (T, C, H, W), where T is the number of rows. Strings and bytes come as lists.

        Args:
            index: The episode's position in this dataset.
            keys: The columns to read. The default is all of them.
        """
        episode = _arguments.position("episode", index, len(self.lengths))
        return _native.dataset_episode(self._handle, episode, _arguments.names(keys))

    def episode_data(self, index: SupportsIndex, keys: Iterable[str] | None = None) -> Batch:
        """Reads one episode's values of `episode_columns` into a dict.

        Args:
            index: The episode's position in this dataset.
            keys: The episode columns to read. The default is all of them.
        """
        episode = _arguments.position("episode", index, len(self.lengths))
        return _unwrap(_native.dataset_episode_data(self._handle, episode, _arguments.names(keys)))

    def episode_values(self, name: str) -> Any:
        """Reads the episode column `name` for all episodes, as an array or a list of strings."""
        return _native.dataset_episode_values(self._handle, _arguments.name(name))[name]

    def attributes(self, name: str = "/") -> dict[str, Any]:
        """Reads the attributes of the HDF5 group or array `name`, such as "data/demo_0"."""
        return _unwrap(_native.dataset_attributes(self._handle, _arguments.name(name)))

    def select(self, episodes: npt.ArrayLike) -> Dataset:
        """Returns a view with only some of the episodes.

        Args:
            episodes: The positions of the episodes, in the order wanted, or a boolean mask with one
                element for each episode.
        """
        chosen = _arguments.positions("episode", episodes, len(self.lengths))
        return derive("dataset_select", (self,), chosen)

    def filter(self, keeps: Callable[[Mapping[str, Any]], object]) -> Dataset:
        """Returns a view with the episodes for which a function returns true.

        Args:
            keeps: A function of one episode. It gets a mapping with the episode data and "length".
        """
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
        """Returns a view whose rows come at a steady rate.

        The times of the stored rows come from each episode's timestamps, the dataset's `fps` or the
        times of its video's frames.

        Args:
            fps: The number of rows per second in the view.
            interpolation: How a value between two stored rows is made, as a dict by column.
                "latest", the default, takes the earlier row, "nearest" takes the nearer, and
                "linear" blends them. "slerp" blends quaternions, a `Pose` blends poses, and "sum"
                adds up the rows until the next new row. Any of "latest", "nearest" and "linear" may
                also be given alone, for all columns.
            clock: The name of the column of timestamps, or a `Clock`.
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
        """Computes a column now, one episode at a time, and returns a view that has it.

        Args:
            name: The new column's name. An existing column of that name is replaced.
            fn: A function that gets one episode, as `episode` returns it. It returns one row for
                each of the episode's rows, as an array, a tensor or a list of strings.
            inputs: The columns and episode data that `fn` gets. The default is all columns.
            cache: An HDF5 file for the results, which are otherwise kept in memory. With a cache
                the work resumes after the process is killed, and ranks that make this call together
                share the work.
            version: A label for the cached results. Change it when something that the function uses
                has changed, such as a model's weights.
            progress: True shows a line on standard error once the work has taken a second. A
                function is instead called with the number of finished episodes and the total.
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
        """Divides the episodes at random among several views, and returns those.

        Args:
            fractions: The relative size of each part, such as `[0.9, 0.1]`.
            seed: The seed of the random choice.
        """
        return [self.select(part) for part in _arguments.split(len(self.lengths), fractions, seed)]

    def rename(self, names: Mapping[str, str]) -> Dataset:
        """Returns a view with renamed columns. `names` maps each old name to the new one."""
        pairs = tuple(_arguments.as_mapping("names", names).items())
        _arguments.names(name for pair in pairs for name in pair)  # only to check them
        return derive("dataset_rename", (self,), pairs)

    def slice(
        self, column: str, start: int = 0, stop: int | None = None, *, name: str | None = None
    ) -> Dataset:
        """Returns a view with only a part of a column's last axis.

        Args:
            column: The column to cut.
            start: The first element to keep.
            stop: The element to stop before. The default is the end of the axis.
            name: If given, the part is added under this name and the column stays whole.
        """
        shape = self.columns[column].shape if column in self.columns else ()
        for end in (start or 0, stop or 0):
            _arguments.integer("the end of a slice", end, -(2**63), 2**63)
        part = range(shape[-1] if shape else 1)[start:stop]
        slices = ((_arguments.name(column), part.start, part.stop),)
        return derive("dataset_join", (self,), _arguments.name(name or column), slices)

    def join(self, name: str, columns: str | Iterable[str]) -> Dataset:
        """Returns a view with a new column that holds several columns side by side.

        Args:
            name: The new column's name.
            columns: A list of columns, or a regular expression that matches the start of their
                names.
        """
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
        """Cuts the episodes into samples, and returns them as `Clips`.

        There are two ways to cut. With `num_steps` and `frameskip`, a clip is a run of rows that
        lies wholly inside an episode. With `offsets` or `delta_timestamps`, every row is the anchor
        of one sample, and each key takes a window of rows around that anchor.

        Args:
            num_steps: The length of a clip's time axis. Every start that leaves room for
                `num_steps * frameskip` rows gives a clip. The default is 1, unless there are
                offsets.
            frameskip: The distance in rows from one frame of a clip to the next. Dense keys also
                keep the rows in between, and strings and bytes take only the clip's first row.
            offsets: For each key, the distances in rows from the anchor, or a `Window` or `OneOf`.
                Outside the episode, its first or last row is repeated and `<key>_is_pad` is true,
                unless a `Window` says otherwise. Keys with no offsets have no time axis.
            delta_timestamps: The same as `offsets`, but in seconds at the dataset's `fps`.
            fps: If given, the clips are cut from `resample(fps)`, and all other options count the
                resampled rows.
            where: Limits the anchors. Give the name of a column that is true at the rows to use, or
                ranges of rows as `{episode: [(start, stop), ...]}`.
            drop_first: The number of samples to leave out at the start of each episode.
            drop_last: The number of samples to leave out at the end of each episode. A negative
                number adds samples past the end.
            dense: The keys that keep every row under a frameskip, in the shape `(num_steps, -1)`.
                The default is "action". Under a frameskip it also includes "actions", and the names
                that begin with either word followed by "." or "/".
            summed: The keys that have, at each frame of a clip, the sum of the rows up to the next.
            goals: A `Goals`, which adds a goal row to each sample.
            transforms: A list of transforms for each key. A goal key that has no list takes that of
                its column.
            keys_to_load: The columns and episode data in a sample. The default is every column.
            keys_to_cache: The columns to read whole now and keep in memory.
            keys_to_merge: Additional keys, each with the columns that `join` makes it from.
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
        """Draws an episode, with a strip of frames for each camera and plots of its numbers.

        Args:
            episode: The episode's position in this dataset.
            keys: The columns to draw, if not all of them.
            frames: The largest number of frames for each camera. They are spread over the episode.
            size: The largest length of a frame's side in the picture, in pixels.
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
    """Opens a file or a folder as a `Dataset`, and detects its format and layout.

    Args:
        path: A local path, or an `s3://`, `gs://`, `http(s)://` or `hf://` URL. A path with
            wildcards, such as `videos/**/*.mp4`, stands for all files that match.
        columns: The only columns to open. In the "arrays" layout, this picks the arrays that make
            up the single episode.
        episodes: The only episodes to keep. They stay in their stored order. In a LeRobot dataset
            these are values of "episode_index".
        split: The name of one of `Dataset.splits`, whose episodes alone are kept. RLDS also takes a
            slice, such as "train[:95%]".
        layout: The name of a layout to use in place of the detected one, or your own layout as a
            dict or a YAML file.
        version: The version of a Lance table. The default is the newest.
        episode_table: A CSV, JSON Lines or Parquet file whose columns become episode data.
        raw_columns: The columns to leave undecoded. Images then come as their files' bytes, and
            lists of numbers as ragged rows.
        storage_options: Settings for a URL, such as `endpoint_url`, `region`, `anonymous`,
            `profile` and `token`.
        cache_dir: A folder that keeps what is fetched from a URL, for later epochs and other
            processes.
        cache_size: The most that the files in `cache_dir` may take, in bytes or as a size such as
            "500GiB".
        progress: True shows a line on standard error if indexing the files takes over a second. A
            function is instead called with the number of indexed files and the total.

    Example:
        >>> np.savez("episode.npz", action=np.zeros((10, 2)), reward=np.ones(10))
        >>> ds = rf.open("episode.npz")
        >>> ds.lengths.tolist(), sorted(ds.columns)
        ([10], ['action', 'reward'])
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
