"""Every kind of URL leads to a mock on loopback."""

import json
import os
import subprocess
from pathlib import Path

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.gcs import bucket_in
from tests.support.hub import Hub
from tests.support.rlds import write_robot
from tests.support.servers import files_in


def serve_pusht(request):
    """Returns the folder that is the bucket "data" on S3 and on Google Cloud Storage."""
    root = Path("served").absolute()
    root.mkdir()
    for name in ("pusht.h5", "pusht.lance"):
        small = ["--episodes=2", "--length=20", "--size=32"]
        subprocess.run(["reelfeed", "synth", root / name, *small], check=True)
    bucket = request.getfixturevalue("serve")(bucket_in(root))
    for name in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST"):
        request.getfixturevalue("monkeypatch").setenv(name, bucket.url)
    return root


def prepare(request):
    serve, monkeypatch = map(request.getfixturevalue, ("serve", "monkeypatch"))
    root = serve_pusht(request)
    write_robot(root / "bridge/1.0.0")
    monkeypatch.setenv("HF_ENDPOINT", Hub(root, serve).server.url)
    monkeypatch.setenv("DATA_SERVER", serve(files_in(root)).url)

    # A stand-in for AWS's command, which notes how it was called.
    keys = json.dumps({"Version": 1, "AccessKeyId": "key", "SecretAccessKey": "secret"})
    aws = Path("bin/aws").absolute()
    aws.parent.mkdir()
    aws.write_text(f"#!/bin/sh\necho \"$@\" > aws-arguments\necho '{keys}'\n")
    aws.chmod(0o755)
    monkeypatch.setenv("PATH", str(aws.parent), prepend=os.pathsep)


def check(names):
    for name, path in [("on_s3", "pusht.lance"), ("on_hub", "pusht.h5"), ("on_web", "pusht.h5")]:
        assert_same(names[name].episode(1), rf.open(f"served/{path}").episode(1))
    assert len(names["on_gcs"].lengths) == 5
    assert Path("aws-arguments").read_text().startswith("configure export-credentials")
