"""Plans for floor.c: the reads and decodes of shuffled samples, by the formats' libraries."""

import json
import mmap
import os
import struct
import subprocess
from functools import cache
from pathlib import Path

import av
import h5py
import lance
import numpy as np

from bench.cases import CLIPS
from bench.corpora import DATA, SIDE

COPY, LZ4, JPEG, KEY_PACKET, PACKET, DRAIN = range(6)
FRAME_BYTES = SIDE * SIDE * 3
SAMPLES = 8192
DEPTH = 64


def mapped(path):
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def blosc_steps(data, chunk, first, to):
    """Of the blocks under one frame, which begins at byte `first` of the chunk."""
    flags, whole, size = struct.unpack_from("<2xBxII", data, chunk)
    if flags & 2:  # nothing is compressed
        yield COPY, 0, chunk + 16 + first, FRAME_BYTES, to, 0, 0
        return
    for block in range(first // size, (first + FRAME_BYTES - 1) // size + 1):
        at = chunk + struct.unpack_from("<I", data, chunk + 16 + 4 * block)[0] + 4
        stored, skip = struct.unpack_from("<I", data, at - 4)[0], max(first - block * size, 0)
        take = min(first + FRAME_BYTES - block * size, size) - skip
        is_plain = stored == min(size, whole - block * size)
        yield (
            (COPY, 0, at + skip, take, to, 0, 0)
            if is_plain
            else (LZ4, 0, at, stored, to, skip, take)
        )
        to += take


def of_hdf5(path):
    chunks, data = [], mapped(path)
    with h5py.File(path) as file:
        file["pixels"].id.chunk_iter(lambda chunk: chunks.append(chunk.byte_offset))
        each = file["pixels"].chunks[0]

    def steps(episode, rows, all_rows):
        for to, row in enumerate(all_rows):
            if each == 1:
                yield COPY, 0, chunks[row], FRAME_BYTES, to * FRAME_BYTES, 0, 0
            else:
                yield from blosc_steps(
                    data, chunks[row // each], row % each * FRAME_BYTES, to * FRAME_BYTES
                )

    return [path], steps


def of_lance(path):
    """The JPEGs lie in the data files as they are, and in order."""
    files, places = [], []
    for fragment in lance.dataset(path).get_fragments():
        files.append(path / "data" / fragment.data_files()[0].path)
        data, at = mapped(files[-1]), 0
        for jpeg in fragment.to_table(columns=["pixels"])["pixels"].to_pylist():
            at = data.find(jpeg, at)
            assert at >= 0
            places.append((len(files) - 1, at, len(jpeg)))

    def steps(episode, rows, all_rows):
        return [(JPEG, *places[row], to * FRAME_BYTES, 0, 0) for to, row in enumerate(all_rows)]

    return files, steps


@cache
def packets_of(path):
    """Also each frame's packet, and the codec's name and set-up."""
    with av.open(path) as file:
        packets = [(p.pos, p.size, p.is_keyframe, p.pts) for p in file.demux(video=0) if p.size]
        codec = file.streams.video[0].codec_context
        return packets, np.argsort([packet[3] for packet in packets]), codec.name, codec.extradata


def video_steps(files, number, rows, first_to):
    packets, by_frame, *_ = packets_of(files[number])
    wanted = {by_frame[row]: to * FRAME_BYTES for to, row in enumerate(rows, first_to)}
    key = next(p for p in range(min(wanted), -1, -1) if packets[p][2])
    for p in range(key, max(wanted) + 1):
        yield KEY_PACKET if p == key else PACKET, number, *packets[p][:2], wanted.get(p, -1), 0, 0
    yield DRAIN, 0, 0, 0, -1, 0, 0


def of_videos(path):
    files = sorted(path.glob("pixels/*.mp4"), key=lambda file: int(file.stem[3:]))
    return files, lambda episode, rows, all_rows: video_steps(files, episode, rows, 0)


def of_lerobot(path):
    files = sorted(path.glob("videos/*/*/*.mp4"))

    def steps(episode, rows, all_rows):
        return [s for camera in (0, 1) for s in video_steps(files, camera, all_rows, 2 * camera)]

    return files, steps


PLANNERS = {"hdf5": of_hdf5, "lance": of_lance, "video": of_videos, "lerobot": of_lerobot}


@cache
def program():
    libraries = ["libavcodec", "libavutil", "libswscale", "liblz4", "libjpeg"]
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *libraries], text=True)
    command = ["cc", "-O2", "-D_GNU_SOURCE", "-pthread", Path(__file__).with_suffix(".c")]
    subprocess.run([*command, *flags.split(), "-o", DATA / "floor"], check=True)
    return DATA / "floor"


class Floor:
    def __init__(self, case, path):
        self.files, steps = PLANNERS[case.kind](path)
        clips, is_lerobot = case.clips(path), case.kind == "lerobot"
        offsets = [-1, 0] if is_lerobot else np.arange(CLIPS["num_steps"]) * CLIPS["frameskip"]
        lengths = clips.dataset.lengths
        counts = lengths if is_lerobot else lengths - offsets[-1] - CLIPS["frameskip"] + 1
        places = [(e, row) for e, count in enumerate(counts) for row in range(count)]
        ids, starts = (
            np.random.default_rng(0).permutation(len(clips))[:SAMPLES],
            np.cumsum([0, *lengths]),
        )
        samples = []
        for episode, row in (places[index] for index in ids):
            rows = np.add(row, offsets).clip(0)
            samples.append(np.array([*steps(episode, rows, starts[episode] + rows)], np.int64))
        name, setup = packets_of(self.files[0])[2:] if self.files[0].suffix == ".mp4" else ("", b"")
        head = [
            len(samples),
            name not in ("", "h264"),
            len(setup),
            0,
            *np.cumsum([*map(len, samples)]),
        ]
        self.plan = DATA / "floor.plan"
        parts = [np.array(head, np.int64), np.concatenate(samples), setup, bytes(64)]
        self.plan.write_bytes(b"".join(parts))
        first = np.concatenate([clips[ids[0]][key] for key in case.cameras])
        self.first, self.tolerance = first.transpose(0, 2, 3, 1).ravel(), 2 * is_lerobot

    def __call__(self, seconds, threads=None):
        threads = threads or len(os.sched_getaffinity(0))
        command = [program(), self.plan, str(threads), str(seconds), *self.files]
        rate, _, first = subprocess.check_output(command).partition(b"\n")
        # libswscale's resizing is not torchvision's.
        error = np.abs(np.frombuffer(first, np.uint8) - self.first.astype(int)).mean()
        assert error <= self.tolerance, f"the floor's frames are off by {error}"
        return {"rate": float(rate)}


def fio(path, seconds):
    """Direct reads of a frame's size, as the samples a second that they would make."""
    command = ["fio", "--name=frames", f"--filename={path}", "--readonly", "--ioengine=io_uring"]
    command += ["--rw=randread", f"--bs={FRAME_BYTES}", f"--iodepth={DEPTH}", "--direct=1"]
    command += [f"--runtime={seconds * 1000:.0f}ms", "--randrepeat=0", "--output-format=json"]
    result = json.loads(subprocess.check_output(command))["jobs"][0]["read"]
    return {"rate": result["iops"] / CLIPS["num_steps"]}
