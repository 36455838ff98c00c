import io
import json
import pickle
import shutil
import subprocess
import sys
import threading
import zlib

import numpy as np
import pytest
from PIL import Image

import reelfeed as rf
from tests.support import rlds
from tests.support.checks import assert_same, flip_byte, one_engine
from tests.support.command import run
from tests.support.rlds import DATA, OTHER_DATA, OTHER_STEPS, STEPS, Feature, write_robot
from tests.support.servers import Reply, faulty, files_in

pytestmark = pytest.mark.filterwarnings("ignore:.*are read together")
SHARD = "robot-train.tfrecord-00000-of-00003"


def expected(feature, rows):
    if feature.kind == "text":
        return list(rows)
    if feature.is_sequence or (feature.kind == "tensor" and None in feature.shape):
        return [row.ravel() for row in rows]
    return np.stack(rows).transpose(0, 3, 1, 2) if feature.kind == "image" else np.stack(rows)


def assert_reads(ds, episodes, steps=STEPS, data=DATA):
    assert list(ds.lengths) == [len(episode["action"]) for episode in episodes]
    for e, episode in enumerate(episodes):
        got, got_data = ds.episode(e), ds.episode_data(e)
        for name, feature in steps.items():
            for row, want in zip(got[name], expected(feature, episode[name]), strict=True):
                assert_same(row, want)
        for name in data:
            assert_same(got_data[name], episode[name])


@pytest.mark.parametrize("is_old", [False, True])
def test_every_storage_is_read_in_both_spellings(tmp_path, is_old, make_loader):
    steps, data = STEPS | OTHER_STEPS, DATA | OTHER_DATA
    episodes = write_robot(tmp_path / "robot/1.0.0", steps, data, is_old)
    ds = rf.open(tmp_path / "robot")
    assert (ds.format, ds.layout) == ("tfrecord", "rlds")
    assert set(ds.columns) == {*steps, "grid/shape"}
    assert_reads(ds, episodes, steps, data)
    assert ds.episode(2)["grid/shape"].tolist() == [list(g.shape) for g in episodes[2]["grid"]]

    keys = ["action", "counts", "levels", "packed", "observation/metres"]
    want = {
        name: [
            expected(steps[name], e[name][t : t + 4 : 3])
            for e in episodes
            for t in range(len(e[name]) - 5)
        ]
        for name in keys
    }
    with make_loader(ds.clips(2, 3, keys_to_load=keys, dense=[]), 4, with_ids=True) as loader:
        for batch in loader:
            for name in keys:
                assert_same(batch[name], np.stack([want[name][i] for i in batch["clip_id"]]))


@one_engine
def test_an_optional_feature_that_is_absent_has_its_types_least_value(tmp_path):
    types = ["int8", "float32", "bool"]
    data = {name: Feature("tensor", (2,), name, is_optional=True) for name in types}
    episodes = [rlds.draw_episode(STEPS, own, 2, 0) for own in (data, {})]
    ds = rf.open(rlds.write_rlds(tmp_path, STEPS, data, {"train": [episodes]}))
    assert_same(ds.episode_data(0), {name: episodes[0][name] for name in types})
    least = {"int8": -128, "float32": np.finfo("f4").min, "bool": False}
    assert_same(ds.episode_data(1), {name: np.full(2, least[name], name) for name in types})


@one_engine
def test_a_subset_needs_only_its_own_shards(tmp_path):
    episodes = write_robot(tmp_path)
    assert {name: list(e) for name, e in rf.open(tmp_path).splits.items()} == {
        "train": [0, 1, 2, 3, 4],
        "val": [5, 6],
    }
    with pytest.warns(rf.DatasetWarning, match="'train' and 'val', are read together"):
        rf.open(tmp_path)
    assert_reads(rf.open(tmp_path, split="train[:50%]"), episodes[:2])
    (tmp_path / SHARD).unlink()
    assert_reads(rf.open(tmp_path, split="val"), episodes[5:])
    assert_reads(rf.open(tmp_path, split="train[-2:]"), episodes[3:5])
    assert_reads(rf.open(tmp_path, episodes=[2, 4, 6]), episodes[2::2])
    with pytest.raises(FileNotFoundError, match=f"{SHARD}.*give split or episodes"):
        rf.open(tmp_path)
    with pytest.raises(rf.ArgumentError, match=r"written as train\[:95%\]"):
        rf.open(tmp_path, split="train[half]")


