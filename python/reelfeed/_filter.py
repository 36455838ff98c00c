"""Shows a dataset's episodes to a predicate."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from ._errors import UnknownKeyError
from ._hints import hint

if TYPE_CHECKING:
    from ._dataset import Dataset


class _Episode(Mapping[str, Any]):
    """A column is read once, whole, and only if it is looked at."""

    def __init__(self, names: list[str], read: Callable[[str], Any], index: int) -> None:
        self._names, self._read, self._index = names, read, index

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            known = ", ".join(self._names)
            raise UnknownKeyError(
                f"episodes have no {name!r}{hint(name, self._names)}, but {known}"
            )
        return self._read(name)[self._index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


def find_episodes(dataset: Dataset, keeps: Callable[[Mapping[str, Any]], object]) -> list[int]:
    names = list(dict.fromkeys([*dataset.episode_columns, "length"]))

    @cache
    def read(name: str) -> Any:
        return dataset.lengths.tolist() if name == "length" else dataset.episode_values(name)

    answers = (keeps(_Episode(names, read, e)) for e in range(len(dataset.lengths)))
    # A gap in a table is NaN, which Python takes for true.
    return [e for e, answer in enumerate(answers) if answer and answer == answer]
