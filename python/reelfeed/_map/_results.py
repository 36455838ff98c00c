"""Calls the function, and puts what it returns in the form in which it is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from .. import _inputs
from .._arrays import Batch, is_bfloat16
from .._errors import ArgumentError

if TYPE_CHECKING:
    from .._dataset import Dataset


@dataclass(frozen=True)
class Form:
    """Of a row as it is stored."""

    dtype: str
    """NumPy's name, or "bfloat16", whose bits are stored as uint16."""
    shape: tuple[int, ...]
    is_image: bool

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        return np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype)


@dataclass(frozen=True)
class Result:
    episode: int
    rows: npt.NDArray[Any]
    form: Form


def _as_array(values: Any) -> tuple[Any, bool]:
    """And whether it holds the bits of bfloat16."""
    if hasattr(values, "detach"):  # torch's
        import torch

        values = values.detach().cpu()
        if values.dtype == torch.bfloat16:
            return values.view(torch.int16).numpy().view(np.uint16), True
        return values.numpy(), False
    if str(getattr(values, "dtype", "")) == "bfloat16":  # ml_dtypes's, as JAX gives
        return np.asarray(values).view(np.uint16), True
    return values, isinstance(values, np.ndarray) and is_bfloat16(values)


@dataclass(frozen=True)
class Mapper:
    dataset: Dataset
    name: str
    function: Callable[[Batch], Any]
    inputs: tuple[str, ...]

    @property
    def episodes(self) -> list[int]:
        """Those that have rows."""
        return [int(e) for e in np.flatnonzero(self.dataset.lengths)]

    def is_of_rows(self, name: str) -> bool:
        return name in self.dataset.columns or name not in self.dataset.episode_columns

    def read(self, episode: int) -> Batch:
        columns = [name for name in self.inputs if self.is_of_rows(name)]
        data = [name for name in self.inputs if not self.is_of_rows(name)]
        rows = self.dataset.episode(episode, columns) if columns else {}
        return rows | (self.dataset.episode_data(episode, data) if data else {})

    def _call(self, episode: int, inputs: Batch) -> Result:
        returned = self.function(inputs)
        if isinstance(returned, Mapping) or returned is None:
            raise ArgumentError(
                f"the function of {self.name!r} must return one array, "
                f"not {type(returned).__name__}"
            )
        values, is_bits = _as_array(returned)
        if _inputs.is_text(values):
            rows, is_image = np.array(values, object), False
        else:
            rows = _inputs.pack_numbers(self.name, values, has_rows=True)
            is_image = rows.shape != np.shape(values)
        if rows.shape[:1] != (length := self.dataset.lengths[episode],):
            raise ArgumentError(
                f"the function of {self.name!r} gave the shape {rows.shape} for episode {episode}, "
                f"which has {length} rows"
            )
        form = Form("bfloat16" if is_bits else rows.dtype.name, rows.shape[1:], is_image)
        return Result(episode, rows, form)

    def run(self, episodes: Iterable[int]) -> Iterator[Result]:
        """The function runs on this thread, while another reads the next episode."""
        with ThreadPoolExecutor(1, "reelfeed-map") as reader:
            reads = ((e, reader.submit(self.read, e)) for e in episodes)
            ahead = next(reads, None)
            while ahead:
                (episode, read), ahead = ahead, next(reads, None)
                yield self._call(episode, read.result())

    def refuse(self, result: Result, first: Form) -> ArgumentError:
        own = result.form
        return ArgumentError(
            f"the function of {self.name!r} gave rows of {own.dtype} {own.shape} for episode "
            f"{result.episode}, but of {first.dtype} {first.shape} before"
        )
