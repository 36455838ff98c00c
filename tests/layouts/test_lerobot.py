import io
import json
import pickle
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.lerobot import (
    CAMERAS,
    FPS,
    LENGTHS,
    TASKS,
    change_info,
    frames_of,
    rows_in,
    table_of,
    write_frames,
    write_lines,
    write_table,
    write_v2,
    write_v3,
)
from tests.support.remote import KEYS, open_s3
from tests.support.servers import files_in

TOP, WRIST = CAMERAS
STARTS = np.cumsum([0, *LENGTHS])


@pytest.fixture(params=[write_v2, write_v3])
def root(request, tmp_path):
    return request.param(tmp_path / "set")


def assert_samples(dataset, make_loader=rf.Loader):
    seconds = {TOP: [-2 / FPS, 0], WRIST: [0], "action": np.arange(4) / FPS}
    seen = []
    for batch in make_loader(dataset.clips(delta_timestamps=seconds), 6):
        rows, episodes = batch["index"][:, None], batch["episode_index"]
        first, last = STARTS[episodes, None], STARTS[episodes + 1, None] - 1
        for key, got in [(TOP, rows_in(batch[TOP])), ("action", batch["action"][..., 0])]:
            wanted = rows + np.round(np.array(seconds[key]) * FPS)
            assert np.array_equal(got, wanted.clip(first, last))
            assert np.array_equal(batch[f"{key}_is_pad"], got != wanted)
        assert np.array_equal(rows_in(batch[WRIST]), batch["index"])
        assert (batch[WRIST][:, 0, 8, 2] > 127).all()  # the camera's own stripe
        assert batch["task"] == [TASKS[e % 2] for e in episodes]
        seen += list(batch["index"])
    return sorted(seen)


def test_samples(root, make_loader):
    dataset = rf.open(root)
    assert (dataset.format, dataset.fps, list(dataset.lengths)) == ("lerobot", FPS, LENGTHS)
    assert (dataset.tasks, dataset.splits, dataset.stats) == (TASKS, {"val": [3, 4]}, {})
    assert json.loads(dataset.episode_data(1)["tasks"]) == [TASKS[1]]
    assert assert_samples(dataset, make_loader) == list(range(STARTS[-1]))
    with pytest.raises(rf.ArgumentError, match="no whole number of rows at 30 fps"):
        dataset.clips(delta_timestamps={"action": [0.05]})


def test_a_subset_needs_only_its_own_files(root, make_loader):
    for path in [
        *root.glob("*/**/episode_00000[012].*"),
        *root.glob("videos/*/chunk-000/file-000.*"),
    ]:
        path.unlink()
    for choice in ({"episodes": [4, 3]}, {"split": "val"}):
        dataset = pickle.loads(pickle.dumps(rf.open(root, **choice)))
        assert assert_samples(dataset, make_loader) == list(range(STARTS[3], STARTS[5]))
        assert dataset.splits == {"val": [0, 1]}
        assert json.loads(dataset.episode_data(0)["tasks"]) == [TASKS[1]]
    with pytest.raises(rf.OutOfRangeError, match="no episode 5"):
        rf.open(root, episodes=[5])


@one_engine
def test_remote_files_are_touched_only_when_needed(root, serve):
    for has_index in (True, False):
        server = serve(files_in(root.parent, has_index))
        dataset = rf.open(f"{server.url}/set")
        touched = {
            r.path for r in server.requests if r.path.startswith(("/set/data", "/set/videos"))
        }
        assert len(touched) == 1 + len(CAMERAS)
        assert len(assert_samples(dataset)) == STARTS[-1]


@one_engine
def test_from_s3(tmp_path, minio):
    client = minio.client()
    for path in filter(lambda path: path.is_file(), write_v3(tmp_path).rglob("*")):
        client.put_object(
            Bucket="data", Key=f"robot/{path.relative_to(tmp_path)}", Body=path.read_bytes()
        )
    assert len(assert_samples(open_s3(minio, "robot", **KEYS))) == STARTS[-1]


