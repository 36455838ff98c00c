import base64
import json
import pickle
import socket
import subprocess

import pyarrow as pa
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.lance import write
from tests.support.remote import NAMES, assert_loads_as
from tests.support.servers import Reply, files_in, make_certificate, send_range

pytestmark = one_engine


@pytest.mark.parametrize("name", NAMES)
def test_batches_equal_the_local_ones(datasets, serve, name):
    url = f"{serve(files_in(datasets)).url}/{name}"
    assert_loads_as(rf.open(url), datasets / name)
    sizes = [
        json.loads(subprocess.check_output(["reelfeed", "inspect", "--json", path]))["stored_bytes"]
        for path in (url, datasets / name)
    ]
    assert sizes[0] == sizes[1]


def test_without_an_index_only_folders_fail(datasets, serve):
    url = serve(files_in(datasets, has_index=False)).url
    for name in ("plain.h5", "set.lance", "lance video/lance video.lance"):
        assert_loads_as(rf.open(f"{url}/{name}"), datasets / name)
    with pytest.raises(rf.NotFoundError, match="no index of such a folder"):
        rf.open(f"{url}/folder")


@pytest.mark.parametrize("new_names", [False, True])
def test_the_newest_version_is_found_without_an_index(tmp_path, serve, new_names):
    url = f"{serve(files_in(tmp_path, has_index=False)).url}/a.lance"
    table = write(tmp_path / "a.lance", {"x": pa.array([0])}, enable_v2_manifest_paths=new_names)
    for version in range(2, 14):
        table.insert(pa.table({"x": [version]}))
        for hint in (tmp_path / "a.lance/_versions").glob("*.json"):
            hint.unlink()
        assert rf.open(url).version == version
    assert rf.open(url, version=3).lengths == [3]


def test_a_login_and_a_query_are_sent_but_never_shown(datasets, serve):
    server = serve(files_in(datasets))
    dataset = rf.open(server.url.replace("//", "//me:pass%40word@") + "/plain.h5?sig=top-secret")
    assert dataset.path == f"{server.url}/plain.h5"
    assert server.requests[-1].target == "/plain.h5?sig=top-secret"
    login = server.requests[-1].headers["Authorization"].removeprefix("Basic ")
    assert base64.b64decode(login) == b"me:pass@word"
    server.respond = lambda r: Reply(403, f"<E><Message>{r.target}</Message></E>".encode())
    with pytest.raises(rf.DeniedError, match=r"HTTP 403$"):
        dataset.episode(0)
    assert not any(word in pickle.dumps(dataset) for word in (b"word", b"top-secret"))


def test_tls_is_verified(tmp_path, datasets, serve):
    pem = make_certificate(tmp_path / "server.pem")
    server, trusting = serve(files_in(datasets), pem), {"ca_bundle": pem, "connections": 4}
    url = f"{server.url}/blosc.h5"
    with pytest.raises(rf.StorageError, match="certificate"):
        rf.open(url)
    with pytest.raises(rf.StorageError, match="localhost"):
        rf.open(url.replace("127.0.0.1", "localhost"), storage_options=trusting)
    assert_loads_as(rf.open(url, storage_options=trusting), datasets / "blosc.h5")
    plain = serve(files_in(datasets))
    server.respond = lambda request: Reply(302, headers={"Location": plain.url + request.target})
    with pytest.raises(rf.StorageError, match="away from TLS"):
        rf.open(url, storage_options=trusting)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda reply, data: Reply(200, data), "ignores the Range header"),
        (lambda reply, data: reply.headers.update({"Content-Encoding": "gzip"}), "compressed"),
        (lambda reply, data: reply.headers.update({"ETag": '"2"'}), "replaced while in use"),
        (lambda reply, data: reply.headers.pop("Content-Range") and None, "another range"),
        (lambda reply, data: setattr(reply, "body", reply.body[:-1]), r"has \d+ of \d+ bytes"),
        (lambda reply, data: Reply(302, headers={"Location": "/again"}), "without end"),
    ],
)
def test_a_server_that_misbehaves_gives_an_error(datasets, serve, change, message):
    data = (datasets / "plain.h5").read_bytes()
    server = serve(lambda request: send_range(request, data))
    dataset = rf.open(f"{server.url}/a.h5", storage_options={"max_attempts": 2})
    server.respond = lambda request: change(reply := send_range(request, data), data) or reply
    with pytest.raises(rf.Error, match=message):
        dataset.episode(3)


def test_a_server_that_stalls_gives_an_error(serve):
    server = serve(lambda request: Reply(200, fault="stall"))
    with pytest.raises(rf.StorageError, match=r"sent nothing for 0\.2 s"):
        rf.open(f"{server.url}/a.h5", storage_options={"max_attempts": 2, "timeout": 0.2})


def test_a_straggler_gets_a_second_request(datasets, serve):
    """Only the batch that is waited for is under way, so it is that one whose request stalls."""
    server = serve(respond := files_in(datasets))
    options = {"max_attempts": 1, "timeout": 80_000, "hedge": True}
    clips = rf.open(f"{server.url}/plain.h5", storage_options=options).clips(2, 3)
    ranges = {request.headers["Range"] for request in server.requests}
    stalls = iter([Reply(0, fault="stall")])
    server.respond = lambda request: (
        (request.headers["Range"] not in ranges and next(stalls, None)) or respond(request)
    )
    with rf.Loader(clips, 8, prefetch=1, shuffle=False) as loader:
        assert_same(next(iter(loader)), rf.open(datasets / "plain.h5").clips(2, 3).read(range(8)))
        assert (next(stalls, None), loader.stats()["retries"] >= 1) == (None, True)


def test_nothing_listens():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(rf.StorageError, match="onnect"):
            rf.open(f"http://127.0.0.1:{closed.getsockname()[1]}/a.h5")
