"""One rival of reelfeed's on one case. Usage: rivals.py CASE PATH RIVAL SECONDS

It checks its samples against reelfeed's, finds its best number of workers, and stops its process
group. Each time it is continued, it prints a round's result and stops again. So it starts up once,
takes no processor between its rounds, and gets no further ahead.
"""

import json
import os
import signal
import sys
import tempfile

import numpy as np
import psutil
from torch.utils.data import DataLoader, Subset, default_collate

from bench.cases import BATCH_SIZE, CASES, CLIPS, WINDOWS
from bench.corpora import DATA, SIDE, lerobot_on_lance
from bench.experts import EXPERTS
from bench.timing import endless, note, rate, skip


def lerobot_options(case):
    from torchvision.transforms.v2 import Resize

    resize = Resize((SIDE, SIDE)) if case.is_resized else None
    return {"delta_timestamps": WINDOWS, "image_transforms": resize}


def open_peer(case, path):
    kind = case.kind
    if kind == "lerobot":
        from bench.lerobot_sets import open_peer

        return open_peer(path, **lerobot_options(case))
    from stable_worldmodel import data

    if kind == "hdf5":
        return data.HDF5Dataset(path=path, **CLIPS)
    if kind == "lance":
        options = {"endpoint": os.environ["AWS_ENDPOINT_URL"]} if "://" in path else {}
        return data.LanceDataset(path=path, connect_kwargs={"storage_options": options}, **CLIPS)
    options = {key: value for key, value in CLIPS.items() if key != "keys_to_cache"}
    return data.VideoDataset(path=path, video_keys=["pixels"], **options)  # which caches by itself


class Peer:
    def __init__(self, case, path, ids):
        self.case, self.ids, self.dataset = case, ids, open_peer(case, path)
        self.count = len(self.dataset)
        self.may_fork = "://" not in path and not path.endswith("lance")  # s3fs and Lance hang

    def take(self, ids):
        return default_collate([self.dataset[int(index)] for index in self.ids[ids]])

    def close_decoders(self):
        """They hang or fail in a fork."""
        if self.case.kind == "video":
            self.dataset._reader.cache_clear()
        if self.case.kind == "lerobot":
            from lerobot.datasets.video_utils import _default_decoder_cache

            _default_decoder_cache.clear()

    def batches(self, workers):
        self.close_decoders()
        loader = DataLoader(
            Subset(self.dataset, self.ids.tolist()) if len(self.ids) < self.count else self.dataset,
            batch_size=BATCH_SIZE,
            shuffle=self.case.shuffle,
            num_workers=workers,
            multiprocessing_context="forkserver" if workers and not self.may_fork else None,
            persistent_workers=workers > 0,
            timeout=120 if workers else 0,
        )
        return endless(loader)


class Streaming:
    """LeRobot's streaming reader, which shuffles among a pool of episodes and has no index."""

    def __init__(self, case, path):
        from lerobot.datasets import StreamingLeRobotDataset

        self.dataset = StreamingLeRobotDataset(
            "local/set", path, return_uint8=True, repeat=True, **lerobot_options(case)
        )
        self.count = self.dataset.num_frames

    def batches(self, workers):
        context = "forkserver" if workers else None
        return iter(
            DataLoader(
                self.dataset, BATCH_SIZE, num_workers=workers, multiprocessing_context=context
            )
        )


def assert_equal(case, ours, theirs, count):
    for key in WINDOWS if case.kind == "lerobot" else CLIPS["keys_to_load"]:
        is_resized = case.is_resized and key in case.cameras  # and so rounded twice
        a, b = ours[key][:count], np.asarray(theirs[key][:count])
        assert (a.shape, a.dtype) == (b.shape, b.dtype), key
        np.testing.assert_allclose(a.astype(float), b, 0, is_resized, err_msg=key)


def check_stream(case, path, rival):
    theirs = next(rival.batches(0))
    with case.loader(path, sampler=theirs["index"].tolist(), shuffle=False) as loader:
        assert_equal(case, next(iter(loader)), theirs, 32)


def check(case, path, rival, **options):
    """The batch is one that has been made before, so any cache has served it."""
    with case.loader(path, with_ids=True, **options) as loader:
        skip(loader, 2)
        loader.set_epoch(0)
        ours = next(iter(loader))
    count = 8 if case.storage == "remote" else 32
    assert_equal(case, ours, rival.take(ours["clip_id"][:count]), count)


def warmed(rival, workers):
    batches = rival.batches(workers)
    skip(batches, max(workers, 1))
    return batches


def open_rival(case, path, side):
    if side == "expert":
        return EXPERTS[case.kind](path)
    if side == "spdl":
        from bench.spdl_rival import Spdl

        return Spdl(path, case.kind, case.is_resized)
    if side == "streaming":
        return Streaming(case, path)
    place = str(lerobot_on_lance()) if side == "on_lance" else path
    return Peer(case, place, case.chosen(case.clips(path)))


def main(name, path, side, seconds):
    case, cores = CASES[name], len(os.sched_getaffinity(0))
    rival = open_rival(case, path, side)
    counts = [cores, cores + 1] if side in ("expert", "spdl") else [0, cores, cores + 1]
    assert rival.count == len(case.clips(path))
    (check_stream if side == "streaming" else check)(case, path, rival)
    for caching in case.cachings.values() if side == "peer" else []:
        with tempfile.TemporaryDirectory(dir=DATA) as folder:
            check(case, path, rival, **case.options_for(path, caching, folder))
    trials = {}
    for workers in [2 * cores, 4 * cores] if case.storage == "remote" else counts:
        trials[workers] = round(rate(warmed(rival, workers), seconds / 2, max(workers, 1)))
    note(f"{name}: the samples of {side} are equal; samples/s by workers: {trials}")
    workers = max(trials, key=trials.get)
    batches, result = warmed(rival, workers), {}
    while True:
        print(json.dumps(result), flush=True)
        os.killpg(0, signal.SIGSTOP)
        result = {"rate": rate(batches, seconds, max(workers, 1))}
        # Proportional sizes, so that what the workers share is counted once.
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        result["memory"] = sum(process.memory_full_info().pss for process in processes)


if __name__ == "__main__":
    main(*sys.argv[1:4], float(sys.argv[4]))
