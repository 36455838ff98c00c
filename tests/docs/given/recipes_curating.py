"""The published dataset is compared with the recordings, by other libraries than reelfeed."""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq

import reelfeed as rf
from tests.support.media import decode_video


def prepare(request):
    """The page announces this one warning."""
    warnings.filterwarnings("ignore", ".*front' is encoded as h264", rf.LossWarning)


def check(names):
    monday = np.load("monday/action.npz")["arr_0"]
    with h5py.File("tuesday.h5") as tuesday:
        actions = np.concatenate([monday[:40], monday[80:110], tuesday["action"][43:]])
        square = tuesday["front"][3:43]  # all episodes show the same

    table = pq.read_table("cubes/data/chunk-000/file-000.parquet").to_pydict()
    np.testing.assert_array_equal(table["action"], actions)
    assert table["task_index"] == [0] * 70 + [1] * 35
    stats = json.loads(Path("cubes/meta/stats.json").read_text())
    np.testing.assert_allclose(stats["action"]["mean"], actions.mean(axis=0), atol=1e-5)

    (video,) = Path("cubes/videos").rglob("*.mp4")
    recorded = np.concatenate([square, square[:30], square[:35]]).transpose(0, 3, 1, 2).astype(int)
    errors = np.abs(decode_video(video, (64, 64, 3)) - recorded).mean(axis=(1, 2, 3))
    assert errors.max() < 1  # a frame of the wrong step differs by 2
