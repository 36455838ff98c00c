import json
import os
import subprocess
import zipfile

import h5py
import hdf5plugin
import lance
import numpy as np
import pyarrow as pa
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered, noise, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.media import encode_image, moving
from tests.support.writing import (
    ALL_FORMATS,
    assert_close,
    assert_holds,
    episode,
    record,
    seeds_in,
    snapshot,
    target,
)

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*(loses detail|needs a rate)")]
formats = pytest.mark.parametrize("format", ALL_FORMATS)
NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def write_one(path, format, columns, data=None, **options):
    with rf.Writer(path, format, **options) as writer:
        writer.write_episode(columns, data)
    return rf.open(path)


@formats
@pytest.mark.parametrize("atomic", [False, True])
def test_write_append_and_overwrite(tmp_path, format, atomic):
    path = record(target(tmp_path / "new", format), format, [0, 1], atomic=atomic)
    with pytest.raises(FileExistsError, match="exists"):
        rf.Writer(path, format)
    record(path, None, [2, 3], mode="append", atomic=atomic)
    assert_holds(path, format, [0, 1, 2, 3])
    record(path, format, [7], mode="overwrite")
    assert_holds(path, format, [7])
    assert all(p.name.startswith("set") for p in path.parent.iterdir())


@formats
def test_an_episode_is_there_once_it_is_written(tmp_path, format):
    path = target(tmp_path, format)
    with rf.Writer(path, format, mode="append") as writer:
        for seed in range(3):
            writer.write_episode(*episode(seed))
            assert seeds_in(path, format) == list(range(seed + 1))
        with pytest.raises(rf.StateError, match="another writer"):
            rf.Writer(path, format, mode="append")


@formats
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_an_atomic_writer_that_fails_changes_nothing(tmp_path, format, mode):
    path = record(target(tmp_path, format), format, [0])
    before = snapshot(tmp_path)
    with pytest.raises(TypeError):
        record(path, format, [1, None], mode=mode, atomic=True)
    record(path, format, [], mode=mode)
    assert snapshot(tmp_path) == before


@formats
@pytest.mark.parametrize("reopens", [False, True])
def test_a_mismatch_names_the_column(tmp_path, format, reopens):
    path, (columns, data) = target(tmp_path, format), episode(1)
    writer = rf.Writer(path, format)
    writer.write_episode(*episode(0))
    if reopens:
        writer.close()
        writer = rf.Writer(path, mode="append")
    for name, *wrong in [
        ("action", columns | {"action": np.zeros((4, 3), "f4")}, data),
        ("action", columns | {"action": columns["action"][1:]}, data),
        ("action", {"pixels": columns["pixels"]}, data),
        ("pixels", columns | {"pixels": columns["pixels"][:, :8]}, data),
        ("extra", columns | {"extra": columns["action"]}, data),
        ("task", columns, {"seed": 1}),
        ("seed", columns, data | {"seed": "one"}),
    ]:
        with pytest.raises(rf.ArgumentError, match=f"'{name}'"):
            writer.write_episode(*wrong)
    writer.write_episode(columns, data)
    writer.close()
    assert seeds_in(path, format) == [0, 1]


@pytest.mark.parametrize("format", ["hdf5", "folder"])
def test_every_type_is_kept(tmp_path, format):
    columns = {f"x{dtype}": noise((5, 2, 4), dtype) for dtype in NUMBERS}
    columns |= {"depth": noise((5, 4, 6, 1), "u2"), "text": ["", "é🙂", "abc", "d", "e"]}
    data = {"goal": np.arange(6.0).reshape(2, 3), "success": np.True_}
    path = target(tmp_path, format)
    for mode in ("error", "append"):
        dataset = write_one(path, format, columns, data, mode=mode)
    assert_same(dataset.episode(1), columns | {"depth": delivered(columns["depth"])})
    assert_same(dataset.episode_data(1), data)
    for name, values in columns.items():
        if format == "hdf5":
            with h5py.File(path) as file:
                stored = (file[name].asstr() if name == "text" else file[name])[5:]
        else:
            assert zipfile.ZipFile(path / f"{name}.npz").testzip() is None
            stored = np.load(path / f"{name}.npz")["arr_0"][5:]
        assert_same(list(stored) if name == "text" else stored, values)


def test_what_a_dataset_delivers_can_be_written(tmp_path):
    columns = {"obs/rgb": noise((4, 3, 5, 7)), "blob": [b"", b"\0", b"a\0", b"b"]}
    assert_same(write_one(tmp_path / "a.h5", None, columns).episode(0), columns)


