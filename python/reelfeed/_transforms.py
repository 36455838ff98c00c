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
    """The base class of all transforms.

    A transform is only a description, which the C engine checks and carries out, so you cannot call
    one or write your own. Give a list of them for each key to `Dataset.clips` or a `Loader`, or
    apply them to your own arrays with an `Augmenter`. A list may also name a preset of image
    augmentations: "light", "medium" or "heavy".

    Example:
        >>> ds = rf.from_arrays({"pixels": np.zeros((4, 48, 64, 3), np.uint8)})
        >>> transforms = {"pixels": [rf.Resize((24, 32)), "light"]}
        >>> next(iter(rf.Loader(ds, 4, transforms=transforms)))["pixels"].shape
        (4, 3, 24, 32)
    """


Transforms: TypeAlias = Transform | str | Sequence[Transform | str]
"""A string names a preset: "light", "medium" or "heavy"."""


@dataclass(frozen=True)
class Resize(Transform):
    """Resizes an image.

    Args:
        size: The new (H, W), or one number for the shorter side, which keeps the aspect ratio.
        interpolation: "bilinear", "bicubic" or "lanczos", which are antialiased, or "nearest" or
            "nearest_exact".
        pad: If true, the image keeps its aspect ratio and bars of zeros fill the rest. One number
            as `size` then means a square.
        approximate: If true and this is the first transform, JPEGs may be decoded at a half, a
            quarter or an eighth of their size, which is faster.

    Example:
        >>> image = np.zeros((48, 64, 3), np.uint8)
        >>> rf.Augmenter(rf.Resize(24))(image).shape
        (3, 24, 32)
        >>> rf.Augmenter(rf.Resize(24, pad=True))(image).shape
        (3, 24, 24)
    """

    size: Size
    interpolation: Interpolation = "bilinear"
    _: KW_ONLY
    pad: bool = False
    approximate: bool = False


@dataclass(frozen=True)
class CenterCrop(Transform):
    """Cuts out the middle of an image.

    Args:
        size: The (H, W) of the crop, or one number for a square.

    Example:
        >>> rf.Augmenter(rf.CenterCrop(2))(np.arange(16, dtype=np.uint8).reshape(4, 4)).tolist()
        [[5, 6], [9, 10]]
    """

    size: Size


@dataclass(frozen=True)
class RandomCrop(Transform):
    """Cuts out a part of an image at a random position.

    Args:
        size: The (H, W) of the crop, or one number for a square.
        padding: The number of pixels that are added on each side first.
        edge: If true, the padding repeats the image's edge. Otherwise it is zeros.
        p: The probability of a random position. Otherwise the middle is cut out.

    Example:
        >>> rf.Augmenter(rf.RandomCrop(40))(np.zeros((48, 64, 3), np.uint8)).shape
        (3, 40, 40)
    """

    size: Size
    padding: int = 0
    _: KW_ONLY
    edge: bool = False
    p: float = 1


@dataclass(frozen=True)
class RandomResizedCrop(Transform):
    """Cuts out a part of an image with a random area and shape, and resizes it.

    Args:
        size: The (H, W) of the result, or one number for a square.
        scale: The range of the crop's area, as a share of the image's area.
        ratio: The range of the crop's width divided by its height.
        interpolation: The filter, as in `Resize`.
        p: The probability of cropping. Otherwise the whole image is resized.

    Example:
        >>> crop = rf.RandomResizedCrop(32, scale=(0.8, 1))
        >>> rf.Augmenter(crop)(np.zeros((48, 64, 3), np.uint8)).shape
        (3, 32, 32)
    """

    size: Size
    scale: Pair = (0.08, 1)
    ratio: Pair = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    _: KW_ONLY
    p: float = 1


@dataclass(frozen=True)
class RandomShift(Transform):
    """Moves an image by a random number of pixels, and fills the gap by repeating its edge.

    Args:
        padding: The largest shift in each direction, in pixels.
        p: The probability of applying the transform.

    Example:
        >>> image = np.arange(8, dtype=np.uint8).reshape(2, 4)
        >>> rf.Augmenter(rf.RandomShift(1), seed=1)(image).tolist()
        [[1, 2, 3, 3], [1, 2, 3, 3]]
    """

    padding: int
    p: float = 1


