"""Runs the module that it is given, and writes each step's loss and samples to $LOSSES.RANK."""

import json
import os
import runpy
import sys

from lerobot.scripts import lerobot_train as trainer

update, prepare = trainer.update_policy, trainer._preprocess_dataset_batch


def write(line):
    with open(f"{os.environ['LOSSES']}.{os.environ.get('RANK', 0)}", "a") as file:
        print(json.dumps(line), file=file)


def log_batch(batch, cameras, *arguments):
    """Of evaluation too."""
    sums = {key: batch[key].double().sum((-3, -2, -1)).flatten().tolist() for key in cameras}
    write({"index": batch["index"].tolist(), "task": list(batch["task"]), "cameras": sums})
    return prepare(batch, cameras, *arguments)


def log_loss(*arguments, **options):
    metrics, outputs = update(*arguments, **options)
    write({"loss": metrics.loss.val})
    return metrics, outputs


if __name__ == "__main__":
    trainer.update_policy, trainer._preprocess_dataset_batch = log_loss, log_batch
    if (module := sys.argv.pop(1)) == "stock":
        trainer.main()
    else:
        runpy.run_module(module, run_name="__main__")