def test_lance_episode_data(tmp_path):
    data = {"a": "é", "b": b"\0", "c": True, "d": 2**60, "e": 0.1, "f": np.ones(3, "f4")}
    for mode in ("error", "append"):
        write_one(tmp_path / "a.lance", None, {"x": np.ones((1, 1), "f4")}, data, mode=mode)
    rows = lance.dataset(tmp_path / "a_episodes.lance").to_table().to_pylist()
    assert rows == [data | {"episode_idx": e, "f": [1, 1, 1]} for e in range(2)]


def test_losses_are_announced_before_anything_is_written(tmp_path):
    columns = {
        "cam.top": moving(2)[..., :1],
        "time": np.array([0.1, 0.2]),
        "grid": np.ones((2, 3, 4), "f4"),
        "blob": [b"a", b"b"],
        "step_idx": [5, 6],
    }
    with pytest.raises(rf.LossWarning):
        write_one(tmp_path / "a.lance", None, columns)
    assert not list(tmp_path.iterdir())
    with pytest.warns(rf.LossWarning) as caught:
        dataset = write_one(tmp_path / "a.lance", None, columns)
    assert [str(warning.message) for warning in caught] == [
        "'cam.top' is encoded as jpeg at quality 95, which loses detail",
        "'cam.top' changes from uint8 64x96x1 to uint8 64x96x3",
        "'blob' is left out: lance has no column of bytes scalar",
        "'step_idx' is left out: lance uses that name itself",
    ]
    assert_same(dataset.episode(0)["time"], columns["time"])


def test_jpegs_are_pillows_and_pngs_lose_nothing(tmp_path):
    frames = moving(3, 37, 51)
    write_one(tmp_path / "a.lance", None, {"pixels": frames}, quality=80)
    files = lance.dataset(tmp_path / "a.lance").to_table()["pixels"].to_pylist()
    assert files == [encode_image(frame, quality=80) for frame in frames]
    dataset = write_one(tmp_path / "b", "folder", {"pixels": frames}, codec="png")
    assert_same(dataset.episode(0)["pixels"], delivered(frames))


@pytest.mark.parametrize(
    ("codec", "side"),
    [
        ("h264", (64, 96)),
        pytest.param("h264", (37, 51), marks=pytest.mark.system_libraries),
        pytest.param("hevc", (64, 96), marks=pytest.mark.system_libraries),
        pytest.param("hevc", (37, 51), marks=pytest.mark.system_libraries),
        *((codec, side) for codec in ("av1", "vp9") for side in [(64, 96), (37, 51)]),
    ],
)
def test_videos(tmp_path, capfd, codec, side):
    frames = moving(20, *side)
    dataset = write_one(tmp_path, "video", {"pixels": frames}, codec=codec, gop=6, fps=30)
    assert capfd.readouterr() == ("", "")
    assert_close(dataset.episode(0)["pixels"], delivered(frames), "video")
    command = ["ffprobe", "-of", "json", "-show_streams", "-show_frames"]
    probe = subprocess.run([*command, tmp_path / "pixels/ep_0.mp4"], capture_output=True)
    report = json.loads(probe.stdout)
    (stream,) = report["streams"]
    assert (stream["codec_name"], stream["avg_frame_rate"]) == (codec, "30/1")
    assert (stream["height"], stream["width"], len(report["frames"])) == (*side, 20)
    keys = [i for i, frame in enumerate(report["frames"]) if frame["key_frame"]]
    assert np.diff([*keys, 20]).max() <= 6


def test_hdf5_storage(tmp_path):
    with h5py.File(record(tmp_path / "a.h5", None, [0])) as file:
        assert file["pixels"].chunks == (1, 32, 48, 3)
        assert all(array.fletcher32 for array in file.values())
    path = record(tmp_path / "b.h5", None, [0, 1, 2], codec="blosc", chunk_rows=5)
    assert "5x32x48x3, blosc" in rf.open(path).columns["pixels"].storage
    assert_holds(path, "hdf5", [0, 1, 2])


def test_appending_to_what_h5py_wrote(tmp_path):
    old, new = noise((7, 6, 6, 3)), noise((5, 6, 6, 3), seed=1)
    path, link = tmp_path / "a.h5", tmp_path / "link.h5"
    with h5py.File(path, "w") as file:
        file.attrs["robot"] = "arm"
        file.create_dataset("ep_len", data=[7], maxshape=(None,))
        file.create_dataset("ep_offset", data=[0], maxshape=(None,))
        blosc = hdf5plugin.Blosc("zstd")
        file.create_dataset("x", data=old, maxshape=(None, 6, 6, 3), chunks=(4, 3, 6, 3), **blosc)
    path.chmod(0o640)
    link.symlink_to(path)
    write_one(link, None, {"x": new}, mode="append")
    with h5py.File(path) as file:
        assert_same(file["x"][:], np.concatenate([old, new]))
        assert (list(file["ep_offset"]), file.attrs["robot"]) == ([0, 7], "arm")
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)

    fixed = write_episodes(tmp_path / "fixed.h5", [7], {"x": old})
    with pytest.raises(rf.UnsupportedError, match="a fixed number of rows"):
        write_one(fixed, None, {"x": new}, mode="append")


