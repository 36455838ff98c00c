"""A folder that the stand-in library takes for a 3FS mount."""

import ctypes
import subprocess
from pathlib import Path

import pytest


class Mount:
    def __init__(self, path, library):
        self.path, self.library = path, ctypes.CDLL(library)

    def figure(self, name):
        return ctypes.c_long.in_dll(self.library, f"fake_3fs_{name}")


@pytest.fixture(scope="session")
def fake_3fs_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("3fs") / "fake_3fs.so"
    source = Path(__file__).parents[1] / "c" / "fake_3fs.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", library], check=True)
    return str(library)


@pytest.fixture
def mount(tmp_path, monkeypatch, fake_3fs_library):
    (tmp_path / "mount" / "3fs-virt").mkdir(parents=True)
    monkeypatch.setenv("REELFEED_3FS_LIBRARY", fake_3fs_library)
    made = Mount(tmp_path / "mount", fake_3fs_library)
    yield made
    made.figure("bad_offset").value = -1
