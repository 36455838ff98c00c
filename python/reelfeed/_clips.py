from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, SupportsIndex, cast

import numpy as np
import numpy.typing as npt

from . import _arguments, _native, _preview, _splits
from ._arrays import Batch
from ._epochs import SetEpoch, find_fetch
from ._errors import ArgumentError
from ._hints import checks_keywords
from ._stats import Stats

if TYPE_CHECKING:
    from ._dataset import Dataset
    from ._native import MadeClips


QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
_FIRST_FIXED_ID = 10**15  # RF_FIRST_FIXED_ID
_TAKING_TURNS = ("weight", "one_per_episode", "mix")


def _epoch_length(length: int | None) -> int:
    return 0 if length is None else _arguments.integer("epoch_length", length, 1, 2**48)


class Clips:
    """A sequence of samples, which a `Loader` puts into batches.

    Get one from `Dataset.clips` or `mix`. Indexing reads one sample, as a dict of arrays. Clips are
    numbered by episode and then by row, and `len` gives the length of an epoch.

    A mix, weighted clips and `one_per_episode` choose their clips anew for each epoch. There, an
    index below `len` is a position in the epoch, whose clip changes with the epoch. Each clip also
    has a fixed id, from `10**15` up, which a loader delivers as "clip_id" and which works as an
    index too.

    Attributes:
        dataset: The `Dataset` that the clips are cut from, or None for a mix.

    Example:
        >>> clips = rf.from_arrays({"state": np.arange(7)}, lengths=[4, 3]).clips(num_steps=3)
        >>> len(clips)
        3
        >>> clips[2]["state"].tolist()
        [4, 5, 6]
        >>> clips.read([0, 1])["state"].tolist()
        [[0, 1, 2], [1, 2, 3]]
    """

    dataset: Dataset | None

    def __init__(self, maker: str, source: Any, *options: Any) -> None:
        self._recipe: tuple[Any, ...] = (maker, source, *options)
        if isinstance(source, tuple):
            self.dataset, handle = None, tuple(clips._handle for clips in source)
        else:
            self.dataset = source.dataset if isinstance(source, Clips) else source
            handle = source._handle
        made: MadeClips = getattr(_native, f"clips_{maker}")(handle, *options)
        self._handle, self._count, total, self._draws = made
        first = _FIRST_FIXED_ID if maker in _TAKING_TURNS else 0
        self._fixed_ids = range(first, first + total)
        self.__setstate__((0, SetEpoch()))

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

    def _pack_ids(self, ids: npt.ArrayLike) -> bytes:
        return _arguments.positions("clip", ids, self._count, also=self._fixed_ids)

    def _fix(self, ids: bytes) -> bytes:
        return _native.clips_fix_ids(self._handle, ids)

    def _count_by_episode(self) -> npt.NDArray[np.int64]:
        episodes = 0 if self.dataset is None else len(self.dataset.lengths)
        return np.frombuffer(_native.clips_count_by_episode(self._handle, episodes), np.int64)

    @cached_property
    def _has_each_once(self) -> bool:
        """Whether every epoch has all clips and repeats none."""
        maker, source, *options = self._recipe
        if maker not in _TAKING_TURNS:
            return True
        if self._count != len(self._fixed_ids):
            return False
        if maker == "one_per_episode":
            return True
        if maker == "weight":
            return len(set(np.frombuffer(options[0])[self._count_by_episode() > 0])) == 1
        lengths = np.array([len(clips) for clips in source], np.float64)
        weights = lengths if options[0] is None else np.frombuffer(options[0])
        is_by_length = np.array_equal(weights * lengths.sum(), lengths * weights.sum())
        return is_by_length and all(clips._has_each_once for clips in source)

    def _check_subset(self) -> None:
        if not self._has_each_once:
            raise ArgumentError(
                "an epoch of these clips repeats some or leaves some out, so the Subsets that "
                "random_split makes would leak into each other: use the clips' own split, or select"
            )

    def read(self, indexes: Iterable[SupportsIndex]) -> Batch:
        """Reads the clips with these indexes as one batch, on the calling thread."""
        if isinstance(indexes, np.ndarray) or not isinstance(indexes, Iterable):
            ids = self._pack_ids(indexes)
        else:  # mostly a few, for which NumPy's calls would cost more than the reading
            fixed = self._fixed_ids
            own = [_arguments.position("clip", i, self._count, also=fixed) for i in indexes]
            ids = np.array(own, np.uint64).tobytes()
        epoch = self._set_epoch.epoch or 0
        if self._draws and (fetch := find_fetch()):
            told = self._set_epoch.in_fetch()
            epoch = fetch.epoch if told is None else told
            if fetch.is_of_subset:
                self._check_subset()
            # With nothing to choose, an index keeps its clip, so that ranks and Subsets share none.
            if fetch.is_of_subset or (told is None and self._has_each_once):
                ids = self._fix(ids)
        return _native.reader_read(self._reader, epoch, ids)

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch whose random draws `read` and indexing use.

        The draws are those that a loader with seed 0 makes in that epoch. Until this is called they
        are those of epoch 0, except that each pass of a torch DataLoader gets new ones.
        """
        self._set_epoch.set(_arguments.integer("epoch", epoch, 0, _arguments.UINT64_MAX))

    def cached(self, entries: int) -> Clips:
        """Returns the same clips with a cache in memory for `read` and indexing.

        A cached clip is kept decoded, and transformed up to the first random transform. A loader
        does not use this cache, but its own `frame_cache`.

        Args:
            entries: The number of clips to keep. The first ones to be read stay in the cache.
        """
        clips = object.__new__(Clips)
        vars(clips).update(vars(self))
        entries = _arguments.integer("entries", entries, 1, 2**48)
        clips.__setstate__((entries, SetEpoch(self._set_epoch.epoch)))
        return clips

    def cache_stats(self) -> dict[str, int]:
        """Returns the hits and misses of `cached`, counted in rows, and the bytes that it holds."""
        return _native.reader_stats(self._reader)

    @checks_keywords
    def compute_stats(
        self, quantiles: Sequence[float] = QUANTILES, samples: int | None = None, seed: int = 0
    ) -> Stats:
        """Computes the statistics of each key, leaving out NaNs and padding.

        Args:
            quantiles: The quantiles to compute, as numbers from 0 to 1.
            samples: If given, only this many samples are read, chosen at random.
            seed: The seed of that choice.

        Returns:
            A dict for each key, with "count", "mean", "std", "min", "max" and the quantiles under
            names such as "q01". Each is an array with a value for each element of the key's last
            axis, or for each channel of an image. Images are measured on a scale from 0 to 1.
        """
        if not all(isinstance(q, Real) for q in _arguments.as_list("quantiles", quantiles)):
            raise ArgumentError(
                f"quantiles must be numbers, not {quantiles!r}: the statistics are of all the "
                "clips' keys, which keys_to_load chooses, as does Dataset.compute_stats(keys)"
            )
        names = ["count", "mean", "std", "min", "max", *(f"q{100 * q:02g}" for q in quantiles)]
        arrays = _native.clips_stats(
            self._handle,
            np.array(quantiles, np.float64).tobytes(),
            0 if samples is None else _arguments.integer("samples", samples, 1, 2**48),
            _arguments.integer("seed", seed, 0, _arguments.UINT64_MAX),
        )
        return {key: dict(zip(names, rows, strict=True)) for key, rows in arrays.items()}

    def select(self, ids: npt.ArrayLike) -> Clips:
        """Returns only some of the clips.

        Args:
            ids: The indexes of the clips, in the order wanted, or a boolean mask with one element
                for each clip. A position in a mix or in weighted clips stands for the clip that it
                has in epoch 0.
        """
        return Clips("select", self, self._pack_ids(ids))

    @checks_keywords
    def split(self, fractions: Sequence[float], seed: int = 0, by: str = "episode") -> list[Clips]:
        """Divides the clips at random into parts, and returns those.

        The parts of a mix or of weighted clips keep the weights, and have a part of each source.

        Args:
            fractions: The relative size of each part, such as `[0.9, 0.1]`.
            seed: The seed of the random choice.
            by: "episode" keeps each episode's clips in one part. "clip" assigns single clips, so
                clips that overlap leak frames between the parts.
        """
        return _splits.split(self, fractions, seed, by)

    def weighted(self, weights: npt.ArrayLike, epoch_length: int | None = None) -> Clips:
        """Returns clips that are drawn more often from some episodes than from others.

        Args:
            weights: One weight for each episode. The clips of an episode with twice the weight come
                twice as often.
            epoch_length: The number of samples in an epoch. The default is the number of clips.
        """
        episodes = 0 if self.dataset is None else len(self.dataset.lengths)
        packed = _arguments.weights(weights, episodes, "episodes")
        return Clips("weight", self, packed, _epoch_length(epoch_length))

    def one_per_episode(self) -> Clips:
        """Returns clips whose epoch has one random clip of each episode.

        An episode goes through all of its clips before any of them comes again.
        """
        return Clips("one_per_episode", self)

    @checks_keywords
    def preview(
        self, keys: Iterable[str] | None = None, *, frames: int = 32, size: int = 160, seed: int = 0
    ) -> _preview.Preview:
        """Draws a shuffled batch, with its transforms applied.

        Args:
            keys: The keys to draw, if not all of them.
            frames: The largest number of frames for each camera.
            size: The largest length of a frame's side in the picture, in pixels.
            seed: The seed of the shuffle.
        """
        return _preview.draw(self._handle, keys, 0, seed, frames, size)

    def __reduce__(self) -> tuple[Any, ...]:
        return Clips, self._recipe, (self._entries, self._set_epoch)

    def __setstate__(self, state: tuple[int, SetEpoch]) -> None:
        self._entries, self._set_epoch = state
        if self._draws:
            self._set_epoch.share()
        self._reader = _native.reader_create(self._handle, self._entries)

    def _summary(self) -> str:
        maker, source, *options = self._recipe
        if maker == "mix":
            return f"{self._count} of a mix of [{'; '.join(own._summary() for own in source)}]"
        if maker != "create":
            how = {"select": "selected", "weight": "weighted", "one_per_episode": "one an episode"}
            return f"{self._count}, {how[maker]}, from {source._summary()}"
        steps, frameskip = options[0]["num_steps"], options[0]["frameskip"]
        kind = f"{steps} steps with frameskip {frameskip}" if steps else "a row with its windows"
        return f"{self._count} of {source.path!r}, each {kind}"

    def __repr__(self) -> str:
        return f"<reelfeed.Clips: {self._summary()}>"

    def _repr_html_(self) -> str:
        return _preview.clips_html(self, f"Clips: {self._summary()}")


def find_drop_in(sources: Sequence[Any]) -> Any:
    """The first that is one of `reelfeed.compat` or a Subset of one, which need torch to import."""
    inner = (source.dataset if hasattr(source, "indices") else source for source in sources)
    return next((source for source in inner if hasattr(source, "_mix")), None)


@checks_keywords
def mix(
    sources: Iterable[Clips], weights: npt.ArrayLike | None = None, epoch_length: int | None = None
) -> Clips:
    """Returns `Clips` that draw on several sources in fixed proportions.

    The sources take turns, and each goes through epochs of its own. A sample has the keys of all
    sources, and its source's position in "source_id". Narrower vectors and absent keys are filled
    with zeros, and `<key>_mask` is false there.

    Args:
        sources: The clips to mix. If they are drop-in datasets of `reelfeed.compat`, the result is
            a drop-in dataset too.
        weights: Each source's share of the samples. The default is the sources' lengths.
        epoch_length: The number of samples in an epoch. The default is the sum of the lengths.

    Example:
        >>> sources = [rf.from_arrays({"action": np.ones((10, width))}).clips() for width in (6, 7)]
        >>> batch = next(iter(rf.Loader(rf.mix(sources, weights=[3, 1]), batch_size=8)))
        >>> np.bincount(batch["source_id"]).tolist()
        [6, 2]
        >>> batch["action"].shape
        (8, 1, 7)
    """
    if isinstance(sources, Clips):
        raise ArgumentError("a mix takes a list of clips: mix([a, b])")
    sources = tuple(_arguments.as_list("a mix's sources", sources))
    if drop_in := find_drop_in(sources):
        return cast(Clips, drop_in._mix(sources, weights, epoch_length))
    if not all(isinstance(source, Clips) for source in sources):
        raise ArgumentError("a mix takes clips, which Dataset.clips makes")
    packed = None if weights is None else _arguments.weights(weights, len(sources), "sources")
    return Clips("mix", sources, packed, _epoch_length(epoch_length))
