import numpy as np

import reelfeed as rf
from tests.support.hdf5 import write_episodes


def write_rows(path, lengths):
    rows = np.arange(sum(lengths))
    return rf.open(write_episodes(path, lengths, {"row": rows, "label": rows * rows % 7 // 2}))


def loader_of(source, batch_size, **options):
    return rf.Loader(source, batch_size, **{"with_ids": True, "threads": 0} | options)


def ranks_of(source, batch_size, world_size, **options):
    return [
        loader_of(source, batch_size, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


def ids(batches):
    return [int(clip) for batch in batches for clip in batch["clip_id"]]


def fresh_ids(batches):
    return [int(clip) for batch in batches for clip in batch["clip_id"][~batch["is_repeat"]]]


def take(batches, count):
    batches = iter(batches)
    return [next(batches) for _ in range(count)]
