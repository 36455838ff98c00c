"""Runs the reelfeed command."""

import json
import subprocess


def run(*arguments, status=0):
    result = subprocess.run(["reelfeed", *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def run_json(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)
