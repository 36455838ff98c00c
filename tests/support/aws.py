"""Mocks of a bucket and of the services that give keys."""

import json
import re
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qs

import pytest

from tests.support.remote import open_s3
from tests.support.servers import Reply, files_in

IMDS_ROLES = "/latest/meta-data/iam/security-credentials/"


def keys(name, seconds=3600):
    expires = datetime.now(timezone(timedelta(hours=-5))) + timedelta(seconds=seconds)
    own = {"AccessKeyId": name, "SecretAccessKey": "secret", "Token": f"{name}-token"}
    return own | {"Expiration": expires.isoformat()}


def services(request):
    if request.path == "/":
        form = parse_qs(request.body.decode())
        assert form["Action"] == ["AssumeRoleWithWebIdentity"]
        assert (form["RoleArn"], form["WebIdentityToken"]) == (["arn:role/a b"], ["jwt+/="])
        own = keys("identity") | {"SessionToken": "identity-token"}
        return Reply(200, f"<R>{''.join(f'<{k}>{v}</{k}>' for k, v in own.items())}</R>".encode())
    if request.path == "/container":
        assert request.headers["Authorization"] == "jwt+/="
        return Reply(200, json.dumps(keys("container")).encode())
    if request.path == "/latest/api/token":
        assert request.method == "PUT"
        assert request.headers["X-aws-ec2-metadata-token-ttl-seconds"]
        return Reply(200, b"session")
    assert request.headers["X-aws-ec2-metadata-token"] == "session"
    replies = {IMDS_ROLES: "role", f"{IMDS_ROLES}role": json.dumps(keys("instance"))}
    return Reply(200, replies[request.path].encode())


@pytest.fixture
def bucket(tmp_path, datasets, serve):
    (tmp_path / "data").symlink_to(datasets)
    (tmp_path / ".aws").mkdir()
    return serve(files_in(tmp_path))


def last_signer(bucket):
    headers = bucket.requests[-1].headers
    found = re.search(r"Credential=(\w+)/\d+/([\w-]+)/", headers.get("Authorization", ""))
    return found and (found[1], headers.get("x-amz-security-token"), found[2])


def signer(bucket, **options):
    open_s3(bucket, "arrays.npz", **options)
    return last_signer(bucket)
