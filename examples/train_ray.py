"""Ray Train starts the ranks, and restarts them from the last checkpoint if one fails.

reelfeed synth pusht.h5
python examples/train_ray.py pusht.h5 run
"""

import sys
import tempfile
from pathlib import Path

import ray.train
import ray.train.torch
import torch

import reelfeed as rf

STEPS = 60
STEPS_TO_A_CHECKPOINT = 20


def train(config):
    context = ray.train.get_context()
    rank, world_size = context.get_world_rank(), context.get_world_size()
    clips = rf.open(config["data"]).clips(4, 5, keys_to_load=["pixels", "action"])
    loader = rf.Loader(clips, 16, rank=rank, world_size=world_size, endless=True, threads=1)
    model, done = ray.train.torch.prepare_model(torch.nn.Linear(3, 2)), 0
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            saved = torch.load(Path(folder, "state.pt"))
        model.load_state_dict(saved["model"])
        loader.load_state_dict(saved["loader"])
        done = saved["step"]

    for step, batch in zip(range(done + 1, STEPS + 1), loader, strict=False):
        colour = torch.from_numpy(batch["pixels"][:, 0]).float().mean(dim=(2, 3)) / 255
        loss = (model(colour) - torch.from_numpy(batch["action"][:, 0, :2]) / 512).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % STEPS_TO_A_CHECKPOINT == 0:
            with tempfile.TemporaryDirectory() as folder:
                state = {"model": model.state_dict(), "loader": loader.state_dict(), "step": step}
                torch.save(state, Path(folder, "state.pt"))
                checkpoint = ray.train.Checkpoint.from_directory(folder) if rank == 0 else None
                ray.train.report({"step": step, "loss": loss.item()}, checkpoint=checkpoint)


if __name__ == "__main__":
    data, folder = (str(Path(argument).absolute()) for argument in sys.argv[1:])
    trainer = ray.train.torch.TorchTrainer(
        train,
        train_loop_config={"data": data},
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(
            storage_path=folder, failure_config=ray.train.FailureConfig(max_failures=2)
        ),
    )
    print(trainer.fit().metrics)
