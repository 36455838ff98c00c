import struct

import av
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.media import (
    CODECS,
    assert_plays_as_ffmpeg,
    decode_video,
    ffmpeg,
    moving,
    write_video,
)

OPEN_GOP = "open-gop=1:scenecut=0:bframes=4:b-adapt=0"


def packets(path):
    with av.open(str(path)) as container:
        return [(p.pts, p.is_keyframe, p.pos, p.size) for p in container.demux(video=0) if p.size]


def has_leading_frames(path):
    stamps = packets(path)
    return any(
        is_key and stamps[i + 1][0] < time for i, (time, is_key, *_) in enumerate(stamps[:-1])
    )


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "plain.mp4"
    return write_video(path, moving(40), g="16", bf="3")


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_codecs_and_depths(tmp_path, make_loader, codec, pixels):
    path, source = tmp_path / "a.mp4", ["-f", "lavfi", "-i", "testsrc2=96x64", "-frames:v", 30]
    ffmpeg(*source, "-c:v", CODECS[codec][0], "-pix_fmt", pixels, "-g", 13, path)
    assert len(assert_plays_as_ffmpeg(path, make_loader)) == 30


@pytest.mark.parametrize(
    ("codec", "option", "more"),
    [
        ("h264", "x264-params", "keyint=12"),
        ("h264", "x264-params", "keyint=15:ref=4:b-pyramid=normal"),
        ("hevc", "x265-params", "keyint=12:log-level=none"),
        ("hevc", "x265-params", "keyint=15:log-level=none:temporal-layers=3"),
    ],
)
@pytest.mark.parametrize("batch_size", [1, 7])
def test_open_gops_keep_their_leading_frames(
    tmp_path, make_loader, codec, option, more, batch_size
):
    path = write_video(tmp_path / "a.mp4", moving(50), codec, **{option: f"{OPEN_GOP}:{more}"})
    assert has_leading_frames(path)
    assert len(assert_plays_as_ffmpeg(path, make_loader, batch_size)) == 50


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("a.mkv", "h264", None),
        ("a.mkv", "hevc", None),
        ("a.webm", "vp9", None),
        ("a.avi", "h264", None),
        ("a.avi", "mpeg4", None),
        ("a.ts", "h264", None),
        ("a.h264", "h264", None),
        ("a.mov", "h264", None),
        ("a.mp4", "mpeg4", None),
        ("a.mp4", "h264", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mp4", "h264", {"movflags": "faststart+negative_cts_offsets"}),
    ],
)
def test_containers(tmp_path, make_loader, name, codec, muxer):
    path = write_video(tmp_path / name, moving(30), codec, muxer=muxer, g="12")
    assert len(assert_plays_as_ffmpeg(path, make_loader)) == 30


def test_a_video_among_sound(tmp_path, plain):
    sound = ["-f", "lavfi", "-i", "sine=duration=2"]
    ffmpeg(*sound, "-i", plain, "-map", "0", "-map", "1", "-c:v", "copy", tmp_path / "a.mp4")
    assert len(assert_plays_as_ffmpeg(tmp_path / "a.mp4")) == 40


def test_an_edit_list_hides_frames(tmp_path, plain):
    ffmpeg("-ss", "0.2", "-i", plain, "-c", "copy", tmp_path / "a.mp4")
    assert len(packets(tmp_path / "a.mp4")) == 40
    assert len(assert_plays_as_ffmpeg(tmp_path / "a.mp4")) == 35


