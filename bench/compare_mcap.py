"""MCAP of real footage: reelfeed beside the mcap package with threads, and indexing."""

import itertools
import os
import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import simplejpeg
from mcap.reader import SeekingReader

import reelfeed as rf
from bench.corpora import footage, kept
from bench.timing import endless, print_indexing, rate, skip
from tests.support.mcap import STORES, joints, ros_topic, write_mcap
from tests.support.media import encode_image

BATCH, EPISODES, FRAMES, FPS = 64, 24, 300, 30
CAMERAS, STATE = ["/left", "/wrist"], "/joint_states"
IMAGE, JOINTS = "sensor_msgs/msg/CompressedImage", "sensor_msgs/msg/JointState"


def write_set(root, compression):
    """Two cameras of 640x480 at 30 Hz, and joints at 100 Hz, in chunks of 1 MiB."""
    files = [np.frombuffer(encode_image(frame, quality=90), "u1") for frame in footage()]
    for e in range(EPISODES):
        times = np.arange(FRAMES * 100 // FPS) / 100
        topics = {STATE: ros_topic(JOINTS, [(t, joints(t)) for t in times])}
        for c, name in enumerate(CAMERAS):
            frames = (files[(t + 9 * e + 99 * c) % len(files)] for t in range(FRAMES))
            fields = [(t / FPS, {"format": "jpeg", "data": file}) for t, file in enumerate(frames)]
            topics[name] = ros_topic(IMAGE, fields)
        write_mcap(root / f"episode_{e:02}.mcap", topics, compression, chunk_size=1 << 20)


class PythonClips:
    """Seeks by the files' own indexes. Each file's summary and times are read once."""

    def __init__(self, root, window):
        self.window, self.paths, self.summaries, self.times = window, sorted(root.iterdir()), [], []
        for path in self.paths:
            with open(path, "rb") as file:
                reader, times = SeekingReader(file), {}
                self.summaries.append(reader.get_summary())
                for _, channel, message in reader.iter_messages():
                    times.setdefault(channel.topic, []).append(message.log_time)
                self.times.append({topic: np.array(own) for topic, own in times.items()})

    def __len__(self):
        return EPISODES * (FRAMES - self.window + 1)

    def __getitem__(self, clip):
        e, start = divmod(clip, FRAMES - self.window + 1)
        rows = self.times[e][CAMERAS[0]][start : start + self.window]
        wanted = {
            topic: own[own.searchsorted(rows, "right") - 1] for topic, own in self.times[e].items()
        }
        with open(self.paths[e], "rb") as file:
            reader = SeekingReader(file)
            reader._summary = self.summaries[e]
            messages = reader.iter_messages(
                starting_at=min(own[0] for own in wanted.values()), ending_at=rows[-1]
            )
            found = {(channel.topic, own.log_time): own.data for _, channel, own in messages}
        parse = STORES["cdr"].deserialize_cdr
        sample = {STATE: np.stack([parse(found[STATE, t], JOINTS).position for t in wanted[STATE]])}
        for name in CAMERAS:
            files = (parse(found[name, t], IMAGE).data for t in wanted[name])
            sample[name] = np.stack([simplejpeg.decode_jpeg(file) for file in files])
        return sample


def python_batches(clips):
    def batch(ids):
        samples = [clips[i] for i in ids]
        return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}

    rng, threads = np.random.default_rng(0), len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(threads) as pool:
        while True:
            yield from pool.map(batch, rng.integers(len(clips), size=(threads, BATCH)))


def decoding_alone(root):
    """Batches that cost nothing but their JPEGs, which are in memory."""
    camera = CAMERAS[0]
    files = rf.open(root, layout={"columns": [camera]}, raw_columns=[camera]).episode(0)[camera]

    def batch(_):
        pixels = np.empty(640 * 480 * 3, "u1")
        for file in files[: BATCH * len(CAMERAS)]:
            simplejpeg.decode_jpeg(file, buffer=pixels)
        return {STATE: np.zeros(BATCH)}

    threads = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(threads) as pool:
        while True:
            yield from pool.map(batch, range(threads))


def main():
    columns = {name: name for name in CAMERAS} | {STATE: f"{STATE}.position"}
    for compression, window in itertools.product(["ZSTD", "NONE"], [1, 2]):
        root = kept(
            f"mcap-{compression.lower()}", lambda path, own=compression: write_set(path, own)
        )
        if window == 1:
            print_indexing(root)
        ours = rf.open(root, layout={"columns": columns}).clips(window, keys_to_load=columns)
        theirs = PythonClips(root, window)
        assert len(ours) == len(theirs)
        for clip in range(0, len(ours), 701):
            for name, want in theirs[clip].items():
                want = want.transpose(0, 3, 1, 2) if name in CAMERAS else want
                np.testing.assert_array_equal(ours[clip][name], want)
        with rf.Loader(ours, BATCH, frame_cache=False) as loader:
            rivals = {"reelfeed": endless(loader), "mcap": python_batches(theirs)}
            if window == 1:
                rivals["decoding alone"] = decoding_alone(root)
            for name, batches in rivals.items():
                skip(batches, 4)
                samples = statistics.median(rate(batches, 2, group=2) for _ in range(3))
                print(f"{compression}, window {window}, {name}: {samples:,.0f}/s")


if __name__ == "__main__":
    main()
