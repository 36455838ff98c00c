"""Whole runs of LeRobot's trainer, with and without reelfeed: `make compare-training`.

A sleep of fixed length stands in for all that a GPU would do, so the cores only load data.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from bench.corpora import DATA, lerobot_cameras, warm
from bench.timing import note, range_cell

STOCK, OURS = "lerobot.scripts.lerobot_train", "reelfeed.lerobot_train"
ROWS = 3000
# A seventh of the decoded frames, as if the dataset were much larger than the memory.
LITTLE_MEMORY = "--reelfeed.memory=790MB"
SIDES = {
    "`lerobot-train`": [STOCK],
    "`lerobot-train`, streaming": [STOCK, "--dataset.streaming=true"],
    "reelfeed, default memory": [OURS],
    "reelfeed, little memory": [OURS, LITTLE_MEMORY],
    "reelfeed, little memory and a disk cache": [OURS, LITTLE_MEMORY, "--reelfeed.frame_cache={}"],
}
# The policy is built but never run, so it is small.
POLICY = "type=act device=cpu push_to_hub=false pretrained_backbone_weights=null dim_model=32"


def processor_seconds():
    """Of this process and its workers."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def train(module, step_seconds, log):
    """Runs the trainer in this process, and logs each step."""
    from lerobot.scripts import lerobot_train as trainer

    steps = []

    def take_note(batch, *_):
        """In place of the conversion to floats, which is done on the GPU."""
        steps.append({"rows": batch["index"].tolist()})
        return batch

    def sleep(metrics, *_, **__):
        time.sleep(step_seconds)
        steps[-1] |= {"wait": metrics.dataloading_s.val, "end": time.perf_counter()}
        steps[-1]["processor"] = processor_seconds()
        return metrics, {}

    trainer._preprocess_dataset_batch, trainer.update_policy = take_note, sleep
    if module == STOCK:
        trainer.main()
    else:
        runpy.run_module(module, run_name="__main__")
    Path(log).write_text(json.dumps(steps))


def run(side, workers, options):
    module, *flags = SIDES[side]
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        flags = [flag.format(f"{folder}/frames") for flag in flags]
        flags += [f"--policy.{flag}" for flag in POLICY.split()]
        flags += ["--dataset.repo_id=local/set", f"--dataset.root={lerobot_cameras()}"]
        flags += [f"--output_dir={folder}/run", "--save_checkpoint=false", "--log_freq=0"]
        flags += [f"--batch_size={options.batch_size}", f"--num_workers={workers}"]
        flags.append(f"--steps={options.epochs * ROWS // options.batch_size}")
        log = Path(folder, "steps.json")
        command = [sys.executable, __file__, "--train", module, str(options.step), log, *flags]
        os.sync()
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr[-4000:])
        return json.loads(log.read_text())


def figures(steps, step_seconds):
    """From the end of the first step, so without the start of the workers."""
    first, *rest = steps
    seconds = rest[-1]["end"] - first["end"]
    return {
        "first": first["wait"],
        "seconds": seconds,
        "waiting": sum(step["wait"] for step in rest) / seconds,
        "cores": (rest[-1]["processor"] - first["processor"]) / (len(rest) * step_seconds),
    }


def row(side, runs):
    styles = {"seconds": ".0f", "waiting": ".0%", "cores": ".1f"}
    cells = [range_cell([run[key] for run in runs], style) for key, style in styles.items()]
    return f"| {side} | {' | '.join(cells)} | {statistics.median(r['first'] for r in runs):.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=float, default=0.1, help="seconds")
    parser.add_argument("--batch-size", type=int, default=24, help=f"a divisor of {ROWS}")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    warm(lerobot_cameras())
    runs = {side: [] for side in SIDES}
    for _ in range(options.rounds):
        orders = []
        for side in SIDES:
            steps = run(side, options.workers, options)
            rows = np.concatenate([step["rows"] for step in steps])
            assert len(rows) == options.epochs * ROWS
            if "streaming" not in side:
                orders.append(rows)
            runs[side].append(figures(steps, options.step))
            note(f"{side}: {runs[side][-1]}")
        assert (np.array(orders) == orders[0]).all(), "the samples are not the stock trainer's"
    print("| Loader | Seconds | Waiting for data | Cores needed | First batch, s |")
    print("|---|--:|--:|--:|--:|", *(row(*item) for item in runs.items()), sep="\n")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        module, seconds, log = sys.argv[2:5]
        del sys.argv[1:5]
        train(module, float(seconds), log)
    else:
        main()
