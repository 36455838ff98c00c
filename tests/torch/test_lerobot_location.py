"""Where the drop-in LeRobotDataset finds its files, with a Hub on loopback."""

import json
import shutil

import pytest

import reelfeed as rf
from reelfeed.compat import LeRobotDataset, LeRobotDatasetMetadata
from tests.support.hub import COMMIT, Hub


@pytest.fixture
def source(public_data):
    return public_data / "lerobot/pusht_image_v30"


@pytest.fixture
def hub(source, serve, monkeypatch, tmp_path):
    hub = Hub(source, serve)
    hub.revisions = ["main", "v3.0"]
    monkeypatch.setenv("HF_ENDPOINT", hub.server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    for name in ("HF_HUB_OFFLINE", "HF_LEROBOT_HOME", "HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return hub


def asked_revisions(hub):
    return [r.path.rpartition("/")[2] for r in hub.server.requests if "/revision/" in r.path]


def test_the_version_s_tag_comes_before_main(hub):
    dataset = LeRobotDataset("lab/set", episodes=[1])
    assert (dataset.revision, asked_revisions(hub), dataset[0]["index"]) == ("v3.0", ["v3.0"], 161)
    assert dataset.meta.episodes[2]["data/file_index"] == 0
    hub.revisions = ["main"]
    assert LeRobotDatasetMetadata("lab/set").revision == "main"
    with pytest.raises(rf.NotFoundError):
        LeRobotDataset("lab/set", revision="v3.0")
    hub.revisions = ["main", "v3.0"]
    hub.server.requests.clear()
    with pytest.raises(rf.Error, match="absent"):
        LeRobotDataset("lab/set", subfolder="absent")
    assert asked_revisions(hub) == ["v3.0"]


def test_tokens_and_buckets(hub, monkeypatch):
    hub.token = "secret"
    assert len(LeRobotDataset("lab/set", token="secret", batch_encoding_size=1)) == 420
    monkeypatch.setenv("HF_TOKEN", "secret")
    with pytest.raises(rf.DeniedError):
        LeRobotDataset("lab/set", token=False)
    hub.server.requests.clear()
    assert LeRobotDataset("lab/set", repo_type="bucket")[170]["episode_index"] == 1
    assert all("/buckets/" in request.path for request in hub.server.requests)


def test_lerobot_s_own_cache_is_read_offline(hub, source, tmp_path, monkeypatch):
    cache = tmp_path / "lerobot/hub/datasets--lab--set"
    shutil.copytree(source, cache / "snapshots" / COMMIT)
    (cache / "refs").mkdir()
    (cache / "refs/v3.0").write_text(COMMIT)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    dataset = LeRobotDataset("lab/set")
    assert (dataset[300]["index"], dataset.root) == (300, cache / "snapshots" / COMMIT)
    assert dataset.meta.episodes[1]["length"] == 118
    assert not hub.server.requests


def copy_with_fps(source, root, is_download):
    shutil.copytree(source, root)
    info = json.loads((root / "meta/info.json").read_text())
    (root / "meta/info.json").write_text(json.dumps(info | {"fps": 99}))
    if is_download:
        (notes := root / ".cache/huggingface/download/meta").mkdir(parents=True)
        (notes / "info.json.metadata").write_text(f"{COMMIT}\netag\n0")
    return root


def test_local_folders_count_unless_they_are_stale_or_partial(hub, source, tmp_path):
    own = copy_with_fps(source, tmp_path / "lerobot/lab/set", is_download=False)
    assert LeRobotDataset("lab/set").fps == 99
    assert LeRobotDataset("lab/set", force_cache_sync=True).fps == 10
    shutil.rmtree(own)
    copy_with_fps(source, own, is_download=True)
    assert (LeRobotDataset("lab/set").fps, LeRobotDataset("lab/set", own).fps) == (10, 99)
    assert len(LeRobotDataset("lab/set", tmp_path / "empty")) == 420
    hub.revisions = []
    for gone in ("data/chunk-000", "data"):
        shutil.rmtree(own / gone)
        assert LeRobotDataset("lab/set", own, [2])[0]["index"] == 279
    with pytest.raises(rf.NotFoundError, match=r"typo has no meta/info\.json, and on the Hub"):
        LeRobotDataset("lab/set", tmp_path / "typo")
