"""Bicubic and Lanczos resizing, against Pillow."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import reelfeed as rf
from tests.support.checks import one_engine

sizes = st.tuples(st.integers(1, 70), st.integers(1, 70))
filters = st.sampled_from(["bicubic", "lanczos"])


def resize(image, size, name):
    return np.array(Image.fromarray(image).resize(size[::-1], Image.Resampling[name.upper()]))


@one_engine
@settings(max_examples=120)
@given(sizes, sizes, filters, st.booleans(), st.integers(0, 2**32))
def test_levels(before, after, name, has_edges, seed):
    image = np.random.default_rng(seed).integers(0, 256, (*before, 3), np.uint8)
    image = np.uint8(255) * (image > 127) if has_edges else image
    clips = rf.from_arrays({"x": image[None]}).clips(
        transforms={"x": [rf.Resize(after, name), rf.ChannelsLast()]}
    )
    difference = np.abs(clips[0]["x"][0] - resize(image, after, name).astype(int))
    assert difference.max() <= 2
    assert difference.size < 3000 or difference.mean() < 0.1


@one_engine
@given(sizes, sizes, filters, st.integers(0, 2**32))
def test_floats(before, after, name, seed):
    image = np.random.default_rng(seed).random(before, np.float32)
    np.testing.assert_allclose(
        rf.Augmenter(rf.Resize(after, name))(image), resize(image, after, name), atol=1e-5
    )