@dataclass(frozen=True)
class RandomAffine(Transform):
    """Rotates, moves, scales and shears an image by random amounts.

    Args:
        degrees: The range of the rotation in degrees. One number `d` means from `-d` to `d`.
        translate: The largest shifts, as shares of the width and of the height.
        scale: The range of the scale factor.
        shear: The range of the shear along the width, in degrees, given like `degrees`.
        interpolation: "nearest", "nearest_exact" or "bilinear".
        p: The probability of applying the transform.

    Example:
        >>> image = np.array([[1, 2], [3, 4]], np.uint8)
        >>> rf.Augmenter(rf.RandomAffine(degrees=(90, 90)))(image).tolist()
        [[3, 1], [4, 2]]
    """

    degrees: Spread = 0
    translate: Pair | None = None
    scale: Pair | None = None
    shear: Spread | None = None
    interpolation: Literal["bilinear", "nearest", "nearest_exact"] = "nearest"
    p: float = 1


@dataclass(frozen=True)
class RandomHorizontalFlip(Transform):
    """Mirrors an image from left to right. It does not flip the actions or the states.

    Args:
        p: The probability of flipping.

    Example:
        >>> image = np.array([[1, 2], [3, 4]], np.uint8)
        >>> rf.Augmenter(rf.RandomHorizontalFlip(p=1))(image).tolist()
        [[2, 1], [4, 3]]
    """

    p: float = 0.5


@dataclass(frozen=True)
class RandomVerticalFlip(Transform):
    """Turns an image upside down. It does not flip the actions or the states.

    Args:
        p: The probability of flipping.

    Example:
        >>> image = np.array([[1, 2], [3, 4]], np.uint8)
        >>> rf.Augmenter(rf.RandomVerticalFlip(p=1))(image).tolist()
        [[3, 4], [1, 2]]
    """

    p: float = 0.5


@dataclass(frozen=True)
class _Adjustment(Transform):
    amount: Spread
    p: float = 1


class Brightness(_Adjustment):
    """Multiplies an image's brightness by a random factor.

    Args:
        amount: The range of the factor. One number `a` means from `1 - a` to `1 + a`.
        p: The probability of applying the transform.

    Example:
        >>> rf.Augmenter(rf.Brightness((2, 2)))(np.array([[10, 200]], np.uint8)).tolist()
        [[20, 255]]
    """


class Contrast(_Adjustment):
    """Multiplies an image's contrast by a random factor. A factor of 0 gives a flat grey.

    Args:
        amount: The range of the factor. One number `a` means from `1 - a` to `1 + a`.
        p: The probability of applying the transform.

    Example:
        >>> rf.Augmenter(rf.Contrast((0.5, 0.5)))(np.array([[0, 200]], np.uint8)).tolist()
        [[50, 150]]
    """


class Saturation(_Adjustment):
    """Multiplies an image's saturation by a random factor. A factor of 0 removes all colour.

    Args:
        amount: The range of the factor. One number `a` means from `1 - a` to `1 + a`.
        p: The probability of applying the transform.

    Example:
        >>> red = np.full((8, 8, 3), (255, 0, 0), np.uint8)
        >>> rf.Augmenter(rf.Saturation((0, 0)))(red)[:, 0, 0].tolist()
        [76, 76, 76]
    """


class Hue(_Adjustment):
    """Shifts an image's hue by a random amount.

    Args:
        amount: The range of the shift, in turns of the colour wheel from -0.5 to 0.5. One number
            `a` means from `-a` to `a`.
        p: The probability of applying the transform.

    Example:
        >>> red = np.full((8, 8, 3), (255, 0, 0), np.uint8)
        >>> rf.Augmenter(rf.Hue((0.5, 0.5)))(red)[:, 0, 0].tolist()
        [0, 255, 255]
    """


class Sharpness(_Adjustment):
    """Sharpens or blurs an image by a random factor. Factors below 1 blur it.

    Args:
        amount: The range of the factor. One number `a` means from `1 - a` to `1 + a`.
        p: The probability of applying the transform.

    Example:
        >>> dot = np.zeros((5, 5), np.uint8)
        >>> dot[2, 2] = 130
        >>> rf.Augmenter(rf.Sharpness((0, 0)))(dot)[..., 2, :].tolist()
        [0, 10, 50, 10, 0]
    """


