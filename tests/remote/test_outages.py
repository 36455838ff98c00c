"""Waiting out a server that is down, and ending any wait with Ctrl-C."""

import json
import pickle
import signal
import socket
import subprocess
import sys
import warnings
from contextlib import ExitStack

import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine, wait_until
from tests.support.remote import assert_loads_as, open_s3
from tests.support.servers import Reply, files_in, s3_error

pytestmark = one_engine


def end_outage_when_told(server, respond, told):
    """Whatever the timing, the outage lasts until a warning has been given."""

    def show(message, category, *place):
        told.append((category, str(message)))
        server.respond = respond

    warnings.simplefilter("always")
    warnings.showwarning = show


@pytest.mark.parametrize(
    ("reader", "reply"),
    [
        ("loader", Reply(0, fault="reset")),
        ("episode", Reply(503)),
        ("convert", Reply(502)),
        ("pickle", Reply(500)),
    ],
)
def test_an_outage_is_told_and_waited_out(tmp_path, datasets, serve, reader, reply):
    server, told = serve(respond := files_in(datasets)), []
    dataset, want = rf.open(f"{server.url}/plain.h5"), rf.open(datasets / "plain.h5").episode(3)
    pickled = pickle.dumps(dataset)
    server.respond = lambda request: reply
    with warnings.catch_warnings():
        end_outage_when_told(server, respond, told)
        if reader == "loader":
            got = next(iter(rf.Loader(dataset.select([3]), 20, shuffle=False)))
        elif reader == "convert":
            rf.convert(dataset, tmp_path / "a.h5", episodes=[3])
            got = rf.open(tmp_path / "a.h5").episode(0)
        else:
            got = (pickle.loads(pickled) if reader == "pickle" else dataset).episode(3)
    assert_same(got, want)
    ((category, message),) = told
    assert category is rf.OutageWarning
    assert "plain.h5: waiting for the server" in message
    assert "of at most 900" in message


def test_more_failures_than_an_open_would_bear(datasets, serve):
    server = serve(respond := files_in(datasets))
    options = {"max_attempts": 2, "max_outage": 900}
    clips = rf.open(f"{server.url}/plain.h5", storage_options=options).clips(
        keys_to_load=["pixels"]
    )
    faults = iter([Reply(0, fault="reset")] * 5)
    server.respond = lambda request: next(faults, None) or respond(request)
    assert_same(clips[50]["pixels"], rf.open(datasets / "plain.h5").clips()[50]["pixels"])


@pytest.mark.filterwarnings("ignore::reelfeed.OutageWarning")
def test_an_outage_has_its_limit(datasets, serve):
    server = serve(files_in(datasets))
    dataset = rf.open(f"{server.url}/plain.h5", storage_options={"max_outage": 0.1})
    server.respond = lambda request: Reply(500)
    with pytest.raises(rf.StorageError, match=r"given up.*max_outage"):
        list(rf.Loader(dataset))


def test_a_service_of_keys_that_is_out(tmp_path, monkeypatch, datasets, serve):
    (tmp_path / "data").symlink_to(datasets)
    bucket, told = serve(files := files_in(tmp_path)), []

    def give(name):
        keys = {"AccessKeyId": name, "SecretAccessKey": "secret", "Token": name}
        return lambda request: Reply(200, json.dumps(keys).encode())

    service = serve(give("old"))
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", service.url)
    dataset = open_s3(bucket, "plain.h5")
    service.respond = lambda request: Reply(0, fault="reset")
    bucket.respond = lambda request: (
        s3_error(400, "ExpiredToken")
        if "=old/" in request.headers["Authorization"]
        else files(request)
    )
    with warnings.catch_warnings():
        end_outage_when_told(service, give("new"), told)
        assert_same(dataset.episode(3), rf.open(datasets / "plain.h5").episode(3))
    assert "no AWS credentials from the container" in told[0][1]


