"""What the ffmpeg command plays, and the tables of containers that have no index."""

import os
import re
import shutil
import struct

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, flip_byte, one_engine
from tests.support.media import assert_plays_as_ffmpeg, ffmpeg, moving, write_video
from tests.support.servers import files_in

H264 = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-preset", "veryfast"]


def encode(path, *options, frames=50, source="testsrc2=96x64:rate=30"):
    ffmpeg("-y", "-f", "lavfi", "-i", source, "-frames:v", frames, *options, path)
    return path


@pytest.mark.parametrize("matrix", [(-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0), (0, -1, -1, 0)])
@pytest.mark.parametrize("muxer", [None, {"movflags": "frag_keyframe"}])
def test_mirrored(tmp_path, matrix, muxer, make_loader):
    path = write_video(tmp_path / "a.mp4", moving(9), muxer=muxer)
    data, (a, b, c, d) = bytearray(path.read_bytes()), (n << 16 for n in matrix)
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    path.write_bytes(data)
    assert_plays_as_ffmpeg(path, make_loader)


@pytest.mark.parametrize("suffix", ["mkv", "ts", "h264", "mp4"])
@pytest.mark.parametrize("start", [0.4, 0.7])
def test_cut_at_an_open_gop(tmp_path, suffix, start, make_loader):
    gop = "open-gop=1:keyint=10:bframes=3:b-adapt=0:scenecut=0:repeat-headers=1"
    whole = encode(tmp_path / "whole.mp4", *H264, "-x264-params", gop)
    ffmpeg("-ss", start, "-i", whole, "-c", "copy", tmp_path / f"a.{suffix}")
    assert len(assert_plays_as_ffmpeg(tmp_path / f"a.{suffix}", make_loader)) < 50


@pytest.mark.parametrize(
    "name",
    [
        *["png.mov", "png.mkv", "png.avi", "qtrle.mov", "mjpeg.avi", "ffv1.mkv", "huffyuv.avi"],
        *["utvideo.avi", "prores.mov", "rawvideo.avi", "libvpx.webm", "wmv2.avi", "flv.flv"],
    ],
)
def test_other_codecs(tmp_path, name, make_loader):
    path = encode(tmp_path / name, "-c:v", name.split(".")[0], "-g", 6, frames=15)
    assert len(assert_plays_as_ffmpeg(path, make_loader)) == 15


@pytest.mark.parametrize("b_frames", [1, 2, 3])
@pytest.mark.parametrize("source", ["testsrc2=96x64", "color=red:96x64,fade=in:30:9"])
def test_xvid_with_packed_b_frames(tmp_path, b_frames, source, make_loader):
    options = ["-c:v", "libxvid", "-bf", b_frames, "-g", 12, "-q:v", 2]
    assert_plays_as_ffmpeg(encode(tmp_path / "a.avi", *options, source=source), make_loader)


