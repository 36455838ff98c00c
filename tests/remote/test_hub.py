"""Against a mock of the Hugging Face Hub, and of the host that it redirects to."""

import json
import os
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.hub import COMMIT, RESOLVE, Hub
from tests.support.remote import NAMES, assert_loads_as
from tests.support.servers import Reply, send_range

pytestmark = one_engine


@pytest.fixture
def hub(datasets, serve, monkeypatch):
    hub = Hub(datasets, serve)
    monkeypatch.setenv("HF_ENDPOINT", hub.server.url)
    return hub


@pytest.mark.parametrize("name", NAMES)
def test_batches_equal_the_local_ones(datasets, hub, name):
    assert_loads_as(rf.open(f"hf://datasets/lab/set/{name}"), datasets / name, epochs=2)
    if name in ("plain.h5", "set.lance", "lance video", "videos"):
        assert set(hub.resolves().values()) == {1}


@pytest.mark.parametrize("revision", ["", "@main", "@refs/pr/7", "@refs%2Fpr%2F7", f"@{COMMIT}"])
def test_a_dataset_is_pinned_to_its_commit(hub, revision):
    dataset = rf.open(f"hf://datasets/lab/set{revision}/plain.h5")
    assert dataset.path == f"hf://datasets/lab/set@{COMMIT}/plain.h5"
    hub.server.requests.clear()
    pickle.loads(pickle.dumps(dataset))
    assert [request.path for request in hub.server.requests] == [f"{RESOLVE}plain.h5"]


def test_a_signed_url_that_expires_is_resolved_again_once(datasets, hub):
    dataset = rf.open("hf://datasets/lab/set/plain.h5")
    hub.signature += 1
    assert_loads_as(dataset, datasets / "plain.h5")
    assert list(hub.resolves().values()) == [2]
    hub.storage.respond = lambda request: Reply(403)
    with pytest.raises(rf.DeniedError, match=r"HTTP 403") as refusal:
        dataset.episode(0)
    assert "signature" not in str(refusal.value)


@pytest.mark.parametrize("place", ["variable", "file", "option"])
def test_the_token_goes_to_the_hub_alone(tmp_path, monkeypatch, hub, place):
    hub.token, url = "hf_secret", "hf://datasets/lab/set/set.lance"
    with pytest.raises(rf.DeniedError, match=r"401, Access is restricted.*HF_TOKEN"):
        rf.open(url)
    if place == "variable":
        monkeypatch.setenv("HF_TOKEN", hub.token)
    elif place == "file":
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        (tmp_path / "token").write_text(f"{hub.token}\n")
    rf.open(url, storage_options={"token": hub.token if place == "option" else None})
    assert hub.storage.requests
    assert not any("Authorization" in request.headers for request in hub.storage.requests)


def test_a_rate_limit_is_waited_out(hub):
    times = []

    def respond(request):
        times.append(time.monotonic())
        limited = Reply(429, headers={"RateLimit": '"resolvers";r=0;t=1'})
        return limited if len(times) == 1 else hub.respond(request)

    hub.server.respond = respond
    rf.open(f"hf://datasets/lab/set@{COMMIT}/plain.h5")
    assert len(times) == 2
    assert times[1] >= times[0] + 1


def test_the_local_cache_serves_what_it_has(tmp_path, datasets, monkeypatch, hub):
    cache = tmp_path / ".cache/huggingface/hub/datasets--lab--set"
    url, copy = "hf://datasets/lab/set/vidéo+1", cache / "snapshots" / COMMIT / "vidéo+1"
    shutil.copytree(datasets / "vidéo+1", copy)
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text(COMMIT)
    (copy / "pixels/ep_2.mp4").rename(cache / "blob")
    assert_loads_as(rf.open(url), datasets / "vidéo+1")
    assert {request.path for request in hub.storage.requests} == {"/vidéo+1/pixels/ep_2.mp4"}

    (copy / "pixels/ep_2.mp4").symlink_to(cache / "blob")
    hub.server.respond = lambda request: Reply(502)
    assert_loads_as(rf.open(url, storage_options={"max_attempts": 1}), datasets / "vidéo+1")
    hub.server.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert_loads_as(rf.open(url), datasets / "vidéo+1")
    with pytest.raises(rf.StorageError, match="HF_HUB_OFFLINE"):
        rf.open("hf://datasets/lab/other/a.h5")
    assert not hub.server.requests


@pytest.mark.parametrize("rest", ["set/none.h5", "set@none/plain.h5", "none/plain.h5"])
def test_what_is_not_there(hub, rest):
    with pytest.raises(rf.NotFoundError, match=r"^hf://datasets/lab/"):
        rf.open(f"hf://datasets/lab/{rest}")


@pytest.mark.parametrize("name", NAMES)
def test_buckets(datasets, hub, name):
    assert_loads_as(rf.open(f"hf://buckets/lab/set/{name}"), datasets / name)
    assert all("/buckets/lab/set/" in request.path for request in hub.server.requests)


