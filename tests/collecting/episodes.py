"""Episodes of which every row says whose it is."""

import numpy as np


def episode(tag, rows=6):
    steps = np.arange(rows)
    pixels = np.empty((rows, 16, 16, 3), np.uint8)
    pixels[:] = np.stack([np.full(rows, tag % 256), steps, steps * 0], 1)[:, None, None]
    return {"pixels": pixels, "tag": np.full(rows, tag), "step": steps}


def tags_in(batch):
    """Of clips, whose frames are checked to be those of their rows."""
    corner = batch["pixels"][:, :, :, 0, 0]
    assert (corner[..., 0] == batch["tag"] % 256).all()
    assert (corner[..., 1] == batch["step"]).all()
    assert (np.diff(batch["step"]) == 1).all()
    return set(batch["tag"].ravel().tolist())


def tags_of(dataset):
    return [int(dataset.episode(e, ["tag"])["tag"][0]) for e in range(len(dataset.lengths))]
