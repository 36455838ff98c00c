"""stable-worldmodel's lance, lance_video, video and folder layouts."""

import json
import subprocess

import lance
import numpy as np
import pyarrow as pa
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, collate, step_clips
from tests.support.lance import VERSIONS, fixed_lists, write
from tests.support.media import decode_image, decode_video, encode_image, moving, write_video

LENGTHS = [11, 3, 14]
ROWS = sum(LENGTHS)
ACTION = np.arange(ROWS * 2, dtype=np.float32).reshape(ROWS, 2)
FRAMES = [moving(length, 32, 48, seed) for seed, length in enumerate(LENGTHS)]
IDS = np.array([0, 4, 5], np.int32)


def jpegs():
    files = [encode_image(frame) for frame in np.concatenate(FRAMES)]
    return files, np.stack([decode_image(file) for file in files])


def videos(folder):
    folder.mkdir()
    paths = [write_video(folder / f"ep_{e}.mp4", frames) for e, frames in enumerate(FRAMES)]
    pixels = np.concatenate([decode_video(path, (32, 48, 3)) for path in paths])
    return paths, pixels.transpose(0, 2, 3, 1)


def write_table(path, version="2.2", **more):
    columns = {
        "episode_idx": pa.array(np.repeat(IDS, LENGTHS)),
        "step_idx": pa.array(np.concatenate([np.arange(n, dtype=np.int32) for n in LENGTHS])),
        "action": fixed_lists(pa.array(ACTION.ravel()), [2]),
    }
    write(path, columns | more, version, max_rows_per_file=12)


def write_arrays(folder, save=np.savez):
    save(folder / "ep_len", np.array(LENGTHS, np.int32))
    save(folder / "ep_offset", np.cumsum([0, *LENGTHS[:-1]]))
    save(folder / "action", ACTION)


def assert_clips(path, format, pixels, make_loader):
    dataset = rf.open(path)
    assert (dataset.format, dataset.layout) == (format, "stable-worldmodel")
    assert list(dataset.lengths) == LENGTHS
    want = step_clips(LENGTHS, {"action": ACTION, "pixels": pixels}, 2, 3)
    for cached in ([], ["action", "pixels"]):
        loader = make_loader(dataset.clips(2, 3, keys_to_cache=cached), 4, with_ids=True)
        assert len(loader.clips) == len(want)
        for batch in loader:
            got = {key: batch[key] for key in dataset.columns}
            assert_same(got, collate([want[i] for i in batch["clip_id"]]))


@pytest.mark.parametrize("version", VERSIONS)
def test_lance(tmp_path, make_loader, version):
    files, pixels = jpegs()
    write_table(tmp_path / "set.lance", version, pixels=pa.array(files))
    assert_clips(tmp_path / "set.lance", "lance", pixels, make_loader)


@pytest.mark.parametrize("version", VERSIONS)
def test_lance_video(tmp_path, make_loader, version):
    paths, pixels = videos(tmp_path / "source")
    write_table(tmp_path / "set" / "set.lance", version)
    blob = pa.field("video_bytes", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    schema = pa.schema([("episode_idx", pa.int32()), ("video_key", pa.string()), blob])
    table = pa.table(
        [IDS[::-1], ["pixels"] * 3, [p.read_bytes() for p in paths[::-1]]], schema=schema
    )
    lance.write_dataset(table, tmp_path / "set" / "set_videos.lance", data_storage_version=version)
    assert_clips(tmp_path / "set", "lance_video", pixels, make_loader)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed, np.save])
def test_video(tmp_path, make_loader, save):
    write_arrays(tmp_path, save)
    assert_clips(tmp_path, "video", videos(tmp_path / "pixels")[1], make_loader)


@pytest.mark.parametrize("suffix", ["jpeg", "jpg"])
def test_folder(tmp_path, make_loader, suffix):
    files, pixels = jpegs()
    write_arrays(tmp_path)
    (tmp_path / "pixels").mkdir()
    names = [f"ep_{e}_step_{t}.{suffix}" for e, n in enumerate(LENGTHS) for t in range(n)]
    for name, file in zip(names, files, strict=True):
        (tmp_path / "pixels" / name).write_bytes(file)
    assert_clips(tmp_path, "folder", pixels, make_loader)

    (tmp_path / "pixels" / names[12]).unlink()
    with pytest.raises(rf.NotFoundError, match=f"episode 1, row 1: pixels/{names[12]}"):
        rf.open(tmp_path).episode(1)


def test_a_video_with_too_few_frames_gives_both_counts(tmp_path):
    write_arrays(tmp_path)
    paths, _ = videos(tmp_path / "pixels")
    write_video(paths[2], FRAMES[2][:13])
    with pytest.raises(rf.CorruptError, match=r"ep_2\.mp4: .* 13 frames, .* 14 rows"):
        rf.open(tmp_path).clips()[-5]


def test_a_pickled_column_is_skipped(tmp_path):
    write_arrays(tmp_path)
    np.savez(tmp_path / "info", np.array([{}] * ROWS))
    with pytest.warns(rf.DatasetWarning, match="'info' .*pickle"):
        assert list(rf.open(tmp_path).columns) == ["action"]


def test_episodes_follow_their_offsets(tmp_path):
    write_arrays(tmp_path)
    np.savez(tmp_path / "ep_offset", [17, 0, 3])
    assert_same(rf.open(tmp_path).episode(0)["action"], ACTION[17:])


@pytest.mark.parametrize("version", VERSIONS)
def test_episode_data_is_matched_by_its_index(tmp_path, version):
    write_table(tmp_path / "set.lance", version)
    data = {
        "episode_idx": pa.array([5, 0, 4], pa.int32()),
        "task": pa.array(["c", "a", None]),
        "model": pa.array([b"", b"\0x", b"y"], pa.large_binary()),
        "success": pa.array([False, True, True]),
        "seed": pa.array([3, 1, 2]),
        "goal": pa.array([[3.0], [1.0, 1.5], []], pa.list_(pa.float32())),
    }
    write(tmp_path / "set_episodes.lance", data, version)
    dataset = rf.open(tmp_path)
    assert list(dataset.episode_columns) == ["task", "model", "success", "seed", "goal"]
    want = {"task": "a", "model": b"\0x", "success": np.True_, "seed": np.int64(1)}
    assert_same(dataset.episode_data(0), want | {"goal": np.array([1, 1.5], np.float32)})
    assert dataset.episode_data(1, ["task"]) == {"task": None}
    with pytest.raises(rf.UnknownKeyError, match="task, model"):
        dataset.episode_data(0, ["tsak"])

    command = ["reelfeed", "inspect", "--json", tmp_path]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert report["stored_bytes"] == sum(
        f.stat().st_size for f in tmp_path.rglob("*") if f.is_file()
    )
    assert report["episode_columns"][0]["name"] == "task"


def test_a_table_that_is_not_sorted_by_episode(tmp_path):
    write(tmp_path, {"episode_idx": pa.array([0, 1, 0]), "x": pa.array([1, 2, 3])})
    with pytest.raises(rf.FormatError, match=r"row 0 comes back at row 2.*\"steps\""):
        rf.open(tmp_path)
    assert list(rf.open(tmp_path, layout="table").columns) == ["episode_idx", "x"]
