"""LeRobot's metadata, as its trainer and its policies use it."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _dataset
from .._errors import DatasetWarning
from ._lerobot_location import Location, Request, Root

LANGUAGE_COLUMNS = ("language_persistent", "language_events")
_METRES = {"m": 1, "mm": 1e-3}
_FIELD = re.compile(r"\{(\w+)(?::(0\d{1,2}d))?\}")


class _TaskTexts(list[Any]):
    def __call__(self, text: str) -> int:
        return self.index(text)


class Tasks(list[Any]):
    """The texts by task_index. They serve as LeRobot's old dict, and as its table."""

    @property
    def index(self) -> _TaskTexts:  # type: ignore[override]
        return _TaskTexts(self)

    @property
    def iloc(self) -> list[SimpleNamespace]:
        return [SimpleNamespace(name=text, task_index=number) for number, text in enumerate(self)]

    @property
    def loc(self) -> dict[str, SimpleNamespace]:
        return {row.name: row for row in self.iloc}

    def __getitem__(self, key: Any) -> Any:
        is_column = isinstance(key, str) and key == "task_index"
        return np.arange(len(self)) if is_column else super().__getitem__(key)

    def get(self, number: int, default: str | None = None) -> str | None:
        text = self[number] if 0 <= number < len(self) else None
        return default if text is None else text

    def items(self) -> list[tuple[int, str]]:
        return [(number, text) for number, text in enumerate(self) if text is not None]

    def keys(self) -> list[int]:
        return [number for number, _ in self.items()]

    def values(self) -> list[str]:
        return [text for _, text in self.items()]


class Episodes:
    """A table: by a name it gives a column, and by a number a row."""

    def __init__(self, location: Location, dataset: _dataset.Dataset) -> None:
        self._location, self._dataset, ends = location, dataset, np.cumsum(dataset.lengths)
        self._places = {
            "episode_index": dataset.source_episodes.tolist(),
            "length": dataset.lengths.tolist(),
            "dataset_from_index": (ends - dataset.lengths).tolist(),
            "dataset_to_index": ends.tolist(),
        }

    @cached_property
    def _tasks(self) -> list[list[str]]:
        """As they are stored, since the trainer holds episodes out by the first."""
        dataset = self._dataset
        has_lists = "tasks" in dataset.episode_columns
        texts = dataset.episode_values("tasks") if has_lists else [None] * len(self)
        stored = (json.loads(text or "null") for text in texts)
        return [
            [own] if isinstance(own, str) else own or self._tasks_of_rows(episode)
            for episode, own in enumerate(stored)
        ]

    def _tasks_of_rows(self, episode: int) -> list[str]:
        if "task" not in self._dataset.columns:
            return []
        return list(dict.fromkeys(self._dataset.episode(episode, ["task"])["task"]))

    def _read_stored(self) -> dict[str, list[Any]]:
        if self._dataset.layout != "lerobot-v3":
            return {}
        with warnings.catch_warnings():
            # Opening the dataset has read the same files, and said what there is to say.
            warnings.simplefilter("ignore", DatasetWarning)
            table = _dataset.open(
                f"{self._location.path}/meta/episodes/*/*.parquet",
                layout={"name": "arrays"},
                storage_options=self._location.storage_options,
            )
        keys = [name for name in table.columns if not name.startswith("stats/")]
        rows = table.clips(offsets={}, keys_to_load=keys).read(range(table.lengths.sum()))
        row_of = {int(episode): row for row, episode in enumerate(rows["episode_index"])}
        order = [row_of[episode] for episode in self._places["episode_index"]]
        return {key: [np.asarray(own[i]).tolist() for i in order] for key, own in rows.items()}

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        return self._read_stored() | self._places | {"tasks": self._tasks}

    @property
    def column_names(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(self._dataset.lengths)

    def __getitem__(self, key: str | int) -> Any:
        if not isinstance(key, str):
            return {name: values[key] for name, values in self._columns.items()}
        if key in self._places:
            return self._places[key]
        return self._tasks if key == "tasks" else self._columns[key]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[episode] for episode in range(len(self)))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self._columns)


class Features:
    """What follows from a dataset's features."""

    features: dict[str, dict[str, Any]]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one row of each feature."""
        return {key: own["shape"] for key, own in self.features.items()}

    @property
    def names(self) -> dict[str, Any]:
        """The names of each feature's elements or axes, or None where it has none."""
        return {key: own.get("names") for key, own in self.features.items()}

    def _keys_of(self, *dtypes: str) -> list[str]:
        return [key for key, own in self.features.items() if own["dtype"] in dtypes]

    @property
    def image_keys(self) -> list[str]:
        """The cameras that are stored as images."""
        return self._keys_of("image")

    @property
    def video_keys(self) -> list[str]:
        """The cameras that are stored as videos."""
        return self._keys_of("video")

    @property
    def camera_keys(self) -> list[str]:
        """All cameras, whether they are stored as images or as videos."""
        return self._keys_of("image", "video")

    def _camera_info(self, key: str) -> dict[str, Any]:
        return self.features[key].get("info") or self.features[key].get("video_info") or {}

    @property
    def depth_keys(self) -> list[str]:
        """The cameras that are marked as depth maps."""
        marks = ("is_depth_map", "video.is_depth_map")
        return [key for key in self.camera_keys if any(map(self._camera_info(key).get, marks))]

    @property
    def has_language_columns(self) -> bool:
        """Whether the dataset has "language_persistent" or "language_events"."""
        return any(key in self.features for key in LANGUAGE_COLUMNS)


