"""What is taken for images, and what Pillow decodes."""

import io

import h5py
import numpy as np
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.command import run
from tests.support.media import encode_image, moving
from tests.support.saving import actions_of, save

FRAME = moving(1, 24, 40)[0]


def save_files(path, files, **others):
    with h5py.File(path, "w") as file:
        file.update(others)
        array = file.create_dataset("x", (len(files),), h5py.vlen_dtype("u1"))
        for row, own in enumerate(files):
            array[row] = np.frombuffer(own, "u1")
    return path


def encode(mode, format, pixels=FRAME, **options):
    Image.fromarray(pixels).convert(mode).save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def with_stray_bytes(jpeg, marker):
    at = jpeg.rindex(marker)
    return jpeg[:at] + bytes(range(1, 20)) + jpeg[at:]


DEEP = noise((24, 40), "u2") * 201
FILES = {
    "stray bytes at the end": with_stray_bytes(encode_image(FRAME), b"\xff\xd9"),
    "stray bytes in the header": with_stray_bytes(encode_image(FRAME), b"\xff\xc4"),
    "CMYK": encode("CMYK", "JPEG"),
    "WebP": encode("RGB", "WEBP"),
    "lossless WebP with alpha": encode("RGBA", "WEBP", lossless=True),
    "TIFF": encode("RGB", "TIFF", compression="tiff_lzw"),
    "TIFF with a palette": encode("P", "TIFF"),
    "TIFF with alpha": encode("RGBA", "TIFF"),
    "16-bit TIFF": encode_image(DEEP, "TIFF"),
    "deflated 16-bit TIFF": encode_image(DEEP, "TIFF", compression="tiff_adobe_deflate"),
    "big-endian TIFF": encode_image(DEEP.astype(">u2"), "TIFF"),
    "float TIFF": encode_image(DEEP / np.float32(7), "TIFF"),
}


@pytest.mark.parametrize("kind", FILES)
def test_what_pillow_decodes(tmp_path, kind, capfd):
    image = Image.open(io.BytesIO(FILES[kind]))
    is_deep = image.mode[0] in "IF"
    want = np.array(image)[None] if is_deep else np.array(image.convert("RGB")).transpose(2, 0, 1)
    got = rf.open(save_files(tmp_path / "a.h5", [FILES[kind]] * 2)).episode(0)["x"][1]
    assert_same(got, want.astype(want.dtype.newbyteorder("=")))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ["WebP", "16-bit TIFF", "CMYK"])
def test_a_truncated_image_is_an_error(tmp_path, kind, capfd):
    dataset = rf.open(save_files(tmp_path / "a.h5", [FILES[kind], FILES[kind][:-60]]))
    with pytest.raises(rf.CorruptError, match="row 1"):
        dataset.episode(0)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("first", [b"", b"no frame yet", encode_image(FRAME)[:30]])
def test_an_odd_first_row(tmp_path, first):
    clips = rf.open(save_files(tmp_path / "a.h5", [first, encode_image(FRAME, "PNG")])).clips(1)
    assert_same(clips[1]["x"][0], FRAME.transpose(2, 0, 1))
    with pytest.raises(rf.CorruptError, match="row 0"):
        clips[0]


@one_engine
@pytest.mark.parametrize("shape", [(2, 21, 3), (24, 3, 3), (4, 4, 1), (17, 300, 3)])
@pytest.mark.parametrize("format", ["hdf5", "lance", "folder", "video"])
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")  # Lance's layout has flat lists
def test_small_float_arrays_keep_their_axes(tmp_path, shape, format):
    values = np.random.default_rng(0).normal(size=(5, *shape)).astype("f4")
    dataset = rf.open(save(tmp_path / "a.npz", {"x": values}))
    assert dataset.columns["x"].kind == "numeric"
    assert_same(dataset.episode(0)["x"], values)
    assert_same(rf.from_arrays({"x": values}, [5]).episode(0)["x"], values)
    rf.convert(dataset, tmp_path / "converted", format)
    with rf.Writer(tmp_path / "written", format) as writer:
        writer.write_episode({"x": values})
    for name in ("converted", "written"):
        got = rf.open(tmp_path / name).episode(0)["x"]
        assert_same(got.reshape(values.shape) if format == "lance" else got, values)


@one_engine
def test_the_layout_decides(tmp_path):
    arrays = {"small": noise((3, 2, 5, 3), "f4"), "cloud": noise((3, 40, 40, 3), "f4")}
    path = save(tmp_path / "a.h5", arrays | {"action": actions_of(range(3))})
    got = rf.open(path, layout={"images": ["small"]}).episode(0, list(arrays))
    assert_same(got, arrays | {"small": arrays["small"].transpose(0, 3, 1, 2)})
    with pytest.raises(rf.ArgumentError, match="'action' cannot be images"):
        rf.open(path, layout={"images": ["action"]})


FORMS = {
    "channels first": lambda a: a[:, 0].transpose(0, 3, 1, 2),
    "RGBA": lambda a: np.concatenate([a[:, 0], a[:, 1, ..., :1]], -1),
    "stacked": lambda a: a,
    "stacked channels first": lambda a: a.transpose(0, 1, 4, 2, 3),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize(
    "steps",
    [[rf.Resize((9, 14))], [rf.RandomCrop(11), rf.ColorJitter(brightness=0.4)]],
    ids=["resize", "random"],
)
def test_transforms_take_other_forms(tmp_path, form, dtype, steps, make_loader):
    """Each must come out as it does from a plain camera of (H, W, 3)."""
    cameras = moving(8, 24, 32).reshape(4, 2, 24, 32, 3)
    cameras = cameras if dtype == "u1" else cameras / np.float32(255)

    def load(values):
        clips = rf.open(save(tmp_path / "a.h5", {"x": values})).clips(2)
        with make_loader(clips, 3, transforms={"x": steps}, seed=1) as loader:
            return next(iter(loader))["x"]

    first, second, got = load(cameras[:, 0]), load(cameras[:, 1]), load(FORMS[form](cameras))
    if form == "RGBA":
        assert got.shape[2] == 4
        got = got[:, :, :3]
    assert_same(got, np.stack([first, second], 2) if "stacked" in form else first)


@one_engine
@pytest.mark.parametrize(
    ("others", "name", "is_swapped"),
    [
        ({}, "observations/images/top", False),
        ({"compress_len": np.ones((1, 2))}, "observations/images/top", True),
        ({"joint_action/vector": np.ones((2, 2))}, "observation/head_camera/rgb", True),
    ],
)
def test_red_and_blue_are_swapped_only_on_evidence(tmp_path, others, name, is_swapped):
    if "joint_action/vector" not in others:
        others = others | {"action": np.ones((2, 2)), "observations/qpos": np.ones((2, 2))}
    jpeg = encode_image(FRAME)
    path = save(tmp_path / "a.hdf5", others | {name: np.array([jpeg] * 2, f"S{len(jpeg) + 9}")})
    want = np.array(Image.open(io.BytesIO(jpeg))).transpose(2, 0, 1)
    assert_same(rf.open(path).episode(0)[name][0], want[::-1] if is_swapped else want)
    assert ("red and blue swapped" in run("inspect", path).stdout) == is_swapped
