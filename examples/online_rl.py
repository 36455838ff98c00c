"""Q-learning from pixels, while another process collects with the newest weights.

python examples/online_rl.py
"""

import argparse

import numpy as np
import torch

import reelfeed as rf
import reelfeed.torch

CELLS, DISCOUNT = 8, 0.8


def draw(cell):
    """A corridor, of which the agent must reach the right end."""
    pixels = np.zeros((16, 2 * CELLS, 3), np.uint8)
    pixels[:, 2 * cell : 2 * cell + 2] = 255
    return pixels


def make_model():
    return torch.nn.Linear(2 * CELLS, 2, bias=False)


def values_of(model, pixels):
    """Of going left and of going right, for frames of (..., C, H, W)."""
    return model(pixels.float().mean((-3, -2)) / 255)


def best_action(model, cell):
    return int(values_of(model, torch.from_numpy(draw(cell)).permute(2, 0, 1)).argmax())


def collect(buffer, model, is_done):
    rng = np.random.default_rng(0)
    while not is_done.wait(0.005):
        cell = rng.integers(CELLS - 1)
        for _ in range(20):
            action = int(rng.integers(2)) if rng.random() < 0.5 else best_action(model, cell)
            seen, cell = draw(cell), max(cell + 2 * action - 1, 0)
            buffer.add({"pixels": seen, "action": action, "done": cell == CELLS - 1})
            if cell == CELLS - 1:
                break
        buffer.add({"pixels": draw(cell)})  # the last observation, which gives "next_pixels"
        buffer.end_episode()


def train(model, loader, steps):
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    for _, batch in zip(range(steps), loader, strict=False):
        with torch.no_grad():
            later = values_of(model, batch["next_pixels"]).amax(-1)
        target = torch.where(batch["done"], 1, DISCOUNT * later)
        value = values_of(model, batch["pixels"]).gather(1, batch["action"][:, None])[:, 0]
        optimizer.zero_grad()
        (value - target).square().mean().backward()
        optimizer.step()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", help="keeps the episodes there, from run to run")
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()

    torch.manual_seed(0)
    model, context = make_model().share_memory(), torch.multiprocessing.get_context("spawn")
    with rf.ReplayBuffer(options.folder, capacity=2000, codec="png") as buffer:
        is_done = context.Event()
        collector = context.Process(target=collect, args=(buffer, model, is_done), daemon=True)
        collector.start()
        buffer.wait(500, timeout=120)
        train(
            model,
            rf.torch.Loader(buffer.clips(offsets={}), 64, endless=True, follow=True),
            options.steps,
        )
        is_done.set()
        collector.join()
        print("episodes collected:", buffer.snapshot().source_episodes[-1] + 1)
    print("policy:", "".join("<>"[best_action(model, cell)] for cell in range(CELLS - 1)))


if __name__ == "__main__":
    main()