def is_scan(request):
    first, last = request.headers.get("Range", "=0-0").split("=")[1].split("-")
    return int(last) - int(first) > 300_000


@one_engine
def test_ranks_share_a_scan_that_a_killed_run_began(tmp_path, serve):
    write_robot(tmp_path / "set", STEPS | {"large": Feature("tensor", (20_000,), "float32")})
    serve_file, has_stalled = files_in(tmp_path, has_index=False), threading.Event()

    def stall_one_shard(request):
        if not (is_scan(request) and request.path.endswith(SHARD)):
            return serve_file(request)
        has_stalled.set()
        return Reply(200, fault="stall")

    server = serve(stall_one_shard)
    program = "import sys, reelfeed; reelfeed.open(sys.argv[1], split='train')"
    command = [sys.executable, "-c", program, f"{server.url}/set"]
    rf.open(f"{server.url}/set", split="train[-1:]")
    finished = {request.path for request in server.requests if is_scan(request)}
    with subprocess.Popen(command) as killed:
        assert has_stalled.wait(60)
        killed.kill()
    server.respond = serve_file
    server.requests.clear()
    ranks = [subprocess.Popen(command) for _ in range(3)]
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    scans = [request.path for request in server.requests if is_scan(request)]
    assert f"/set/{SHARD}" in scans
    assert not finished & set(scans)
    assert scans.count(f"/set/{SHARD}") == 1


@one_engine
def test_a_file_is_scanned_once_and_a_stopped_scan_goes_on(tmp_path, serve):
    steps = STEPS | {"large": Feature("tensor", (20_000,), "float32")}
    write_robot(tmp_path / "set", steps)
    serve_file = files_in(tmp_path, has_index=False)
    server = serve(serve_file)

    def scanned():
        names = {request.path for request in server.requests if is_scan(request)}
        server.requests.clear()
        return len(names)

    rf.open(f"{server.url}/set", split="val")
    assert scanned() == 1
    reports = []
    rf.open(f"{server.url}/set", progress=lambda *report: reports.append(report))
    assert (scanned(), reports[-1]) == (3, (4, 4))
    ds = rf.open(f"{server.url}/set", columns=["observation/image"])
    assert scanned() == 0
    ds.clips(1)[20]
    assert len(server.requests) == 1

    episodes = write_robot(tmp_path / "set", steps | {"action": Feature("tensor", (3,), "int8")})
    assert_same(rf.open(f"{server.url}/set").episode(3)["action"], np.stack(episodes[3]["action"]))


@one_engine
def test_a_faulty_server_changes_nothing(tmp_path, serve):
    episodes = write_robot(tmp_path / "set")
    assert_reads(rf.open(f"{serve(faulty(files_in(tmp_path))).url}/set"), episodes)


@one_engine
def test_the_command_indexes_ahead_into_a_shared_folder(tmp_path, monkeypatch):
    episodes = write_robot(tmp_path / "set")
    before = set((tmp_path / "set").iterdir())
    result = run("index", tmp_path / "set", "--to", tmp_path / "shared")
    assert "7 episodes and 53 rows" in result.stdout
    indexes = {p: p.stat().st_ino for p in (tmp_path / "shared/indexes-v1").glob("[!l]*")}
    assert (len(indexes), set((tmp_path / "set").iterdir())) == (4, before)
    damaged = next(iter(indexes))
    flip_byte(damaged, 40)
    monkeypatch.setenv("REELFEED_INDEX_CACHE", str(tmp_path / "shared"))
    assert_reads(rf.open(tmp_path / "set"), episodes)
    assert [p for p, inode in indexes.items() if p.stat().st_ino != inode] == [damaged]


