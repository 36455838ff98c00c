"""LeRobot sets that were edited by hand, or whose parts disagree."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.command import run
from tests.support.lerobot import (
    FPS,
    LENGTHS,
    TASKS,
    change_info,
    frames_of,
    write_frames,
    write_table,
    write_v2,
    write_v3,
)
from tests.support.media import encode_image
from tests.support.saving import ranges_of, rows_of

ROWS = ranges_of(LENGTHS)
CAMERA = "cam"
VIDEO = "videos/cam/chunk-000/file-000.mp4"
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def change_episodes(root, change):
    """`change` gets them as a list of dicts."""
    paths = sorted(root.glob("meta/episodes/*/*"))
    episodes = pa.concat_tables(map(pq.read_table, paths)).to_pylist()
    change(episodes)
    for path in paths:
        path.unlink()
    write_table(paths[0], pa.Table.from_pylist(episodes))


def change_data(root, change):
    for path in root.glob("data/*/*"):
        write_table(path, change(pq.read_table(path)))


def add_feature(root, name, feature, values_of):
    features = json.loads((root / "meta/info.json").read_text())["features"]
    change_info(root, features=features | {name: feature})
    change_data(root, lambda table: table.append_column(name, values_of(table["index"].to_numpy())))


@pytest.mark.parametrize("stale", [[2], [4], [2, 4]])
def test_a_stale_file_index(tmp_path, stale):
    def name_the_file_before(episodes):
        for e in stale:
            episodes[e] |= {k: episodes[e - 1][k] for k in ("data/chunk_index", "data/file_index")}

    change_episodes(write_v3(tmp_path, cameras={CAMERA: 2}, per_file=2), name_the_file_before)
    dataset = rf.open(tmp_path)
    assert rows_of(dataset) == rows_of(dataset, CAMERA) == ROWS


@pytest.mark.parametrize("removes_rows", [True, False])
@pytest.mark.parametrize("gone", [0, 1, 3])
def test_an_episode_removed_by_hand(tmp_path, gone, removes_rows):
    change_episodes(write_v3(tmp_path, cameras={CAMERA: 5}), lambda episodes: episodes.pop(gone))
    change_info(tmp_path, total_episodes=4, total_frames=sum(LENGTHS) - LENGTHS[gone])
    if removes_rows:
        change_data(tmp_path, lambda table: table.filter(pc.field("episode_index") != gone))
    dataset = rf.open(tmp_path)
    assert rows_of(dataset) == rows_of(dataset, CAMERA) == ROWS[:gone] + ROWS[gone + 1 :]


def test_wrong_lengths_with_the_right_total(tmp_path):
    def move_a_row(episodes):
        episodes[1]["length"] += 1
        episodes[2]["length"] -= 1
        episodes[2]["dataset_from_index"] += 1

    change_episodes(write_v3(tmp_path, cameras={}), move_a_row)
    dataset = rf.open(tmp_path, columns=["action"])
    assert rows_of(dataset.select([0, 3])) == [ROWS[0], ROWS[3]]
    for e in (1, 2):
        with pytest.raises(
            rf.CorruptError, match=r"row 19 has the episode_index 2.*check_episodes"
        ):
            dataset.episode(e)
    assert rows_of(rf.open(tmp_path, layout={"check_episodes": False}))[1] == [*ROWS[1], 19]


def test_files_that_have_changed_places(tmp_path):
    write_v2(tmp_path, [3, 3], {})
    first, second = sorted(tmp_path.glob("data/*/*"))
    contents = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(contents)
    with pytest.raises(rf.CorruptError, match=r"episode_index 1, but .* in episode 0"):
        rf.open(tmp_path).episode(0, ["action"])


@one_engine
def test_verify_checks_every_row(tmp_path):
    def mislabel(table):
        ids = np.where(table["index"].to_numpy() == 10, 0, table["episode_index"])
        return table.drop_columns("episode_index").append_column("episode_index", [ids])

    change_data(write_v3(tmp_path, cameras={}), mislabel)
    result = run("verify", tmp_path, status=1)
    assert "row 10 has the episode_index 0" in result.stdout + result.stderr


def test_an_episode_with_too_few_frames_takes_none_of_the_next(tmp_path):
    def shorten(episodes):
        episodes[0]["videos/cam/to_timestamp"] = episodes[1]["videos/cam/from_timestamp"] = 4 / FPS
        episodes[1]["videos/cam/to_timestamp"] = 7 / FPS

    change_episodes(write_v3(tmp_path, [5, 3], {CAMERA: 2}), shorten)
    write_frames(tmp_path / VIDEO, frames_of([0, 1, 2, 3, 5, 6, 7]))
    dataset = rf.open(tmp_path)
    assert rows_of(dataset.select([1]), CAMERA) == [[5, 6, 7]]
    with pytest.raises(rf.CorruptError, match=r"row 4: .*its episode's frames go from"):
        dataset.episode(0)


def test_a_frame_that_was_lost_unsaid(tmp_path):
    write_v3(tmp_path, [5, 3], {CAMERA: 2})
    write_frames(tmp_path / VIDEO, frames_of([0, 1, 3, 4, 5, 6, 7]))
    with pytest.raises(
        rf.CorruptError, match="7 frames, but its episodes are said to reach frame 7"
    ):
        rf.open(tmp_path).episode(0)


def test_episodes_that_claim_the_same_frames(tmp_path):
    spans = {"videos/cam/from_timestamp": 0.0, "videos/cam/to_timestamp": 3 / FPS}
    change_episodes(write_v3(tmp_path, [3, 3], {CAMERA: 2}), lambda all: all[1].update(spans))
    with pytest.raises(rf.CorruptError, match="its episode's frames go from"):
        rf.open(tmp_path).episode(1)


def test_ends_that_are_the_times_of_last_frames(tmp_path):
    def end_sooner(episodes):
        for episode in episodes:
            episode["videos/cam/to_timestamp"] -= 1 / FPS

    change_episodes(write_v3(tmp_path, cameras={CAMERA: 3}), end_sooner)
    assert rows_of(rf.open(tmp_path), CAMERA) == ROWS


@pytest.mark.parametrize("write", [write_v2, write_v3])
def test_what_may_be_left_out(tmp_path, write):
    write(tmp_path, cameras={CAMERA: 1})
    change_data(tmp_path, lambda table: table.drop_columns("task_index"))
    change_info(tmp_path, data_path=None, video_path=None)
    min(tmp_path.rglob("*.mp4")).unlink()
    dataset = rf.open(tmp_path)
    assert rows_of(dataset.select([1, 4]), CAMERA) == [ROWS[1], ROWS[4]]
    assert [set(dataset.episode(e, ["task"])["task"]) for e in (0, 3)] == [{task} for task in TASKS]
    with pytest.raises(rf.Error, match=r"mp4"):
        dataset.episode(0)


@pytest.mark.filterwarnings("ignore:.*is stored and read as float64")
@pytest.mark.parametrize("wide", [0, 3])
def test_types_that_differ_between_files(tmp_path, wide):
    path = sorted(write_v2(tmp_path, cameras={}).glob("data/*/*"))[wide]
    table = pq.read_table(path)
    write_table(path, table.set_column(0, "action", table["action"].cast(pa.list_(pa.float64()))))
    assert rows_of(rf.open(tmp_path)) == ROWS


@pytest.mark.parametrize("has_bytes", [True, False])
@pytest.mark.parametrize("prefix", ["", "/home/somebody/set/"])
def test_images_by_path(tmp_path, has_bytes, prefix):
    def images(rows):
        files = [encode_image(frame, "PNG") for frame in frames_of(rows)]
        for row, file in zip(rows, [] if has_bytes else files, strict=False):
            (tmp_path / f"images/{row}.png").write_bytes(file)
        paths = [f"{prefix}images/{row}.png" for row in rows]
        return pa.array(zip(files if has_bytes else [None] * len(rows), paths, strict=True), IMAGE)

    (write_v3(tmp_path, cameras={}) / "images").mkdir()
    add_feature(tmp_path, CAMERA, {"dtype": "image"}, images)
    assert rows_of(rf.open(tmp_path), CAMERA) == ROWS


def test_an_image_outside_the_dataset_is_not_read(tmp_path):
    (tmp_path / "secret.png").write_bytes(encode_image(frames_of([1])[0], "PNG"))
    root = write_v3(tmp_path / "set", cameras={})
    add_feature(
        root,
        CAMERA,
        {"dtype": "image"},
        lambda rows: pa.array([(None, "../secret.png")] * len(rows), IMAGE),
    )
    with pytest.raises(rf.CorruptError, match="lies outside the dataset"):
        rf.open(root).episode(0)


@pytest.mark.parametrize(
    ("format", "dtype", "unit"), [("TIFF", "u2", "mm"), ("TIFF", "f4", "m"), ("PNG", "u2", "mm")]
)
@pytest.mark.parametrize("wanted", ["mm", "m"])
def test_depth_images_in_their_units(tmp_path, format, dtype, unit, wanted):
    depth = np.random.default_rng(0).uniform(0, 9000 if unit == "mm" else 9, (6, 8)).astype(dtype)
    feature = {"dtype": "image", "info": {"is_depth_map": True, "depth_unit": unit}}
    image = (encode_image(depth, format), None)
    add_feature(
        write_v3(tmp_path, cameras={}),
        "depth",
        feature,
        lambda rows: pa.array([image] * len(rows), IMAGE),
    )
    want = depth.astype("f4")
    if unit != wanted:
        want = want * np.float32(1000) if unit == "m" else want / np.float32(1000)
    assert_same(rf.open(tmp_path, layout={"depth_unit": wanted}).episode(1)["depth"][2], want[None])


@pytest.mark.parametrize(("declared", "side"), [("float32", 32), ("image", 2)])
def test_the_declared_kind_wins(tmp_path, declared, side):
    values = np.arange(side * side * 3, dtype="f4").reshape(side, side, 3)

    def column(rows):
        return pa.array([values.tolist()] * len(rows), pa.list_(pa.list_(pa.list_(pa.float32()))))

    add_feature(write_v3(tmp_path, [2], {}), "x", {"dtype": declared}, column)
    assert_same(
        rf.open(tmp_path).episode(0)["x"][0],
        values.transpose(2, 0, 1) if declared == "image" else values,
    )
