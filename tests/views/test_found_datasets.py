"""Datasets that are put together from loose files, through everything that takes a dataset."""

import pickle

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.found import FOUND, HANDS, ROWS
from tests.support.lerobot import rows_in
from tests.support.saving import rows_of

pytestmark = pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")


@pytest.fixture(scope="module", params=FOUND, ids=lambda write: write.__name__)
def path(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("found"))


def test_views_and_pickles(path):
    dataset = rf.open(path)
    view = rf.concat([dataset.select([2]), dataset.select([0])]).rename({"top": "camera"})
    view = pickle.loads(pickle.dumps(view))
    assert rows_of(view) == rows_of(view, "camera") == [ROWS[2], ROWS[0]]
    assert_same(view.episode(0)["hands"], HANDS[ROWS[2]])


@pytest.mark.parametrize("format", ["hdf5", "lance_video", "video", "folder"])
def test_convert(path, tmp_path, format):
    rf.convert(path, tmp_path / "out", format)
    dataset = rf.open(tmp_path / "out")
    assert rows_of(dataset) == rows_of(dataset, "top") == ROWS
    assert_same(dataset.episode(1)["hands"].reshape(-1, 2, 5, 3), HANDS[ROWS[1]])


@pytest.mark.parametrize("shuffle", [True, "block"])
def test_a_mix_on_ranks_with_transforms_and_a_resume(path, make_loader, shuffle):
    clips = rf.open(path).clips(2, keys_to_load=["action", "top"])
    options = {
        "shuffle": shuffle,
        "world_size": 2,
        "transforms": {"top": [rf.CenterCrop((12, 64))]},
    }
    seen = []
    for rank in range(2):
        loader, resumed = (
            make_loader(rf.mix([clips, clips]), 2, rank=rank, **options) for _ in "ab"
        )
        batches = [next(iter(loader))]
        resumed.load_state_dict(loader.state_dict())
        for batch in [*batches, *resumed]:
            assert_same(rows_in(batch["top"]), batch["action"][..., 0].astype(int))
            seen += batch["action"][:, 0, 0].tolist()
    assert sorted(seen) == sorted(np.concatenate([rows[:-1] for rows in ROWS * 2]))
