"""One rank of a run under a framework. It logs the rows that it trains on."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

import reelfeed as rf
from reelfeed.torch import Loader

framework, folder = sys.argv[1], Path(sys.argv[2])
dataset = rf.from_arrays({"row": np.arange(48)})


def train_on(model, batch, rank):
    with open(folder / f"rows.{rank}", "a") as log:
        print(json.dumps(batch["row"].tolist()), file=log)
    return model(batch["row"][:, None].float()).square().mean()


def under_lightning(steps, is_dressed):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            return train_on(self.model, batch, self.global_rank)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0)

    loader, checkpoint = Loader(dataset, 4, on_batch=dict), folder / "last.ckpt"
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "last", every_n_train_steps=1, enable_version_counter=False
    )
    options = {"devices": 2, "strategy": "ddp", "max_steps": int(steps), "logger": False}
    trainer = lightning.Trainer(accelerator="cpu", callbacks=[saver], **options)
    loader = loader.as_data_loader() if is_dressed == "True" else loader
    trainer.fit(Module(), loader, ckpt_path=checkpoint if checkpoint.exists() else None)


def under_accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    model, loader = accelerator.prepare(torch.nn.Linear(1, 1), Loader(dataset, 4))
    for _ in range(2):
        for batch in loader:
            accelerator.backward(train_on(model, batch, accelerator.process_index))


def under_groups():
    """Ranks 0 and 2 hold one model's halves, and so need the same data; likewise 1 and 3."""
    torch.distributed.init_process_group("gloo")
    group, _ = torch.distributed.new_subgroups(2)
    loader = Loader(dataset, 4, process_group=group)
    for batch in [*loader, *loader]:
        train_on(torch.nn.Identity(), batch, torch.distributed.get_rank())
    torch.distributed.destroy_process_group()


globals()[f"under_{framework}"](*sys.argv[3:])
