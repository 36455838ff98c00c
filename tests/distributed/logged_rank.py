"""Runs the torchrun example, and logs what each step trains on. SLOW_RANK takes twice as long."""

import json
import os
import time

from examples import train_torchrun

SECONDS_A_SAMPLE = 0.004
rank, loss_of = os.environ["RANK"], train_torchrun.loss_of


def logged_loss_of(model, batch):
    time.sleep(len(batch["clip_id"]) * SECONDS_A_SAMPLE * (1 + (rank == os.getenv("SLOW_RANK"))))
    with open(f"{os.environ['LOG']}.{rank}", "a") as log:
        log.write(json.dumps(batch["clip_id"][~batch["is_repeat"]].tolist()) + "\n")
    return loss_of(model, batch)


train_torchrun.loss_of = logged_loss_of
train_torchrun.main()