@dataclass(frozen=True)
class ColorJitter(Transform):
    """Changes an image's brightness, contrast, saturation and hue, in a random order.

    Only those that are given are changed.

    Args:
        brightness: The `amount` of `Brightness`.
        contrast: The `amount` of `Contrast`.
        saturation: The `amount` of `Saturation`.
        hue: The `amount` of `Hue`.
        p: The probability of applying the transform.

    Example:
        >>> jitter = rf.Augmenter(rf.ColorJitter(0.3, 0.3, 0.3, 0.05), seed=0)
        >>> jitter(np.full((8, 8, 3), (200, 100, 50), np.uint8))[:, 0, 0].tolist()
        [225, 97, 68]
    """

    brightness: Spread | None = None
    contrast: Spread | None = None
    saturation: Spread | None = None
    hue: Spread | None = None
    p: float = 1


@dataclass(frozen=True)
class GaussianNoise(Transform):
    """Adds Gaussian noise to an image. Each frame of a clip gets its own noise.

    Args:
        mean: The mean of the noise, on a scale from 0 to 1 even for uint8 images.
        sigma: The standard deviation of the noise, on the same scale.
        clip: If true, the result is clamped to the image's range.
        p: The probability of applying the transform.

    Example:
        >>> noisy = rf.Augmenter(rf.GaussianNoise(sigma=0.1), seed=0)(np.full((64, 64), 0.5, "f4"))
        >>> round(float(noisy.std()), 2)
        0.1
    """

    mean: float = 0
    sigma: float = 0.1
    clip: bool = True
    p: float = 1


@dataclass(frozen=True)
class RandomErasing(Transform):
    """Fills a random rectangle of an image with one value.

    Args:
        p: The probability of applying the transform.
        scale: The range of the rectangle's area, as a share of the image's area.
        ratio: The range of the rectangle's aspect ratio.
        value: The value to fill it with.

    Example:
        >>> erase = rf.Augmenter(rf.RandomErasing(p=1, scale=(0.25, 0.25), ratio=(1, 1)))
        >>> float((erase(np.ones((8, 8), np.uint8)) == 0).mean())
        0.25
    """

    p: float = 0.5
    scale: Pair = (0.02, 0.33)
    ratio: Pair = (0.3, 3.3)
    value: float = 0


@dataclass(frozen=True)
class RandomChoice(Transform):
    """Applies some transforms that are picked at random from a list.

    Args:
        transforms: The transforms to pick from. They must keep the image's size and type.
        k: The number of transforms to pick.
        weights: The relative chance of each transform. By default the chances are equal.
        shuffle: If true, the picked ones are applied in a random order, and not as listed.
        p: The probability of applying any at all.

    Example:
        >>> either = rf.RandomChoice([rf.Brightness((0.5, 0.5)), rf.Brightness((2, 2))])
        >>> augment = rf.Augmenter(either, seed=0)
        >>> [augment(np.full((1, 1), 100, np.uint8)).item() for _ in range(6)]
        [50, 50, 200, 200, 50, 50]
    """

    transforms: Sequence[Transform]
    k: int = 1
    _: KW_ONLY
    weights: Sequence[float] | None = None
    shuffle: bool = False
    p: float = 1


@dataclass(frozen=True)
class SwapRedBlue(Transform):
    """Swaps an image's red and blue channels, which converts BGR to RGB and back.

    Example:
        >>> image = np.full((8, 8, 3), (1, 2, 3), np.uint8)
        >>> rf.Augmenter(rf.SwapRedBlue())(image)[:, 0, 0].tolist()
        [3, 2, 1]
    """


@dataclass(frozen=True)
class Normalize(Transform):
    """Subtracts a mean from each channel of an image, and divides by a standard deviation.

    A uint8 image is first scaled to the range from 0 to 1, and becomes float32.

    Args:
        mean: The mean of each channel, or one for all.
        std: The standard deviation of each channel, or one for all.

    Example:
        >>> image = np.full((8, 8, 3), (0, 255, 255), np.uint8)
        >>> rf.Augmenter(rf.Normalize(0.5, 0.5))(image)[:, 0, 0].tolist()
        [-1.0, 1.0, 1.0]
    """

    mean: npt.ArrayLike
    std: npt.ArrayLike


@dataclass(frozen=True)
class ChannelsLast(Transform):
    """Delivers an image as (H, W, C), in place of the usual (C, H, W).

    Example:
        >>> rf.Augmenter(rf.ChannelsLast())(np.zeros((48, 64, 3), np.uint8)).shape
        (48, 64, 3)
    """