@pytest.mark.parametrize("kind", ["datasets", "buckets"])
def test_a_file_goes_by_what_the_hub_says_and_not_by_the_network_s_tag(datasets, hub, kind):
    dataset, data = rf.open(f"hf://{kind}/lab/set/plain.h5"), (datasets / "plain.h5").read_bytes()
    hub.storage.respond = lambda request: (
        send_range(request, data, '"other"') if hub.send_file(request).status != 403 else Reply(403)
    )
    hub.signature += 1
    assert_same(dataset.episode(1), rf.open(datasets / "plain.h5").episode(1))
    if kind == "buckets":
        hub.signature, hub.hash = 2, "b"
        with pytest.raises(rf.StorageError, match="replaced while in use"):
            dataset.episode(2)


@pytest.mark.parametrize("refresher", ["another program", "the hf command"])
def test_a_saved_token_that_expires(tmp_path, datasets, monkeypatch, hub, refresher):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (tmp_path / "hf").write_text(
        f'#!/bin/sh\necho "$*" >>{tmp_path}/calls\n(sleep 0.2; echo new) >{tmp_path}/token'
    )
    (tmp_path / "hf").chmod(0o755)
    hub.token = "old"
    (tmp_path / "token").write_text("old")
    dataset = rf.open("hf://datasets/lab/set/vidéo+1")
    hub.token = "new"
    with pytest.raises(rf.DeniedError, match="401"):
        dataset.episode(1)
    if refresher == "the hf command":
        (tmp_path / "stored_tokens").write_text("[login]\nhf_token = old\nrefresh_token = r\n")
    else:
        (tmp_path / "token").write_text("new")
    (tmp_path / "calls").touch()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(dataset.episode, range(3)))
    assert_loads_as(dataset, datasets / "vidéo+1")
    assert (tmp_path / "calls").read_text() == "auth token\n" * (refresher == "the hf command")


def test_the_hub_s_other_variables(monkeypatch, hub):
    hub.token, url = "hf_secret", "hf://datasets/lab/set/arrays.npz"
    monkeypatch.setenv("HUGGING_FACE_HUB_TOKEN", " hf_secret\n")
    rf.open(url)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    with pytest.raises(rf.DeniedError):
        rf.open(url)
    rf.open(url, storage_options={"token": hub.token})
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", "1")
    with pytest.raises(rf.StorageError, match="not in the Hub's cache"):
        rf.open(url)


def write_sparse(path):
    """Its second chunk is of zeros, and so is not stored."""
    zarr.create_array(path, data=np.array([1, 2, 0, 0, 5, 6]), chunks=(2,))


def test_a_commit_that_has_gone_has_no_fill_value(tmp_path, hub):
    hub.root = tmp_path
    write_sparse(tmp_path / "a.zarr")
    first, second = (rf.open("hf://datasets/lab/set/a.zarr") for _ in range(2))
    assert first.episode(0)["array"].tolist() == [1, 2, 0, 0, 5, 6]
    hub.server.respond = lambda request: Reply(404, headers={"X-Error-Code": "RevisionNotFound"})
    with pytest.raises(rf.StorageError, match="RevisionNotFound"):
        second.episode(0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cache = tmp_path / "datasets--lab--set"
    write_sparse(cache / "snapshots" / COMMIT / "a.zarr")
    (cache / "snapshots" / COMMIT / "days").mkdir()
    for e in range(3):
        write_episodes(cache / f"snapshots/{COMMIT}/days/episode_{e}.h5", [2], {"x": np.ones(2)})
    return cache


def test_a_partial_snapshot_is_known_by_its_listing(cache):
    snapshot, url = cache / "snapshots" / COMMIT, f"hf://datasets/lab/set@{COMMIT}"
    files = {str(p.relative_to(snapshot)): {} for p in snapshot.rglob("*") if p.is_file()}
    (cache / "trees").mkdir()
    (cache / f"trees/{COMMIT}.json").write_text(json.dumps({"format_version": 1, "files": files}))
    assert rf.open(f"{url}/a.zarr").episode(0)["array"].tolist() == [1, 2, 0, 0, 5, 6]
    assert len(rf.open(f"{url}/days").lengths) == 3
    for name in ("a.zarr/c/2", "days/episode_2.h5"):
        (snapshot / name).unlink()
        with pytest.raises(rf.StorageError, match="has only a part of the dataset"):
            rf.open(f"{url}/{name.split('/')[0]}", layout={"missing_chunks": "fill"}).episode(0)


def test_a_snapshot_with_no_listing_is_not_taken_to_be_whole(cache):
    url = f"hf://datasets/lab/set@{COMMIT}"
    with pytest.raises(rf.NotFoundError, match="chunk 1 is missing from the Hub's cache"):
        rf.open(f"{url}/a.zarr").episode(0)
    (cache / f".no_exist/{COMMIT}/a.zarr/c").mkdir(parents=True)
    (cache / f".no_exist/{COMMIT}/a.zarr/c/1").touch()
    assert rf.open(f"{url}/a.zarr").episode(0)["array"].tolist() == [1, 2, 0, 0, 5, 6]
    with pytest.warns(rf.DatasetWarning, match="no listing to show that they are all"):
        rf.open(f"{url}/days")