def test_frames_are_found_by_their_times_late_in_a_long_file(tmp_path):
    """A third of a frame's pause after each episode, and ten hours after the first."""
    write_v3(tmp_path, cameras={TOP: 5})
    froms = STARTS[:-1] / FPS + np.arange(5) / FPS / 3 + 36_000 * (np.arange(5) > 0) / 2
    times = np.concatenate(
        [start + np.arange(n) / FPS for start, n in zip(froms, LENGTHS, strict=True)]
    )
    write_frames(
        tmp_path / f"videos/{TOP}/chunk-000/file-000.mp4", frames_of(range(STARTS[-1])), times
    )
    for path in tmp_path.glob("meta/episodes/*/*"):
        table = pq.read_table(path).to_pydict()
        table[f"videos/{TOP}/from_timestamp"] = froms[table["episode_index"]]
        del table[f"videos/{TOP}/to_timestamp"]
        write_table(path, table)
    batch = rf.open(tmp_path).clips(offsets={}).read(range(STARTS[-1]))
    assert list(rows_in(batch[TOP])) == list(range(STARTS[-1]))


def test_timestamps_name_the_frames_unless_they_go_one_to_one(tmp_path):
    write_v2(tmp_path, [4], {TOP: 1})
    video = next(tmp_path.rglob("*.mp4"))
    table = table_of([4]).drop_columns("timestamp")
    write_table(
        next(tmp_path.rglob("*.parquet")),
        table.append_column("timestamp", [np.float32([1, 2, 4, 7]) / FPS]),
    )
    assert list(rows_in(rf.open(tmp_path).episode(0)[TOP])) == [0, 1, 2, 3]
    write_frames(video, frames_of(range(9)))
    assert list(rows_in(rf.open(tmp_path).episode(0)[TOP])) == [1, 2, 4, 7]
    write_frames(video, frames_of(range(6)))
    with pytest.raises(rf.CorruptError, match=r"row 3: .*mp4: it has no frame at 0.2333 s"):
        rf.open(tmp_path).episode(0)


@pytest.mark.parametrize("use_log", [True, False])
def test_depth_comes_in_its_units(tmp_path, use_log):
    write_v2(tmp_path, [3], {TOP: 1})
    video, levels = next(tmp_path.rglob("*.mp4")), np.arange(3 * 64 * 64).reshape(3, 64, 64) // 3
    write_frames(
        video, levels.astype("u2"), None, "libx265", "gray12le", {"x265-params": "log-level=none"}
    )
    share = np.stack([frame.to_ndarray() for frame in av.open(video).decode(video=0)]) / 4095
    metres = 1.1 * (6 / 1.1) ** share - 1 if use_log else 0.1 + 4.9 * share
    info = {"depth_min": 0.1, "depth_max": 5, "shift": 1, "use_log": use_log, "pix_fmt": "gray12le"}
    info = {f"video.{key}": value for key, value in info.items()} | {"is_depth_map": True}
    change_info(tmp_path, features={TOP: {"dtype": "video", "info": info}})
    for layout, unit in [(None, 1000), ({"depth_unit": "m"}, 1)]:
        got = rf.open(tmp_path, layout=layout).episode(0)[TOP]
        assert (got.dtype, got.shape) == (np.float32, (3, 1, 64, 64))
        assert np.abs(got[:, 0] / unit - metres).max() < 0.0006


@one_engine
def test_language_columns_and_merged_statistics(tmp_path):
    write_v2(tmp_path, [2, 3], {})
    said = [
        [{"role": "user", "content": "go", "tool_calls": None}],
        [],
        [{"role": "robot", "content": None, "tool_calls": ["{}"]}],
    ]
    for path in tmp_path.rglob("*.parquet"):
        table = pq.read_table(path)
        write_table(path, table.append_column("language_events", pa.array(said)[: len(table)]))
    change_info(tmp_path, features={"language_events": {"dtype": "language"}})
    values = np.random.default_rng(0).normal(3, 2, (50, 3, 1))

    def stats_of(rows):
        return {
            name: getattr(np, name)(rows, 0).tolist() for name in ("min", "max", "mean", "std")
        } | {"count": [len(rows)]}

    lines = [
        {"stats": {"action": stats_of(rows), "odd": {"max": [np.nan]}}}
        for rows in np.split(values, [4, 30])
    ]
    write_lines(tmp_path / "meta/episodes_stats.jsonl", lines)
    dataset = rf.open(tmp_path)
    assert list(map(json.loads, dataset.episode(1)["language_events"])) == said
    for name, want in stats_of(values).items():
        np.testing.assert_allclose(dataset.stats["action"][name], want, rtol=1e-12)
    assert np.isnan(dataset.stats["odd"]["max"]).all()


