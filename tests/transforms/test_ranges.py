"""Images of floats from 0 to 255 are transformed as the same pixels are in uint8."""

import pickle

import numpy as np
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.hdf5 import write_episodes

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 12, 10, 3), "u1")
PIXELS[4] = PIXELS[4] > 127  # a frame so dark that it could be from 0 to 1
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
NORMALIZE = rf.Normalize(MEAN, STD)


def normalized(pixels, top=255):
    return ((pixels / top - MEAN) / STD).transpose(0, 3, 1, 2)


def all_of(dataset, transforms, make_loader=rf.Loader, **options):
    clips = dataset.clips(offsets={}, **options) if isinstance(dataset, rf.Dataset) else dataset
    loader = make_loader(clips, 7, shuffle=False, transforms={"img": transforms})
    return np.concatenate([batch["img"] for batch in loader])


def stored(tmp_path, pixels, **options):
    return rf.open(write_episodes(tmp_path / "a.h5", [4, 1, 25], {"img": pixels}), **options)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
@pytest.mark.parametrize(
    "transforms",
    [
        [NORMALIZE],
        [rf.Brightness(0.5)],
        ["heavy", rf.Sharpness(0.5), rf.ChannelsLast()],
        [rf.RandomCrop(8), rf.Resize(5), rf.ColorJitter(0.3, 0.3, 0.3, 0.1), NORMALIZE],
        [rf.Cast("f4", scale=True)],
        [rf.Cast("u1", scale=True)],
    ],
    ids=str,
)
def test_floats_give_what_uint8_does(tmp_path, make_loader, dtype, transforms):
    got = all_of(stored(tmp_path, PIXELS.astype(dtype)), transforms, make_loader)
    want = all_of(rf.from_arrays({"img": PIXELS}), transforms)
    keeps_type = want.dtype == "u1" and not isinstance(transforms[0], rf.Cast)
    assert_same(got, want.astype(np.dtype(dtype).newbyteorder("=")) if keeps_type else want)


def test_a_replay_buffer_with_fractions(tmp_path, make_loader):
    pixels = PIXELS * np.float32(0.9)
    root = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    root.create_array("meta/episode_ends", data=np.array([30]))
    root.create_array("data/img", data=pixels, chunks=(7, 12, 10, 3))
    dataset = rf.open(tmp_path / "a.zarr")
    np.testing.assert_allclose(
        all_of(dataset, NORMALIZE, make_loader), normalized(pixels), atol=1e-5
    )
    assert_same(all_of(dataset, rf.CenterCrop((12, 10))), pixels.transpose(0, 3, 1, 2))
    stats = dataset.compute_stats(["img"])["img"]
    np.testing.assert_allclose(stats["mean"], pixels.astype("f8").mean((0, 1, 2)) / 255)


def test_the_range_is_the_column_s_in_every_view(tmp_path):
    dataset = stored(tmp_path, PIXELS.astype("f4"))
    dark = dataset.select([1])
    rgba = rf.from_arrays(
        {"img": np.concatenate([PIXELS, PIXELS[..., :1]], 3).astype("f4")}, [4, 1, 25]
    )
    for view in [
        pickle.loads(pickle.dumps(dark)),
        rf.open(dataset.path, episodes=[1]),
        rf.concat([dark.rename({"img": "x"})]).rename({"x": "img"}),
        rgba.select([1]).slice("img", 0, 3),
    ]:
        got = all_of(view, NORMALIZE, keys_to_cache=["img"])
        np.testing.assert_allclose(got, normalized(PIXELS[4:5]), atol=1e-5)


def test_each_source_of_a_mix_has_its_own_range():
    sources = [rf.from_arrays({"img": (PIXELS / top).astype("f4")}) for top in (1, 255)]
    mixed = rf.mix([source.clips(offsets={}) for source in sources])
    np.testing.assert_allclose(all_of(mixed, NORMALIZE), normalized(PIXELS.repeat(2, 0)), atol=1e-5)
    np.testing.assert_allclose(
        mixed.compute_stats()["img"]["mean"], PIXELS.mean((0, 1, 2)) / 255, 1e-6
    )
    with pytest.raises(rf.ArgumentError, match="0 to 255 in the arrays, but not"):
        all_of(rf.concat(sources), NORMALIZE)


@pytest.mark.parametrize("threads", [0, 2])
def test_a_later_value_that_contradicts_it_is_an_error(tmp_path, threads):
    pixels = np.zeros((30, 12, 10, 3), "f4")
    pixels[7] = 200
    loader = rf.Loader(
        stored(tmp_path, pixels),
        4,
        transforms={"img": NORMALIZE},
        on_error=rf.Skip(1),
        threads=threads,
    )
    with pytest.raises(rf.ArgumentError, match=r"episode 2, row 2.*value 200.* 0 to 1.*range"):
        list(loader)
    declared = rf.open(tmp_path / "a.h5", layout={"range": {"img": 255}})
    np.testing.assert_allclose(all_of(declared, NORMALIZE), normalized(pixels), atol=1e-5)
    pixels[7] = 300
    with pytest.raises(rf.ArgumentError, match=r"value 300.* 0 to 255"):
        all_of(stored(tmp_path, pixels, layout={"range": {"img": 255}}), NORMALIZE)


@pytest.mark.parametrize(
    ("pixels", "layout"),
    [
        (PIXELS / 255, None),
        (PIXELS / 50, None),
        (PIXELS / 127.5 - 1, None),
        (PIXELS * 9.0, None),
        (PIXELS * 1.0, {"range": {"img": None}}),
    ],
    ids=["unit", "metres", "normalised", "millimetres", "declared"],
)
def test_other_floats_are_taken_as_they_are(tmp_path, pixels, layout):
    got = all_of(stored(tmp_path, pixels, layout=layout), NORMALIZE)
    np.testing.assert_allclose(got, normalized(pixels, 1), 1e-5, 1e-5)


def test_one_channel_has_a_range_only_if_it_is_declared(tmp_path):
    depth = PIXELS[..., :1].astype("f4")
    for layout, top in [(None, 1), ({"range": {"depth": 255}}, 255)]:
        path = write_episodes(tmp_path / f"{top}.h5", [30], {"depth": depth})
        dataset = rf.open(path, layout={"columns": {"img": "depth"}} | (layout or {}))
        np.testing.assert_allclose(
            all_of(dataset, rf.Normalize(0, 1))[:, 0], depth[..., 0] / top, 1e-6
        )


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"img": 100}, "255, 1 or null"),
        (255, "255, 1 or null"),
        ({"imgs": 1}, "'img'"),
        ({"img": 1}, "floats"),
    ],
)
def test_refusals(tmp_path, declared, message):
    with pytest.raises(rf.Error, match=message):
        stored(tmp_path, PIXELS, layout={"range": declared})


def test_diffusion_policy_s_own_file(public_data):
    path = next(p for p in public_data.glob("zarr/*") if (p / "data/img").exists())
    pixels = zarr.open(path / "data/img", mode="r")[:3]
    got = rf.open(path).clips(3, transforms={"img": NORMALIZE})[0]["img"]
    np.testing.assert_allclose(got, normalized(pixels), atol=1e-5)
