"""Training that survives a kill, and goes on with any number of ranks.

reelfeed synth pusht.h5
torchrun --standalone --nproc-per-node 4 examples/train_torchrun.py pusht.h5 run
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist

import reelfeed as rf
from reelfeed.distributed import Coordinator


def loss_of(model, batch):
    """A toy: the first action from the frame's mean colour."""
    colour = torch.from_numpy(batch["pixels"][:, 0]).float().mean(dim=(2, 3)) / 255
    loss = (model(colour) - torch.from_numpy(batch["action"][:, 0, :2]) / 512).square().mean(dim=1)
    return (loss * torch.from_numpy(~batch["is_repeat"])).sum()


def save(path, model, loader):
    """The two go into one file, so that they are always from the same step."""
    torch.save({"model": model.state_dict(), "loader": loader.state_dict()}, f"{path}.partial")
    os.replace(f"{path}.partial", path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=16, help="of a rank, on average")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    rank, world_size = dist.get_rank(), dist.get_world_size()
    clips = rf.open(options.data).clips(4, 5, keys_to_load=["pixels", "action"])
    loader = rf.Loader(
        clips,
        options.batch_size,
        rank=rank,
        world_size=world_size,
        partition="adaptive",
        with_ids=True,
    )
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    options.folder.mkdir(exist_ok=True)
    checkpoint = options.folder / "checkpoint.pt"
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        loader.load_state_dict(saved["loader"])

    coordinator = Coordinator(loader)
    for epoch in range(loader.state_dict()["epoch"], options.epochs):
        loader.set_epoch(epoch)
        for step, batch in enumerate(loader, start=1):
            with coordinator.working():
                # A sum over the usual size, so that each sample weighs the same in any batch.
                loss = loss_of(model, batch) / options.batch_size
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if rank == 0 and step % 5 == 0:
                save(checkpoint, model, loader)
        reports = coordinator.rebalance()
        if rank == 0:
            print(f"epoch {epoch}:", *(f"{r.health} {r.batch_size}" for r in reports), sep="  ")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
