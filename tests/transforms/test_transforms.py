"""What each transform does, through the augmenter."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.transforms import ADJUSTMENTS, apply, assert_near, picture, planar, resized

pytestmark = one_engine
sides = st.integers(4, 70)
IMAGE = picture(30, 44)
PLACES = np.arange(30 * 44, dtype=np.int32).reshape(30, 44)


@settings(max_examples=150)
@given(
    st.tuples(sides, st.integers(4, 300)),
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
    st.sampled_from([1, 3]),
    st.sampled_from(["uint8", "uint8", "uint16", "float32", "float64"]),
    st.booleans(),
)
def test_resize(old, new, channels, dtype, is_planar):
    image = picture(*old, channels, dtype)
    got = apply(rf.Resize(new), planar(image) if is_planar else image)
    assert got.dtype == dtype
    assert_near(got, resized(planar(image), *new), 0.6)
    if dtype == "uint8":
        pillow = [
            Image.fromarray(plane).resize(new[::-1], Image.BILINEAR) for plane in planar(image)
        ]
        assert_near(got, np.array(pillow))


def test_sizes_and_nearest():
    assert apply(rf.Resize(20), IMAGE).shape == (3, 20, 29)
    assert apply(rf.Resize(20), PLACES.T).shape == (29, 20)
    for name, half in [("nearest", 0), ("nearest_exact", 0.5)]:
        rows, columns = ((np.arange(n) + half) * old // n for n, old in [(16, 30), (64, 44)])
        want = PLACES[np.ix_(rows.astype(int), columns.astype(int))]
        assert_same(apply(rf.Resize((16, 64), name), PLACES), want)


def test_resize_with_bars():
    want = np.pad(apply(rf.Resize((15, 22)), IMAGE), ((0, 0), (3, 4), (0, 0)))
    assert_same(apply(rf.Resize(22, pad=True), IMAGE), want)


def test_centre_crops_flips_and_swaps():
    image = planar(IMAGE)
    assert_same(apply(rf.CenterCrop((25, 41)), IMAGE), image[:, 2:27, 2:43])
    want = np.pad(image[:, :, 6:39], ((0, 0), (1, 2), (0, 0)))
    assert_same(apply(rf.CenterCrop(33), IMAGE), want)
    assert_same(apply(rf.RandomHorizontalFlip(1), IMAGE), image[:, :, ::-1])
    assert_same(apply([rf.RandomVerticalFlip(1), rf.ChannelsLast()], IMAGE), IMAGE[::-1])
    assert_same(apply(rf.SwapRedBlue(), IMAGE), image[::-1])


@pytest.mark.parametrize(("transform", "statement", "amounts"), ADJUSTMENTS)
def test_adjustments(transform, statement, amounts):
    for channels, dtype in [(3, "uint8"), (1, "uint8"), (3, "float32")]:
        image = picture(13, 21, channels, dtype)
        image[:2] = image[:2, :, :1]
        for amount in amounts:
            got, want = apply(transform((amount, amount)), image), statement(planar(image), amount)
            assert_near(got, want)
            assert dtype != "uint8" or (got != want).mean() < 0.1


def test_affine():
    square = PLACES[:, :30]
    assert_same(apply(rf.RandomAffine((90, 90)), square), np.rot90(square, -1))
    for name, filter in [("nearest", Image.NEAREST), ("bilinear", Image.BILINEAR)]:
        got = apply(rf.RandomAffine((17, 17), interpolation=name), IMAGE)
        want = planar(np.array(Image.fromarray(IMAGE).rotate(-17, filter)))
        assert (abs(got.astype(int) - want)[:, 7:-7, 7:-7] > 1).mean() < 0.01
    shift = rf.Augmenter(rf.RandomAffine(translate=(0.05, 0.1)), 0)
    moves = {int(PLACES[15, 22] - shift(PLACES)[15, 22]) for _ in range(1000)}
    assert moves == {44 * down + right for down in range(-3, 4) for right in range(-2, 3)}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("is_last", [False, True])
def test_normalize_and_outputs(dtype, is_last):
    mean, std, layout = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], [rf.ChannelsLast()] * is_last
    full = apply([rf.Normalize(mean, std), *layout], IMAGE)
    want = (IMAGE / 255 - mean) / std
    np.testing.assert_allclose(full, want if is_last else planar(want), atol=1e-6)
    got = apply([rf.Normalize(mean, std), rf.Cast(dtype), *layout], IMAGE)
    if dtype == "bfloat16":
        np.testing.assert_allclose((got.astype("u4") << 16).view("f4"), full, rtol=2**-8)
    else:
        assert_same(got, full.astype(dtype))


def test_casting_images():
    there = [rf.Cast(np.float32, scale=True), rf.ChannelsLast()]
    np.testing.assert_allclose(apply(there, IMAGE), IMAGE / 255, rtol=1e-6)
    assert_same(apply([*there, rf.Cast("uint8", scale=True)], IMAGE), IMAGE)
    got = apply([rf.Cast("float32"), rf.Resize((7, 9))], IMAGE)
    np.testing.assert_allclose(got, resized(planar(IMAGE), 7, 9), rtol=1e-5)


def fixed(kind, low, high):
    return st.floats(low, high).map(lambda amount: kind((amount, amount)))


STEPS = st.one_of(
    st.builds(
        rf.Resize,
        st.tuples(sides, sides),
        st.sampled_from(["bilinear", "nearest"]),
        pad=st.booleans(),
    ),
    st.builds(rf.CenterCrop, st.tuples(sides, sides)),
    st.sampled_from([rf.RandomHorizontalFlip(1), rf.RandomVerticalFlip(1), rf.SwapRedBlue()]),
    st.sampled_from([rf.Cast("float32", scale=True), rf.Cast("uint8", scale=True)]),
    st.builds(rf.RandomShift, st.integers(0, 3)),
    st.builds(rf.RandomCrop, st.just(4), st.integers(0, 3), edge=st.booleans()),
    st.builds(rf.RandomResizedCrop, sides),
    st.sampled_from([rf.RandomErasing(1), rf.GaussianNoise()]),
    st.builds(rf.RandomAffine, st.just(40), interpolation=st.sampled_from(["bilinear", "nearest"])),
    *(fixed(kind, 0, 2) for kind in (rf.Brightness, rf.Contrast, rf.Saturation, rf.Sharpness)),
    fixed(rf.Hue, -0.5, 0.5),
)


@settings(max_examples=600)
@given(
    st.lists(STEPS, min_size=2, max_size=7, unique_by=type),
    st.sampled_from([1, 3]),
    st.integers(0, 99),
)
def test_fusing_changes_no_bit(steps, channels, seed):
    """A step's draws do not depend on the others, so each can be applied alone."""
    alone = image = picture(23, 37, channels)
    for step in steps:
        alone = apply([step, rf.ChannelsLast()], alone, seed)
    assert_same(apply([*steps, rf.ChannelsLast()], image, seed), alone)


