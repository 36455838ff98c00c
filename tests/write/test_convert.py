import os
import pty
import subprocess

import h5py
import lance
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.media import moving, write_video
from tests.support.writing import FORMATS, assert_holds, record, seeds_in, snapshot, target

lossy = pytest.mark.filterwarnings("ignore:.*loses detail")


def run(*arguments, **options):
    options = options or {"capture_output": True}
    return subprocess.run(["reelfeed", *map(str, arguments)], text=True, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return record(tmp_path_factory.mktemp("source") / "set.h5", None, range(3))


@lossy
@pytest.mark.parametrize("format", FORMATS)
def test_there_and_back(tmp_path, source, format):
    there, back = target(tmp_path, format), tmp_path / "back.h5"
    rf.convert(source, there, format)
    assert_holds(there, format, range(3))
    rf.convert(there, back)
    for e in range(3):
        assert_same(rf.open(back).episode(e), rf.open(there).episode(e))
        assert_same(rf.open(back).episode_data(e), rf.open(there).episode_data(e))


@pytest.mark.parametrize(("first", "second"), [("lance", "folder"), ("lance_video", "video")])
def test_encoded_frames_are_copied(tmp_path, source, first, second):
    paths = tmp_path / "a.lance", tmp_path / "b", tmp_path / "c.lance"
    with pytest.warns(rf.LossWarning, match="loses detail"):
        rf.convert(source, paths[0], first)
    rf.convert(paths[0], paths[1], second)
    rf.convert(paths[1], paths[2], first)
    for e in range(3):
        assert_same(rf.open(paths[2]).episode(e), rf.open(paths[0]).episode(e))
    with pytest.warns(rf.LossWarning, match="at quality 50"):
        rf.convert(paths[0], tmp_path / "d", second, quality=50)


def test_sources_merge_and_episodes_and_columns_are_chosen(tmp_path, source):
    other, path = record(tmp_path / "other.h5", None, [8, 9]), tmp_path / "all.h5"
    rf.convert([source, rf.open(other)], path, episodes=[4, 0, 3, 0])
    rf.convert(source, path, episodes=[-1], mode="append")
    assert seeds_in(path, "hdf5") == [9, 0, 8, 0, 2]
    rf.convert(source, tmp_path / "some.lance", columns=["action"])
    assert list(rf.open(tmp_path / "some.lance").columns) == ["action"]

    unlike = write_episodes(tmp_path / "unlike.h5", [2], {"action": np.zeros((2, 3), "f4")})
    with pytest.raises(rf.ArgumentError, match=r"unlike\.h5: the column 'action' is float32 3"):
        rf.convert([source, unlike], tmp_path / "bad.h5", columns=["action"])


@one_engine
@lossy
@pytest.mark.parametrize("format", FORMATS)
def test_long_episodes_are_in_order_on_any_number_of_threads(tmp_path, format):
    columns = {"pixels": moving(260, 96, 128), "wide": noise((260, 12_000), "f4")}
    source = write_episodes(tmp_path / "source.h5", [200, 60], columns)
    for threads in (1, 5):
        path, seen = target(tmp_path / str(threads), format), []
        rf.convert(source, path, format, threads=threads, progress=lambda *x, s=seen: s.append(x))
        assert seen[-1] == (260, 260)
        got = rf.open(path).episode(0)
        assert_same(got["wide"], columns["wide"][:200])
        error = np.abs(got["pixels"].transpose(0, 2, 3, 1) - columns["pixels"][:200].astype(int))
        assert error.mean(axis=(1, 2, 3)).max() < 6
    if format == "lance":
        wide = lance.dataset(path).to_table()["wide"].combine_chunks().flatten().to_numpy()
        assert_same(wide, columns["wide"].ravel())


def test_what_is_left_behind_is_announced(tmp_path):
    source = write_episodes(tmp_path / "a.h5", [2, 0], {"x": np.ones(2), "scale": 3.0})
    with h5py.File(source, "a") as file:
        file.attrs["robot"] = "arm"
    with pytest.warns(rf.LossWarning) as caught:
        rf.convert(source, tmp_path / "b.h5")
    assert [str(warning.message).removeprefix(f"{source}: ") for warning in caught] == [
        "what is not a column is left out: 'scale'",
        "its attributes are left out",
        "1 episodes with no rows are left out",
    ]


@lossy
def test_a_damaged_source_leaves_no_target(tmp_path):
    rf.convert(rf.from_arrays({"pixels": moving(8)}, [4, 4]), tmp_path / "videos", "video")
    write_video(sorted(tmp_path.rglob("*.mp4"))[1], moving(4, 32, 32))
    for format in ("hdf5", "video"):
        with pytest.raises(rf.CorruptError, match="32x32"):
            rf.convert(tmp_path / "videos", tmp_path / "out", format)
        assert os.listdir(tmp_path) == ["videos"]


def test_the_callback_can_stop_it(tmp_path, source):
    with pytest.raises(ZeroDivisionError):
        rf.convert(source, tmp_path / "a.h5", progress=lambda done, rows: 1 / (rows - done))
    assert not os.listdir(tmp_path)


@one_engine
@lossy
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_target_that_is_a_source_is_refused(tmp_path, mode):
    file, table = record(tmp_path / "a.h5", None, [0]), record(tmp_path / "b/b.lance", None, [0])
    (tmp_path / "soft.h5").symlink_to(file)
    os.link(file, tmp_path / "hard.h5")
    before = snapshot(tmp_path)
    for source, path in [
        (file, file),
        (file, tmp_path / "soft.h5"),
        (tmp_path / "hard.h5", file),
        (table, table.parent),
        (table, table / "data" / "inner"),
        (table, tmp_path / "b/b_episodes.lance"),
    ]:
        with pytest.raises(rf.ArgumentError, match="also a source"):
            rf.convert(source, path, "lance", mode=mode)
    assert snapshot(tmp_path) == before


@one_engine
def test_the_command(tmp_path, source):
    path = tmp_path / "set"
    result = run("convert", source, path, "--format=video", "--lossless")
    assert (result.returncode, path.exists()) == (1, False)
    result = run("convert", source, source, path, "--format=video", "--episodes=1-3,5", "--gop=2")
    assert result.stdout.startswith(f"Wrote {path}: 4 episodes, 17 rows, ")
    assert "note: 'pixels' is encoded as h264 at quality 65" in result.stderr
    assert "up to 2 frames" in rf.open(path).columns["pixels"].storage
    assert_holds(path, "video", [1, 2, 0, 2])
    assert "--overwrite" in run("convert", source, path, "--format=video").stderr
    assert run("convert", source, path, "--episodes=3").returncode == 2

    leader, follower = pty.openpty()
    run("convert", source, path, "--format=folder", "--overwrite", stderr=follower, check=True)
    assert b"#] 100%" in os.read(leader, 10_000)
    os.close(leader)
    os.close(follower)


@one_engine
@pytest.mark.parametrize("format", FORMATS)
def test_synth_writes_every_format(tmp_path, format):
    options = ["--episodes=2", "--length=8", "--size=64"]
    run("synth", tmp_path / "plain.h5", *options, check=True)
    run("synth", tmp_path / "set", "--format", format, *options, check=True)
    got, want = rf.open(tmp_path / "set"), rf.open(tmp_path / "plain.h5")
    assert (got.format, list(got.lengths)) == (format, list(want.lengths))
    assert_same(got.episode(1)["action"], want.episode(1)["action"])
    assert np.abs(got.episode(1)["pixels"].astype(int) - want.episode(1)["pixels"]).mean() < 4
