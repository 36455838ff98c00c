"""The flags that are reelfeed's, which a checkpoint keeps in a file of their own."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from .._errors import ArgumentError, FormatError
from .._frame_cache import DiskCache
from .._hints import hint

USAGE = """\
This takes every flag of lerobot-train, and these. Their values are YAML.

  --reelfeed.datasets='[me/b, {repo_id: me/c, root: data/c, rename: {OLD: NEW}}]'
        more datasets, which are mixed with --dataset.repo_id
  --reelfeed.weights='[2, 1, 1]'   all datasets' shares of the samples; by default, their sizes
  --reelfeed.shuffle=ORDER         lerobot (the default for one dataset), exact or block
  --reelfeed.resize='[H, W]'       of every camera; or the length of the shorter side
  --reelfeed.transforms='[light]'  reelfeed's own, for colour cameras in training
  --reelfeed.frame_cache=FOLDER    keeps decoded frames on disk, within --reelfeed.frame_cache_size
  --reelfeed.cache_dir=FOLDER      keeps what is fetched from a server
  --reelfeed.memory=SIZE, --reelfeed.threads=N   of each process's loader
"""

_PREFIX = "--reelfeed."
_FILE, _FORMAT, _VERSION = "reelfeed.json", "reelfeed.lerobot_train", 1
_SOURCE_KEYS = (
    "repo_id",
    "root",
    "revision",
    "subfolder",
    "repo_type",
    "episodes",
    "exclude_episodes",
    "rename",
)
_ORDERS = ("lerobot", "exact", "block")
_FOLDERS = ("frame_cache", "cache_dir")


def _check_source(given: Any) -> dict[str, Any]:
    source = {"repo_id": given} if isinstance(given, str) else given
    if not isinstance(source, dict) or "repo_id" not in source:
        raise ArgumentError(f"each of {_PREFIX}datasets needs a repo_id, and {given!r} has none")
    for key in source.keys() - _SOURCE_KEYS:
        raise ArgumentError(f"a dataset has no key {key!r}{hint(str(key), _SOURCE_KEYS)}")
    return source


@dataclass
class Options:
    datasets: list[Any] = field(default_factory=list)
    weights: list[float] | None = None
    shuffle: str | None = None
    resize: Any = None
    transforms: Any = None
    frame_cache: str | None = None
    frame_cache_size: int | str | None = None
    cache_dir: str | None = None
    memory: int | str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        listed = self.datasets if isinstance(self.datasets, list) else [self.datasets]
        self.datasets = [_check_source(source) for source in listed]
        count = len(self.datasets) + 1
        if self.weights is not None and (
            not isinstance(self.weights, list) or len(self.weights) != count
        ):
            raise ArgumentError(
                f"{_PREFIX}weights must list {count}: first that of --dataset.repo_id"
            )
        if self.shuffle not in (None, *_ORDERS):
            raise ArgumentError(
                f"{_PREFIX}shuffle is one of {', '.join(_ORDERS)}, not {self.shuffle!r}"
            )
        if self.datasets and self.shuffle == "lerobot":
            raise ArgumentError("LeRobot has no order for several datasets: choose exact or block")

    @property
    def has_stock_order(self) -> bool:
        return not self.datasets and self.shuffle in (None, "lerobot")

    def for_loader(self) -> dict[str, Any]:
        size = {} if self.frame_cache_size is None else {"size": self.frame_cache_size}
        cache = DiskCache(self.frame_cache, **size) if self.frame_cache else None
        return {"memory": self.memory, "threads": self.threads, "frame_cache": cache}


def _parse(name: str, text: str) -> Any:
    import yaml  # LeRobot has it

    names = [own.name for own in fields(Options)]
    if name not in names:
        raise ArgumentError(f"there is no flag {_PREFIX}{name}{hint(name, names)}")
    try:
        return text if name in _FOLDERS else yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ArgumentError(f"{_PREFIX}{name} is not YAML: {error}") from None


def take_flags(arguments: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Gives reelfeed's by their names, and the arguments that are left."""
    flags, others, rest = {}, [], iter(arguments)
    for argument in rest:
        if not argument.startswith(_PREFIX):
            others.append(argument)
            continue
        name, has_value, text = argument.removeprefix(_PREFIX).partition("=")
        flags[name] = _parse(name, text if has_value else next(rest, ""))
    return flags, others


def save(checkpoint: Path, options: Options, samples: int) -> None:
    """`samples` is what all ranks have trained on. LeRobot's own files stay as it expects them."""
    saved = {"format": _FORMAT, "version": _VERSION, "options": asdict(options), "samples": samples}
    (checkpoint / _FILE).write_text(json.dumps(saved, indent=2))


def load(checkpoint: Path) -> tuple[dict[str, Any], int | None]:
    """What `save` was given. A checkpoint of lerobot-train has neither."""
    path = checkpoint / _FILE
    if not path.exists():
        return {}, None
    saved = json.loads(path.read_bytes())
    if (saved.get("format"), saved.get("version")) != (_FORMAT, _VERSION):
        raise FormatError(f"{path} is not version {_VERSION} of {_FORMAT}")
    return saved["options"], saved["samples"]