def test_an_address_that_never_answers_fails():
    """A full queue makes the kernel drop further connections, as a firewall does."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server, ExitStack() as stack:
        for _ in range(4):
            client = stack.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex(server.getsockname())
        with pytest.raises(rf.StorageError, match="the host does not answer"):
            rf.open(f"http://127.0.0.1:{server.getsockname()[1]}/a.h5")


PROGRAM = """
import signal, sys, reelfeed as rf
signal.signal(signal.SIGINT, signal.default_int_handler)
url, options = sys.argv[1], {"storage_options": {"timeout": 80_000}}
dataset = rf.open(url + "/plain.h5", **options)
videos = rf.open(url + "/vidéo+1", **options)
print(flush=True)
input()
"""


@pytest.mark.parametrize(
    "call",
    [
        "rf.open(url + '/set.lance', **options)",
        "rf.open(url, layout={'files': '*.h5'}, **options)",
        "dataset.episode(3)",
        "dataset.clips(keys_to_cache=['pixels'])",
        "dataset.compute_stats(['pixels'])",
        "rf.convert(dataset, 'copy.h5')",
        "rf.convert(videos, 'copy', 'video')",
        "next(iter(rf.Loader(dataset)))",
        "next(iter(rf.Loader(videos, threads=0)))",
        "rf.Loader(dataset).state_dict()",
    ],
)
def test_ctrl_c_ends_every_wait(tmp_path, datasets, serve, call):
    server, stalled = serve(respond := files_in(datasets)), []

    def stall(request):
        if request.path == "/":
            return respond(request)
        stalled.append(request)
        return Reply(0, fault="stall")

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", PROGRAM + call, server.url]
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            process.stdout.readline()
            server.respond = stall
            process.stdin.write(b"\n")
            process.stdin.flush()
            wait_until(lambda: stalled)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[1].endswith(b"KeyboardInterrupt\n")
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


def test_ctrl_c_ends_the_command(tmp_path, serve):
    server = serve(lambda request: Reply(0, fault="stall"))
    command = ["reelfeed", "convert", f"{server.url}/a.h5", "b.h5", "--storage=timeout=80000"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: server.requests)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[1].endswith(b"stopped\n")
        finally:
            process.kill()


@pytest.mark.parametrize("place", ["file/cache", "cache"])
def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, datasets, serve, place):
    (tmp_path / "file").touch()
    (tmp_path / "cache/reelfeed-v1.table").mkdir(parents=True)
    with pytest.warns(rf.DatasetWarning, match="read without the disk cache"):
        dataset = rf.open(f"{serve(files_in(datasets)).url}/plain.h5", cache_dir=tmp_path / place)
    assert_loads_as(dataset, datasets / "plain.h5")


def test_a_dead_3fs_daemon_is_an_error(mount, datasets, monkeypatch):
    """In a process of its own, which is left with the requests that never came back."""
    program = f"""
import ctypes, shutil, numpy as np, pytest, reelfeed as rf
is_dead = ctypes.c_long.in_dll(ctypes.CDLL({mount.library._name!r}), "fake_3fs_is_dead")
dataset = rf.open(shutil.copy({str(datasets / "plain.h5")!r}, "a.h5"))
pages, page = rf.PageFile("pages", 100, 10, 1, 0.5), np.ones(10, "u1")
is_dead.value = 1
with pytest.raises(rf.StorageError, match="3FS daemon does not answer"):
    list(rf.Loader(dataset, 8))
with pytest.raises(rf.StorageError, match="3FS daemon does not answer"):
    pages.batch_read([0], [page])
is_dead.value = 0
assert (pages.batch_read([0], [page]), page.any()) == ([10], False)
assert len(list(rf.Loader(dataset, 8))) == 10
"""
    monkeypatch.setenv("REELFEED_3FS_TIMEOUT", "0.5")
    subprocess.run([sys.executable, "-c", program], cwd=mount.path, check=True, timeout=240)