@one_engine
def test_what_is_amiss_is_warned_of_or_named(root):
    for folder in list(root.glob(f"videos/**/{WRIST}")):
        shutil.rmtree(folder)
    features = json.loads((root / "meta/info.json").read_text())["features"]
    features |= {"timestamp": {"dtype": "float64"}, "effort": {"dtype": "float32"}}
    change_info(root, total_frames=3, features=features)
    last = sorted(root.glob("data/*/*"))[-1]
    write_table(last, pq.read_table(last)[1:])
    with pytest.warns(
        rf.DatasetWarning, match="wrist.*missing.*effort.*total_frames is 3.*as float32"
    ):
        dataset = rf.open(root)
    with pytest.raises(
        rf.CorruptError, match=r"episode 4.*parquet: it has 7 rows, but its episodes have 8"
    ):
        dataset.episode(4)
    change_info(root, data_path="../{episode_index}.parquet")
    with pytest.raises(rf.CorruptError, match="gives no file inside it"):
        rf.open(root)
    change_info(root, codebase_version="v1.6")
    with pytest.raises(rf.UnsupportedError, match=r"v1\.6"):
        rf.open(root)


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_converting_a_subset_keeps_its_own_frames(tmp_path):
    rf.convert(write_v3(tmp_path / "a"), tmp_path / "b", "video", columns=[TOP, "index"])
    rf.convert(rf.open(tmp_path / "b", episodes=[1, 3]), tmp_path / "c", "video")
    episode = rf.open(tmp_path / "c").episode(1)
    assert (
        list(rows_in(episode[TOP])) == list(episode["index"]) == list(range(STARTS[3], STARTS[4]))
    )


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("gr1_pick_place_v20", "egoview.*missing"),
        ("droid_v30", "read as float64, not float32"),
        ("pusht_image_v30", None),
    ],
)
def test_public_sets(public_data, recwarn, name, warning):
    root = public_data / "lerobot" / name
    dataset = rf.open(root)
    assert len(recwarn) == bool(warning)
    if warning:
        with pytest.warns(rf.DatasetWarning, match=warning):
            rf.open(root)
    table = pa.concat_tables(map(pq.read_table, sorted(root.glob("data/*/*"))))
    assert list(dataset.lengths) == list(np.bincount(table["episode_index"]))
    rows = np.random.default_rng(0).permutation(len(table))[:40]
    rows[:2] = 0, len(table) - 1
    want = {key: np.array(table[key].take(rows).to_pylist()) for key in table.column_names}
    if "observation.image" in want:
        images = [Image.open(io.BytesIO(image["bytes"])) for image in want["observation.image"]]
        want["observation.image"] = np.stack(images).transpose(0, 3, 1, 2)
    got = dataset.clips(offsets={}).read(rows)
    assert got.pop("task") == [dataset.tasks[number] for number in want["task_index"]]
    for camera in set(got) - set(want):
        frames = [
            f
            for path in sorted(root.glob("videos/**/*.mp4"))
            for f in av.open(path).decode(video=0)
        ]
        assert len(frames) == len(table)
        pixels = np.stack([frames[row].to_ndarray(format="rgb24") for row in rows])
        assert np.abs(got.pop(camera).transpose(0, 2, 3, 1).astype(int) - pixels).max() <= 3
    assert_same(got, {key: values.astype(got[key].dtype) for key, values in want.items()})
