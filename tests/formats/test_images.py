import io
import struct
import zlib

import av
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, delivered
from tests.support.lance import VERSIONS, write
from tests.support.media import decode_image, encode_image, moving

FRAMES = moving(3, 37, 51)


def open_files(path, files, version="2.2", **options):
    write(path, {"pixels": pa.array(files, pa.binary())}, version)
    return rf.open(path, **options)


def assert_decodes_as_pillow(dataset, files):
    want = np.stack([decode_image(file) for file in files])
    assert_same(dataset.episode(0)["pixels"], delivered(want))


@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {"keep_rgb": True}],
)
def test_jpeg(tmp_path, options):
    files = [encode_image(frame, **options) for frame in FRAMES]
    assert_decodes_as_pillow(open_files(tmp_path, files), files)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1"])
def test_png(tmp_path, mode):
    streams = [io.BytesIO() for _ in FRAMES]
    for frame, stream in zip(FRAMES, streams, strict=True):
        Image.fromarray(frame).convert(mode).save(stream, "PNG")
    files = [stream.getvalue() for stream in streams]
    assert_decodes_as_pillow(open_files(tmp_path, files), files)


def test_grey_and_colour_of_both_formats_in_one_column(tmp_path):
    files = [
        encode_image(f, format)
        for f in (FRAMES[0, ..., 0], FRAMES[1])
        for format in ("JPEG", "PNG")
    ]
    assert_decodes_as_pillow(open_files(tmp_path, files), files)


def test_png_of_16_bits(tmp_path):
    depth = np.random.default_rng(0).integers(0, 2**16, (9, 11, 3), np.uint16)
    grey = open_files(tmp_path / "grey", [encode_image(depth[..., 0].copy(), "PNG")])
    assert_same(grey.episode(0)["pixels"], depth[None, None, ..., 0])
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = 9, 11, "rgb48be"
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(depth, "rgb48be")) + encoder.encode()
    colour = open_files(tmp_path / "colour", [bytes(packet)])
    assert_same(colour.episode(0)["pixels"], delivered(depth[None]))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("side", [16, 100, 260])
def test_a_frame_costs_one_read_however_it_is_wrapped(tmp_path, version, side):
    frames = np.random.default_rng(0).integers(0, 256, (200, side, side, 3), np.uint8)
    files = [encode_image(frame, quality=95) for frame in frames]
    dataset = open_files(tmp_path, files, version)
    assert_decodes_as_pillow(dataset, files)
    with rf.Loader(dataset, 1, threads=0, prefetch=1, memory="64MiB") as loader:
        assert sum(1 for _ in loader) == 200
        assert loader.stats()["requests"] < 220


def test_a_raw_column_gives_the_files(tmp_path):
    files = [encode_image(frame) for frame in FRAMES]
    assert open_files(tmp_path, files, raw_columns=["pixels"]).episode(0)["pixels"] == files


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (encode_image(FRAMES[0])[:-200], "JPEG is damaged"),
        (encode_image(FRAMES[0], "PNG")[:-200], "PNG is damaged"),
        (encode_image(FRAMES[0, :20]), "is 51x20 .* first is 51x37"),
        (b"text", "no JPEG, PNG, TIFF or WebP"),
        (None, "null"),
    ],
    ids=["jpeg", "png", "size", "text", "null"],
)
def test_a_bad_image_is_an_error_at_its_row(tmp_path, bad, message):
    good = encode_image(FRAMES[0])
    with pytest.raises(rf.CorruptError, match=f"'pixels', episode 0, row 1: .*{message}"):
        open_files(tmp_path, [good, bad, good]).episode(0)


@pytest.mark.parametrize("width", [1, 2, 51])
def test_png_of_every_filter(tmp_path, width):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    def png(lines):
        stream = zlib.compress(lines.tobytes())
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, len(lines), 8, 2, 0, 0, 0))
        data = chunk(b"IDAT", stream[:9]) + chunk(b"IDAT", stream[9:])
        return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")

    lines = np.random.default_rng(0).integers(0, 256, (10, 40, 1 + 3 * width), np.uint8)
    lines[5:] %= 3  # so that Paeth's distances tie
    lines[..., 0] = (np.arange(10)[:, None] + np.arange(40) // 2) % 5
    files = [png(own) for own in lines]
    assert_decodes_as_pillow(open_files(tmp_path / "whole", files), files)
    lines[0, 7, 0] = 5
    with pytest.raises(rf.CorruptError, match="PNG is damaged"):
        open_files(tmp_path / "damaged", [png(lines[0])]).episode(0)
