"""GR00T's modality.json, and LeRobot's Lance storage."""

import json
import pickle
import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.lerobot import CAMERAS, LENGTHS, TASKS, change_info, rows_in, table_of, write_v3
from tests.support.servers import faulty, files_in

TOP, WRIST = CAMERAS
MODALITY = {
    "state": {"clock": {"start": 0, "end": 1, "original_key": "timestamp"}},
    "action": {
        "arm": {"start": 0, "end": 2},
        "grip": {"start": 2, "end": 3},
        "far": {"start": 2, "end": 9},
    },
    "video": {"top": {}, "hand": {"original_key": WRIST}},
    "annotation": {"human.task": {"original_key": "task_index"}},
}
TEXT = "language.annotation.human.task"


@pytest.fixture
def named(tmp_path):
    root = write_v3(tmp_path / "set")
    (root / "meta/modality.json").write_text(json.dumps(MODALITY))
    (root / "meta/stats.json").write_text('{"action": {"mean": [1, 2, 3], "count": [9]}}')
    return root


def assert_aliases_hold(dataset):
    keys = ["action", "task", "timestamp", WRIST]
    for episode in range(len(dataset.lengths)):
        stored = dataset.episode(episode, keys)
        want = {"action.arm": stored["action"][:, :2], "action.grip": stored["action"][:, 2:]}
        want |= {"state.clock": stored["timestamp"][:, None], "video.hand": stored[WRIST]}
        assert_same(dataset.episode(episode, [*want, TEXT]), want | {TEXT: stored["task"]})


def test_aliases_serve_wherever_they_are_named(named, make_loader):
    dataset = rf.open(named)
    assert list(dataset.aliases) == [
        "state.clock",
        "action.arm",
        "action.grip",
        "video.top",
        "video.hand",
        TEXT,
    ]
    assert ("video.top" in dataset.columns, dataset.columns["action.arm"].shape) == (True, (2,))
    assert_same(dataset.stats["action.arm"], {"mean": np.array([1.0, 2]), "count": np.array([9.0])})
    with pytest.raises(KeyError, match="takes it from 'action', which does not have that"):
        dataset.episode(0, ["action.far"])
    views = [
        dataset,
        dataset.select([3, 1]).resample(10),
        rf.concat([dataset, dataset.select([0])]),
    ]
    for view in views:
        assert_aliases_hold(pickle.loads(pickle.dumps(view)))
    sources = [
        view.clips(offsets={"action.grip": [0]}, keys_to_load=["video.top"]) for view in views
    ]
    for batch in make_loader(rf.mix(sources, epoch_length=40), 8):
        assert np.array_equal(rows_in(batch["video.top"]) + 0.5, batch["action.grip"][:, 0, 0])


@one_engine
@pytest.mark.filterwarnings("ignore:.* is encoded as h264")
def test_aliases_are_never_among_all_columns(named, tmp_path):
    dataset, plain = rf.open(named), rf.open(write_v3(tmp_path / "plain"))
    assert list(dataset.columns) == list(plain.columns)
    assert_same(dataset.episode(1), plain.episode(1))
    assert_same(dataset.join("all", "action").clips(2)[3], plain.join("all", "action").clips(2)[3])
    assert list(rf.concat([dataset, plain]).columns) == list(plain.columns)
    assert "video.top" in dataset.rename({TOP: "video.top"}).episode(0)
    assert "arm" in dataset.rename({"action.arm": "arm"}).episode(0)
    assert list(rf.open(named, columns=["video.hand", TEXT]).episode(0)) == ["video.hand", TEXT]
    rf.convert(
        rf.open(shutil.make_archive(named, "tar", named)).select([2, 1]),
        tmp_path / "copy",
        "lerobot",
    )
    assert len(list(tmp_path.glob("copy/videos/*"))) == 2
    assert_aliases_hold(rf.open(tmp_path / "copy"))
    (named / "meta/modality.json").write_text("{")
    with pytest.warns(rf.DatasetWarning, match="it has no aliases.*modality.json"):
        assert not rf.open(named).aliases


@pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
def test_a_real_set_s_names(public_data):
    dataset = rf.open(public_data / "lerobot/gr1_pick_place_v20")
    keys = [
        "state.right_hand",
        "language.annotation.human.action.task_description",
        "observation.state",
    ]
    hand, text, state = dataset.episode(1, keys).values()
    assert_same(hand, state[:, 29:35])
    assert set(text) == {"pick the sweet potato from the counter and place it in the plate"}
    assert dataset.aliases["video.ego_view"].shape == (256, 256, 3)


def store_in_lance(source, root, rows=None):
    """As lerobot-lancedb does, but for the columns that index the videos."""
    shutil.copytree(source / "meta", root / "meta")
    table = table_of(LENGTHS) if rows is None else rows
    features = json.loads((root / "meta/info.json").read_text())["features"]
    features |= {name: {"dtype": "int64"} for name in table.column_names if name.endswith("index")}
    features["next.step"] = {"dtype": "int64"}
    change_info(root, storage_format="lance", features=features)
    lance.write_dataset(
        table.append_column("next_step", table["frame_index"]), root / "frames.lance"
    )
    videos = [
        {
            "video_key": path.parts[-3],
            "chunk_index": int(path.parent.name[-3:]),
            "file_index": int(path.stem[-3:]),
            "video_bytes": path.read_bytes(),
        }
        for path in sorted(source.rglob("*.mp4"), reverse=True)
    ]
    schema = pa.Table.from_pylist(videos).schema
    blob = {"lance-encoding:blob": "true"}
    schema = schema.set(3, pa.field("video_bytes", pa.large_binary(), metadata=blob))
    lance.write_dataset(pa.Table.from_pylist(videos, schema), root / "videos.lance")
    return root


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_lance_storage_reads_as_the_usual_one(named, tmp_path, serve):
    root, usual = store_in_lance(named, tmp_path / "lance"), rf.open(named)
    rf.convert(rf.open(root), tmp_path / "back", "lerobot")
    back = rf.open(tmp_path / "back").episode(1)
    assert_same(rows_in(back[TOP]), rows_in(usual.episode(1)[TOP]))
    for path in (root, f"{serve(faulty(files_in(tmp_path))).url}/lance"):
        dataset = pickle.loads(pickle.dumps(rf.open(path)))
        for e in range(len(LENGTHS)):
            want = usual.episode(e)
            assert_same(dataset.episode(e), want | {"next.step": want["frame_index"]})
    assert_aliases_hold(rf.open(root, episodes=[1, 3]))
    assert rf.open(root).tasks == list(TASKS)
    with pytest.raises(rf.UnsupportedError, match="its storage is Lance"):
        rf.convert(rf.open(tmp_path / "back"), root, "lerobot", mode="append")


@one_engine
def test_lance_storage_that_disagrees_with_its_metadata(named, tmp_path):
    with pytest.raises(rf.CorruptError, match="as many rows"):
        rf.open(store_in_lance(named, tmp_path / "short", table_of(LENGTHS[:-1])))
    swapped = table_of([LENGTHS[1], LENGTHS[0], *LENGTHS[2:]])
    with pytest.raises(rf.CorruptError, match="has the episode_index"):
        rf.open(store_in_lance(named, tmp_path / "swapped", swapped)).episode(0)
    change_info(named, storage_format="vortex")
    with pytest.raises(rf.UnsupportedError, match="storage_format, 'vortex'"):
        rf.open(named)
