"""Against a mock of the Hugging Face Hub, and of the host that it redirects to."""

import json
import pickle
import shutil
import time
from collections import Counter
from urllib.parse import parse_qs, quote, urlsplit

import pytest

import reelfeed as rf
from remote_support import NAMES, assert_loads_as
from servers import Reply, files_in
from support import one_engine

pytestmark = one_engine
COMMIT = "c0ffee" + "0" * 34
API, RESOLVE = "/api/datasets/lab/set/", f"/datasets/lab/set/resolve/{COMMIT}/"


class Hub:
    def __init__(self, root, serve):
        self.root, self.signature, self.token = root, 0, None
        self.server, self.storage = serve(self.respond), serve(self.send_file)

    def send_file(self, request):
        is_valid = request.target.endswith(f"?signature={self.signature}")
        return files_in(self.root)(request) if is_valid else Reply(403)

    def list(self, request, folder):
        query = parse_qs(urlsplit(request.target).query)
        paths = sorted(folder.rglob("*") if query["recursive"] == ["true"] else folder.iterdir())
        at = int(query.get("cursor", [0])[0])
        page = [
            {"path": str(p.relative_to(self.root)), "size": p.stat().st_size * p.is_file()}
            for p in paths[at : at + 3]
        ]
        link = f"{self.server.url}{request.target.split('&')[0]}&cursor={at + 3}"
        headers = {"Link": f'<{link}>; rel="next"'} if paths[at + 3 :] else {}
        return Reply(200, json.dumps(page).encode(), headers)

    def respond(self, request):
        path = request.path
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return Reply(401, headers={"X-Error-Message": "Access is restricted"})
        if path in (f"{API}revision/main", f"{API}revision/refs/pr/7"):
            return Reply(200, json.dumps({"sha": COMMIT}).encode())
        if (folder := self.root / path.removeprefix(f"{API}tree/{COMMIT}/")).is_dir():
            return self.list(request, folder)
        if not path.startswith(RESOLVE) or not (self.root / path[len(RESOLVE) :]).is_file():
            return Reply(404, headers={"X-Error-Message": "Not found"})
        assert (request.method, request.headers["Range"]) == ("HEAD", None)
        location = f"{self.storage.url}/{quote(path[len(RESOLVE) :])}?signature={self.signature}"
        return Reply(302, headers={"Location": location})

    def resolves(self):
        return Counter(r.path for r in self.server.requests if r.path.startswith(RESOLVE))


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
