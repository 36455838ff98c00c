import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import reelfeed as rf
from reelfeed.torch import Loader


@pytest.mark.filterwarnings("ignore:.*loses detail")
def test_videos_beside_arrays_reach_workers_that_open_them_anew(tmp_path):
    rows = np.arange(12).reshape(2, 6)
    with rf.Writer(tmp_path / "recorded", "video") as writer:
        for own in rows:
            shades = np.broadcast_to(20 * own[:, None, None, None], (6, 32, 32, 3))
            writer.write_episode({"pixels": shades.astype("u1")})
    videos = (tmp_path / "recorded/pixels").rename(tmp_path / "set")
    for e, own in enumerate(rows):
        np.savez(videos / f"ep_{e}.npz", action=own, hands=np.zeros((6, 2, 21, 3), "f4"))
    clips = rf.open(videos).clips(offsets={})
    workers = DataLoader(clips, 12, num_workers=1, multiprocessing_context="spawn")
    for (batch,) in (workers, Loader(clips, 12, shuffle=False)):
        assert batch["action"].tolist() == list(range(12))
        assert torch.equal((batch["pixels"][:, 0, 0, 0] / 20).round().long(), batch["action"])
        assert batch["hands"].shape == (12, 2, 21, 3)
