"""Where LeRobot would look for a dataset. What it would download is read where it lies."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import _dataset
from .._errors import ArgumentError, NotFoundError, StorageError

Root = str | os.PathLike[str] | None

# The tags of the formats that are read. Where there is one, `main` may have other data.
_USUAL_REVISIONS = ("v3.0", "v2.1", "v2.0", "main")
_DOWNLOADS = ".cache/huggingface/download"


@dataclass(frozen=True)
class Location:
    path: str
    storage_options: dict[str, Any]
    revision: str | None
    root: Path | str
    """The folder in which LeRobot has the files, or would have them."""

    def open(self, **options: Any) -> _dataset.Dataset:
        return _dataset.open(self.path, storage_options=self.storage_options, **options)


def lerobot_home() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    hub = os.environ.get("HF_HOME") or Path(caches, "huggingface")
    return Path(os.environ.get("HF_LEROBOT_HOME") or Path(hub, "lerobot")).expanduser()


def downloaded_commit(root: Path, subfolder: str) -> str | None:
    """That of the metadata which the Hub's client has put there."""
    note = root / _DOWNLOADS / subfolder / "meta/info.json.metadata"
    commit = note.read_text().partition("\n")[0] if note.exists() else ""
    return commit if re.fullmatch("[0-9a-f]{40}", commit) else None


def _has_rows(folder: Path) -> bool:
    return (folder / "frames.lance").exists() or any(folder.glob("data/**/*.parquet"))


@dataclass(frozen=True)
class Request:
    """LeRobot's arguments that say which dataset is meant."""

    repo_id: str
    root: Root = None
    revision: str | None = None
    force_cache_sync: bool = False
    repo_type: str = "dataset"
    token: str | bool | None = None
    storage_options: Mapping[str, Any] | None = None
    subfolder: str | None = None

    def _options(self) -> dict[str, Any]:
        login = {"anonymous": True} if self.token is False else {}
        token = {"token": self.token} if isinstance(self.token, str) else {}
        return {**login, **token, **(self.storage_options or {})}

    def _inside(self, path: str) -> str:
        return f"{path.rstrip('/')}/{self.subfolder}" if self.subfolder else path

    def _local_folder(self) -> Path | None:
        folder = (
            lerobot_home() / self.repo_id if self.root is None else Path(self.root).expanduser()
        )
        # Older releases downloaded there, and nothing says which revision that was.
        is_stale = self.force_cache_sync or (self.root is None and (folder / _DOWNLOADS).exists())
        has_info = Path(self._inside(str(folder)), "meta/info.json").exists()
        return folder if has_info and not is_stale else None

    def _open_at(self, path: str, **options: Any) -> tuple[Location, _dataset.Dataset]:
        is_url = "://" in path
        own = self._options() if is_url else {}
        location = Location(self._inside(path), own, self.revision or _USUAL_REVISIONS[0], "")
        dataset = location.open(**options)
        root = dataset.path if is_url else Path(dataset.path)
        # Of the Hub's URLs, that path has the commit. Of others, it lacks any secrets.
        pinned = dataset.path if path.startswith("hf://") else location.path
        return replace(location, path=pinned, root=root), dataset

    def open_on_hub(
        self, revision: str | None, **options: Any
    ) -> tuple[Location, _dataset.Dataset]:
        cache = lerobot_home() / "hub"
        folder = cache / f"datasets--{self.repo_id.replace('/', '--')}"
        own = {"hub_cache": cache} if folder.exists() else {}
        request = replace(self, storage_options=own | dict(self.storage_options or {}))
        *others, last = [revision] if revision else _USUAL_REVISIONS
        for name in [*others, last]:
            url = f"hf://datasets/{self.repo_id}@{name}"
            try:
                location, dataset = request._open_at(url, **options)
                break
            except (NotFoundError, StorageError) as error:
                # Once a revision has been found, messages have its commit in its place.
                is_absent = isinstance(error, NotFoundError) or "HF_HUB_OFFLINE" in str(error)
                if name == last or not is_absent or f"@{name}" not in str(error):
                    raise
        snapshot = folder / "snapshots" / location.path.partition("@")[2]
        return replace(location, revision=name, root=snapshot), dataset

    def open(self, **options: Any) -> tuple[Location, _dataset.Dataset]:
        if self.repo_type not in ("dataset", "bucket"):
            raise ArgumentError(f"repo_type must be 'dataset' or 'bucket', not {self.repo_type!r}")
        if self.root is not None and "://" in os.fspath(self.root):
            return self._open_at(os.fspath(self.root), **options)
        folder = self._local_folder()
        inside = folder and Path(self._inside(str(folder)))
        has_rows = inside and _has_rows(inside)
        if self.repo_type == "bucket" and not (self.root and has_rows):
            return self._open_at(f"hf://buckets/{self.repo_id}", **options)
        commit = folder and downloaded_commit(folder, self.subfolder or "")
        if folder and (has_rows or not commit):
            return self._open_at(str(folder), **options)
        try:
            return self.open_on_hub(commit or self.revision, **options)
        except (NotFoundError, StorageError, ArgumentError) as error:
            if self.root is None or folder:
                raise
            place = self._inside(os.fspath(self.root))
            raise NotFoundError(f"{place} has no meta/info.json, and on the Hub: {error}") from None
