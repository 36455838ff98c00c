"""Fixtures for remote data: datasets of every format, MinIO, and servers in front of it."""

import os
import socket
import subprocess
import time
import urllib.request
import warnings
from dataclasses import dataclass

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.servers import Server, proxy_to

KEYS = {"access_key_id": "reelfeed-user", "secret_access_key": "reelfeed-secret-key"}
OUTSIDE_SETTINGS = (
    *("AWS_", "HF_", "HUGGING", "CURL_", "SSL_", "XDG_CACHE", "REQUESTS_", "TRANSFORMERS_"),
    *("GOOGLE_", "CLOUDSDK_", "GCE_", "REELFEED_GCS_"),
)
NAMES = [
    "plain.h5",
    "blosc.h5",
    "set.lance",
    "lance video",
    "vidéo+1",
    "folder",
    "videos",
    "arrays.npz",
]


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("REELFEED_HEDGE", "false")  # or the requests would depend on the timing
    # A test that names no endpoint must still stay on this machine.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("AWS_ENDPOINT_URL", "HF_ENDPOINT", "STORAGE_EMULATOR_HOST"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Starts servers. The files of AWS and of the Hub are looked for in tmp_path."""
    monkeypatch.setenv("HOME", str(tmp_path))
    servers = []

    def start(*arguments):
        servers.append(Server(*arguments))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    from tests.support.media import moving, write_video  # torch's environment has no PyAV

    root, rng = tmp_path_factory.mktemp("datasets"), np.random.default_rng(0)
    with rf.Writer(root / NAMES[0], checksums=False) as writer:
        for seed in range(4):
            pixels = moving(20, 96, 128, seed) ^ rng.integers(0, 32, (20, 96, 128, 3), np.uint8)
            writer.write_episode({"pixels": pixels, "action": rng.random((20, 2), "f4")}, {"n": 1})
    formats = ["hdf5", "lance", "lance_video", "video", "folder"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rf.LossWarning)
        for name, format in zip(NAMES[1:], formats, strict=False):
            options = {"codec": "blosc", "chunk_rows": 10} if format == "hdf5" else {}
            rf.convert(root / NAMES[0], root / name, format, **options)
    (root / "videos").mkdir()
    for name in ("a b.mp4", "c.mkv"):
        write_video(root / "videos" / name, moving(12))
    np.savez_compressed(root / "arrays.npz", x=rng.random((90, 300)))
    return root


def assert_loads_as(remote, path, make_loader=rf.Loader, epochs=1):
    local = rf.open(path)
    assert (remote.format, remote.columns) == (local.format, local.columns)
    assert_same(remote.episode_data(0), local.episode_data(0))
    with make_loader(remote.clips(2, 3), 8) as ours, rf.Loader(local.clips(2, 3), 8) as theirs:
        for _ in range(epochs):
            for got, want in zip(ours, theirs, strict=True):
                assert_same(got, want)
        return ours.stats()


@dataclass
class Minio:
    url: str

    def client(self, service="s3"):
        import boto3  # torch's environment has none

        keys = {f"aws_{name}": value for name, value in KEYS.items()}
        return boto3.client(service, endpoint_url=self.url, region_name="us-east-1", **keys)

    def temporary_keys(self):
        role = {"RoleArn": "arn:aws:iam::123456789012:role/any", "RoleSessionName": "test"}
        keys = self.client("sts").assume_role(**role)["Credentials"]
        return keys | {"Expiration": keys["Expiration"].isoformat(), "Version": 1}


def wait_until_ready(process, url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        assert process.poll() is None
        try:
            return opener.open(f"{url}/minio/health/cluster")
        except OSError:
            time.sleep(0.1)
    raise TimeoutError("MinIO has not started")


@pytest.fixture(scope="session")
def bare_minio(tmp_path_factory):
    """Has the bucket "data", with no datasets."""
    if not (program := os.environ.get("REELFEED_TEST_MINIO")):
        (pytest.fail if "CI" in os.environ else pytest.skip)("no MinIO: see docs/testing.md")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    home = tmp_path_factory.mktemp("minio")
    settings = {
        "HOME": str(home),
        "MINIO_ROOT_USER": KEYS["access_key_id"],
        "MINIO_ROOT_PASSWORD": KEYS["secret_access_key"],
        "MINIO_DOMAIN": "localhost",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [program, "server", "--quiet", "--address", address, home / "data"]
    with subprocess.Popen(command, env=settings) as process:
        try:
            server = Minio(f"http://{address}")
            wait_until_ready(process, server.url)
            server.client().create_bucket(Bucket="data")
            yield server
        finally:
            process.kill()


@pytest.fixture(scope="session")
def minio(bare_minio, datasets):
    """Has the datasets in the bucket "data"."""
    client = bare_minio.client()
    for path in filter(lambda path: path.is_file(), datasets.rglob("*")):
        key = str(path.relative_to(datasets))
        client.put_object(Bucket="data", Key=key, Body=path.read_bytes())
    return bare_minio


@pytest.fixture
def proxy(minio, serve):
    return serve(proxy_to(minio.url))


def open_s3(server, name, **options):
    return rf.open(f"s3://data/{name}", storage_options={"endpoint_url": server.url} | options)
