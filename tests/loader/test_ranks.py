"""Who decides how the clips, the cores and the budget are shared."""

import json
import subprocess

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import one_engine, smallest_budget
from tests.support.orders import ids, loader_of, write_rows

pytestmark = one_engine
CLIPS = rf.from_arrays({"x": np.arange(12)}).clips(1)
TORCHRUN = {"RANK": "1", "WORLD_SIZE": "3", "LOCAL_WORLD_SIZE": "3"}
MPI = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "3"}
SLURM = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "3", "SLURM_NTASKS_PER_NODE": "3"}


@pytest.fixture
def launch(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


def in_order(**options):
    return ids(loader_of(CLIPS, 2, shuffle=False, **options))


@pytest.mark.parametrize("variables", [TORCHRUN, MPI])
def test_under_a_launcher_the_ranks_must_be_given(launch, variables):
    launch(variables)
    with pytest.raises(rf.ArgumentError, match=r"rank 1 of 3.*rank and world_size.*world_size=1"):
        in_order()
    with pytest.raises(rf.ArgumentError, match="give rank too"):
        in_order(world_size=2)
    assert in_order(world_size=1) == in_order(rank=0) == list(range(12))
    assert in_order(world_size=3) == [1, 4, 7, 10]
    assert in_order(rank=3, world_size=4) == [3, 7, 11]


@pytest.mark.parametrize("variables", [SLURM, {"RANK": "0", "WORLD_SIZE": "1"}])
def test_a_process_that_is_alone_has_all_clips(launch, variables):
    launch(variables)
    assert in_order() == list(range(12))


def test_whole_dataset_tools_never_shard(tmp_path, launch):
    launch(TORCHRUN | SLURM)
    dataset = write_rows(tmp_path / "a.h5", [5, 7, 9])
    assert dataset.compute_stats()["row"]["count"] == 21
    rf.convert(dataset, tmp_path / "b.h5")
    assert rf.open(tmp_path / "b.h5").lengths.tolist() == [5, 7, 9]
    stats = subprocess.check_output(["reelfeed", "stats", tmp_path / "b.h5", "--json"])
    assert json.loads(stats)["row"]["count"] == [21]
    assert b"21 rows" in subprocess.check_output(["reelfeed", "verify", tmp_path / "b.h5"])


def test_an_epoch_with_no_batch_is_refused():
    for options in [{}, {"even": False}, {"endless": True}]:
        with pytest.raises(rf.ArgumentError, match=r"no batch: drop_last.* 12 clips"):
            rf.Loader(CLIPS, 7, world_size=2, drop_last=True, **options)
    last = {"rank": 12, "world_size": 13, "even": False}
    assert list(rf.Loader(CLIPS, **last)) == []  # the others evaluate the clips
    with pytest.raises(rf.ArgumentError, match="cannot be endless"):
        rf.Loader(CLIPS, endless=True, **last)


def test_threads_are_cut_to_fit_the_budget():
    frames = np.arange(8, dtype="u1").repeat(500 * 500 * 3).reshape(8, 500, 500, 3)
    clips = rf.from_arrays({"pixels": frames}).clips(1, transforms={"pixels": rf.Resize(8)})
    for_one, for_all = (smallest_budget(clips, threads=n) for n in (1, 64))
    counts = []
    for memory in (for_one, (for_one + for_all) // 2, for_all):
        loader = rf.Loader(clips, shuffle=False, threads=64, memory=memory)
        assert [batch["pixels"].max() for batch in loader] == list(range(8))
        assert loader.stats()["memory_peak"] <= memory == loader.stats()["memory_budget"]
        counts.append(loader.stats()["threads"])
    assert counts == [1, 16, 64]
    with pytest.raises(rf.BudgetError, match=f"at least {for_one} bytes"):
        rf.Loader(clips, threads=64, memory=for_one - 1)
