"""A recording is never lost, and goes on as it began."""

import gc
import os
import re
import subprocess

import av
import lance
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered, noise, one_engine
from tests.support.media import encode_image, moving, write_video
from tests.support.writing import FORMATS, SIDE, assert_holds, episode, record, seeds_in, target

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*loses detail")]


@pytest.mark.parametrize("format", FORMATS)
def test_overwriting_keeps_the_old_until_the_first_episode_and_each_after_it(tmp_path, format):
    path = record(target(tmp_path, format), format, [0, 1])

    def interrupted():
        with rf.Writer(path, format, mode="overwrite") as writer:
            with pytest.raises(rf.ArgumentError):
                writer.write_episode({})
            assert seeds_in(path, format) == [0, 1]
            for count in (1, 2, 3):
                writer.write_episode(*episode(4 + count))
                assert seeds_in(path, format) == [5, 6, 7][:count]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert_holds(path, format, [5, 6, 7])


@pytest.mark.parametrize("format", ["lance", "lance_video"])
@pytest.mark.parametrize("mode", ["error", "append", "overwrite"])
@pytest.mark.parametrize("name", ["set", "my_videos"])
def test_lance_in_a_folder_of_its_own(tmp_path, format, mode, name):
    path = tmp_path / name
    with rf.Writer(path, format, mode=mode) as writer:
        for seed in range(3):
            writer.write_episode(*episode(seed))
            for other in ("append", "overwrite"):
                with pytest.raises(rf.StateError, match="another writer"):
                    rf.Writer(path, format, mode=other)
    assert_holds(path / f"{name}.lance", format, range(3))
    assert seeds_in(record(path, format, [8, 9], mode="overwrite"), format) == [8, 9]
    assert not list(tmp_path.rglob(".*"))


def test_a_writer_that_is_never_closed(tmp_path):
    writers = [rf.Writer(tmp_path / "a.h5"), rf.Writer(tmp_path / "b.h5", atomic=True)]
    for index in (0, 0, 1):
        writers[index].write_episode({"x": noise((9, 1 << 20))})
    with pytest.warns(rf.LossWarning, match=r"b\.h5: its atomic writer was never closed"):
        writers.clear()
    gc.collect()
    assert (os.listdir(tmp_path), list(rf.open(tmp_path / "a.h5").lengths)) == (["a.h5"], [9, 9])


def videos_of(path):
    if path.suffix != ".lance":
        return [file.read_bytes() for file in sorted(path.glob("pixels/*.mp4"))]
    table = lance.dataset(path.with_name("set_videos.lance"))
    return [blob.read() for blob in table.take_blobs("video_bytes", indices=[0, 1])]


@pytest.mark.parametrize("format", ["video", "lance_video"])
@pytest.mark.parametrize(
    "codec",
    [
        "av1",
        "vp9",
        *(pytest.param(own, marks=pytest.mark.system_libraries) for own in ("h264", "hevc")),
    ],
)
def test_appended_video_is_encoded_as_the_first(tmp_path, format, codec):
    path, columns = target(tmp_path, format), {"pixels": moving(9, *SIDE)}
    options = {"codec": codec, "quality": 41, "gop": 30, "fps": 30000 / 1001, "threads": 1}
    with rf.Writer(path, format, **options) as writer:
        writer.write_episode(columns)
    with rf.Writer(path, mode="append", threads=1) as writer:
        writer.write_episode(columns)
    first, second = videos_of(path)
    if codec in ("h264", "hevc"):  # these do not repeat to the bit, but list all their settings
        first, second = (
            re.search(rb"options: [ -~]*crf=\d+[ -~]*", own)[0] for own in (first, second)
        )
    assert first == second
    assert rf.open(path).fps == 30000 / 1001


@pytest.mark.system_libraries
def test_appending_to_videos_that_others_wrote(tmp_path):
    path, frames = tmp_path / "set", moving(20)
    with rf.Writer(path, "folder") as writer:
        writer.write_episode({"x": noise(20)})
    (path / "pixels").mkdir()
    write_video(path / "pixels/ep_0.mp4", frames, "hevc", crf="30", g="7", bf="0", rate=12)
    with rf.Writer(path, mode="append") as writer:
        writer.write_episode({"x": noise(20), "pixels": frames})
    with av.open(path / "pixels/ep_1.mp4") as file:
        stream = file.streams.video[0]
        assert (stream.codec.name, stream.average_rate) == ("hevc", 12)
        assert [i for i, p in enumerate(file.demux(stream)) if p.is_keyframe] == [0, 7, 14]
    assert b" crf=30" in (path / "pixels/ep_1.mp4").read_bytes()


@pytest.mark.parametrize("format", ["lance", "folder"])
def test_appended_images_are_encoded_as_the_first(tmp_path, format):
    frames, jpegs, pngs = moving(2), target(tmp_path / "a", format), target(tmp_path / "b", format)
    for path, options in ((jpegs, {"quality": 37}), (pngs, {"codec": "png"})):
        for more in (options, {"mode": "append"}):
            with rf.Writer(path, format, **more) as writer:
                writer.write_episode({"pixels": frames})
    files = rf.open(jpegs, raw_columns=["pixels"]).episode(1)["pixels"]
    assert files == [encode_image(frame, quality=37) for frame in frames]
    assert_same(rf.open(pngs).episode(1)["pixels"], delivered(frames))
    rf.convert(jpegs, pngs, mode="append")
    assert all(
        f.startswith(b"\x89PNG") for f in rf.open(pngs, raw_columns=["pixels"]).episode(2)["pixels"]
    )


@pytest.mark.parametrize("format", FORMATS)
def test_another_rate_is_not_appended_unless_it_is_renamed(tmp_path, format):
    path = record(target(tmp_path, format), format, [0], fps=10)
    faster = record(tmp_path / "faster.h5", None, [1], fps=30)
    with pytest.raises(rf.ArgumentError, match="has 10 fps, and the new episodes 30"):
        record(path, None, [1], mode="append", fps=30)
    with pytest.raises(rf.ArgumentError, match="give fps=10"):
        rf.convert(faster, path, mode="append")
    with pytest.warns(rf.LossWarning) as caught:
        rf.convert(faster, path, mode="append", fps=10)
    assert "its 30 fps become 10" in str(caught[-1].message)
    assert (rf.open(path).fps, seeds_in(path, format)) == (10, [0, 1])


@pytest.mark.system_libraries
def test_narrow_hevc_leaves_the_heap_whole(tmp_path):
    checked = os.environ | {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}
    command = ["reelfeed", "synth", tmp_path, "--format=video", "--codec=hevc", "--size=48"]
    subprocess.run([*command, "--episodes=4", "--length=9"], env=checked, check=True)
    assert len(rf.open(tmp_path).lengths) == 4
