"""Computed columns, time and rules, as tensors and in worker processes."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import reelfeed as rf
from reelfeed.torch import Loader

pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore::UserWarning")
ROWS = np.arange(120, dtype="f4")[:, None]


def test_latents_in_bfloat16(tmp_path):
    encoder = torch.nn.Linear(1, 3, dtype=torch.bfloat16)
    dataset = rf.from_arrays({"x": ROWS}, [60, 60])
    encode = lambda episode: encoder(torch.from_numpy(episode["x"]).bfloat16())  # noqa: E731
    (batch,) = Loader(dataset.map("z", encode, cache=tmp_path / "z.h5"), 120)
    assert batch["z"].dtype == torch.bfloat16
    assert torch.equal(batch["z"], encode({"x": batch["x"].numpy()}))


def test_a_data_loader_draws_anew_in_each_pass():
    dataset = rf.from_arrays({"x": ROWS, "y": -ROWS}, [30] * 4, fps=30).resample(15)
    window = rf.Window([0, 0.5], column=rf.OneOf(["x", "y"]), interpolation="linear", pad="drop")
    clips = dataset.clips(offsets={"either": window}).one_per_episode()
    loader = DataLoader(clips, 4, num_workers=1)
    batches = [batch for _ in range(4) for batch in loader]
    for batch in batches:
        assert sorted((batch["x"][:, 0] // 30).tolist()) == [0, 1, 2, 3]
        assert torch.equal(batch["either"][..., 0].abs(), batch["x"] + torch.tensor([0, 1]))
    assert len({batch["x"].min().item() for batch in batches}) == 4
    assert {s for batch in batches for s in batch["either"][:, 1, 0].sign().tolist()} == {-1, 1}
