import json
import multiprocessing
import pickle
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine, wait_until
from tests.support.remote import KEYS, NAMES, assert_loads_as, open_s3
from tests.support.servers import Reply, s3_error

every_format = pytest.mark.parametrize("name", NAMES)


@every_format
def test_batches_equal_the_local_ones(datasets, proxy, make_loader, name):
    assert_loads_as(open_s3(proxy, name, **KEYS), datasets / name, make_loader)
    assert len({request.port for request in proxy.requests}) < len(proxy.requests)


@one_engine
@every_format
def test_faults_of_every_kind_and_a_token_that_expires(tmp_path, datasets, minio, proxy, name):
    old, new, forward = minio.temporary_keys(), minio.temporary_keys(), proxy.respond
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[default]\ncredential_process = cat {tmp_path}/keys")
    (tmp_path / "keys").write_text(json.dumps(old))
    faults, dice = ["503", "500", "reset", "stall", "short", "stall midway"], random.Random(0)
    expired, refused = False, []

    def respond(request):
        fault = dice.choice(faults) if dice.random() < 0.05 * len(faults) else ""
        if expired and request.headers["x-amz-security-token"] == old["SessionToken"]:
            refused.append(request)
            return s3_error(400, "ExpiredToken")
        if fault.isdigit():
            return s3_error(int(fault), "SlowDown" if fault == "503" else "InternalError")
        reply = forward(request)
        reply.fault = fault
        return reply

    proxy.respond = respond
    remote = open_s3(proxy, name, max_attempts=30, timeout=0.5, hedge=True)
    local = rf.open(datasets / name)
    ours, theirs = (rf.Loader(d.clips(2, 3), 4, prefetch=1, threads=0) for d in (remote, local))
    for i, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        assert_same(got, want)
        if i == 0:
            (tmp_path / "keys").write_text(json.dumps(new))
            expired = True
    assert refused or name in ("arrays.npz", "vidéo+1")  # which are read whole at first


@one_engine
class TestRequests:
    def test_virtual_hosts(self, datasets, proxy):
        endpoint = f"http://localhost:{proxy.server_port}"  # libcurl keeps *.localhost on loopback
        options = {"endpoint_url": endpoint, "addressing_style": "virtual", **KEYS}
        assert_loads_as(open_s3(proxy, "vidéo+1", **options), datasets / "vidéo+1")
        assert proxy.requests[0].headers["Host"].startswith("data.localhost")

    def test_a_listing_of_several_pages(self, datasets, minio, proxy):
        client, video = minio.client(), (datasets / "videos/a b.mp4").read_bytes()

        def put(i):
            key = f"many/{i:04} é&.{'mp4' if i % 501 == 0 else 'txt'}"
            client.put_object(Bucket="data", Key=key, Body=video if key.endswith("mp4") else b"")

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(put, range(1003)))
        assert list(open_s3(proxy, "many/", **KEYS).lengths) == [12] * 3
        assert any("continuation-token" in request.target for request in proxy.requests)

    def test_anonymous_access(self, datasets, minio, proxy, monkeypatch):
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
        rule["Resource"] = "arn:aws:s3:::data/blosc.h5"
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        minio.client().put_bucket_policy(Bucket="data", Policy=policy)
        with pytest.raises(PermissionError, match=r"403, AccessDenied.*without credentials"):
            open_s3(proxy, "plain.h5")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "unused")
        assert_loads_as(open_s3(proxy, "blosc.h5", anonymous=True), datasets / "blosc.h5")
        assert not any("Authorization" in request.headers for request in proxy.requests)

    @pytest.mark.parametrize(
        "reply",
        [
            Reply(301, headers={"x-amz-bucket-region": "eu-west-3"}),
            s3_error(400, "AuthorizationHeaderMalformed", "<Region>eu-west-3</Region>"),
        ],
    )
    def test_a_wrong_region_is_followed(self, datasets, proxy, reply):
        def is_right(request):
            return "/eu-west-3/s3/" in request.headers["Authorization"]

        forward = proxy.respond
        proxy.respond = lambda request: forward(request) if is_right(request) else reply
        assert_loads_as(open_s3(proxy, "set.lance", **KEYS), datasets / "set.lance")
        assert sum(not is_right(request) for request in proxy.requests) == 1

    def test_what_is_final_fails_at_once(self, proxy):
        with pytest.raises(FileNotFoundError, match=r"^s3://data/none\.h5: No such file"):
            open_s3(proxy, "none.h5", **KEYS)
        with pytest.raises(rf.DeniedError, match="403, SignatureDoesNotMatch") as refusal:
            open_s3(proxy, "plain.h5", **KEYS | {"secret_access_key": "a-wrong-secret"})
        assert "a-wrong-secret" not in str(refusal.value)
        assert len(proxy.requests) == 6  # each as a file and a folder; one as LeRobot and RLDS

    def test_a_token_is_renewed_only_once(self, proxy):
        clips = open_s3(proxy, "plain.h5", **KEYS).clips(keys_to_load=["pixels"])
        clips[0]
        proxy.requests.clear()
        message = f"<Message>{KEYS['access_key_id']} is too old</Message>"
        proxy.respond = lambda request: s3_error(400, "ExpiredToken", message)
        with pytest.raises(rf.DeniedError, match=r"row 1: HTTP 400, ExpiredToken$"):
            clips[1]
        assert len(proxy.requests) == 2

    def test_retries_have_a_limit(self, proxy):
        proxy.respond = lambda request: s3_error(500, "InternalError", "<RequestId>7</RequestId>")
        with pytest.raises(rf.StorageError, match=r"\(request 7\); given up after 3 attempts"):
            open_s3(proxy, "plain.h5", **KEYS, max_attempts=3)
        assert len(proxy.requests) == 3

    def test_a_replaced_object_is_never_mixed_in(self, datasets, minio, proxy):
        data = (datasets / "plain.h5").read_bytes()
        minio.client().put_object(Bucket="data", Key="changing.h5", Body=data)
        dataset = open_s3(proxy, "changing.h5", **KEYS)
        minio.client().put_object(Bucket="data", Key="changing.h5", Body=data[:-1] + b"x")
        with pytest.raises(rf.StorageError, match="replaced while in use"):
            dataset.episode(2)

    def test_small_columns_are_fetched_once_and_near_frames_together(self, proxy):
        dataset = open_s3(proxy, "set.lance", **KEYS)
        with rf.Loader(dataset.clips(keys_to_load=["action"]), prefetch=1, threads=0) as loader:
            assert sum(1 for _ in loader) == 80
            assert loader.stats()["requests"] < 5
        proxy.requests.clear()
        dataset.episode(1, ["pixels"])
        assert len(proxy.requests) < 6


