import json
import subprocess

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import noise, one_engine
from tests.support.hdf5 import write_episodes

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


def stated(values):
    values = values.reshape(-1, values.shape[-1]).astype(float)
    makers = {"mean": np.nanmean, "std": np.nanstd, "min": np.nanmin, "max": np.nanmax}
    stats = {name: make(values, 0) for name, make in makers.items()}
    stats |= {name: np.nanquantile(values, share, 0) for name, share in QUANTILES.items()}
    return stats | {"count": (~np.isnan(values)).sum(0)}


def assert_stats(got, values):
    want = stated(values)
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_allclose(got[name], want[name], 1e-9, 1e-12, err_msg=name)


def test_rows_and_the_command(tmp_path):
    state = np.random.default_rng(0).normal([1e6, 0, -3], [1, 5, 0], (900, 2, 3))
    state[::7, 0, 1] = np.nan
    columns = {"state": state, "step": np.arange(900), "pixels": noise((900, 4, 6, 3))}
    dataset = rf.open(write_episodes(tmp_path / "a.h5", [400, 500], columns))
    stats = dataset.compute_stats()
    assert list(stats) == ["state", "step"]
    assert_stats(stats["state"], state)
    assert_stats(stats["step"], columns["step"][:, None])
    assert_stats(dataset.compute_stats(["pixels"])["pixels"], columns["pixels"] / 255)
    some = dataset.compute_stats(["step"], [0.999], samples=100)["step"]
    assert (some["count"], some["q99.9"] > 800) == (100, True)

    command = ["reelfeed", "stats", tmp_path / "a.h5"]
    assert_stats(json.loads(subprocess.check_output([*command, "--json"]))["state"], state)
    table = subprocess.check_output([*command, "step", "--samples=900"], text=True).splitlines()
    assert [cell.strip() for cell in table[2].split("|")[1:5]] == ["step", "0", "900", "449.5"]


@one_engine
def test_quantiles_of_more_than_is_kept():
    rng, rows = np.random.default_rng(0), 400_000
    values = np.column_stack([rng.standard_cauchy(rows), np.arange(rows), 1e9 + rng.random(rows)])
    stats, want = rf.from_arrays({"x": values}).compute_stats()["x"], stated(values)
    for name in ("count", "mean", "std", "min", "max"):
        np.testing.assert_allclose(stats[name], want[name], 1e-5)
    for name, share in QUANTILES.items():
        np.testing.assert_allclose((values < stats[name]).mean(0), share, atol=5e-4)


@pytest.mark.parametrize("mask", ["is_pad", "is_real"])
def test_relative_actions_without_their_padding(mask):
    action, state = np.random.default_rng(0).normal(size=(2, 50, 2))
    window = rf.Window(range(8), relative_to="state", mask=mask)
    clips = rf.from_arrays({"action": action, "state": state}).clips(offsets={"action": window})
    moves = np.concatenate([action[row : row + 8] - state[row] for row in range(50)])
    assert_stats(clips.compute_stats()["action"], moves)


def test_a_mix_counts_only_what_its_sources_have():
    wide, narrow = noise((20, 3), "f4"), noise((30, 2), "f4", 1)
    sources = [rf.from_arrays({"action": wide, "x": wide}), rf.from_arrays({"action": narrow})]
    stats = rf.mix([source.clips(offsets={}) for source in sources]).compute_stats()
    assert_stats(stats["action"], np.vstack([wide, np.column_stack([narrow, [np.nan] * 30])]))
    assert_stats(stats["x"], wide)


@one_engine
def test_nothing_to_count():
    stats = rf.from_arrays({"x": np.full(3, np.nan)}).compute_stats()["x"]
    assert stats.pop("count") == 0
    assert np.isnan(list(stats.values())).all()
    with pytest.raises(rf.ArgumentError, match="no key of numbers"):
        rf.from_arrays({"text": ["a"]}).compute_stats()


@pytest.mark.parametrize("rows", [3, 1000, 30_000])
def test_a_constant_column_does_not_vary_at_all(rows):
    constants = [0.1, -1e9 / 3, 7.3e-5]
    stats = rf.from_arrays({"x": np.tile(constants, (rows, 1))}).compute_stats()["x"]
    assert (stats["mean"].tolist(), stats["std"].tolist()) == (constants, [0, 0, 0])


@one_engine
def test_wide_keys_stay_inside_the_budget(monkeypatch):
    """All their values would take 98 MB."""
    monkeypatch.setenv("REELFEED_MEMORY", "32MiB")
    rng = np.random.default_rng(0)
    columns = {name: rng.random((4000, width), "f4") for name, width in [("a", 2000), ("b", 1000)]}
    dataset = rf.from_arrays(columns)
    with rf.measure_memory() as report:
        stats = dataset.compute_stats()
    assert report.peak - report.initial <= 32 << 20
    for name, values in columns.items():
        assert_stats(stats[name], values)
