"""Takes a batch of each dataset in turn, and logs a digest of each round.

Usage: consumer.py PLAN FOLDER [ROUNDS]. It goes on from the checkpoint in FOLDER.
"""

import hashlib
import itertools
import json
import os
import random
import sys
from pathlib import Path

import numpy as np

import reelfeed as rf

CHECKPOINT_ROUNDS = 5


def open_loader(path, options, seed, folder):
    dataset = rf.open(path, storage_options=options)
    images = [name for name, column in dataset.columns.items() if column.kind == "image"]
    return rf.Loader(
        dataset.clips(num_steps=2, frameskip=2),
        4,
        shuffle=["grouped", True, rf.BlockShuffle(16)][seed % 3],
        seed=seed,
        endless=True,
        transforms={name: [{"random_crop": {"size": 12}}, "light"] for name in images[seed % 2 :]},
        # None of these may change a byte.
        threads=random.choice([0, 1, 3]),
        prefetch=random.choice([1, 3]),
        frame_cache=random.choice(
            [False, None, "64KiB", rf.DiskCache(Path(folder, "frames"), "2MiB")]
        ),
        memory="64MiB",
    )


def digest_of(batches):
    digest = hashlib.sha1()
    for values in itertools.chain.from_iterable(batch.values() for batch in batches):
        digest.update(values if isinstance(values, np.ndarray) else repr(values).encode())
    return digest.hexdigest()


def main(plan, folder, rounds=None):
    loaders = [open_loader(*source, seed, folder) for seed, source in enumerate(json.loads(plan))]
    checkpoint, first = Path(folder, "checkpoint"), 0
    if checkpoint.exists():
        first, states = json.loads(checkpoint.read_text())
        for loader, state in zip(loaders, states, strict=True):
            loader.load_state_dict(state)
    passes = [iter(loader) for loader in loaders]
    with Path(folder, "log").open("a", buffering=1) as log:
        for number in range(first, int(rounds or 2**62)):
            log.write(f"{number} {digest_of(map(next, passes))}\n")
            if number % CHECKPOINT_ROUNDS == 0:
                draft = checkpoint.with_suffix(".new")
                draft.write_text(json.dumps([number + 1, [one.state_dict() for one in loaders]]))
                os.replace(draft, checkpoint)


if __name__ == "__main__":
    main(*sys.argv[1:])