@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)])
def test_frames_are_turned_upright(tmp_path, plain, matrix):
    data = bytearray(plain.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    (tmp_path / "a.mp4").write_bytes(data)
    dataset = rf.open(tmp_path / "a.mp4")
    want = decode_video(tmp_path / "a.mp4", dataset.columns["pixels"].shape)
    assert_same(dataset.episode(0)["pixels"], want)


def test_a_file_past_4_gb(tmp_path, plain):
    """The packets move behind a hole, and 64-bit offsets take the place of the 32-bit ones."""
    data, hole = plain.read_bytes(), 5 << 30
    start, moov_at = data.index(b"mdat") - 4, data.rindex(b"moov") - 4
    moov = bytearray(data[moov_at:])
    at = moov.index(b"stco") - 4
    size, _, _, count = struct.unpack_from(">I4sII", moov, at)
    offsets = np.frombuffer(moov[at + 16 : at + size], ">u4").astype("u8") + hole
    header = struct.pack(">I4sII", size + 4 * count, b"co64", 0, count)
    moov[at : at + size] = header + offsets.astype(">u8").tobytes()
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl"):
        at = moov.index(parent) - 4
        struct.pack_into(">I", moov, at, struct.unpack_from(">I", moov, at)[0] + 4 * count)
    with open(tmp_path / "a.mp4", "wb") as file:
        file.write(data[:start] + struct.pack(">I4sQ", 1, b"free", hole))
        file.seek(start + hole)
        file.write(data[start:moov_at] + moov)
    assert packets(tmp_path / "a.mp4")[0][2] > 2**32
    assert len(assert_plays_as_ffmpeg(tmp_path / "a.mp4")) == 40


def test_a_folder_has_an_episode_a_file(tmp_path, make_loader):
    names = ["take_2.mp4", "take_10.mkv", "take_11.mp4"]
    for i, (name, codec) in enumerate(zip(names, ["h264", "h264", "vp9"], strict=True)):
        write_video(tmp_path / name, moving(9 + i, seed=i), codec)
    want = [decode_video(tmp_path / name, (64, 96, 3)) for name in names]
    dataset = rf.open(tmp_path)
    assert list(dataset.lengths) == [9, 10, 11]
    for batch in make_loader(dataset.clips(2, 3), 4, with_ids=True):
        for clip, e, row in zip(batch["pixels"], batch["episode_id"], batch["row_id"], strict=True):
            assert_same(clip, want[e][row : row + 6 : 3])


def test_a_batch_takes_one_pass_and_only_the_packets_it_needs(tmp_path):
    path = write_video(tmp_path / "a.mp4", moving(400), g="400", bf="3", b_strategy="0")
    with rf.Loader(rf.open(path).clips(2, 3), 400, threads=0, prefetch=1) as loader:
        next(iter(loader))
        assert loader.stats()["frames_decoded"] <= 400
    # Of the first 101 frames, those that others refer to.
    with rf.Loader(rf.open(path), 1, shuffle=False, rank=100, world_size=400, threads=0) as loader:
        next(iter(loader))
        assert loader.stats()["frames_decoded"] < 70
        assert loader.stats()["bytes_read"] < path.stat().st_size * 0.75


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_frames_of_another_size_are_an_error_where_the_layout_has_one_size(tmp_path):
    rf.convert(rf.from_arrays({"pixels": moving(6)}, [3, 3]), tmp_path / "set", "video")
    write_video(sorted(tmp_path.rglob("*.mp4"))[1], moving(3, 32, 32))
    with pytest.raises(rf.CorruptError, match=r"1\.mp4: its frames are 32x32, but .* 96x64"):
        rf.open(tmp_path / "set").episode(1)


def test_intra_refresh_never_gives_a_partial_frame(tmp_path):
    path = write_video(
        tmp_path / "a.mp4", moving(40), **{"x264-params": "intra-refresh=1:keyint=10:scenecut=0"}
    )
    with pytest.raises(rf.UnsupportedError, match="intra refresh"):
        rf.open(path).clips()[21]


def test_a_truncated_file(tmp_path, plain):
    (tmp_path / "a.mp4").write_bytes(plain.read_bytes()[:-300])
    with pytest.raises(rf.TruncatedError, match="moov"):
        rf.open(tmp_path / "a.mp4")


def test_a_damaged_packet_is_an_error_and_spares_later_gops(tmp_path, plain):
    data, (_, _, at, size) = bytearray(plain.read_bytes()), packets(plain)[1]
    data[at + size // 2 : at + size] = bytes(size - size // 2)
    (tmp_path / "a.mp4").write_bytes(data)
    clips = rf.open(tmp_path / "a.mp4").clips()
    with pytest.raises(rf.CorruptError, match="the video is damaged"):
        clips.read(range(16))
    assert_same(clips[39]["pixels"][0], decode_video(plain, (64, 96, 3))[39])


@one_engine
def test_public_videos(public_data, make_loader):
    files = sorted((public_data / "video").rglob("*.mp4"))
    assert files
    for path in files:
        assert_plays_as_ffmpeg(path, make_loader, batch_size=8)


def test_the_movie_s_own_turn_counts_too(tmp_path, plain):
    data = bytearray(plain.read_bytes())
    for box, skip in ((b"tkhd", 44), (b"mvhd", 40)):
        struct.pack_into(">5i", data, data.rindex(box) + skip, 0, 1 << 16, 0, -1 << 16, 0)
    (tmp_path / "a.mp4").write_bytes(data)
    dataset = rf.open(tmp_path / "a.mp4")
    want = decode_video(tmp_path / "a.mp4", dataset.columns["pixels"].shape)
    assert_same(dataset.episode(0)["pixels"], want)


@pytest.mark.parametrize("is_alike", [True, False])
def test_several_sample_descriptions(tmp_path, plain, is_alike):
    data = bytearray(plain.read_bytes())
    at = data.rindex(b"stsd") + 12
    entry = data[at : at + struct.unpack_from(">I", data, at)[0]]
    entry[entry.index(b"avcC") + 7] += not is_alike
    struct.pack_into(">I", data, at - 4, 2)
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"):
        start = data.rindex(parent) - 4
        struct.pack_into(">I", data, start, struct.unpack_from(">I", data, start)[0] + len(entry))
    (tmp_path / "a.mp4").write_bytes(data[:at] + entry + data[at:])
    if is_alike:
        assert_same(rf.open(tmp_path / "a.mp4").episode(0), rf.open(plain).episode(0))
    else:
        with pytest.raises(rf.UnsupportedError, match="2 sample descriptions that differ"):
            rf.open(tmp_path / "a.mp4")
