import ctypes
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """The stand-in for the CUDA driver, which reelfeed then loads."""
    source, path = Path(__file__).parents[1] / "c" / "fake_cuda.c", str(tmp_path / "cuda.so")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", path], check=True)
    monkeypatch.setenv("REELFEED_CUDA_LIBRARY", path)
    library = ctypes.CDLL(path)
    library.fake_is_locked.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
    library.fake_is_locked.restype = ctypes.c_bool
    return library
