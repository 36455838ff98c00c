"""The transforms. Each only describes itself: the C side checks it and does the work."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import ArgumentError

Size: TypeAlias = int | Sequence[int]
Pair: TypeAlias = Sequence[float]
Spread: TypeAlias = float | Pair
"""A range, or how far it reaches each way from no change."""
Interpolation: TypeAlias = Literal["bilinear", "nearest", "nearest_exact", "bicubic", "lanczos"]


@dataclass(frozen=True)
class Transform:
    """The base of all."""


Transforms: TypeAlias = Transform | str | Sequence[Transform | str]
"""A string names a preset: "light", "medium" or "heavy"."""


@dataclass(frozen=True)
class Resize(Transform):
    size: Size
    """(H, W), or the shorter side."""
    interpolation: Interpolation = "bilinear"
    _: KW_ONLY
    pad: bool = False
    """Keeps the aspect, between bars of zeros. One number is then a square."""
    approximate: bool = False
    """As the first transform, lets JPEGs be decoded at a half, a quarter or an eighth."""


@dataclass(frozen=True)
class CenterCrop(Transform):
    size: Size


@dataclass(frozen=True)
class RandomCrop(Transform):
    size: Size
    padding: int = 0
    _: KW_ONLY
    edge: bool = False
    """The padding repeats the edge, and is not zeros."""
    p: float = 1
    """Otherwise it takes the middle."""


@dataclass(frozen=True)
class RandomResizedCrop(Transform):
    size: Size
    scale: Pair = (0.08, 1)
    ratio: Pair = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    _: KW_ONLY
    p: float = 1
    """Otherwise it resizes the whole image."""


@dataclass(frozen=True)
class RandomShift(Transform):
    """Moves the image by up to so many pixels each way, repeating its edge."""

    padding: int
    p: float = 1


@dataclass(frozen=True)
class RandomAffine(Transform):
    degrees: Spread = 0
    translate: Pair | None = None
    """The most, as shares of the width and the height."""
    scale: Pair | None = None
    shear: Spread | None = None
    """Along the width, in degrees."""
    interpolation: Literal["bilinear", "nearest", "nearest_exact"] = "nearest"
    p: float = 1


@dataclass(frozen=True)
class RandomHorizontalFlip(Transform):
    """It does not flip the actions."""

    p: float = 0.5


@dataclass(frozen=True)
class RandomVerticalFlip(Transform):
    """It does not flip the actions."""

    p: float = 0.5


@dataclass(frozen=True)
class _Adjustment(Transform):
    amount: Spread
    p: float = 1


class Brightness(_Adjustment):
    pass


class Contrast(_Adjustment):
    pass


class Saturation(_Adjustment):
    pass


class Hue(_Adjustment):
    """The amount is in turns, from -0.5 to 0.5."""


class Sharpness(_Adjustment):
    pass


@dataclass(frozen=True)
class ColorJitter(Transform):
    """Those that are given, in a random order."""

    brightness: Spread | None = None
    contrast: Spread | None = None
    saturation: Spread | None = None
    hue: Spread | None = None
    p: float = 1


@dataclass(frozen=True)
class GaussianNoise(Transform):
    """On the scale from 0 to 1, also for uint8. Each frame gets its own."""

    mean: float = 0
    sigma: float = 0.1
    clip: bool = True
    p: float = 1


@dataclass(frozen=True)
class RandomErasing(Transform):
    p: float = 0.5
    scale: Pair = (0.02, 0.33)
    ratio: Pair = (0.3, 3.3)
    value: float = 0


@dataclass(frozen=True)
class RandomChoice(Transform):
    """Applies k of these, drawn by their weights, in the order listed unless it is shuffled."""

    transforms: Sequence[Transform]
    k: int = 1
    _: KW_ONLY
    weights: Sequence[float] | None = None
    shuffle: bool = False
    p: float = 1


@dataclass(frozen=True)
class SwapRedBlue(Transform):
    pass


@dataclass(frozen=True)
class Normalize(Transform):
    """Of an image's channels. uint8 is first scaled from 0 to 1, and becomes float32."""

    mean: npt.ArrayLike
    std: npt.ArrayLike