def draws(transforms, image, count):
    augmenter = rf.Augmenter(transforms, 0)
    return [augmenter(image) for _ in range(count)]


@pytest.mark.parametrize(
    ("transform", "size", "mode"),
    [
        (rf.RandomCrop((28, 45), 2), (28, 45), "constant"),
        (rf.RandomCrop((31, 43), 2, edge=True), (31, 43), "edge"),
        (rf.RandomShift(2), (30, 44), "edge"),
    ],
)
def test_crops_and_shifts_take_every_place_evenly(transform, size, mode):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(PLACES, 2, mode), size)
    counts = Counter(got.tobytes() for got in draws(transform, PLACES, 3000))
    assert set(counts) == {window.tobytes() for row in windows for window in row}
    assert max(counts.values()) < 2 * min(counts.values())


def test_resized_crops_keep_to_their_scale_and_ratio():
    places = np.arange(200 * 200, dtype=np.int32).reshape(200, 200)
    crops = draws(rf.RandomResizedCrop(200, (0.1, 0.4), (0.5, 2), "nearest"), places, 600)
    heights, widths = np.array([divmod(got[-1, -1] - got[0, 0], 200) for got in crops]).T + 1
    for values, low, high in [
        (heights * widths / 200**2, 0.1, 0.4),
        (np.log2(widths / heights), -1, 1),
    ]:
        quantiles = np.quantile((values - low) / (high - low), [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose(quantiles, [0, 0.25, 0.5, 0.75, 1], atol=0.06)
    too_wide = rf.RandomResizedCrop((11, 44), (1, 1), (4, 4))
    assert_same(apply(too_wide, PLACES), PLACES[9:20])


def test_erasing():
    boxes = [got == -5 for got in draws(rf.RandomErasing(0.3, value=-5), PLACES, 1000)]
    boxes = [box for box in boxes if box.any()]
    assert 250 < len(boxes) < 350
    assert all(box.sum() == box.any(0).sum() * box.any(1).sum() for box in boxes)
    assert 0.015 < min(map(np.mean, boxes)) < 0.03 < 0.3 < max(map(np.mean, boxes)) < 0.35


def test_noise():
    frames = apply(rf.GaussianNoise(0.5, 2, clip=False), np.zeros((2, 3, 200, 200), "f4"))
    quantiles = np.quantile((frames - 0.5) / 2, [0.00135, 0.02275, 0.15866, 0.5, 0.84134, 0.99865])
    np.testing.assert_allclose(quantiles, [-3, -2, -1, 0, 1, 3], atol=0.05)
    for axis in range(4):
        assert abs(np.diff(frames, axis=axis).var() - 8) < 0.15
    levels = apply(rf.GaussianNoise(sigma=0.02), np.full((200, 200), 100, "u1"))
    np.testing.assert_allclose([levels.mean(), levels.std()], [100, 5.1], atol=0.1)


def test_amounts_and_probabilities():
    factors = np.array(draws(rf.Brightness(0.4, p=0.7), np.full((1, 1), 0.5, "f4"), 3000)) * 2
    assert abs((factors == 1).mean() - 0.3) < 0.03
    quantiles = np.quantile(factors[factors != 1], [0, 0.25, 0.75, 1])
    np.testing.assert_allclose(quantiles, [0.6, 0.8, 1.2, 1.4], atol=0.03)


def test_choices():
    def outcomes(*arguments, **options):
        """Each step appends its digit."""
        steps = [rf.ZScore(-digit / 10, 0.1) for digit in (1, 2, 3)]
        results = draws(rf.RandomChoice(steps, *arguments, **options), np.zeros((1, 1), "f4"), 3000)
        return {
            key: count / 3000 for key, count in Counter(round(r.item()) for r in results).items()
        }

    assert outcomes(2) == pytest.approx(dict.fromkeys([12, 13, 23], 1 / 3), abs=0.04)
    assert outcomes(weights=[3, 0, 1], p=0.8) == pytest.approx({0: 0.2, 1: 0.6, 3: 0.2}, abs=0.04)
    orders = dict.fromkeys([123, 132, 213, 231, 312, 321], 1 / 6)
    assert outcomes(9, shuffle=True) == pytest.approx(orders, abs=0.04)


def test_jitter_and_presets_are_their_parts():
    parts = [rf.Brightness(0.3), rf.Contrast(0.2), rf.Hue(0.1)]
    jitters = draws(rf.ColorJitter(0.3, 0.2, hue=0.1), IMAGE, 60)
    orders = [
        [parts[int(i)] for i in order] for order in ("012", "021", "102", "120", "201", "210")
    ]
    matches = [list(map(np.array_equal, jitters, draws(order, IMAGE, 60))) for order in orders]
    assert np.any(matches, 0).all()
    assert np.any(matches, 1).all()
    flip, up = rf.RandomHorizontalFlip(), rf.RandomVerticalFlip
    presets = {
        "light": [flip, rf.Brightness(0.1, 0.3), rf.Contrast(0.1, 0.3)],
        "medium": [flip, up(0.1), rf.Brightness(0.2, 0.5), rf.Contrast(0.2, 0.5)],
        "heavy": [flip, up(0.2), rf.Brightness(0.3, 0.7), rf.Contrast(0.3, 0.7)],
    }
    presets["medium"] += [rf.Saturation(0.2, 0.3), rf.GaussianNoise(0, 0.01, p=0.2)]
    presets["heavy"] += [rf.Saturation(0.3, 0.5), rf.Hue(0.1, 0.3)]
    presets["heavy"] += [rf.GaussianNoise(0, 0.02, p=0.3), rf.RandomErasing()]
    for name, steps in presets.items():
        assert_same(np.array(draws(name, IMAGE, 40)), np.array(draws(steps, IMAGE, 40)))


def test_numbers():
    values = np.random.default_rng(0).normal(5, 3, (300, 4, 3)).astype("f4")
    values[..., 2] = 7
    mean, std, low, high = (f(values, (0, 1)) for f in (np.mean, np.std, np.min, np.max))
    span = np.where(high > low, high - low, 1)
    for transform, want in [
        (rf.ZScore(mean, std), (values - mean) / np.where(std, std, 1)),
        (rf.MinMax(low, high, (0, 4)), np.where(high > low, (values - low) / span * 4, 2)),
    ]:
        got = apply(transform, values)
        np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
        np.testing.assert_allclose(apply(transform.inverted(), got), values, atol=1e-5)
    tails = rf.MinMax.of_percentiles({"q01": [2], "q99": [8]})
    np.testing.assert_allclose(apply(tails, values), ((values - 5) / 3).clip(-1, 1), atol=1e-6)
    odd = np.array([np.nan, -1e30, 2.5, 3.5, 1e30])
    assert_same(apply(rf.Cast("int16"), odd), np.int16([0, -32768, 2, 4, 32767]))
    assert_same(
        apply([rf.ReplaceNan(9), rf.Cast("f4")], odd), np.nan_to_num(odd, nan=9).astype("f4")
    )
    assert_same(apply(rf.ZScore(1, 2), np.arange(3)), np.float32([-0.5, 0, 0.5]))


def test_the_augmenter_s_cache_and_statistics():
    augmenter = rf.Augmenter(rf.GaussianNoise(), cache=20)
    first = augmenter(IMAGE, "a")
    want = first.copy()
    first[:] = 0
    assert_same(augmenter(IMAGE, "a"), want)
    assert not np.array_equal(augmenter(IMAGE), want)
    assert augmenter(PLACES.astype("u1"), "a").shape == PLACES.shape
    with rf.measure_memory() as report:
        for call in range(296):
            augmenter(IMAGE, call % 30)
    assert report.net < 23 * IMAGE.nbytes
    stats = augmenter.stats()
    assert (stats["calls"], stats["hits"] + stats["misses"]) == (300, 300)
    assert 60 < stats["hits"] < 200
    assert stats["total_seconds"] == pytest.approx(300 * stats["mean_seconds"])
    copies = [pickle.loads(pickle.dumps(augmenter))(IMAGE) for _ in range(2)]
    assert not np.array_equal(*copies)


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ("strong", "no transform 'strong'; the choices are: cast,"),
        ([abs], "none of reelfeed's transforms"),
        (rf.Resize(0), "resize: 'size'"),
        (rf.Resize(8, "cubic"), "'interpolation'"),
        (rf.Hue(0.6), "hue: 'amount'"),
        (rf.Brightness(0.1, p=2), "'p'"),
        (rf.ZScore(float("nan"), 1), "'mean'"),
        (rf.Normalize([0, 0], 1), "2 values, where 1 or 3 fit"),
        (rf.RandomCrop(31), "does not fit in 30x44"),
        (rf.RandomShift(30), "less than each side"),
        (rf.RandomChoice([rf.Resize(8)]), "cannot be in a choice"),
        (rf.RandomChoice([rf.Hue(0.1)], weights=[1, 2]), "a weight for each"),
        ([rf.Cast("int16"), rf.Hue(0.1)], "needs uint8 or floats"),
        ([{"resize": {"size": 8, "sise": 9}}], "no option 'sise' .did you mean 'size'"),
        (["resize"], "needs 'size'"),
    ],
)
def test_refusals(transforms, message):
    with pytest.raises(rf.ArgumentError, match=message):
        apply(transforms, IMAGE)
