from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
import numpy.typing as npt

from . import _arguments, _native
from ._arrays import Batch
from ._errors import ArgumentError
from ._hints import checks_keywords

if TYPE_CHECKING:
    from ._dataset import Dataset


Stats = dict[str, dict[str, npt.NDArray[np.float64]]]
QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)


def _epoch_length(length: int | None) -> int:
    return 0 if length is None else _arguments.integer("epoch_length", length, 1, 2**48)


class Clips:
    """Samples, numbered by episode and then by row. Made by `Dataset.clips` and by `mix`.

    `len` is the length of an epoch.
    """

    dataset: Dataset | None
    """None for a mix."""

    def __init__(self, maker: str, source: Any, *options: Any) -> None:
        self._recipe: tuple[Any, ...] = (maker, source, *options)
        if isinstance(source, tuple):
            self.dataset, handle = None, tuple(clips._handle for clips in source)
        else:
            self.dataset = source.dataset if isinstance(source, Clips) else source
            handle = source._handle
        self._handle: object
        self._count: int
        self._handle, self._count = getattr(_native, f"clips_{maker}")(handle, *options)
        self.__setstate__((0, 0))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: SupportsIndex) -> Batch:
        return self.__getitems__([index])[0]

    def __getitems__(self, indexes: Iterable[SupportsIndex]) -> list[Batch]:
        """Reads them together, which a DataLoader makes use of."""
        batch = self.read(indexes)
        return [
            {k: v[i, ...] if isinstance(v, np.ndarray) else v[i] for k, v in batch.items()}
            for i in range(len(next(iter(batch.values()))))
        ]

    def read(self, indexes: Iterable[SupportsIndex]) -> Batch:
        """Reads these clips as one batch, on the calling thread."""
        if isinstance(indexes, np.ndarray):
            ids = _arguments.positions("clip", indexes, self._count)
        else:
            ids = np.array(
                [_arguments.position("clip", i, self._count) for i in indexes], np.uint64
            ).tobytes()
        return _native.reader_read(self._reader, self._epoch, ids)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the random draws of `read` and of indexing: those of a loader with seed 0."""
        self._epoch = _arguments.integer("epoch", epoch, 0, _arguments.UINT64_MAX)

    def cached(self, entries: int) -> Clips:
        """The same clips, of which the first so many that are read or indexed stay in memory.

        They are kept decoded, and transformed up to the first random step. A loader has its own
        `frame_cache`.
        """
        clips = object.__new__(Clips)
        vars(clips).update(vars(self))
        clips.__setstate__((_arguments.integer("entries", entries, 1, 2**48), self._epoch))
        return clips

    def cache_stats(self) -> dict[str, int]:
        """The hits and misses, in rows, and the bytes."""
        return _native.reader_stats(self._reader)

    def compute_stats(
        self, quantiles: Sequence[float] = QUANTILES, samples: int | None = None, seed: int = 0
    ) -> Stats:
        """Each key's count, mean, std, min, max and quantiles (as "q01"), without NaNs and padding.

        Each is an array by the key's last axis, or by channel. uint8 images count from 0 to 1.

        Args:
            samples: Takes only so many, at random.
        """
        names = ["count", "mean", "std", "min", "max", *(f"q{100 * q:02g}" for q in quantiles)]
        arrays = _native.clips_stats(
            self._handle,
            np.array(quantiles, np.float64).tobytes(),
            0 if samples is None else _arguments.integer("samples", samples, 1, 2**48),
            _arguments.integer("seed", seed, 0, _arguments.UINT64_MAX),
        )
        return {key: dict(zip(names, rows, strict=True)) for key, rows in arrays.items()}

    def select(self, ids: npt.ArrayLike) -> Clips:
        """These clips in this order, or those where a mask is true."""
        return Clips("select", self, _arguments.positions("clip", ids, self._count))

    def split(self, fractions: Sequence[float], seed: int = 0, by: str = "episode") -> list[Clips]:
        """Parts of these relative sizes, at random. By "clip", neighbours leak between them."""
        maker, source, *options = self._recipe
        if by == "clip":
            return [self.select(part) for part in _arguments.split(self._count, fractions, seed)]
        if by != "episode" or maker != "create":
            raise ArgumentError('split by "clip", or a dataset\'s own clips by "episode"')
        return [Clips(maker, part, *options) for part in source.split(fractions, seed)]

    def weighted(self, weights: npt.ArrayLike, epoch_length: int | None = None) -> Clips:
        """The clips of an episode with twice the weight come twice as often."""
        episodes = 0 if self.dataset is None else len(self.dataset.lengths)
        packed = _arguments.weights(weights, episodes, "episodes")
        return Clips("weight", self, packed, _epoch_length(epoch_length))

    def __reduce__(self) -> tuple[Any, ...]:
        return Clips, self._recipe, (self._entries, self._epoch)

    def __setstate__(self, state: tuple[int, int]) -> None:
        self._entries, self._epoch = state
        self._reader = _native.reader_create(self._handle, self._entries)

    def __repr__(self) -> str:
        origin = "a mix" if self.dataset is None else repr(self.dataset.path)
        return f"<reelfeed.Clips: {self._count} of {origin}>"


@checks_keywords
def mix(
    sources: Iterable[Clips], weights: npt.ArrayLike | None = None, epoch_length: int | None = None
) -> Clips:
    """One sequence in which the sources take turns, each going through its own epochs.

    Samples have "source_id" and all sources' keys. Narrower vectors and absent keys are filled with
    zeros, which are false in "<key>_mask".

    Args:
        weights: The sources' shares of the samples. By default, their lengths.
        epoch_length: By default, the sum of their lengths.
    """
    sources = tuple(sources)
    if not all(isinstance(source, Clips) for source in sources):
        raise ArgumentError("a mix takes clips, which Dataset.clips makes")
    packed = None if weights is None else _arguments.weights(weights, len(sources), "sources")
    return Clips("mix", sources, packed, _epoch_length(epoch_length))