@pytest.mark.parametrize("codec", [H264, ["-c:v", "mpeg2video", "-bf", 2]], ids=["h264", "mpeg2"])
def test_ts_files_joined_end_to_end(tmp_path, codec, make_loader):
    parts = [
        encode(tmp_path / "a.ts", *codec, "-g", 9, frames=frames, source=source).read_bytes()
        for frames, source in [
            (31, "testsrc2=96x64"),
            (20, "testsrc=96x64"),
            (25, "testsrc2=96x64"),
        ]
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert len(assert_plays_as_ffmpeg(tmp_path / "a.ts", make_loader)) == 76


def test_a_ts_file_that_has_lost_bytes_is_refused(tmp_path):
    path = encode(tmp_path / "a.ts", *H264, "-crf", 5)
    data, middle = path.read_bytes(), path.stat().st_size // 376 * 188
    path.write_bytes(data[:middle] + data[middle + 188 * 3 :])
    with pytest.raises(rf.CorruptError, match="damaged"):
        rf.open(path).episode(0)


@pytest.mark.parametrize(
    ("name", "pixels", "codec"),
    [
        ("a.mkv", "gray16le", ["ffv1"]),
        ("a.mov", "gray16be", ["png"]),
        ("a.mp4", "gray12le", ["libx265", "-x265-params", "lossless=1:log-level=none"]),
    ],
)
def test_deep_grey_keeps_its_bits(tmp_path, name, pixels, codec, make_loader):
    depth = np.random.default_rng(0).integers(0, 1 << int(pixels[4:6]), (7, 1, 64, 96), "u2")
    (tmp_path / "raw").write_bytes(depth.astype(">u2" if "be" in pixels else "<u2").tobytes())
    source = ["-f", "rawvideo", "-pix_fmt", pixels, "-s", "96x64", "-i", tmp_path / "raw"]
    ffmpeg(*source, "-c:v", *codec, tmp_path / name)
    dataset = rf.open(tmp_path / name)
    loader = make_loader(dataset, 3, with_ids=True)
    for batch in [*loader, *loader]:
        assert_same(batch["pixels"], depth[batch["row_id"]])
    for format in ("hdf5", "video"):
        rf.convert(dataset, tmp_path / format, format)
        assert_same(rf.open(tmp_path / format).episode(0)["pixels"], depth)
    assert rf.open(tmp_path / name, layout={"grey_as_rgb": True}).columns["pixels"].dtype == "u1"


@one_engine
class TestTables:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path_factory, monkeypatch):
        monkeypatch.delenv("REELFEED_INDEX_CACHE")
        monkeypatch.setenv("XDG_CACHE_HOME", str(home := tmp_path_factory.mktemp("home")))
        return home / "reelfeed/indexes-v1"

    @staticmethod
    def tables(folder):
        return [path for path in folder.glob("*") if not path.name.startswith("lock")]

    @pytest.mark.parametrize("suffix", ["mkv", "avi", "ts"])
    def test_a_file_is_scanned_once(self, tmp_path, serve, suffix):
        noise = "nullsrc=320x240,geq=random(1)*255:128:128"
        path = encode(tmp_path / f"a.{suffix}", *H264, "-crf", 1, "-g", 5, frames=60, source=noise)
        server, size = serve(files_in(tmp_path)), path.stat().st_size
        assert size > 3 << 20

        def bytes_fetched():
            server.requests.clear()
            rf.open(f"{server.url}/{path.name}").clips(1)[0]
            spans = [
                re.findall(r"\d+", own.headers["Range"])
                for own in server.requests
                if "Range" in own.headers
            ]
            return sum(min(int(last) + 1, size) - int(first) for first, last in spans)

        assert size <= bytes_fetched() < 1.3 * size
        assert bytes_fetched() < 0.3 * size

    def test_a_table_is_of_one_files_contents(self, tmp_path, folder):
        path = encode(tmp_path / "a.mkv", *H264)
        assert_plays_as_ffmpeg(path)
        assert (len(self.tables(folder)), folder.stat().st_mode & 0o77) == (1, 0)
        shutil.copyfile(encode(tmp_path / "b.mkv", *H264, frames=20), path)
        assert len(assert_plays_as_ffmpeg(path)) == 20
        assert sorted(own.name for own in tmp_path.iterdir()) == ["a.mkv", "b.mkv"]

    @pytest.mark.parametrize("damage", [lambda p: flip_byte(p, 99), lambda p: p.write_bytes(b"")])
    def test_a_damaged_table_is_made_again(self, tmp_path, folder, damage):
        rf.open(path := encode(tmp_path / "a.mkv", *H264))
        (table,) = self.tables(folder)
        whole = table.read_bytes()
        damage(table)
        assert_plays_as_ffmpeg(path)
        assert table.read_bytes() == whole

    @pytest.mark.parametrize("setting", ["off", "/dev/null/no"])
    def test_without_a_folder(self, tmp_path, folder, monkeypatch, setting):
        monkeypatch.setenv("REELFEED_INDEX_CACHE", setting)
        assert_plays_as_ffmpeg(encode(tmp_path / "a.mkv", *H264))
        assert not folder.exists()

    def test_the_oldest_tables_go_when_the_folder_is_full(self, tmp_path, folder):
        folder.mkdir(parents=True)
        for age, name in enumerate(["new", "old"]):
            with open(folder / name, "wb") as file:
                file.truncate(3 << 30)
            os.utime(folder / name, (0, 1000 - age))
        noise = "nullsrc=320x240,geq=random(1)*255:128:128"
        rf.open(encode(tmp_path / "a.ts", *H264, "-crf", 1, frames=20, source=noise))
        assert [(folder / name).exists() for name in ("new", "old")] == [True, False]
