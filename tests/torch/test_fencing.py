"""Copies to a make-believe GPU, which reads the host's memory as late as it may."""

import contextlib
import ctypes
import gc
import weakref
from collections import deque

import numpy as np
import pytest
import torch

import reelfeed as rf
from reelfeed._device import make_fence
from reelfeed._fence import Fence
from reelfeed.torch import Loader

ROWS, LAG = 200, 8


class Event:
    def __init__(self, stream):
        self.stream, self.due = stream, stream.begun

    def query(self):
        return self.stream.ended >= self.due

    def synchronize(self):
        self.stream.run_until(self.due)


class Stream:
    def __init__(self, device=None):
        self.copies, self.begun, self.ended, self.awaited = deque(), 0, 0, []

    def copy(self, source):
        """It holds the address and not the tensor, as a GPU does."""
        target = torch.zeros_like(source)
        self.copies.append((target, source.data_ptr()))
        self.begun += 1
        self.run_until(self.begun - LAG)
        return target

    def run_until(self, count):
        while self.ended < count:
            target, address = self.copies.popleft()
            ctypes.memmove(target.data_ptr(), address, target.nbytes)
            self.ended += 1

    def record_event(self):
        return Event(self)

    def wait_event(self, event):
        self.awaited.append(event)


@pytest.fixture
def main_stream(monkeypatch, driver):
    streams = [Stream()]

    @contextlib.contextmanager
    def use(stream):
        streams.append(stream)
        yield
        streams.pop()

    def to(tensor, device, non_blocking):
        assert driver.fake_is_locked(tensor.data_ptr(), tensor.nbytes)
        return streams[-1].copy(tensor)

    fakes = {"is_available": lambda: True, "current_device": lambda: 0, "Stream": Stream}
    for name, fake in (fakes | {"stream": use, "current_stream": lambda _: streams[-1]}).items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: None)
    yield streams[0]
    gc.collect()
    assert driver.fake_held() == 0


def make_loader(**options):
    dataset = rf.from_arrays({"row": np.arange(ROWS)})
    return Loader(dataset, 4, shuffle=False, prefetch=1, threads=0, **options)


def test_a_side_stream_s_copies_end_before_a_buffer_is_reused(main_stream):
    with make_loader(device="cuda") as loader, rf.measure_memory() as report:
        copies = []
        for batch in loader:
            copies.append(batch["row"])
            assert main_stream.awaited[-1].due == len(copies)
            assert main_stream.awaited[-1].stream.begun == min(len(copies) + 1, len(loader))
            assert loader.state_dict()["position"] == 4 * len(copies)
    assert torch.cat(copies).tolist() == list(range(ROWS))
    assert report.peak - report.initial < (LAG + 8) * 65536  # a pinned buffer's least


@pytest.mark.parametrize("is_fenced", [True, False])
def test_so_do_the_caller_s_own(main_stream, monkeypatch, is_fenced):
    if not is_fenced:
        monkeypatch.setattr(Fence, "guard", lambda fence, array: array)
    with make_loader(pin_memory=True) as loader:
        copies = [batch["row"].to("cuda", non_blocking=True) for batch in loader]
        main_stream.run_until(len(copies))
    assert (torch.cat(copies).tolist() == list(range(ROWS))) == is_fenced


def test_no_event_is_recorded_while_a_graph_is_captured(main_stream, monkeypatch):
    is_capturing, record = [True], main_stream.record_event
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: is_capturing[0])
    recorded = []
    monkeypatch.setattr(main_stream, "record_event", lambda: recorded.append(1) or record())
    fence, memory = make_fence(0), np.ones(3)
    held = weakref.ref(memory)
    fence.guard(memory)
    del memory
    assert (recorded, held() is not None) == ([], True)
    is_capturing[0] = False
    fence.release_ended()
    assert (recorded, held() is not None) == ([1], True)
    fence.close()
    assert held() is None
