"""A small world model, trained on the CPU. Stop it at any time, and it goes on to the same weights.

reelfeed synth pusht.h5
python examples/world_model.py pusht.h5 model.pt
"""

import argparse
import os

import torch

import reelfeed as rf
import reelfeed.torch

SIDE, FRAMESKIP = 16, 5


class WorldModel(torch.nn.Module):
    """From a frame and the actions that follow it, to the next frame."""

    def __init__(self, pixels=3 * SIDE * SIDE, actions=2 * FRAMESKIP):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(pixels + actions, 128), torch.nn.GELU(), torch.nn.Linear(128, pixels)
        )

    def forward(self, frame, actions):
        return self.layers(torch.cat([frame.flatten(1), actions], 1)).view_as(frame)


def open_loader(path):
    dataset = rf.open(path)
    action = dataset.compute_stats(["action"])["action"]
    transforms = {
        "pixels": [rf.Resize((SIDE, SIDE)), rf.Brightness(0.1), rf.Normalize(0.5, 0.5)],
        "action": [rf.ZScore(action["mean"], action["std"]), rf.ReplaceNan()],
    }
    clips = dataset.clips(2, FRAMESKIP, keys_to_load=transforms, transforms=transforms)
    return rf.torch.Loader(clips, 32, endless=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("checkpoint")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()

    torch.manual_seed(0)
    model, loader, done = WorldModel(), open_loader(options.data), 0
    parts = {"model": model, "optimizer": torch.optim.Adam(model.parameters()), "loader": loader}
    if os.path.exists(options.checkpoint):
        saved = torch.load(options.checkpoint)
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    for step, batch in zip(range(done + 1, options.steps + 1), loader, strict=False):
        now, later = batch["pixels"].unbind(1)
        loss = (model(now, batch["action"][:, 0]) - later).square().mean()
        parts["optimizer"].zero_grad()
        loss.backward()
        parts["optimizer"].step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.4f}")
            saved = {name: part.state_dict() for name, part in parts.items()} | {"step": step}
            torch.save(saved, f"{options.checkpoint}.partial")
            os.replace(f"{options.checkpoint}.partial", options.checkpoint)


if __name__ == "__main__":
    main()
