"""What a sample costs, in counts that no noise can move. A rise is a regression in speed.

The frame cache is off, but where it says otherwise. The bounds come from the files, through
their own libraries.
"""

import av
import h5py
import hdf5plugin
import lance
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.hdf5 import write_episodes
from tests.support.media import moving, write_video
from tests.support.servers import files_in

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")]

EPISODES, LENGTH, STEPS, SKIP, BATCH = 12, 60, 4, 5, 8
FRAME = 128 * 128 * 3


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("costs"), np.random.default_rng(0)
    pixels = np.concatenate([moving(LENGTH, 128, 128, seed) for seed in range(EPISODES)])
    columns = {"pixels": pixels, "action": rng.random((len(pixels), 2), "f4")}
    for name, rows, options in [("plain", 1, {}), ("blosc", 100, hdf5plugin.Blosc("lz4"))]:
        storage = {"chunks": (rows, 128, 128, 3), **options}
        write_episodes(root / f"{name}.h5", [LENGTH] * EPISODES, columns, pixels=storage)
    rf.convert(root / "plain.h5", root / "a.lance")
    (root / "videos").mkdir()
    for episode, frames in enumerate(np.split(pixels, EPISODES)):
        write_video(root / f"videos/{episode}.mp4", frames)
    return root


def costs_of(path, epoch=0, **options):
    """Of a sample. With no threads and no prefetch, nothing is done ahead of the batches."""
    dataset = rf.open(path)
    clips = dataset.clips(STEPS, SKIP, keys_to_cache=dataset.columns.keys() & {"action"})
    loader = rf.Loader(
        clips, BATCH, **{"threads": 0, "prefetch": 1, "frame_cache": False} | options
    )
    for _ in range(epoch + 1):
        before = loader.stats()
        for _ in loader:
            pass
    keys = ("requests", "bytes_read", "frames_decoded")
    return [(loader.stats()[key] - before[key]) / len(clips) for key in keys]


def test_plain_hdf5_takes_a_read_a_frame(root):
    requests, size, frames = costs_of(root / "plain.h5")
    assert 0.9 * STEPS < frames <= STEPS
    assert requests <= STEPS
    assert size <= 1.01 * frames * FRAME


def test_blosc_takes_only_the_blocks_under_a_frame(root):
    with h5py.File(root / "blosc.h5") as file:
        stored = file["pixels"].id.get_storage_size() / (EPISODES * LENGTH * FRAME)
        block = int.from_bytes(file["pixels"].id.read_direct_chunk((0,) * 4)[1][8:12], "little")
    requests, size, _ = costs_of(root / "blosc.h5")
    assert block < 10 * FRAME
    assert requests <= STEPS
    assert 0 < size <= STEPS * (FRAME + block) * stored


def test_lance_takes_a_read_and_a_decode_a_frame(root):
    jpeg = np.mean([*map(len, lance.dataset(root / "a.lance").to_table()["pixels"].to_pylist())])
    requests, size, frames = costs_of(root / "a.lance")
    assert 0.9 * STEPS < frames <= STEPS
    assert requests <= STEPS
    assert size <= 1.1 * STEPS * jpeg


def test_in_order_a_batch_decodes_each_frame_once(root):
    _, _, frames = costs_of(root / "a.lance", shuffle=False)
    assert 0 < frames <= (BATCH + 2 * (STEPS - 1) * SKIP) / BATCH


def test_video_leaves_out_what_no_wanted_frame_needs(root):
    with av.open(root / "videos/0.mp4") as file:
        file.streams.video[0].codec_context.skip_frame = "NONREF"
        referenced = len(list(file.decode(video=0))) / LENGTH
    up_to_the_last = (LENGTH - STEPS * SKIP) / 2 + (STEPS - 1) * SKIP + 1
    requests, _, frames = costs_of(root / "videos")
    assert STEPS < frames <= referenced * up_to_the_last + STEPS < up_to_the_last
    assert requests <= 1.1
    _, _, grouped = costs_of(root / "videos", shuffle="grouped", frame_cache=150 * FRAME)
    assert 0 < grouped <= frames / 3


@pytest.mark.parametrize("name", ["blosc.h5", "a.lance", "videos"])
def test_a_warm_frame_cache_takes_nothing(root, name):
    assert costs_of(root / name, 1, frame_cache=True) == [0, 0, 0]


@pytest.mark.parametrize("name", ["plain.h5", "blosc.h5", "a.lance"])
def test_a_server_is_asked_at_most_once_a_frame(root, serve, name):
    server = serve(files_in(root))
    clips = rf.open(f"{server.url}/{name}").clips(STEPS, SKIP).select(range(0, 480, 5))
    assert len(server.requests) <= 16
    list(rf.Loader(clips, BATCH, threads=0, prefetch=1, frame_cache=False))
    ranges = {(request.target, request.headers["Range"]) for request in server.requests}
    assert len(clips) < len(ranges) <= STEPS * len(clips) + 16
