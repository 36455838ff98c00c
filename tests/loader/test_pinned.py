import gc

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine

COLUMNS = {"pixels": noise((40, 64, 64, 3)), "x": np.arange(40), "text": ["a"] * 40}


def test_batches_are_locked_for_as_long_as_they_are_held(driver, make_loader):
    dataset = rf.from_arrays(COLUMNS)
    with make_loader(dataset, 8, pin_memory=True) as loader:
        batches = list(loader)
    for got, want in zip(batches, rf.Loader(dataset, 8), strict=True):
        assert_same(got, want)
        assert all(
            driver.fake_is_locked(got[k].ctypes.data, got[k].nbytes) for k in ("pixels", "x")
        )
        assert not driver.fake_is_locked(want["x"].ctypes.data, 1)
    del batches, got
    gc.collect()
    assert driver.fake_held() == 0


@one_engine
def test_refusals(driver, monkeypatch):
    with pytest.raises(rf.UnsupportedError, match="CUDA device 1: the driver gives error 101"):
        rf.Loader(rf.from_arrays(COLUMNS), pin_memory=True, cuda_device=1)
    monkeypatch.setenv("REELFEED_CUDA_LIBRARY", "no-such-driver.so")
    with pytest.raises(rf.UnsupportedError, match="needs the CUDA driver: no-such-driver"):
        rf.Loader(rf.from_arrays(COLUMNS), pin_memory=True)
