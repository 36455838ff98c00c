"""Signatures, addresses and settings, each beside what botocore makes of the same."""

import json
import os
import re
import subprocess
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import botocore.session
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials

import reelfeed as rf
from tests.support.aws import IMDS_ROLES, keys, last_signer, services, signer
from tests.support.checks import one_engine
from tests.support.remote import open_s3
from tests.support.servers import Reply, files_in, make_certificate, s3_error, system_only

pytestmark = one_engine
SECRET, TOKEN = "wJalr/K7MD+ENG" * 6, "Fwo/Ab+c=="


@pytest.mark.system_libraries
def test_there_is_one_libcurl_and_it_is_the_one_asked_for():
    loaded = set(re.findall(r"/\S*/libcurl\.so\S*", Path("/proc/self/maps").read_text()))
    assert len(loaded) == 1
    assert os.environ.get("REELFEED_TEST_CURL", *loaded) in loaded


def assert_signed_as_botocore(request):
    fields = dict(
        field.split("=") for field in request.headers["Authorization"].split(" ", 1)[1].split(", ")
    )
    key, _, region, _, _ = fields["Credential"].split("/")
    names = {"host"} | {name.lower() for name in request.headers if name.startswith("x-amz-")}
    assert fields["SignedHeaders"] == ";".join(sorted(names))
    own = AWSRequest(
        request.method,
        f"http://{request.headers['Host']}{request.target}",
        {name: request.headers[name] for name in names},
    )
    own.context["timestamp"] = request.headers["x-amz-date"]
    auth = S3SigV4Auth(Credentials(key, SECRET, TOKEN), "s3", region)
    text = auth.string_to_sign(own, auth.canonical_request(own))
    assert fields["Signature"] == auth.signature(text, own)


@pytest.mark.parametrize("key", ["a b+c/é&=~*'(%2B).h5", "a//b/./c.h5", ""])
@pytest.mark.parametrize("style", ["path", "virtual"])
@pytest.mark.parametrize("options", [{}, {"token": TOKEN, "requester_pays": True}])
def test_signatures(serve, key, style, options):
    def respond(request):
        more = (
            "<IsTruncated>true</IsTruncated><NextContinuationToken>1u+e/Z=</NextContinuationToken>"
        )
        rest = "" if "continuation" in request.target else more
        page = f"<ListBucketResult>{rest}</ListBucketResult>"
        return Reply(200, page.encode()) if "list-type" in request.target else Reply(404)

    server = serve(respond)
    endpoint = f"http://localhost:{server.server_port}"
    options = options | {"endpoint_url": endpoint, "addressing_style": style}
    with pytest.raises(rf.NotFoundError):
        open_s3(server, key, key="id", secret=SECRET, **options)
    assert "continuation-token=1u%2Be%2FZ%3D" in server.requests[-1].target
    for request in server.requests:
        assert_signed_as_botocore(request)
        assert request.headers["x-amz-request-payer"] == (
            "requester" if "token" in options else None
        )


def test_a_region_that_is_not_named_in_the_refusal(bucket):
    files = bucket.respond

    def respond(request):
        assert_signed_as_botocore(request)
        if "/ap-east-1/" in request.headers["Authorization"]:
            return files(request)
        if (request.method, request.target) == ("HEAD", "/data"):
            return Reply(400, headers={"x-amz-bucket-region": "ap-east-1"})
        return s3_error(400, "IllegalLocationConstraintException")

    bucket.respond = respond
    assert signer(bucket, key="id", secret=SECRET) == ("id", None, "ap-east-1")


@pytest.mark.parametrize(
    ("region", "variables"),
    [
        *product(
            ["eu-west-1", "us-gov-west-1"], [[], ["FIPS"], ["DUALSTACK"], ["FIPS", "DUALSTACK"]]
        ),
        *product(["cn-north-1", "eusc-de-east-1", "us-isob-east-1"], [[], ["DUALSTACK"]]),
    ],
)
@pytest.mark.parametrize("service", ["s3", "sts"])
def test_the_hosts_of_aws(tmp_path, monkeypatch, serve, region, variables, service):
    """A proxy on this machine sees which host is asked for, and refuses."""
    proxy = serve(lambda request: Reply(403))
    monkeypatch.setenv("https_proxy", proxy.url)
    monkeypatch.setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")
    for name in variables:
        monkeypatch.setenv(f"AWS_USE_{name}_ENDPOINT", "true")
    config = Config(s3={"addressing_style": "virtual"}, signature_version="v4")
    own = {"aws_access_key_id": "id", "aws_secret_access_key": SECRET, "config": config}
    client = botocore.session.Session().create_client(service, region, **own)
    call = (
        ["get_object", {"Bucket": "data", "Key": "a"}]
        if service == "s3"
        else ["get_caller_identity"]
    )
    want = urlsplit(client.generate_presigned_url(*call)).hostname
    if service == "sts":
        (tmp_path / "jwt").write_text("jwt")
        monkeypatch.setenv("AWS_ROLE_ARN", "arn")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "jwt"))
    with pytest.raises(rf.Error):
        rf.open("s3://data/a", storage_options={"region": region, "max_attempts": 1})
    assert proxy.requests[0].target == f"{want}:443"