@dataclass(frozen=True)
class SameDraws(Transform):
    """Makes a key's random transforms use the same draws as another key's.

    This applies to the transforms that both keys have. It keeps a depth image or a mask aligned
    with its camera, for example.

    Args:
        key: The key whose draws are used.

    Example:
        >>> frames = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
        >>> crop = rf.RandomCrop(16)
        >>> ds = rf.from_arrays({"left": frames, "right": frames})
        >>> sample = ds.clips(transforms={"left": [crop], "right": [rf.SameDraws("left"), crop]})[0]
        >>> np.array_equal(sample["left"], sample["right"])
        True
    """

    key: str


@dataclass(frozen=True)
class Cast(Transform):
    """Converts numbers or images to another type.

    A conversion to integers rounds, and clamps to the type's range.

    Args:
        dtype: A NumPy or torch type, or its name. NumPy has no "bfloat16", so it gets those values'
            bits as uint16.
        scale: If true, values are also scaled between uint8's range of 0 to 255 and the other
            types' range of 0 to 1.

    Example:
        >>> rf.Augmenter(rf.Cast("uint8"))(np.array([-3.0, 1.7, 300.0])).tolist()
        [0, 2, 255]
        >>> rf.Augmenter(rf.Cast("float32", scale=True))(np.array([0, 255], np.uint8)).tolist()
        [0.0, 1.0]
    """

    dtype: npt.DTypeLike
    scale: bool = False


@dataclass(frozen=True)
class ZScore(Transform):
    """Standardises numbers as `(x - mean) / std`. An element that never varies is only shifted.

    Args:
        mean: One mean, or one for each element of the last axis or of the whole row.
        std: The standard deviations, given in the same way.
        inverse: If true, the transform goes the other way, back to the original units.

    Example:
        >>> standard = rf.ZScore(mean=[10, 0], std=[2, 4])
        >>> rf.Augmenter(standard)(np.array([14.0, -4.0])).tolist()
        [2.0, -1.0]
        >>> rf.Augmenter(standard.inverted())(np.array([2.0, -1.0])).tolist()
        [14.0, -4.0]
    """

    mean: npt.ArrayLike
    std: npt.ArrayLike
    inverse: bool = False

    def inverted(self) -> ZScore:
        """Returns the transform that undoes this one."""
        return replace(self, inverse=not self.inverse)


@dataclass(frozen=True)
class MinMax(Transform):
    """Scales numbers linearly from one range to another.

    Args:
        min: The lower end of the data's range. Give one value, or one for each element of the last
            axis or of the whole row.
        max: The upper end, given in the same way.
        to: The range that `min` and `max` are mapped to.
        clip: If true, results outside that range are clamped to it.
        inverse: If true, the transform goes the other way, back to the original units.

    Example:
        >>> rf.Augmenter(rf.MinMax(0, 8, clip=True))(np.array([0.0, 6.0, 20.0])).tolist()
        [-1.0, 0.5, 1.0]
    """

    min: npt.ArrayLike
    max: npt.ArrayLike
    to: Pair = (-1, 1)
    clip: bool = False
    inverse: bool = False

    @staticmethod
    def of_percentiles(
        stats: Mapping[str, npt.ArrayLike], low: str = "q01", high: str = "q99", clip: bool = True
    ) -> MinMax:
        """Returns a transform that maps two of a column's statistics to -1 and 1.

        Args:
            stats: The statistics of one column, such as `ds.compute_stats()["action"]`.
            low: The name of the statistic that becomes -1.
            high: The name of the statistic that becomes 1.
            clip: If true, results are clamped to the range from -1 to 1.
        """
        return MinMax(stats[low], stats[high], clip=clip)

    def inverted(self) -> MinMax:
        """Returns the transform that maps back to the original range."""
        return replace(self, inverse=not self.inverse)


@dataclass(frozen=True)
class ReplaceNan(Transform):
    """Replaces every NaN with a number.

    Args:
        value: The number to put in its place.

    Example:
        >>> rf.Augmenter(rf.ReplaceNan(-1))(np.array([1.0, np.nan])).tolist()
        [1.0, -1.0]
    """

    value: float = 0


@dataclass(frozen=True)
class PadTo(Transform):
    """Pads the last axis of numbers with zeros, which later transforms leave as they are.

    Args:
        width: The length of the last axis after padding.

    Example:
        >>> rf.Augmenter(rf.PadTo(4))(np.array([1.0, 2.0])).tolist()
        [1.0, 2.0, 0.0, 0.0]
    """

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