def pylance_rows(ids):
    action = pa.array([[1.0, 2.0]] * len(ids), pa.list_(pa.float32(), 2))
    index = {"episode_idx": ids, "step_idx": range(len(ids))}
    return pa.table({name: pa.array(v, pa.int32()) for name, v in index.items()} | {"a": action})


@pytest.mark.parametrize("first", ["reelfeed", "pylance", "pylance with old names"])
def test_pylance_and_reelfeed_append_to_each_other(tmp_path, first):
    path, columns = tmp_path / "a.lance", {"a": np.array([[1, 2]] * 2, "f4")}
    if first == "reelfeed":
        write_one(path, None, columns)
    else:
        options = {"data_storage_version": "2.0", "enable_v2_manifest_paths": first == "pylance"}
        lance.write_dataset(pylance_rows([0, 0]), path, **options)
    write_one(path, None, columns, mode="append")
    lance.write_dataset(pylance_rows([5, 5, 5]), path, mode="append").delete("step_idx = 2")
    write_one(path, None, columns, mode="append")
    table = lance.dataset(path)
    table.validate()
    assert table.to_table() == pa.concat_tables([pylance_rows([e, e]) for e in (0, 1, 5, 6)])
    table.optimize.compact_files()
    assert list(rf.open(path).lengths) == [2] * 4


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"data_storage_version": "2.2"}, r"file format 2\.2"),
        ({"data_storage_version": "2.0", "enable_stable_row_ids": True}, "stable row ids"),
        ({"data_storage_version": "2.0"}, "indices"),
    ],
)
def test_other_tables_are_refused_by_name(tmp_path, options, reason):
    table = lance.write_dataset(pylance_rows([0]), tmp_path / "a.lance", **options)
    if reason == "indices":
        table.create_scalar_index("step_idx", "BTREE")
    before = snapshot(tmp_path)
    with pytest.raises(rf.UnsupportedError, match=reason):
        write_one(tmp_path / "a.lance", None, {"a": np.ones((1, 2), "f4")}, mode="append")
    assert snapshot(tmp_path) == before


def test_lance_tables_in_a_folder_of_their_own(tmp_path):
    record(tmp_path / "set", "lance_video", [0])
    record(tmp_path / "set", None, [1], mode="append")
    assert_holds(tmp_path / "set" / "set.lance", "lance_video", [0, 1])
    record(tmp_path / "set", "folder", [2], mode="overwrite")
    assert_holds(tmp_path / "set", "folder", [2])


def test_overwriting_takes_the_old_side_tables_away(tmp_path):
    record(tmp_path / "a.lance", "lance_video", [0])
    write_one(tmp_path / "a.lance", None, {"x": np.ones((1, 1), "f4")}, mode="overwrite")
    assert os.listdir(tmp_path) == ["a.lance"]


@pytest.mark.parametrize("format", [None, "lance", "video"])
@pytest.mark.parametrize("name", ["notes.txt", ".git/config", "more/thesis.tex"])
def test_overwriting_never_removes_what_is_no_dataset(tmp_path, format, name):
    path = target(tmp_path, format)
    if format:
        record(path, format, [0])
    (path / name).parent.mkdir(parents=True, exist_ok=True)
    (path / name).write_text("precious")
    before = snapshot(tmp_path)
    with pytest.raises(rf.ExistsError, match="no part of a dataset"):
        record(path, format or "folder", [1], mode="overwrite")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a", {}, "name its format"),
        ("a", {"format": "zip"}, "hdf5, .*lance, lance_video"),
        ("a.h5", {"codec": "h264"}, "the choices are: none, blosc"),
        ("a.lance", {"gop": 3}, "gop means nothing"),
        ("a.lance", {"quality": 101}, "at most 100"),
        ("a.lance", {"mode": "w"}, "error, append, overwrite"),
    ],
)
def test_wrong_options(tmp_path, name, options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.Writer(tmp_path / name, **options)


@pytest.mark.parametrize("values", [[], 3, [[1], [1, 2]], ["a", b"b"], [1j], [None]])
def test_values_that_cannot_be_written(tmp_path, values):
    with pytest.raises(rf.ArgumentError, match="'x'"):
        write_one(tmp_path / "a.h5", None, {"x": values})
