"""SPDL as a rival: its pipeline of threads, and its own demuxer and decoder.

SPDL has no notion of an episode, so the experts' code finds the frames and gathers the numbers.
"""

import threading
from fractions import Fraction
from functools import cache

import cv2
import numpy as np
import spdl.io
import torch
from spdl.pipeline import PipelineBuilder

from bench.cases import BATCH_SIZE, FPS
from bench.experts import OfLeRobot, OfVideos


def decode(packets, indices):
    """Only from the keyframe before each of the frames, which may repeat."""
    distinct, places = np.unique(indices, return_inverse=True)
    frames = spdl.io.sample_decode_video(packets, distinct.tolist())
    pixels = spdl.io.to_torch(spdl.io.convert_frames(frames)).permute(0, 3, 1, 2)
    return pixels if len(distinct) == len(indices) else pixels[places]


class ShortVideos:
    """The packets of each file stay in memory."""

    packets = staticmethod(cache(spdl.io.demux_video))

    def frames(self, path, rows):
        return decode(self.packets(path).clone(), rows)


class LongVideos(threading.local):
    """Each thread keeps its demuxers open."""

    def frames(self, path, rows):
        if path not in self.__dict__:
            self.__dict__[path] = spdl.io.Demuxer(path)
        window = Fraction(int(rows[0]), FPS), Fraction(int(rows[-1]) + 1, FPS)
        return decode(self.__dict__[path].demux_video(window), rows - rows[0])


class Spdl:
    def __init__(self, path, kind, is_resized):
        if kind == "video":
            self.expert = OfVideos(path, ShortVideos())
        else:
            self.expert = OfLeRobot(path, LongVideos(), is_resized)
        self.count, self.take = self.expert.count, self.expert.take

    def parts(self):
        """A few samples at a time, each with its place in the batch that it is decoded into."""
        rng, each = np.random.default_rng(0), self.expert.samples_a_call
        while True:
            ids = rng.choice(self.count, BATCH_SIZE, replace=False)
            batch = self.expert.allocate(BATCH_SIZE) | self.expert.numbers(ids)
            yield from ((batch, ids[first:][:each], first) for first in range(0, BATCH_SIZE, each))

    def fill(self, part):
        self.expert.fill(*part)
        return part[0]

    def batches(self, threads):
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
        pipeline = (
            PipelineBuilder()
            .add_source(self.parts())
            .pipe(self.fill, concurrency=threads, output_order="input")
            .aggregate(BATCH_SIZE // self.expert.samples_a_call)
            .add_sink(2)
            .build(num_threads=threads, max_failures=0)
        )
        with pipeline.auto_stop():
            for parts in pipeline:
                yield parts[0]
