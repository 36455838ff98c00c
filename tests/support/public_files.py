"""Files that other people, or earlier releases, wrote."""

import os
from pathlib import Path

import pytest


def lack(what):
    (pytest.fail if "CI" in os.environ else pytest.skip)(f"{what}: see docs/testing.md")


def find_public_data():
    folder = os.environ.get("REELFEED_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        lack("REELFEED_TEST_DATA does not name the folder of public test files")
    return Path(folder)


def find_releases():
    """A folder for each, beside the public files."""
    releases = sorted(p for p in (find_public_data().parent / "released").glob("*") if p.is_dir())
    if not releases:
        lack("there is no folder 'released' beside REELFEED_TEST_DATA")
    return releases
