import torch

import reelfeed as rf


def check(names):
    """The cache holds what the encoder gives for each frame, when that is read alone."""
    frames = rf.open("pusht").clips(offsets={}, keys_to_load=["pixels"])
    latents = names["ds"].clips(offsets={}, keys_to_load=["latent"])
    steps = range(0, len(frames), 7)
    want = names["encoder"](torch.from_numpy(frames.read(steps)["pixels"]) / 255)
    torch.testing.assert_close(torch.from_numpy(latents.read(steps)["latent"]), want)
