"""What the launcher does before it needs LeRobot. `make agree-lerobot` trains with it."""

import subprocess
import sys

import pytest

from tests.support.checks import one_engine


@one_engine
@pytest.mark.parametrize(
    ("version", "flag", "cause"),
    [
        (None, "--steps=1", "LeRobot is not installed"),
        ("0.8.0", "--steps=1", "LeRobot 0.8.0 is installed, and this needs 0.7.1"),
        ("0.7.1", "--reelfeed.shufle=block", "did you mean 'shuffle'"),
        ("0.7.1", "--reelfeed.datasets=[a", "--reelfeed.datasets is not YAML"),
    ],
)
def test_what_is_refused(tmp_path, version, flag, cause):
    if version:
        (tmp_path / "lerobot-0.dist-info").mkdir()
        (tmp_path / "lerobot-0.dist-info/METADATA").write_text(f"Name: lerobot\nVersion: {version}")
    command = [sys.executable, "-m", "reelfeed.lerobot_train", flag]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
