"""Plain NumPy statements of the transforms, on (C, H, W). tests/agreement holds them
to torchvision."""

import colorsys

import numpy as np

import reelfeed as rf


def picture(height, width, channels=3, dtype="uint8", seed=0):
    """(H, W, C): noise over a slope, so that both wrong weights and wrong places show."""
    rng = np.random.default_rng(seed)
    slope = np.add.outer(np.linspace(0, 60, height), np.linspace(0, 60, width))[..., None]
    levels = slope + rng.integers(0, 136, (height, width, channels))
    return (levels / 255 if np.dtype(dtype).kind == "f" else levels).astype(dtype)


def planar(image):
    return np.ascontiguousarray(np.moveaxis(image, -1, -3))


def apply(transforms, image, seed=0):
    return rf.Augmenter(transforms, seed)(image)


def triangle_weights(old, new):
    scale = old / new
    distances = np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * scale
    weights = np.maximum(1 - abs(distances) / max(scale, 1), 0)
    return weights / weights.sum(1, keepdims=True)


def resized(image, height, width):
    down, across = (
        triangle_weights(image.shape[-2], height),
        triangle_weights(image.shape[-1], width),
    )
    return down @ image.astype(float) @ across.T


def settle(values, like):
    return values.clip(0, 255 if like.dtype == np.uint8 else 1).astype(like.dtype)


def grey(image):
    values = np.tensordot([0.2989, 0.587, 0.114], image, 1) if len(image) == 3 else image[0]
    return np.floor(values) if image.dtype == np.uint8 else values


def brightness(image, factor):
    return settle(image * factor, image)


def contrast(image, factor):
    return settle(image * factor + grey(image).mean() * (1 - factor), image)


def saturation(image, factor):
    return settle(image * factor + grey(image) * (1 - factor), image) if len(image) == 3 else image


def hue(image, turns):
    def turn(*rgb):
        own, saturation, value = colorsys.rgb_to_hsv(*map(float, rgb))
        return colorsys.hsv_to_rgb((own + turns) % 1, saturation, value)

    if len(image) == 1:
        return image
    turned = np.array(np.vectorize(turn)(*image))
    return settle(turned * (255.999 / 255 if image.dtype == np.uint8 else 1), image)


def sharpness(image, factor):
    values = image.astype(float)
    windows = np.lib.stride_tricks.sliding_window_view(values, (3, 3), (1, 2))
    blurred = (windows.sum((-1, -2)) + 4 * values[:, 1:-1, 1:-1]) / 13
    blurred = blurred.round() if image.dtype == np.uint8 else blurred
    values[:, 1:-1, 1:-1] = blurred + (values[:, 1:-1, 1:-1] - blurred) * factor
    return settle(values, image)


ADJUSTMENTS = [
    (rf.Brightness, brightness, (0.6, 1.7)),
    (rf.Contrast, contrast, (0.3, 1.6)),
    (rf.Saturation, saturation, (0.0, 1.9)),
    (rf.Hue, hue, (-0.5, -0.07, 0.21)),
    (rf.Sharpness, sharpness, (0.0, 2.3)),
]


def assert_near(got, want, levels=1):
    """For floats, a hundredth of those levels."""
    assert got.shape == want.shape
    assert abs(got.astype(float) - want).max() <= levels / (1 if got.dtype.kind in "iu" else 25500)