@dataclass(frozen=True)
class ChannelsLast(Transform):
    """Delivers (H, W, C)."""


@dataclass(frozen=True)
class SameDraws(Transform):
    """Makes the same random choices as that key does, in the transforms that both have."""

    key: str


@dataclass(frozen=True)
class Cast(Transform):
    """To an integer, it rounds and saturates. NumPy gets "bfloat16" as its bits, in uint16."""

    dtype: npt.DTypeLike
    scale: bool = False
    """Between uint8's 0 to 255 and the others' 0 to 1."""


@dataclass(frozen=True)
class ZScore(Transform):
    mean: npt.ArrayLike
    std: npt.ArrayLike
    inverse: bool = False

    def inverted(self) -> ZScore:
        return replace(self, inverse=not self.inverse)


@dataclass(frozen=True)
class MinMax(Transform):
    min: npt.ArrayLike
    max: npt.ArrayLike
    to: Pair = (-1, 1)
    clip: bool = False
    inverse: bool = False

    @staticmethod
    def of_percentiles(
        stats: Mapping[str, npt.ArrayLike], low: str = "q01", high: str = "q99", clip: bool = True
    ) -> MinMax:
        """Scales between two of a column's statistics, from -1 to 1."""
        return MinMax(stats[low], stats[high], clip=clip)

    def inverted(self) -> MinMax:
        return replace(self, inverse=not self.inverse)


@dataclass(frozen=True)
class ReplaceNan(Transform):
    value: float = 0


@dataclass(frozen=True)
class PadTo(Transform):
    """Pads the last axis of numbers with zeros, which later transforms leave as they are."""

    width: int


def _dtype_name(dtype: Any) -> str:
    text = str(dtype).removeprefix("torch.")
    return text if text == "bfloat16" or text != str(dtype) else np.dtype(dtype).name


def _plain(value: Any) -> Any:
    if isinstance(value, Transform):
        kind = next(kind for kind in type(value).__mro__ if kind.__module__ == __name__)
        options = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, Cast):
            options["dtype"] = _dtype_name(value.dtype)
        return {re.sub("(?<=.)(?=[A-Z])", "_", kind.__name__).lower(): options}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.ravel().tolist() if array.ndim else array.item()
    advice = ": functions are hooks of reelfeed.torch.Loader" if inspect.isroutine(value) else ""
    raise TypeError(f"{value!r} is none of reelfeed's transforms, nor an option of one{advice}")


def describe(transforms: Transforms | Mapping[str, Transforms]) -> str:
    try:
        plain = dict(transforms) if isinstance(transforms, Mapping) else transforms
        return json.dumps(plain, default=_plain, ensure_ascii=False)
    except TypeError as error:
        raise ArgumentError(str(error)) from None


def _each(transforms: Transforms) -> list[Transform | str]:
    return [transforms] if isinstance(transforms, Transform | str) else list(transforms)


def casts(transforms: Transforms) -> bool:
    return any(isinstance(own, Cast) for own in _each(transforms))


def keeps_levels(transforms: Transforms) -> bool:
    """Whether images that go from 0 to 255 still do afterwards."""
    is_levels = True
    for own in _each(transforms):
        if isinstance(own, Normalize | ZScore | MinMax):
            is_levels = False
        elif isinstance(own, Cast) and own.scale:
            is_levels = _dtype_name(own.dtype) == "uint8"
    return is_levels


def describe_by_key(transforms: Mapping[str, Transforms] | None) -> str | None:
    if transforms is not None and not isinstance(transforms, Mapping):
        raise ArgumentError('transforms must be a mapping from keys to lists: {"pixels": [...]}')
    return None if transforms is None else describe(transforms)
