"""gs://, against a mock on loopback. MinIO checks the signatures of HMAC keys."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.gcs import bucket_in
from tests.support.remote import KEYS, NAMES, assert_loads_as
from tests.support.servers import Reply

pytestmark = one_engine
TOKEN_PATH = "/computeMetadata/v1/instance/service-accounts/default/token"


def open_gcs(server, name="plain.h5", **options):
    return rf.open(f"gs://data/{name}", storage_options={"endpoint_url": server.url} | options)


def tokens_seen(server):
    return {request.headers.get("Authorization") for request in server.requests}


@pytest.mark.parametrize("name", [NAMES[0], *NAMES[2:5]])
def test_a_public_bucket_reads_as_the_local_files(serve, datasets, name, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-for-google")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    server = serve(bucket_in(datasets))
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url.removeprefix("http://"))
    assert_loads_as(pickle.loads(pickle.dumps(rf.open(f"gs://data/{name}"))), datasets / name)
    assert tokens_seen(server) == {None}


def test_hmac_keys_sign(proxy, datasets):
    assert_loads_as(open_gcs(proxy, "set.lance", **KEYS), datasets / "set.lance")
    with pytest.raises(rf.Error, match="SignatureDoesNotMatch"):
        open_gcs(proxy, **KEYS | {"secret_access_key": "wrong"})


def test_reads_are_tied_to_one_generation(serve, datasets, tmp_path):
    shutil.copy(datasets / "plain.h5", tmp_path)
    ds = open_gcs(serve(bucket_in(tmp_path)))
    ds.episode(0)
    shutil.copystat(datasets / "blosc.h5", tmp_path / "plain.h5")
    with pytest.raises(rf.Error, match="replaced while in use"):
        ds.episode(2)


def test_the_first_source_of_a_token_decides(serve, datasets, monkeypatch):
    def instance(request):
        assert (request.path, request.headers["Metadata-Flavor"]) == (TOKEN_PATH, "Google")
        return Reply(200, json.dumps({"access_token": "instance", "expires_in": 3599}).encode())

    def token_of(**options):
        server = serve(bucket_in(datasets))
        open_gcs(server, **options)
        (header,) = tokens_seen(server)
        return header and header.removeprefix("Bearer ")

    metadata = serve(instance)
    monkeypatch.setenv("GCE_METADATA_HOST", metadata.url.removeprefix("http://"))
    assert (token_of(), metadata.requests) == (None, [])
    monkeypatch.delenv("NO_GCE_CHECK")
    assert token_of() == token_of(token="cloud") == "instance"
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "variable")
    assert token_of() == "variable"
    assert token_of(token_command="echo command") == "command"
    assert token_of(token_command="echo command", token="option") == "option"
    assert token_of(token="anon") is token_of(anonymous=True) is None


def test_a_refused_token_is_asked_for_again(serve, datasets, tmp_path):
    valid, file = ["first"], tmp_path / "token"
    file.write_text("first\n")
    ds = open_gcs(serve(bucket_in(datasets, valid)), token_command=f"cat {file}")
    valid[0] = "second"
    file.write_text("second\n")
    want = rf.open(datasets / "plain.h5").episode(3)["pixels"]
    np.testing.assert_array_equal(ds.episode(3)["pixels"], want)


def test_refusals_say_what_to_do_and_keep_secrets(serve, datasets):
    server = serve(bucket_in(datasets, ["valid"]))
    with pytest.raises(rf.Error, match=r"without credentials: give .* token_command"):
        open_gcs(server)
    with pytest.raises(rf.Error, match="HTTP 401") as refusal:
        open_gcs(server, token="hunter2")
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(rf.Error, match="no Google credentials from the token's command"):
        open_gcs(server, token_command=f"{sys.executable} -c \"print('Please log in')\"")
    with pytest.raises(rf.UnsupportedError, match="give token_command"):
        open_gcs(server, token="key.json")
