"""What an expert would write: threads, which decode into the batch, over the fastest libraries.

Numbers are in memory, decoders stay open, and nothing is pickled or collated.
"""

import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import torch

from bench.cases import BATCH_SIZE, CAMERAS, CLIPS, WINDOWS
from bench.corpora import SIDE

STEPS, SKIP = CLIPS["num_steps"], CLIPS["frameskip"]


class Expert:
    samples_a_call, size = 8, (SIDE, SIDE)

    def allocate(self, count):
        return {key: np.empty((count, self.steps, 3, *self.size), "u1") for key in self.cameras}

    def fill(self, batch, ids, first):
        for place, index in enumerate(ids, first):
            for key in self.cameras:
                frames = self.frames(key, index).permute(0, 2, 3, 1).numpy()
                for frame, out in zip(frames, batch[key][place], strict=True):
                    cv2.split(frame, list(out))  # several times as fast as torch's copy

    def take(self, ids):
        self.fill(batch := self.allocate(len(ids)), ids, 0)
        return batch | self.numbers(ids)

    def batches(self, threads):
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
        rng, ahead, each = np.random.default_rng(0), deque(), self.samples_a_call
        with ThreadPoolExecutor(threads) as pool:
            while True:
                ids = rng.choice(self.count, BATCH_SIZE, replace=False)
                batch, firsts = self.allocate(len(ids)), range(0, len(ids), each)
                calls = [pool.submit(self.fill, batch, ids[i:][:each], i) for i in firsts]
                ahead.append((batch | self.numbers(ids), calls))
                if len(ahead) > 1 + threads * each / BATCH_SIZE:
                    batch, calls = ahead.popleft()
                    for call in calls:
                        call.result()
                    yield batch


class Decoders(threading.local):
    def frames(self, path, rows):
        from torchcodec.decoders import VideoDecoder

        if path not in self.__dict__:
            self.__dict__[path] = VideoDecoder(path, num_ffmpeg_threads=1)
        return self.__dict__[path].get_frames_at(rows.tolist()).data


class OfClips(Expert):
    cameras, steps = ("pixels",), STEPS

    def __init__(self, lengths, action, proprio):
        counts = np.asarray(lengths) - STEPS * SKIP + 1
        self.episodes = np.repeat(np.arange(len(counts)), counts)
        self.starts = np.concatenate([np.arange(count) for count in counts])
        self.rows = np.cumsum([0, *lengths])[self.episodes] + self.starts
        self.count, self.action, self.proprio = len(self.rows), action, proprio

    def numbers(self, ids):
        rows = self.rows[ids, None] + np.arange(STEPS * SKIP)
        action = self.action[rows].reshape(len(ids), STEPS, -1)
        return {"action": action, "proprio": self.proprio[rows[:, ::SKIP]]}


class OfVideos(OfClips):
    def __init__(self, path, decoders=None):
        names = ("ep_len", "action", "proprio")
        super().__init__(*(np.load(f"{path}/{name}.npz")["arr_0"] for name in names))
        self.path, self.decoders = path, decoders or Decoders()

    def frames(self, key, index):
        path = f"{self.path}/{key}/ep_{self.episodes[index]}.mp4"
        return self.decoders.frames(path, self.starts[index] + SKIP * np.arange(STEPS))


class OfLance(OfClips):
    samples_a_call = BATCH_SIZE  # a small `take` costs twice as much a row

    def __init__(self, path):
        import lance

        self.table = lance.dataset(path)
        small = self.table.to_table(["episode_idx", "action", "proprio"])
        episodes, *numbers = (np.stack(column.to_numpy()) for column in small.columns)
        super().__init__(np.bincount(episodes), *numbers)

    def fill(self, batch, ids, first):
        rows = (self.rows[ids, None] + SKIP * np.arange(STEPS)).ravel()
        files = self.table.take(rows, ["pixels"])["pixels"]
        for out, file in zip(batch["pixels"].reshape(-1, 3, SIDE, SIDE), files, strict=True):
            frame = cv2.imdecode(np.frombuffer(file.as_buffer(), "u1"), cv2.IMREAD_COLOR_RGB)
            cv2.split(frame, list(out))


class OfLeRobot(Expert):
    """Of a set whose episodes all lie in its first files."""

    cameras, steps = CAMERAS, 2

    def __init__(self, path, decoders=None, is_resized=True):
        import pyarrow.parquet as pq

        self.path, self.decoders = Path(path), decoders or Decoders()
        self.size = (SIDE, SIDE) if is_resized else (480, 640)
        table = pq.read_table(self.path / "data/chunk-000/file-000.parquet")
        self.columns = {key: np.stack(table[key].to_numpy()) for key in WINDOWS.keys() - CAMERAS}
        episodes = table["episode_index"].to_numpy()
        self.first, self.end = (np.searchsorted(episodes, episodes, s) for s in ("left", "right"))
        self.count = len(episodes)

    def rows(self, ids, offsets):
        return (ids[:, None] + offsets).clip(self.first[ids, None], self.end[ids, None] - 1)

    def numbers(self, ids):
        offsets = {"action": np.arange(16), "observation.state": [-1, 0]}
        return {key: self.columns[key][self.rows(ids, offsets[key])] for key in offsets}

    def frames(self, key, index):
        from torchvision.transforms.v2.functional import resize

        path = str(self.path / f"videos/{key}/chunk-000/file-000.mp4")
        frames = self.decoders.frames(path, self.rows(np.array([index]), [-1, 0])[0])
        return resize(frames, list(self.size))


EXPERTS = {"lance": OfLance, "video": OfVideos, "lerobot": OfLeRobot}
