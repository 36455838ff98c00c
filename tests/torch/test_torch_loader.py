import gc
import inspect
import os
import pickle
import threading
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, Subset

import reelfeed as rf
from reelfeed.torch import Loader

ROWS = 50
PIXELS = np.random.default_rng(0).integers(0, 256, (ROWS, 8, 8, 3), "u1")
both_ways = pytest.mark.parametrize("options", [{}, {"on_batch": dict}], ids=["plain", "ahead"])


@pytest.fixture
def clips():
    columns = {"pixels": PIXELS, "row": np.arange(ROWS), "task": [str(row) for row in range(ROWS)]}
    return rf.from_arrays(columns).clips(offsets={})


def rows_of(batches):
    return [row for batch in batches for row in batch["row"].tolist()]


def test_tensors_are_the_loader_s_own_memory(clips):
    transforms = {"pixels": rf.Cast(torch.bfloat16)}
    with (
        rf.measure_memory() as report,
        Loader(clips, 8, transforms=transforms, num_workers=9) as loader,
    ):
        assert len(loader) == 7
        batch = next(iter(loader))
    assert report.net >= batch["pixels"].nbytes
    assert torch.equal(
        batch["pixels"], torch.tensor(PIXELS[batch["row"]]).permute(0, 3, 1, 2).bfloat16()
    )
    assert batch["task"] == [str(row) for row in batch["row"].tolist()]


@both_ways
def test_epochs_are_the_plain_loader_s(clips, options):
    plain, loader = rf.Loader(clips, 8, seed=3), Loader(clips, 8, seed=3, **options)
    iter(loader)  # never used, so it is no epoch
    assert [rows_of(loader) for _ in range(2)] == [rows_of(plain) for _ in range(2)]
    for own in (plain, loader):
        own.set_epoch(7)
    dressed = loader.as_data_loader()
    assert isinstance(dressed, DataLoader)
    assert (len(dressed), rows_of(dressed)) == (7, rows_of(plain))
    assert dressed.state_dict()["epoch"] == 7


@both_ways
def test_the_state_is_of_what_was_delivered(clips, options):
    loader = Loader(clips, 4, **options)
    batches = iter(loader)
    first = rows_of(islice(batches, 3))
    state, copy = loader.state_dict(), pickle.loads(pickle.dumps(loader))
    rest = rows_of(batches)
    assert sorted(first + rest) == list(range(ROWS))
    abandoned = iter(loader)
    next(abandoned)
    loader.load_state_dict(state)
    assert rows_of(loader) == rest == rows_of(copy)
    with pytest.raises(rf.StateError, match="newer pass"):
        next(abandoned)


def test_hooks_run_ahead_and_errors_keep_their_place(clips):
    seen, is_ahead = [], threading.Event()

    def on_sample(sample):
        seen.append((int(sample["row"]), threading.current_thread()))
        if sample["row"] == 12:
            is_ahead.set()
        return {"row": sample["row"] * 2, "inverse": 1 / (int(sample["row"]) - 12)}

    hooks = {"on_sample": on_sample, "on_batch": lambda batch: batch["row"]}
    loader = Loader(clips, 5, shuffle=False, threads=0, hook_threads=2, **hooks)
    batches = iter(loader)
    assert next(batches).tolist() == [0, 2, 4, 6, 8]
    assert is_ahead.wait(300)
    assert threading.main_thread() not in dict(seen).values()
    assert next(batches)[0] == 10
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert next(batches)[0] == 30
    del batches, loader
    gc.collect()
    for thread in dict(seen).values():
        thread.join()
    assert next(iter(Loader(clips, 3, collate_fn=len, hook_threads=0))) == 3


def test_the_rank_is_looked_up_late(clips, monkeypatch):
    loader = Loader(clips, 5, shuffle=False)
    assert len(loader) == 10
    loader.set_epoch(4)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert (len(loader), rows_of(loader)) == (5, list(range(1, ROWS, 2)))
    assert loader.state_dict()["epoch"] == 4
    assert loader.stats()["threads"] == max(
        rf.Loader(clips, world_size=1).stats()["threads"] // 2, 1
    )
    sampler = DistributedSampler(clips, 2, 1)
    assert rows_of(Loader(clips, 5, sampler=sampler)) == list(DistributedSampler(clips, 2, 1))
    assert rows_of(Loader(clips, 5, sampler=range(10))) == [1, 3, 5, 7, 9]