class LeRobotDatasetMetadata(Features):
    """Replaces LeRobot's `LeRobotDatasetMetadata` for reading.

    Its arguments say which dataset is meant, as those of `LeRobotDataset` do.
    `metadata_buffer_size` has no effect.

    Attributes:
        info: The contents of meta/info.json.
        features: The description of each column.
        stats: The stored statistics of each column.
        episodes: The table of episodes. A name gives one of its columns, and a number gives a row.
        tasks: The task instructions, by "task_index".
        fps: The number of rows per second.
        total_episodes: The number of episodes.
        total_frames: The number of rows of all episodes.

    Example:
        >>> from reelfeed.compat import LeRobotDatasetMetadata
        >>> with rf.Writer("demo", "lerobot", fps=10) as writer:
        ...     writer.write_episode({"action": np.zeros((5, 2), np.float32), "task": ["wave"] * 5})
        >>> meta = LeRobotDatasetMetadata("me/demo", root="demo")
        >>> meta.total_frames, meta.shapes["action"], meta.get_task_index("wave")
        (5, (2,), 0)
    """

    def __init__(
        self,
        repo_id: str,
        root: Root = None,
        revision: str | None = None,
        force_cache_sync: bool = False,
        metadata_buffer_size: int = 10,
        *,
        repo_type: str = "dataset",
        token: str | bool | None = None,
        storage_options: Mapping[str, Any] | None = None,
        subfolder: str | None = None,
        _opened: tuple[Location, _dataset.Dataset] | None = None,
    ) -> None:
        request = Request(
            repo_id, root, revision, force_cache_sync, repo_type, token, storage_options, subfolder
        )
        location, dataset = _opened or request.open()
        self.repo_id, self.repo_type, self.subfolder = repo_id, repo_type, subfolder
        self.root, self.revision = location.root, location.revision
        self.info, self.episodes = dataset.info, Episodes(location, dataset)
        self.stats = {key: own for key, own in dataset.stats.items() if key not in dataset.aliases}
        self.fps, self.robot_type = self.info["fps"], self.info.get("robot_type")
        self.storage_format = self.info.get("storage_format") or "lerobot"
        self.tasks = Tasks(dataset.tasks)
        self.total_episodes, self.total_frames = len(dataset.lengths), int(dataset.lengths.sum())
        self.total_tasks = len(self.tasks)
        features = self.info["features"].items()
        self.features = {key: own | {"shape": tuple(own.get("shape", ()))} for key, own in features}

    def get_task_index(self, task: str) -> int | None:
        """Returns the index of the instruction `task`, or None if the dataset does not have it."""
        return self.tasks.index(task) if task in self.tasks else None

    def filter_episodes(
        self, predicate: Callable[[dict[str, Any]], bool], candidates: Iterable[int] | None = None
    ) -> list[int]:
        """Returns the "episode_index" of each episode for which a function returns true.

        Args:
            predicate: A function that gets an episode's row of `episodes`, as a dict.
            candidates: The only episodes to consider. The default is all of them.
        """
        among = None if candidates is None else set(candidates)
        return [
            row["episode_index"]
            for row in self.episodes
            if (among is None or row["episode_index"] in among) and predicate(row)
        ]

    def _file_path(self, template: str, episode: int, prefix: str, **fields: str) -> str:
        row = self.episodes[episode]
        places = {name: row.get(f"{prefix}/{name}", 0) for name in ("chunk_index", "file_index")}
        number = row["episode_index"]
        chunk = number // (self.info.get("chunks_size") or 1000)
        # Not str.format, with which a dataset's template could reach into Python's objects.
        values = {"episode_index": number, "episode_chunk": chunk, **places, **fields}
        return _FIELD.sub(lambda m: format(values.get(m[1], ""), m[2] or ""), template)

    def get_data_file_path(self, ep_index: int) -> Path:
        """Returns the path, within the dataset, of the Parquet file with episode `ep_index`."""
        return Path(self._file_path(self.info["data_path"], ep_index, "data"))

    def get_video_file_path(self, ep_index: int, vid_key: str) -> Path:
        """Returns the path, within the dataset, of camera `vid_key`'s video of `ep_index`."""
        template = self.info["video_path"]
        return Path(self._file_path(template, ep_index, f"videos/{vid_key}", video_key=vid_key))

    def rescale_depth_stats(self, output_unit: str) -> None:
        """Converts the depth cameras' `stats` from the stored unit to "mm" or "m"."""
        for key in self.depth_keys:
            unit = self._camera_info(key).get("depth_unit") or output_unit
            factor = _METRES[unit] / _METRES[output_unit]
            for name in self.stats.get(key, {}).keys() - {"count"}:
                self.stats[key] = self.stats[key] | {name: self.stats[key][name] * factor}
