"""stable-worldmodel's datasets."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from .. import _dataset, _views
from .._arrays import Batch
from .._clips import Clips
from .._errors import (
    ArgumentError,
    DatasetWarning,
    FormatError,
    NotFoundError,
    OutOfRangeError,
    UnknownKeyError,
)
from .._sources import Adapter, Hook
from .._tensors import to_tensors

Location = str | os.PathLike[str]
Merges = Mapping[str, Sequence[str] | str]

_ROW = "reelfeed row"


def _datasets_folder(cache_dir: Location | None) -> Path:
    home = cache_dir or os.environ.get("STABLEWM_HOME") or Path.home() / ".stable_worldmodel"
    return Path(home, "datasets")


def _require(location: Location | None) -> Location:
    if location is None:
        raise TypeError("give a dataset's name or its path")
    return location


class _Dataset(Adapter):
    """Its samples are dicts of tensors. `transform` sees one with its actions not yet in steps."""

    def __init__(
        self,
        dataset: _dataset.Dataset,
        frameskip: int,
        num_steps: int,
        transform: Hook | None,
        keys_to_load: Iterable[str] | None,
        keys_to_cache: Iterable[str] | None = None,
        keys_to_merge: Merges | None = None,
    ) -> None:
        self.frameskip, self.num_steps, self.span = frameskip, num_steps, frameskip * num_steps
        self.transform, self.lengths = transform, dataset.lengths
        self.offsets = np.cumsum(self.lengths) - self.lengths
        self._dataset, self._keys = dataset, list(keys_to_load or dataset.columns)
        self._cached = list(keys_to_cache or ())
        marks = {"ep_len": self.lengths.astype(np.int32), "ep_offset": self.offsets}
        self._marks = {} if dataset.format.startswith("lance") else marks
        self._make_clips()
        for target, source in (keys_to_merge or {}).items():
            self.merge_col(source, target)

    def _make_clips(self) -> None:
        self._rows: dict[str, Clips] = {}
        vars(self).pop("clips", None)
        if len(self):
            self.clips  # noqa: B018 (so that a wrong key is refused now)

    @cached_property
    def clips(self) -> Clips:  # type: ignore[override]
        """The `Clips` that samples are read from. An empty dataset raises an error here."""
        dataset, keys = self._dataset, [key for key in self._keys if key not in self._marks]
        if len(keys) < len(self._keys):
            rows = _views.from_arrays({_ROW: np.arange(self.lengths.sum())}, self.lengths)
            dataset, keys = _views.merge([dataset, rows]), [*keys, _ROW]
        action = dataset.columns.get("action")
        return dataset.clips(
            self.num_steps,
            self.frameskip,
            dense=["action"] if action and action.kind in ("numeric", "image") else [],
            keys_to_load=keys,
            keys_to_cache=[key for key in self._cached if key not in self._marks],
        )

    def __len__(self) -> int:
        return int(np.maximum(self.lengths - self.span + 1, 0).sum())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if not len(self):
            raise OutOfRangeError("the dataset has no clips")
        return super().__getitem__(index)

    @property
    def column_names(self) -> list[str]:
        """The names of the columns that a sample has."""
        return list(self._keys)

    @property
    def episode_column_names(self) -> list[str]:
        """The names of the columns that have one value for each episode."""
        return list(self._dataset.episode_columns)

    @cached_property
    def clip_indices(self) -> list[tuple[int, int]]:
        """The episode and the first row of every clip, as a list of pairs."""
        starts = (range(length - self.span + 1) for length in self.lengths.tolist())
        return [(episode, start) for episode, own in enumerate(starts) for start in own]

    def _sample_hook(self) -> Hook | None:
        has_marks = not self._marks.keys().isdisjoint(self._keys)
        return self._transform_clip if self.transform or has_marks else None

    def _cut_marks(self, first: int, end: int) -> Batch:
        """It takes these for columns, and so cuts them by row, though they have one an episode."""
        keys = self._marks.keys() & self._keys
        return to_tensors({key: self._marks[key][first : end : self.frameskip] for key in keys})

    def _transform_clip(self, sample: Batch) -> Batch:
        if _ROW in sample:
            first = int(sample.pop(_ROW)[0])
            sample |= self._cut_marks(first, first + self.span)
            sample = {key: sample[key] for key in self._keys} | sample
        if "action" in sample:
            shape = self._dataset.columns["action"].shape
            sample["action"] = sample["action"].reshape(self.span, *shape)
        return _in_steps(self.transform(sample) if self.transform else sample, self.num_steps)

    def _read(self, key: str, rows: npt.ArrayLike) -> Any:
        if key not in self._rows:
            self._rows[key] = self._dataset.clips(offsets={}, keys_to_load=[key])
        return self._rows[key].read(np.ravel(rows))[key]

    def _load_slice(self, episode: int, start: int, end: int) -> Batch:
        if not 0 <= start <= end <= self.lengths[episode]:
            raise OutOfRangeError(f"episode {episode} has no rows from {start} to {end}")
        rows, steps = self.offsets[episode] + np.arange(start, end), {}
        for key in self._keys:
            if key in self._marks:
                first = self.offsets[episode] + start
                steps[key] = self._cut_marks(first, first + len(rows))[key]
            elif self._dataset.columns[key].dtype == object:
                steps[key] = self._read(key, rows[:1])[0] if len(rows) else ""
            else:
                steps[key] = self._read(key, rows if key == "action" else rows[:: self.frameskip])
        return self.transform(to_tensors(steps)) if self.transform else to_tensors(steps)

    def load_chunk(
        self, episodes_idx: Iterable[int], start: Iterable[int], end: Iterable[int]
    ) -> list[Batch]:
        """Reads ranges of rows, and returns a dict of tensors for each range.

        Args:
            episodes_idx: The episode of each range.
            start: The first row of each range, counted within its episode.
            end: The row that each range stops before.
        """
        return [
            _in_steps(self._load_slice(episode, first, last), (last - first) // self.frameskip)
            for episode, first, last in zip(episodes_idx, start, end, strict=True)
        ]

    def load_episode(self, episode_idx: int) -> Batch:
        """Reads the whole episode `episode_idx` as a dict of tensors, under the frameskip."""
        return self._load_slice(episode_idx, 0, self.lengths[episode_idx])

    def _stored(self, key: str, rows: npt.ArrayLike) -> Any:
        """As the file has them, with a first axis."""
        if key in self._marks:
            return self._marks[key][np.ravel(rows)]
        values = self._read(key, rows)
        if isinstance(values, list):
            return np.array(values, object)
        return np.moveaxis(values, 1, -1) if self._dataset.columns[key].kind == "image" else values

    def get_col_data(self, col: str) -> Any:
        """Reads the column `col` of all episodes as one NumPy array, as it is stored."""
        if col in self._marks:
            return self._marks[col].copy()
        if col in self._dataset.columns and not self.lengths.any():
            column = self._dataset.columns[col]
            return np.zeros((0, *column.shape), column.dtype)
        return self._stored(col, np.arange(self.lengths.sum()))

    def _row_keys(self) -> list[str]:
        return self._keys

    def get_row_data(self, row_idx: int | Sequence[int]) -> Batch:
        """Reads the row or the list of rows `row_idx`, counted through all episodes, as stored."""
        rows = {key: self._stored(key, row_idx) for key in self._row_keys()}
        return rows if np.ndim(row_idx) else {key: values[0] for key, values in rows.items()}

    def get_dim(self, col: str) -> int:
        """Returns the number of elements in one row of the column `col`."""
        if col not in self._dataset.columns:
            raise UnknownKeyError(f"no column {col!r}")
        return int(np.prod(self._dataset.columns[col].shape))

    def _mergeable(self) -> Iterable[str]:
        return self._dataset.columns

    def merge_col(self, source: Sequence[str] | str, target: str, dim: int = -1) -> None:
        """Adds a column that is several others concatenated, and keeps it in memory.

        Only loaders that are made afterwards deliver it.

        Args:
            source: A list of columns, or a regular expression that matches the start of their
                names.
            target: The new column's name.
            dim: The axis to concatenate along.
        """
        if isinstance(source, str):
            source = list(filter(re.compile(source).match, self._mergeable()))
        parts = [self.get_col_data(key) for key in source]
        try:
            merged = np.concatenate(parts, dim)
        except ValueError as error:
            shapes = {key: part.shape for key, part in zip(source, parts, strict=True)}
            raise ArgumentError(f"cannot merge {shapes} into {target!r}: {error}") from None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DatasetWarning)  # the target may replace a column
            own = _views.from_arrays({target: merged}, self.lengths)
            self._dataset = _views.merge([own, self._dataset])
        self._keys += [] if target in self._keys else [target]
        self._make_clips()

    def get_episode_data(self, episodes_idx: Iterable[int] | None = None) -> dict[str, list[Any]]:
        """Reads the episode data of `episodes_idx`, or of all episodes, as a list for each name."""
        names = self.episode_column_names
        episodes = range(len(self.lengths)) if episodes_idx is None else episodes_idx
        rows = [self._dataset.episode_data(episode) for episode in episodes if names]
        return {name: [_plain(row[name]) for row in rows] for name in names}


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _in_steps(sample: Batch, steps: int) -> Batch:
    if "action" in sample:
        sample["action"] = sample["action"].reshape(steps, -1)
    return sample


def _open(
    location: Location, storage_options: Mapping[str, Any] | None, opened: _dataset.Dataset | None
) -> _dataset.Dataset:
    """`opened` is what `load_dataset` has opened to find the format."""
    if opened is not None:
        return opened
    options = dict(storage_options or {})
    options |= options.pop("client_kwargs", {})  # s3fs has the region and the endpoint there
    try:
        return _dataset.open(location, storage_options=options)
    except FormatError as error:
        if not str(error).endswith("it has no columns that can be read"):
            raise
    # What its writers leave if they get no episode.
    empty = _views.from_arrays({_ROW: np.zeros(1)}).select([])
    empty.columns = {}
    empty.format = "folder" if os.path.isdir(location) else "hdf5"
    return empty


class HDF5Dataset(_Dataset):
    """Replaces stable-worldmodel's `HDF5Dataset`. A sample is a dict of tensors.

    Args:
        name: The file's name without ".h5", in the folder "datasets" of `cache_dir`.
        frameskip: The distance in rows from one frame of a clip to the next. "action" keeps every
            row.
        num_steps: The number of frames in a clip.
        transform: A function that takes a sample and returns the changed one. It sees the actions
            one row at a time, before they are grouped by the frameskip.
        keys_to_load: The columns in a sample. The default is all of them.
        keys_to_cache: The columns to read whole now and keep in memory.
        keys_to_merge: Additional columns, each with the `source` that `merge_col` makes it from.
        cache_dir: stable-worldmodel's folder. The default is `$STABLEWM_HOME`, or else
            `~/.stable_worldmodel`.
        path: The file's path or URL, in place of `name`.
        storage_options: Settings for a URL, as in `reelfeed.open`.

    Example:
        >>> from reelfeed.compat import HDF5Dataset
        >>> rf.convert(rf.from_arrays({"action": np.zeros((20, 2), np.float32)}), "demo.h5")
        >>> dataset = HDF5Dataset(path="demo.h5", num_steps=4, frameskip=3)
        >>> len(dataset), dataset[0]["action"].shape
        (9, torch.Size([4, 6]))
    """

    def __init__(
        self,
        name: str | None = None,
        frameskip: int = 1,
        num_steps: int = 1,
        transform: Hook | None = None,
        keys_to_load: Iterable[str] | None = None,
        keys_to_cache: Iterable[str] | None = None,
        keys_to_merge: Merges | None = None,
        cache_dir: Location | None = None,
        path: Location | None = None,
        storage_options: Mapping[str, Any] | None = None,
        _opened: _dataset.Dataset | None = None,
    ) -> None:
        self.h5_path = path or _datasets_folder(cache_dir) / f"{_require(name)}.h5"
        dataset = _open(self.h5_path, storage_options, _opened)
        super().__init__(
            dataset, frameskip, num_steps, transform, keys_to_load, keys_to_cache, keys_to_merge
        )

    def _stored(self, key: str, rows: npt.ArrayLike) -> Any:
        values = super()._stored(key, rows)
        if self._dataset.columns[key].kind == "string":  # h5py gives bytes
            return np.frompyfunc(lambda text: text.encode(errors="surrogateescape"), 1, 1)(values)
        return values


class LanceDataset(_Dataset):
    """Replaces stable-worldmodel's `LanceDataset`.

    It has the methods of `HDF5Dataset`, and shares its options `frameskip`, `num_steps`,
    `transform`, `keys_to_load`, `keys_to_cache` and `keys_to_merge`.

    Args:
        path: The path or URL of the table, or of its parent folder if `table_name` is given.
        table_name: The table's name without ".lance".
        uri: Another name for `path`.
        image_columns: The columns to decode as images. The default is all that hold images.
        episode_index_column: The column that numbers the episodes. It must be "episode_idx".
        step_index_column: The column that numbers the steps, which by default is not loaded.
        connect_kwargs: A dict whose entry "storage_options" has the settings for a URL.

    Example:
        >>> from reelfeed.compat import LanceDataset
        >>> rf.convert(rf.from_arrays({"action": np.zeros((20, 2), np.float32)}), "demo.lance")
        >>> LanceDataset("demo.lance", num_steps=4)[0]["action"].shape
        torch.Size([4, 2])
    """

    def __init__(
        self,
        path: Location | None = None,
        table_name: str | None = None,
        *,
        uri: str | None = None,
        frameskip: int = 1,
        num_steps: int = 1,
        transform: Hook | None = None,
        keys_to_load: Iterable[str] | None = None,
        keys_to_cache: Iterable[str] | None = None,
        keys_to_merge: Merges | None = None,
        image_columns: Iterable[str] | None = None,
        episode_index_column: str = "episode_idx",
        step_index_column: str = "step_idx",
        connect_kwargs: Mapping[str, Any] | None = None,
        _opened: _dataset.Dataset | None = None,
    ) -> None:
        location = os.fspath(_require(path or uri))
        location = f"{location.rstrip('/')}/{table_name}.lance" if table_name else location
        if episode_index_column != "episode_idx":
            raise ArgumentError("a Lance table's episodes must be in the column episode_idx")
        self._options = (connect_kwargs or {}).get("storage_options")
        self._table = dataset = _open(location, self._options, None if table_name else _opened)
        images = {name for name, column in dataset.columns.items() if column.kind == "image"}
        if raw := set() if image_columns is None else images - set(image_columns):
            dataset = self._open_raw(raw)
        self.image_columns = images - raw
        indexes = (episode_index_column, step_index_column)
        keys = keys_to_load or [name for name in dataset.columns if name not in indexes]
        super().__init__(
            dataset, frameskip, num_steps, transform, keys, keys_to_cache, keys_to_merge
        )

    def _open_raw(self, columns: Iterable[str]) -> _dataset.Dataset:
        path, version = self._table.path, self._table.version
        return _dataset.open(
            path, version=version, raw_columns=columns, storage_options=self._options
        )

    @cached_property
    def _encoded(self) -> _dataset.Dataset:
        return self._open_raw(self.image_columns)

    def _stored(self, key: str, rows: npt.ArrayLike) -> Any:
        if key not in self.image_columns or self._table.format != "lance":
            return super()._stored(key, rows)
        files = self._encoded.clips(offsets={}, keys_to_load=[key]).read(np.ravel(rows))[key]
        return np.array(files, object)

    def get_row_data(self, row_idx: int | Sequence[int]) -> Batch:
        return super().get_row_data(np.ravel(row_idx).tolist())

    def _mergeable(self) -> Iterable[str]:
        return self._keys


class FolderDataset(_Dataset):
    """Replaces stable-worldmodel's `FolderDataset`, which has an image file for each frame.

    It has the methods of `HDF5Dataset`, and shares its options `frameskip`, `num_steps`,
    `transform` and `keys_to_load`.

    Args:
        name: The dataset's folder inside `cache_dir`.
        folder_keys: The cameras, which `get_row_data` leaves out and `get_col_data` refuses. The
            default is all image columns.
        cache_dir: The folder that holds the datasets. The default is `$STABLEWM_HOME/datasets`.
        path: The dataset's folder, in place of `name`.

    Example:
        >>> from reelfeed.compat import FolderDataset
        >>> ds = rf.from_arrays({"pixels": np.zeros((8, 16, 16, 3), np.uint8)})
        >>> rf.convert(ds, "demo", "folder", codec="png")
        >>> FolderDataset(path="demo", num_steps=4)[0]["pixels"].shape
        torch.Size([4, 3, 16, 16])
    """

    def __init__(
        self,
        name: str | None = None,
        frameskip: int = 1,
        num_steps: int = 1,
        transform: Hook | None = None,
        keys_to_load: Iterable[str] | None = None,
        folder_keys: Iterable[str] | None = None,
        cache_dir: Location | None = None,
        path: Location | None = None,
        _opened: _dataset.Dataset | None = None,
    ) -> None:
        self.path = path or Path(cache_dir or _datasets_folder(None), _require(name))
        dataset = _open(self.path, None, _opened)
        images = [name for name, column in dataset.columns.items() if column.kind == "image"]
        self.folder_keys = list(folder_keys or images)
        super().__init__(
            dataset, frameskip, num_steps, transform, keys_to_load or sorted(dataset.columns)
        )

    def _row_keys(self) -> list[str]:
        return [key for key in self._keys if key not in self.folder_keys]

    def get_col_data(self, col: str) -> Any:
        if col in self.folder_keys:
            raise UnknownKeyError(f"{col!r} is a camera, which is not read whole: use load_episode")
        return super().get_col_data(col)


class VideoDataset(FolderDataset):
    """Replaces stable-worldmodel's `VideoDataset`, which has a video for each episode and camera.

    Args:
        name: The dataset's folder inside `cache_dir`.
        video_keys: The cameras, like the `folder_keys` of `FolderDataset`.
        **options: The other options of `FolderDataset`.

    Example:
        >>> import warnings
        >>> from reelfeed.compat import VideoDataset
        >>> ds = rf.from_arrays({"pixels": np.zeros((8, 64, 64, 3), np.uint8)})
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", rf.LossWarning)  # video is lossy
        ...     rf.convert(ds, "demo", "video")
        >>> VideoDataset(path="demo", num_steps=4)[0]["pixels"].shape
        torch.Size([4, 3, 64, 64])
    """

    def __init__(
        self, name: str | None = None, video_keys: Iterable[str] | None = None, **options: Any
    ) -> None:
        super().__init__(name, folder_keys=video_keys, **options)


_CLASSES: dict[str, Any] = {
    "hdf5": HDF5Dataset,
    "lance": LanceDataset,
    "lance_video": LanceDataset,
    "folder": FolderDataset,
    "video": VideoDataset,
}


def _locate(name: str, cache_dir: Location | None) -> Location:
    local = _datasets_folder(cache_dir) / name
    if "://" in name or local.exists():
        return name if "://" in name else local
    if re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", name):
        return f"hf://datasets/{name}"
    raise NotFoundError(f"{name!r} is neither in {_datasets_folder(cache_dir)} nor a Hub dataset")


def load_dataset(
    name: Location, cache_dir: Location | None = None, format: str | None = None, **options: Any
) -> _Dataset:
    """Replaces stable-worldmodel's `load_dataset`, and returns the class that fits the format.

    Args:
        name: An absolute path, a URL, a name in the folder "datasets" of `cache_dir`, or the
            "owner/name" of a dataset on the Hugging Face Hub. Remote data is read in place.
        cache_dir: stable-worldmodel's folder. The default is `$STABLEWM_HOME`, or else
            `~/.stable_worldmodel`.
        format: "hdf5", "lance", "lance_video", "folder" or "video". By default it is detected.
        **options: The options of that format's class, such as `num_steps`.
    """
    path = _locate(os.fspath(name), cache_dir)
    if format is None:
        storage = options.get("connect_kwargs", options).get("storage_options")
        options["_opened"] = _open(path, storage, None)
        format = options["_opened"].format
    if format not in _CLASSES:
        raise ArgumentError(f"the format {format!r} is none of {', '.join(_CLASSES)}")
    dataset: _Dataset = _CLASSES[format](path=path, **options)
    return dataset
