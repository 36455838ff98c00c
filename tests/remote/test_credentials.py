"""Which keys sign a request. The credential services are mocks on loopback."""

import json

import pytest

import reelfeed as rf
from tests.support.aws import keys, last_signer, services, signer
from tests.support.checks import one_engine, wait_until
from tests.support.remote import open_s3
from tests.support.servers import Reply, s3_error

pytestmark = one_engine


def test_the_order_of_the_sources(tmp_path, monkeypatch, bucket, serve):
    mock, region = serve(services), "us-east-1"
    (tmp_path / "jwt").write_text("jwt+/=\n")
    (tmp_path / "keys").write_text(json.dumps(keys("process")))
    assert signer(bucket) is None

    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", mock.url)
    assert signer(bucket) is None
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    assert signer(bucket) == ("instance", "instance-token", region)
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{mock.url}/container")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(tmp_path / "jwt"))
    assert signer(bucket) == ("container", "container-token", region)
    (tmp_path / ".aws/config").write_text(f"[default]\ncredential_process=cat '{tmp_path}/keys'")
    assert signer(bucket) == ("process", "process-token", region)
    (tmp_path / ".aws/credentials").write_text(
        "[other]\naws_access_key_id = other\naws_secret_access_key = s\n# a comment\n"
        f"[default]\r\naws_access_key_id=file\naws_secret_access_key=s\n"
        f"aws_session_token={'t' * 999}"
    )
    assert signer(bucket) == ("file", "t" * 999, region)
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", mock.url)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:role/a b")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "jwt"))
    assert signer(bucket) == ("identity", "identity-token", region)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "environment")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s")
    assert signer(bucket) == ("environment", None, region)
    assert signer(bucket, profile="other") == ("other", None, region)
    assert signer(bucket, key="option", secret="s", token="t") == ("option", "t", region)


def test_a_profile_gives_the_region_and_the_endpoint(tmp_path, monkeypatch, bucket):
    (tmp_path / "config").write_text(
        "[profile lab]\naws_access_key_id = lab\naws_secret_access_key = s\n"
        f"dynamodb =\n  region = wrong\nregion = ap-south-1\nendpoint_url = {bucket.url}\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    # Should the endpoint be missed, the request must still stay on this machine.
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("https_proxy", bucket.url)
    rf.open("s3://data/arrays.npz")
    assert last_signer(bucket) == ("lab", None, "ap-south-1")
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    assert signer(bucket)[2] == "eu-north-1"


def test_keys_are_renewed_before_they_expire(monkeypatch, bucket, serve):
    mock = serve(lambda request: Reply(200, json.dumps(keys(f"n{len(mock.requests)}", 4)).encode()))
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", mock.url)
    clips = open_s3(bucket, "plain.h5").clips()
    assert "Credential=n1/" in bucket.requests[0].headers["Authorization"]
    # The bucket refuses no key, so only the time that is left can lead to new ones.
    wait_until(lambda: clips[0] and last_signer(bucket)[0] != "n1")


@pytest.mark.parametrize(
    ("lines", "kind"),
    [("sso_session = a", "SSO"), ("role_arn = a\nsource_profile = b", "assume-role")],
)
def test_profiles_that_are_refused(tmp_path, bucket, lines, kind):
    (tmp_path / ".aws/config").write_text(f"[profile lab]\n{lines}")
    line = "credential_process = aws configure export-credentials --profile lab --format process"
    with pytest.raises(rf.UnsupportedError, match=f"'lab' uses {kind}.*{line}"):
        signer(bucket, profile="lab")
    assert not bucket.requests


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo top-secret; exit 3", "status 3"), ("echo top-secret", "not JSON"), ("echo {}", "both")],
)
def test_a_failing_process_is_not_quoted(tmp_path, bucket, command, message):
    (tmp_path / ".aws/config").write_text(f"[default]\ncredential_process = {command}")
    with pytest.raises(rf.DeniedError, match=f"credential_process.*{message}") as refusal:
        signer(bucket)
    assert "top-secret" not in str(refusal.value)


def test_other_failures_name_their_source(tmp_path, monkeypatch, bucket, serve):
    with pytest.raises(rf.DeniedError, match="no AWS profile 'lab'"):
        signer(bucket, profile="lab")
    (tmp_path / "jwt").write_text("jwt")
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", serve(lambda r: s3_error(400, "Expired")).url)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "jwt"))
    with pytest.raises(rf.DeniedError, match="from the web identity: HTTP 400 Expired"):
        signer(bucket)


def test_no_key_follows_a_redirect_to_another_host(bucket, serve):
    front = serve(lambda request: Reply(307, headers={"Location": bucket.url + request.target}))
    open_s3(front, "arrays.npz", key="id", secret="s", token="t")
    assert last_signer(front) == ("id", "t", "us-east-1")
    sent = {name.lower() for request in bucket.requests for name in request.headers}
    assert "range" in sent
    assert not {"authorization", "x-amz-security-token"} & sent