def change_info(root, **entries):
    path = root / "dataset_info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


FAULTS = {
    "record 0 does not match its checksum": lambda root: flip_byte(root / SHARD, 99),
    "record 0 has a damaged length": lambda root: flip_byte(root / SHARD, 1),
    "ends inside record 1": lambda root: (root / SHARD).write_bytes(
        (root / SHARD).read_bytes()[:-9]
    ),
    "is no tf.train.Example": lambda root: (root / SHARD).write_bytes(rlds.record(b"\x0a\x7f")),
    "holds 0 episodes, but dataset_info.json says 2": lambda root: (root / SHARD).write_bytes(b""),
    "its shards are array_record files": lambda root: change_info(root, fileFormat="array_record"),
    "outside its folder": lambda root: change_info(root, name="../robot"),
    "not the dataset_info.json": lambda root: (root / "dataset_info.json").unlink(),
    "not RLDS": lambda root: (root / "features.json").write_text('{"featuresDict": {}}'),
}


@one_engine
def test_faults_are_named(tmp_path):
    write_robot(tmp_path / "whole")
    for number, (message, damage) in enumerate(FAULTS.items()):
        damage(root := shutil.copytree(tmp_path / "whole", tmp_path / str(number)))
        with pytest.raises(rf.Error, match=message):
            rf.open(root)
    with pytest.raises(rf.FormatError, match="open its folder"):
        rf.open(tmp_path / "whole" / SHARD)


@one_engine
def test_a_feature_that_does_not_fit_its_steps_is_left_out(tmp_path):
    episode = rlds.draw_episode(STEPS, DATA, 4, 0)
    episode["action"].pop()
    with pytest.warns(rf.DatasetWarning, match="action"):
        ds = rf.open(rlds.write_rlds(tmp_path, STEPS, DATA, {"train": [[episode]]}))
    assert list(ds.lengths) == [4]
    assert "more or fewer values" in ds.skipped["action"]


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_it_goes_through_views_pickles_and_convert(tmp_path):
    steps = STEPS | {name: OTHER_STEPS[name] for name in ("observation/metres", "packed")}
    episodes = write_robot(tmp_path / "set", steps)
    view = pickle.loads(pickle.dumps(rf.open(tmp_path / "set", split="train").select([4, 2])))
    assert_reads(view, [episodes[4], episodes[2]], steps)
    for name in ("copy.h5", "copy.lance"):
        rf.convert(view, tmp_path / name)
        assert_reads(rf.open(tmp_path / name), [episodes[4], episodes[2]], steps)


@one_engine
def test_real_shards_read_as_protobuf_and_pillow_read_them(public_data, tmp_path):
    shutil.copytree(public_data / "rlds/mt_opt_shard", tmp_path, dirs_exist_ok=True)
    tmp_path.chmod(0o700)
    info = {"name": "mt_opt_rlds", "splits": [{"name": "train", "shardLengths": ["2"]}]}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    bridge = public_data / "rlds/octo_bridge_debug/1.0.0"
    for root, camera, numbers in [
        (bridge, "observation/image_0", "action"),
        (tmp_path, "observation/image", "action/target_pose"),
    ]:
        ds = rf.open(root, split="train")
        records = list(rlds.read_lists(next(root.glob("*-train.tfrecord*"))))
        assert (len(ds.lengths), ds.skipped) == (len(records), {})
        for e, lists in enumerate(records):
            got = ds.episode(e)
            frames = [np.asarray(Image.open(io.BytesIO(file))) for file in lists[f"steps/{camera}"]]
            assert_same(got[camera], np.stack(frames).transpose(0, 3, 1, 2))
            stored = lists[f"steps/{numbers}"]
            if isinstance(stored[0], bytes):
                stored = np.frombuffer(b"".join(map(zlib.decompress, stored)), "f4").tolist()
            assert got[numbers].ravel().tolist() == stored
