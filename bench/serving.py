"""A stand-in for S3 on loopback."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

DELAY_MS = 20


@contextmanager
def served(path):
    """Yields the path's URL. All sides find the server by the environment."""
    program = path.parent / "range_server"
    source = Path(__file__).with_name("range_server.c")
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", program], check=True)
    command = [program, path.parents[1], str(DELAY_MS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        os.environ |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{int(server.stdout.readline())}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "any",
            "AWS_SECRET_ACCESS_KEY": "any",
            "AWS_REGION": "us-east-1",
        }
        try:
            yield f"s3://{path.parent.name}/{path.name}"
        finally:
            server.kill()