def test_subsets_and_refusals(clips):
    assert rows_of(Loader(Subset(Subset(clips, range(9, 0, -1)), [0, 3]), shuffle=False)) == [9, 6]
    with pytest.raises(rf.ArgumentError, match="not list"):
        Loader([1])
    with pytest.raises(rf.UnknownKeyError):
        Loader(clips, transforms={"nothing": "light"})


@both_ways
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_running_loader_refuses_a_forked_child(clips, options):
    running, fresh = Loader(clips, 4, **options), Loader(clips, 4, **options)
    batches = iter(running)
    next(batches)
    len(fresh)
    if not (child := os.fork()):
        try:
            for touch in (batches.__next__, running.state_dict, running.__iter__):
                with pytest.raises(rf.StateError, match="fork"):
                    touch()
            running.close()
            os._exit(len(rows_of(fresh)))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == ROWS


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_clips_in_a_data_loader(clips, method):
    clips[0]
    batch = next(iter(DataLoader(clips, 8, num_workers=1, multiprocessing_context=method)))
    assert torch.equal(batch["pixels"], torch.tensor(PIXELS[:8]).permute(0, 3, 1, 2))
    assert batch["task"] == list("01234567")


def test_page_file_tensors(tmp_path):
    path, values = tmp_path / "pages", torch.arange(24.0).bfloat16().reshape(4, 6)
    file = rf.PageFile(path, 4096, 4096, 4)
    assert file.batch_write(torch.tensor([0, 48]), [values, values.T]) == [48, 48]
    assert path.read_bytes()[:48] == values.view(torch.int16).numpy().tobytes()
    got = [torch.zeros(6, 4, dtype=torch.bfloat16).T, torch.zeros(6, 4, dtype=torch.bfloat16)]
    file.batch_read([0, 48], [got[0].requires_grad_(), got[1]])
    assert torch.equal(got[0], values)
    assert torch.equal(got[1], values.T)
    with pytest.raises(rf.ArgumentError, match="CPU"):
        file.batch_read([0], [torch.empty(3, device="meta")])


def test_it_has_all_of_the_plain_loader_and_takes_a_data_loader_s_options(clips):
    def options(kind):
        return inspect.signature(kind.__init__).parameters

    assert {name for name in dir(rf.Loader(clips)) if name[0] != "_"} <= set(dir(Loader(clips)))
    assert (
        options(rf.Loader).keys() | options(DataLoader).keys() - {"dataset"}
        <= options(Loader).keys()
    )
    defaults = {name: own.default for name, own in options(DataLoader).items()}
    del defaults["self"], defaults["dataset"]
    assert rows_of(Loader(clips, **defaults | {"in_order": False})) == list(range(ROWS))
    with pytest.raises(rf.UnknownOptionError, match="did you mean 'num_workers'"):
        Loader(clips, num_worker=2)
    with pytest.raises(rf.ArgumentError, match="no batch"):
        Loader(clips, ROWS + 1, drop_last=True)


def test_what_is_given_wins_and_slurm_alone_does_not_shard(clips, monkeypatch):
    def in_order(**options):
        return rows_of(Loader(clips, 5, shuffle=False, **options))

    monkeypatch.setenv("SLURM_PROCID", "1")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert in_order() == list(range(ROWS))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert in_order(world_size=1) == in_order(rank=0, world_size=1) == list(range(ROWS))
    assert in_order(rank=3, world_size=5) == list(range(3, ROWS, 5))
    assert in_order(rank=0) == list(range(0, ROWS, 2))


@both_ways
def test_a_peek_before_the_process_group_does_not_fix_the_rank(clips, monkeypatch, options):
    loader, plain = Loader(clips, 5, **options), rf.Loader(clips, 5, rank=1, world_size=2)
    next(iter(loader))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    plain.set_epoch(1)
    assert (len(loader), rows_of(loader)) == (5, rows_of(plain))
