"""A state from when a dataset was read otherwise is refused, with the layout that reads it so."""

import ast
import json

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.former import FORMER, STATES, loader_of

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")]


@pytest.mark.parametrize("write", FORMER, ids=lambda write: write.__name__)
def test_the_refusal_gives_a_layout_that_resumes(tmp_path, write):
    saved, path = json.loads(STATES.read_text())[write.__name__], write(tmp_path)
    with pytest.raises(rf.Error, match="was read differently") as refusal:
        loader_of(rf.open(path)).load_state_dict(saved["state"])
    layout = ast.literal_eval(str(refusal.value).split("layout=")[1])
    loader = loader_of(rf.open(path, layout=layout))
    loader.load_state_dict(saved["state"])
    batch = next(iter(loader))
    assert batch["clip_id"].tolist() == saved["next_clips"]
    assert {key: list(np.shape(values)) for key, values in batch.items()} == saved["shapes"]


@pytest.mark.parametrize("write", FORMER, ids=lambda write: write.__name__)
def test_a_new_state_resumes(tmp_path, write):
    path = write(tmp_path)
    loader, resumed = (loader_of(rf.open(path)) for _ in "ab")
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert_same(next(iter(resumed)), next(batches))
