"""What datasets and clips look like: in a line, in a picture, and in a notebook."""

from __future__ import annotations

import base64
import html
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _arguments, _native
from ._errors import Error

if TYPE_CHECKING:
    from ._clips import Clips
    from ._dataset import Column, Dataset

_NAMES_IN_A_LINE = 8
_ROWS_IN_A_TABLE = 64
_TASKS_SHOWN = 5
_STRIP_FRAMES = 8


@dataclass(frozen=True, repr=False)
class Preview:
    """A picture from `Dataset.preview` or `Clips.preview`, which a notebook displays.

    Attributes:
        png: The picture, as the bytes of a PNG file.

    Example:
        >>> preview = rf.from_arrays({"pixels": np.zeros((4, 32, 32, 3), np.uint8)}).preview()
        >>> preview.png[1:4]
        b'PNG'
        >>> preview.save("episode.png")
    """

    png: bytes

    def save(self, path: _arguments.Path) -> None:
        """Writes the picture to `path` as a PNG file."""
        with open(_arguments.path("the picture's path", path), "wb") as file:
            file.write(self.png)

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return f"<reelfeed.Preview: {len(self.png)} bytes of PNG, which save(path) writes>"


def draw(
    handle: object, keys: Iterable[str] | None, episode: int, seed: int, frames: int, size: int
) -> Preview:
    png = _native.preview(
        handle,
        _arguments.names(keys),
        episode,
        _arguments.integer("seed", seed, 0, _arguments.UINT64_MAX),
        _arguments.integer("frames", frames, 1, 1024),
        _arguments.integer("size", size, 4, 4096),
    )
    return Preview(png)


def list_names(names: Sequence[str], most: int = _NAMES_IN_A_LINE) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def _escape(value: object) -> str:
    """Names need not be UTF-8. Jupyter would take dollars for the ends of a formula."""
    text = html.escape(str(value).encode(errors="replace").decode())
    return text.replace("$", "<span>$</span>")


def _table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        own = (f'<{tag} style="text-align: left">{_escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(own)}</tr>"

    lines = [line("th", heading), *(line("td", row) for row in rows[:_ROWS_IN_A_TABLE])]
    if len(rows) > _ROWS_IN_A_TABLE:
        lines.append(line("td", [f"and {len(rows) - _ROWS_IN_A_TABLE} more"]))
    return f"<table>{''.join(lines)}</table>"


def _reading(make: Callable[[], str]) -> str:
    """To show an object must not fail, even where its files do."""
    try:
        return make()
    except Error as error:
        return f"<p>It cannot be read: {_escape(error)}</p>"


def _image(preview: Preview) -> str:
    data = base64.b64encode(preview.png).decode()
    return f'<img alt="frames" style="max-width: 100%" src="data:image/png;base64,{data}">'


def _column_row(column: Column) -> list[object]:
    return [column.name, column.kind, column.dtype, column.shape, column.storage]


def dataset_html(dataset: Dataset, summary: str) -> str:
    parts = [f"<p><b>{_escape(dataset.path)}</b>: {_escape(summary)}</p>"]
    tasks = [task for task in dataset.tasks if task]
    if tasks:
        parts.append(f"<p>Tasks: {_escape(list_names(tasks, _TASKS_SHOWN))}</p>")
    groups = {
        "Column": dataset.columns,
        "Alias": dataset.aliases,
        "Episode column": dataset.episode_columns,
    }
    for name, columns in groups.items():
        if columns:
            heading = [name, "Kind", "Type", "Row shape", "Stored as"]
            parts.append(_table(heading, [_column_row(own) for own in columns.values()]))
    cameras = [name for name, column in dataset.columns.items() if column.kind == "image"]
    if cameras and dataset.lengths.any():
        episode = int(dataset.lengths.nonzero()[0][0])
        parts.append(
            _reading(lambda: _image(dataset.preview(episode, cameras, frames=_STRIP_FRAMES)))
        )
    return f"<div>{''.join(parts)}</div>"


def _sample_html(clips: Clips) -> str:
    rows = [
        [key, values.dtype, values.shape[1:]] if hasattr(values, "shape") else [key, "object", ()]
        for key, values in clips.read([0]).items()
    ]
    has_arrays = any(row[1] != "object" for row in rows)
    picture = _reading(lambda: _image(clips.preview(frames=_STRIP_FRAMES))) if has_arrays else ""
    return _table(["Key", "Type", "Shape"], rows) + picture


def clips_html(clips: Clips, summary: str) -> str:
    sample = _reading(lambda: _sample_html(clips)) if len(clips) else ""
    return f"<div><p>{_escape(summary)}</p>{sample}</div>"
