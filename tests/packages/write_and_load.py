"""Writes each format and codec that a wheel can into a folder, and loads an epoch of it. It needs
only NumPy."""

import sys
import warnings
from pathlib import Path

import numpy as np

import reelfeed as rf

# With how far a pixel may be off, on average.
TARGETS = {
    ("hdf5", "blosc"): 0,
    ("lance", "jpeg"): 2,
    ("lance_video", "h264"): 3,
    ("folder", "png"): 0,
    ("video", "vp9"): 3,
    ("lerobot", "av1"): 3,
    ("lerobot-v2", "h264"): 3,
}

warnings.simplefilter("ignore", rf.LossWarning)
row, y, x, channel = np.ogrid[:20, :48, :64, :3]
frames = (5 * row + y + x + 20 * channel).astype("u1")
source = rf.from_arrays({"pixels": frames, "row": np.arange(20)}, [12, 8], fps=10)
for (format, codec), tolerance in TARGETS.items():
    path = Path(sys.argv[1], format)
    rf.convert(source, path, format, codec=codec)
    clips = rf.open(path).clips(2, keys_to_load=["pixels", "row"])
    firsts = []
    for batch in rf.Loader(clips, 4, transforms={"pixels": rf.CenterCrop(32)}):
        want = np.moveaxis(frames[batch["row"]][:, :, 8:40, 16:48], -1, 2)
        assert np.abs(batch["pixels"] - want.astype(int)).mean() <= tolerance, (format, codec)
        firsts += batch["row"][:, 0].tolist()
    assert sorted(firsts) == [*range(11), *range(12, 19)]
    print(format, codec, "ok")
