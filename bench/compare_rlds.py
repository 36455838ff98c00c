"""RLDS of real footage: reelfeed's exact shuffle beside tf.data's buffer, indexing, and PNG."""

import io
import json
import os
import statistics
import subprocess
import sys

import numpy as np

from bench.corpora import footage, kept
from bench.timing import endless, print_indexing, rate, seconds, skip

BATCH, STEPS, SHARDS, BUFFER = 64, 200, 16, 10_000
# The cameras, their size, and the episodes of a shard.
SETS = {"JPEG": (["left", "wrist"], (180, 320), 10), "PNG": (["left"], (256, 256), 5)}


def write_set(root, format):
    from tests.support import rlds
    from tests.support.media import encode_image

    class Encoded(rlds.Feature):
        def encode(self, row):
            return row

    cameras, (height, width), count = SETS[format]
    options = {"quality": 95} if format == "JPEG" else {}  # as TFDS encodes
    files = [encode_image(f, format, **options) for f in footage(width=width, height=height)]
    steps = {name: Encoded("image", (height, width, 3), "uint8") for name in cameras}
    steps |= {name: rlds.STEPS[name] for name in ("is_first", "action")}
    rng = np.random.default_rng(0)

    def episode():
        starts = rng.integers(len(files) - STEPS, size=len(cameras))
        frames = {name: files[t : t + STEPS] for name, t in zip(cameras, starts, strict=True)}
        return frames | {"is_first": np.arange(STEPS) == 0, "action": rng.random((STEPS, 3), "f4")}

    shards = [[episode() for _ in range(count)] for _ in range(SHARDS)]
    rlds.write_rlds(root, steps, {}, {"train": shards})


def with_reelfeed(root, cameras, window, shuffles=True):
    import reelfeed as rf

    clips = rf.open(root).clips(window, keys_to_load=[*cameras, "action"])
    return endless(rf.Loader(clips, BATCH, shuffle=shuffles, drop_last=True, memory="192MiB"))


def with_tf_data(root, cameras, window, shuffles=True):
    """As Octo and OpenVLA do it: frames stay encoded until they leave the buffer."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    tuned = {"num_parallel_calls": tf.data.AUTOTUNE, "deterministic": not shuffles}

    def windows(episode):
        steps = episode["steps"]
        rows = tf.range(tf.shape(steps["action"])[0] - window + 1)[:, None] + tf.range(window)
        return {name: tf.gather(steps[name], rows) for name in [*cameras, "action"]}

    def decode(sample):
        exact = {"channels": 3, "dct_method": "INTEGER_ACCURATE"}  # it takes PNG too
        return sample | {
            name: tf.stack([tf.io.decode_jpeg(sample[name][t], **exact) for t in range(window)])
            for name in cameras
        }

    data = tfds.builder_from_directory(root).as_dataset(
        split="train",
        shuffle_files=shuffles,
        decoders={"steps": tfds.decode.SkipDecoding()},
        read_config=tfds.ReadConfig(try_autocache=False, skip_prefetch=True),
    )
    data = data.repeat().map(windows, **tuned).unbatch()
    data = data.shuffle(BUFFER) if shuffles else data
    return data.map(decode, **tuned).batch(BATCH).prefetch(2).as_numpy_iterator()


def measure(loader, root, format, window):
    batches = globals()[loader](root, SETS[format][0], int(window))
    skip(batches, 20)
    rates = [rate(batches, 2) for _ in range(3)]
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(json.dumps([statistics.median(rates), peak * 1024 / 1e6]))


def check_equal(root, cameras):
    ours, theirs = (next(f(root, cameras, 2, False)) for f in (with_reelfeed, with_tf_data))
    np.testing.assert_array_equal(ours["action"], theirs["action"])
    for name in cameras:
        np.testing.assert_array_equal(ours[name].transpose(0, 1, 3, 4, 2), theirs[name])


def compare_png(root):
    import av
    import imagecodecs
    import tensorflow as tf
    from PIL import Image

    import reelfeed as rf

    files = rf.open(root, raw_columns=["left"], episodes=[0]).episode(0)["left"]
    clips, codec = rf.open(root, episodes=[0]).clips(1), av.CodecContext.create("png", "r")
    decoders = {
        "reelfeed": lambda i: clips[i],
        "libspng": lambda i: imagecodecs.spng_decode(files[i]),
        "libpng": lambda i: imagecodecs.png_decode(files[i]),
        "FFmpeg": lambda i: codec.decode(av.Packet(files[i])),
        "Pillow": lambda i: Image.open(io.BytesIO(files[i])).load(),
        "TensorFlow": lambda i: tf.io.decode_png(files[i]),
    }
    for name, decode in decoders.items():
        took = statistics.median(seconds(decode, i) for i in range(STEPS))
        print(f"One PNG on one core, {name}: {took * 1e3:.2f} ms")


def main():
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    for format, (cameras, _, _) in SETS.items():
        root = kept(f"rlds-{format.lower()}", lambda path, own=format: write_set(path, own))
        check_equal(root, cameras)
        print_indexing(root)
        for window in (1, 2):
            for loader in ("with_reelfeed", "with_tf_data"):
                command = [sys.executable, __file__, loader, root, format, str(window)]
                samples, megabytes = json.loads(subprocess.check_output(command))
                print(f"{format}, window {window}, {loader}: {samples:,.0f}/s, {megabytes:,.0f} MB")
    compare_png(root)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
