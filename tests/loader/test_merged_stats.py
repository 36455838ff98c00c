"""Statistics as files, and of several sources together."""

import json

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine


@one_engine
def test_saving_keeps_every_bit(tmp_path):
    stats = rf.from_arrays({"x": np.random.default_rng(0).normal(size=(9, 3))}).compute_stats()
    stats["odd"] = {
        "mean": np.array([[np.nan], [np.inf], [-np.inf], [5e-324]]),
        "count": np.array(4.0),
    }
    rf.save_stats(stats, tmp_path / "stats.json")
    assert_same(rf.load_stats(tmp_path / "stats.json"), stats)
    saved = json.loads((tmp_path / "stats.json").read_text(), parse_constant=pytest.fail)
    assert (saved["format"], saved["version"]) == ("reelfeed.stats", 1)


@one_engine
@pytest.mark.parametrize("wrap", [dict, lambda own: {"norm_stats": own}])
def test_the_files_of_lerobot_and_openpi(tmp_path, wrap):
    (tmp_path / "a.json").write_text(json.dumps(wrap({"state": {"mean": [1, 2], "q01": None}})))
    assert_same(rf.load_stats(tmp_path / "a.json"), {"state": {"mean": np.array([1.0, 2.0])}})


@one_engine
@pytest.mark.parametrize(
    "text",
    ["", "[1]", '{"x": 1}', '{"x": {"mean": "a"}}', '{"format": "reelfeed.stats", "version": 2}'],
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(rf.Error, match=r"a\.json"):
        rf.load_stats(tmp_path / "a.json")


@one_engine
@pytest.mark.parametrize("weights", [None, [3, 1]])
def test_merging_equals_the_statistics_of_the_mix(weights):
    rng = np.random.default_rng(0)
    a = {"x": rng.normal(1, 2, (2000, 2)), "own": rng.normal(size=2000), "fixed": np.ones(2000)}
    b = {"x": rng.uniform(0, 9, (4000, 3)), "fixed": np.zeros(4000)}
    sources = [rf.from_arrays(own).clips(offsets={}) for own in (a, b)]
    levels = np.arange(1, 100) / 100
    merged = rf.merge_stats([source.compute_stats(levels) for source in sources], weights)
    of_mix = rf.mix(sources, weights, 16000 if weights else None).compute_stats()
    rows = np.concatenate([np.tile(a["x"], (6 if weights else 1, 1)), b["x"][:, :2]])
    for name in ("mean", "std", "min", "max"):
        want = [*getattr(rows, name)(0), getattr(b["x"][:, 2], name)()]
        np.testing.assert_allclose(merged["x"][name], want)
        for key in of_mix:
            np.testing.assert_allclose(merged[key][name], of_mix[key][name], atol=1e-12)
    for name, level in [("q10", 0.1), ("q50", 0.5), ("q90", 0.9)]:
        np.testing.assert_allclose(merged["x"][name][:2], np.quantile(rows, level, 0), atol=0.03)
        np.testing.assert_allclose(merged["fixed"][name], of_mix["fixed"][name], atol=1e-12)
    assert merged["x"]["count"].tolist() == [6000, 6000, 4000]


@one_engine
def test_stored_statistics_keep_their_shapes():
    a, b = ({"image": {"mean": np.full((3, 1, 1), m), "count": [n]}} for m, n in [(0, 1), (1, 3)])
    assert_same(
        rf.merge_stats([a, b])["image"],
        {"mean": np.full((3, 1, 1), 0.75), "count": np.array([4.0])},
    )
    with pytest.raises(rf.ArgumentError, match="counts or weights"):
        rf.merge_stats([{"x": {"mean": [1]}}])