def test_a_profile_s_services_and_quoted_name(tmp_path, monkeypatch, bucket, serve):
    sts = serve(services)
    (tmp_path / "jwt").write_text("jwt+/=")
    (tmp_path / ".aws/config").write_text(
        f"[services own]\nsts =\n  endpoint_url = {sts.url}\ns3 =\n  endpoint_url = {bucket.url}\n"
        f'[profile "a b"]\nservices = own\nendpoint_url = {sts.url}\nrole_arn = arn:role/a b\n'
        f"web_identity_token_file = {tmp_path}/jwt\n[profile lost]\nservices = other\n"
    )
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("https_proxy", sts.url)  # should an endpoint be missed
    client = botocore.session.Session(profile="a b").create_client("s3", "us-east-1")
    assert client.meta.endpoint_url == bucket.url
    rf.open("s3://data/arrays.npz", storage_options={"profile": "a b"})
    assert last_signer(bucket)[0] == "identity"
    with pytest.raises(rf.ArgumentError, match="services 'other'"):
        signer(bucket, profile="lost")


def test_keys_beside_an_sso_session_are_used_and_a_login_is_named(tmp_path, bucket):
    (tmp_path / ".aws/config").write_text(
        "[default]\nsso_session = a\naws_access_key_id = own\naws_secret_access_key = s\n"
        "[profile login]\nlogin_session = arn\n"
    )
    assert signer(bucket)[0] == "own"
    with pytest.raises(rf.UnsupportedError, match=r"uses aws login.*credential_process"):
        signer(bucket, profile="login")


@pytest.mark.parametrize("code", ["Throttling", "IDPCommunicationError", "InvalidIdentityToken"])
def test_what_sts_gives_as_400_is_tried_again(tmp_path, monkeypatch, bucket, serve, code):
    faults = iter([s3_error(400, code)] * 2)
    (tmp_path / "jwt").write_text("jwt+/=")
    monkeypatch.setenv(
        "AWS_ENDPOINT_URL_STS", serve(lambda r: next(faults, None) or services(r)).url
    )
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:role/a b")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "jwt"))
    assert signer(bucket)[0] == "identity"


def use_instance(monkeypatch, server):
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")


@pytest.mark.parametrize("to_token", [Reply(403), Reply(405), Reply(0, fault="stall")])
def test_an_instance_that_gives_no_token(monkeypatch, bucket, serve, to_token):
    replies = {IMDS_ROLES: "role", f"{IMDS_ROLES}role": json.dumps(keys("instance"))}
    instance = serve(
        lambda r: to_token if r.method == "PUT" else Reply(200, replies[r.path].encode())
    )
    use_instance(monkeypatch, instance)
    assert signer(bucket)[0] == "instance"
    monkeypatch.setenv("AWS_EC2_METADATA_V1_DISABLED", "true")
    assert signer(bucket) is None


def test_an_instance_that_is_slow_once(monkeypatch, bucket, serve):
    stalls, files = iter([Reply(0, fault="stall")] * 2), bucket.respond
    use_instance(monkeypatch, serve(lambda request: next(stalls, None) or services(request)))
    bucket.respond = lambda r: files(r) if "Authorization" in r.headers else Reply(403)
    assert signer(bucket)[0] == "instance"


def test_lance_s_names(monkeypatch, bucket):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_ENDPOINT", bucket.url)
    monkeypatch.setenv("https_proxy", bucket.url)  # should the endpoint be missed
    options = {"allow_http": "true", "request_timeout": "90s", "aws_skip_signature": "true"}
    rf.open(
        "s3://data/arrays.npz", storage_options=options | {"virtual_hosted_style_request": False}
    )
    assert bucket.requests[-1].path == "/data/arrays.npz"
    host = f"data.localhost:{bucket.server_port}"
    options |= {"virtual_hosted_style_request": True, "aws_endpoint": f"http://{host}"}
    rf.open("s3://data/data/arrays.npz", storage_options=options)
    assert bucket.requests[-1].headers["Host"] == host
    bucket.respond = lambda request: Reply(0, fault="stall")
    with pytest.raises(rf.StorageError, match=r"nothing for 0\.05 s"):
        signer(bucket, request_timeout="50ms", max_attempts=1)


def test_s3_express_is_refused_by_name():
    with pytest.raises(rf.UnsupportedError, match="S3 Express"):
        rf.open("s3://data--usw2-az1--x-s3/a.h5")


def test_a_bundle_for_aws_is_for_s3_alone(tmp_path, monkeypatch, datasets, serve):
    (tmp_path / "data").symlink_to(datasets)
    pems = [make_certificate(tmp_path / name) for name in ("s3.pem", "web.pem")]
    s3, web = (serve(files_in(tmp_path), pem) for pem in pems)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pems[1]))
    with pytest.raises(rf.StorageError, match="certificate"):
        open_s3(s3, "arrays.npz")
    (tmp_path / "config").write_text(f"[default]\nca_bundle = {pems[0]}")
    for name, value in (("AWS_CONFIG_FILE", tmp_path / "config"), ("AWS_CA_BUNDLE", pems[0])):
        with monkeypatch.context() as own:
            own.setenv(name, str(value))
            assert (
                open_s3(s3, "arrays.npz").columns == rf.open(f"{web.url}/data/arrays.npz").columns
            )


def test_the_certificates_are_found_where_red_hat_keeps_them(tmp_path, datasets, serve):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespaces")
    server = serve(files_in(datasets), make_certificate(tmp_path / "a.pem"))
    script = (
        "cp /etc/ld.so.cache . && mount -t tmpfs none /etc && cp ld.so.cache /etc && "
        "mkdir -p /etc/pki/tls/certs && cp a.pem /etc/pki/tls/certs/ca-bundle.crt && "
        f"reelfeed inspect {server.url}/arrays.npz"
    )
    subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, check=True, env=system_only()
    )
    assert server.requests