def first_action(clips, results=None):
    action = clips[0]["action"]
    return results.put(action) if results else action


@one_engine
def test_secrets_go_to_workers_but_into_no_pickle(datasets, proxy, monkeypatch):
    clips = open_s3(proxy, "plain.h5", **KEYS).clips()
    want, saved = first_action(clips), pickle.dumps(clips)
    assert not any(secret.encode() in saved for secret in KEYS.values())
    for method in ("fork", "spawn"):
        context = multiprocessing.get_context(method)
        results = context.Queue()
        context.Process(target=first_action, args=(clips, results), daemon=True).start()
        assert_same(results.get(timeout=60), want)
    for name, value in KEYS.items():
        monkeypatch.setenv(f"AWS_{name.upper()}", value)
    assert_same(first_action(pickle.loads(saved)), want)


@one_engine
def test_closing_does_not_wait_for_a_silent_server(proxy):
    clips = open_s3(proxy, "plain.h5", **KEYS, timeout=80_000).clips()
    proxy.requests.clear()
    proxy.respond = lambda request: Reply(0, fault="stall")
    with rf.Loader(clips, 8) as loader:
        iter(loader)
        wait_until(lambda: proxy.requests)
    with pytest.raises(rf.StateError):
        loader.stats()


@one_engine
def test_the_commands(tmp_path, datasets, proxy, monkeypatch):
    def run(*arguments):
        return subprocess.run(["reelfeed", *arguments], check=True, capture_output=True).stdout

    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    entries = [
        {"source": "s3", "path": f"s3://data/{name}", **{f"aws_{k}": v for k, v in KEYS.items()}}
        for name in ("plain.h5", "folder")
    ]
    (tmp_path / "b.yaml").write_text(json.dumps({"benchmark": {"steps": 1}, "datasets": entries}))
    results = json.loads(run("bench", "--json", "--config", tmp_path / "b.yaml"))["results"]
    sizes = [f.stat().st_size for f in (datasets / "folder").rglob("*") if f.is_file()]
    want = [(datasets / "plain.h5").stat().st_size, sum(sizes)]
    assert [result["storage_bytes"] for result in results] == want
    assert "/us-east-2/" in proxy.requests[0].headers["Authorization"]

    storage = [f"--storage={name}={value}" for name, value in KEYS.items()]
    assert b"lance_video" in run("inspect", "s3://data/lance video", *storage)
    run("convert", "s3://data/lance video", tmp_path / "copy", "--format=video", *storage)
    got, want = (rf.open(path).episode(3) for path in (tmp_path / "copy", datasets / "lance video"))
    assert np.array_equal(got["pixels"], want["pixels"])


@one_engine
@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("s3://", {}, "s3://BUCKET/KEY"),
        ("s3://b/k", {"regoin": "x"}, "no storage option 'regoin' .did you mean 'region'"),
        ("s3://b/k", {"region": "x.example/"}, "not the name of a region"),
        ("s3://b/k", {"endpoint_url": "127.0.0.1"}, "must begin with http"),
        ("s3://b/k", {"connections": 0}, "from 1 to 4096"),
        ("hf://models/a/b", {}, "hf://datasets/OWNER/NAME"),
    ],
)
def test_wrong_urls_and_options(serve, url, options, message):
    server = serve(lambda request: Reply(500))
    with pytest.raises(rf.ArgumentError, match=message):
        rf.open(url, storage_options={"endpoint_url": server.url} | options)
