"""Pinning and `device="cuda"` against real copies: `make test-gpu`."""

import gc

import numpy as np
import pytest
import torch

import reelfeed as rf
from reelfeed.torch import Loader

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")

ROWS, BATCH_SIZE = 512, 8
PIXELS = np.random.default_rng(0).integers(0, 256, (ROWS, 128, 128, 3), "u1")
# Room for few batches, so that each buffer is soon used again.
OPTIONS = {"seed": 0, "prefetch": 2, "frame_cache": False, "shuffle": True}


@pytest.fixture(scope="module")
def clips():
    return rf.from_arrays({"pixels": PIXELS, "row": np.arange(ROWS)}).clips(num_steps=1)


def delay_the_stream():
    """Copies that are begun now wait behind this, while the loader goes on to other batches."""
    torch.cuda._sleep(20_000_000)


def assert_an_epoch(batches):
    rows = torch.cat([batch["row"] for batch in batches]).flatten().cpu().numpy()
    pixels = torch.cat([batch["pixels"] for batch in batches]).cpu().numpy()
    assert sorted(rows) == list(range(ROWS))
    np.testing.assert_array_equal(pixels[:, 0], PIXELS[rows].transpose(0, 3, 1, 2))


@pytest.mark.parametrize("pin_memory", [False, True])
def test_the_driver_knows_pinned_batches(clips, pin_memory):
    with Loader(clips, BATCH_SIZE, pin_memory=pin_memory, **OPTIONS) as loader:
        batches = list(loader)
    assert {tensor.is_pinned() for batch in batches for tensor in batch.values()} == {pin_memory}
    assert_an_epoch(batches)


def test_the_plain_loader_pins_too(clips):
    with rf.Loader(clips, BATCH_SIZE, pin_memory=True, **OPTIONS) as loader:
        assert all(torch.from_numpy(batch["pixels"]).is_pinned() for batch in loader)


@pytest.mark.parametrize("threads", [1, 4, 16])
def test_a_buffer_outlasts_its_copy(clips, threads):
    copies = []
    with Loader(clips, BATCH_SIZE, pin_memory=True, threads=threads, **OPTIONS) as loader:
        for batch in loader:
            delay_the_stream()
            copies.append({key: own.to("cuda", non_blocking=True) for key, own in batch.items()})
    del batch
    gc.collect()
    assert_an_epoch(copies)


@pytest.mark.parametrize("threads", [1, 4, 16])
@pytest.mark.parametrize("on_batch", [None, lambda batch: batch | {"row": batch["row"] + 0}])
def test_batches_on_the_device_last_until_they_are_used(clips, threads, on_batch):
    options = OPTIONS | {"device": "cuda", "threads": threads, "on_batch": on_batch}
    with Loader(clips, BATCH_SIZE, **options) as loader:
        for _ in range(2):
            used = []
            for batch in loader:
                assert batch["pixels"].is_cuda
                delay_the_stream()
                used.append({key: own.clone() for key, own in batch.items()})
            assert_an_epoch(used)


def test_the_batch_that_was_copied_ahead_comes_after_a_resume(clips):
    with Loader(clips, BATCH_SIZE, device="cuda", **OPTIONS) as loader:
        batches = iter(loader)
        first = [next(batches) for _ in range(5)]
        state = loader.state_dict()
    with Loader(clips, BATCH_SIZE, device="cuda", **OPTIONS) as loader:
        loader.load_state_dict(state)
        assert_an_epoch(first + list(loader))
