"""The cache that looks ahead: it changes no byte, and what it saves, in counts."""

import gc
import itertools
import pickle
import shutil

import lance
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, one_engine, smallest_budget
from tests.support.costly import (
    LENGTHS,
    NAMES,
    decoded_in_epoch,
    open_costly,
    packets_of,
    write_videos,
)
from tests.support.lerobot import frames_of, rows_in, write_frames, write_v3
from tests.support.media import encode_image, moving
from tests.support.orders import take
from tests.support.servers import files_in

STARTS = np.cumsum([0, *LENGTHS])
ALONE = {"threads": 0, "prefetch": 1}
"""Then nothing is done ahead but one batch, and no count depends on timing."""


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("frame_cache", [None, 100_000, "disk"])
def test_frames_are_those_of_the_format_s_library(costly, tmp_path, make_loader, name, frame_cache):
    path, frames = costly[name]
    if frame_cache == "disk":
        frame_cache = rf.DiskCache(tmp_path)
    clips = open_costly(path).clips(3, 4, keys_to_load=["pixels"])
    loader = make_loader(clips, 7, with_ids=True, frame_cache=frame_cache)
    for batch in itertools.chain(loader, loader):
        rows = (STARTS[batch["episode_id"]] + batch["row_id"])[:, None] + [0, 4, 8]
        assert_same(batch["pixels"], frames[rows])


TRANSFORMS = [
    [],
    [rf.Resize((12, 12))],
    [rf.Resize((40, 80)), rf.RandomCrop(12)],
    [rf.Resize((8, 8), approximate=True), "light"],
    [rf.CenterCrop(14), rf.Normalize(0.5, 0.2)],
    [rf.RandomResizedCrop(12), rf.RandomAffine(20)],
]


def draw_clips(draw, costly, transforms):
    dataset = open_costly(costly[draw(st.sampled_from(NAMES))][0])
    if draw(st.booleans()):
        episodes = draw(st.lists(st.integers(0, 3), min_size=1, max_size=3))
        dataset = rf.concat([dataset.select(episodes), dataset.select([2])])
    offsets = draw(st.sampled_from([[0, 2, 4], [-30, -1, 0], [0, 0, 9]]))
    window = rf.Window(offsets, pad=draw(st.sampled_from(["edge", "zeros"])))
    goals = draw(st.sampled_from([None, rf.Goals(goal_keys={"pixels": "goal"})]))
    clips = dataset.clips(
        offsets={"pixels": window}, keys_to_load=[], goals=goals, transforms={"pixels": transforms}
    )
    if draw(st.booleans()):
        return clips.weighted([1 + episode % 3 for episode in range(len(dataset.lengths))])
    return clips.select(range(len(clips) - 1, 0, -2)) if draw(st.booleans()) else clips


def draw_order(draw, clips):
    world_size = draw(st.integers(1, 3))
    order = draw(
        st.sampled_from(
            [
                {},
                {"shuffle": False},
                {"shuffle": rf.BlockShuffle(20)},
                {"partition": "hash"},
                {"sampler": [5 * i % len(clips) for i in range(40)]},
            ]
        )
    )
    return order | {"world_size": world_size, "rank": world_size - 1, "with_ids": True}


@settings(max_examples=60)
@given(st.data(), st.sampled_from(TRANSFORMS), st.integers(0, 4), st.integers(1, 9))
def test_no_cache_budget_or_thread_count_changes_a_byte(
    costly, tmp_path_factory, data, transforms, threads, batch_size
):
    clips = draw_clips(data.draw, costly, transforms)
    if transforms and data.draw(st.booleans()):
        clips = rf.mix([clips, draw_clips(data.draw, costly, transforms)], [2, 1])
    order = draw_order(data.draw, clips)
    disk = rf.DiskCache(tmp_path_factory.getbasetemp() / "shared-frames", "4MiB")
    cache = {"frame_cache": data.draw(st.sampled_from([None, True, 20_000, 300_000, disk]))}
    cache["threads"] = threads
    if spare := data.draw(st.sampled_from([0, 1, 500_000])):
        cache["memory"] = smallest_budget(clips, batch_size, **order, **cache) + spare
    plain = rf.Loader(clips, batch_size, frame_cache=False, **order)
    cached = rf.Loader(pickle.loads(pickle.dumps(clips)), batch_size, **order, **cache)
    take(plain, 1)
    state = plain.state_dict()
    for epoch in range(3):
        for loader in (plain, cached) if epoch != 1 else ():
            loader.load_state_dict(state)
        for want, got in zip(plain, cached, strict=True):
            assert_same(got, want)
    stats = cached.stats()
    assert stats["memory_peak"] <= stats["memory_budget"]


@one_engine
@pytest.mark.parametrize("name", NAMES)
def test_what_fits_is_decoded_once(costly, name):
    path, frames = costly[name]
    loader = rf.Loader(open_costly(path).clips(3, 4), 8, **ALONE)
    # LeRobot's episodes share GOPs here, and each is cached only as its own episode's.
    assert 0 < decoded_in_epoch(loader) <= len(frames) * (1.1 if name == "lerobot" else 1)
    assert decoded_in_epoch(loader) == 0


@one_engine
@pytest.mark.parametrize("name", ["gzip.h5", "split.h5"])
def test_a_chunk_is_inflated_once_for_all_its_rows(costly, name):
    path, _ = costly[name]
    loader = rf.Loader(rf.open(path).clips(3, 4), 2, **ALONE)
    list(loader)
    assert loader.stats()["bytes_read"] < 1.2 * path.stat().st_size


@one_engine
def test_plain_local_frames_take_no_memory(costly):
    gc.collect()
    before = rf.memory_usage()["result_cache"].allocations
    loader = rf.Loader(rf.open(costly["plain.h5"][0]).clips(3, 4), 8)
    list(loader)
    assert rf.memory_usage()["result_cache"].allocations == before
    assert (loader.stats()["frame_cache_bytes"], loader.stats()["advice"]) == (0, "")


@one_engine
def test_but_they_do_if_they_are_remote_or_resized(costly, serve):
    path, _ = costly["plain.h5"]
    remote = rf.open(f"{serve(files_in(path.parent)).url}/{path.name}").clips(3, 4)
    for clips in (remote, rf.open(path).clips(3, 4, transforms={"pixels": rf.Resize(8)})):
        loader = rf.Loader(clips, 8, **ALONE)
        assert decoded_in_epoch(loader) > decoded_in_epoch(loader) == 0


@one_engine
@pytest.mark.parametrize(
    ("transforms", "frame_bytes"),
    [([], 64 * 64 * 3 // 2), ([rf.Resize(20)], 20 * 20 * 3), ([rf.Resize(99)], 64 * 64 * 3 // 2)],
)
def test_a_frame_is_kept_in_its_smallest_form(costly, transforms, frame_bytes):
    clips = open_costly(costly["av1"][0]).clips(transforms={"pixels": transforms})
    loader = rf.Loader(clips, 8, **ALONE)
    list(loader)
    assert 1 < loader.stats()["frame_cache_bytes"] / (sum(LENGTHS) * frame_bytes) < 1.3


EPISODES, LENGTH, FRAME = 48, 125, 64 * 64 * 3
ALL_AS_RGB = EPISODES * LENGTH * FRAME


@pytest.fixture(scope="module")
def long_gops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gops") / "videos"
    write_videos(folder, [moving(LENGTH, 64, 64, seed) for seed in range(8)], g="250")
    for episode in range(8, EPISODES):
        shutil.copy(folder / f"{episode % 8}.mp4", folder / f"{episode}.mp4")
    return folder


def frames_a_sample(clips, epochs=2, **options):
    """From a cold start."""
    loader = rf.Loader(clips, options.pop("batch_size", 16), **options)
    return sum(decoded_in_epoch(loader) for _ in range(epochs)) / loader.stats()["samples"]


@one_engine
@pytest.mark.parametrize(("share", "most"), [(3, 6), (7, 13)])
def test_long_gops_in_an_exact_shuffle(long_gops, share, most):
    clips = rf.open(long_gops).clips(4, 5)
    assert 1 < frames_a_sample(clips, frame_cache=ALL_AS_RGB // share, **ALONE) < most


@one_engine
def test_the_cache_is_inside_the_budget_and_its_estimate_is_near(long_gops):
    loader = rf.Loader(rf.open(long_gops).clips(4, 5), 16, memory=ALL_AS_RGB // 3, **ALONE)
    decoded_in_epoch(loader)
    frames, stats = decoded_in_epoch(loader) / len(loader.clips), loader.stats()
    assert frames < 12
    assert (
        0.7 * ALL_AS_RGB / 3 < stats["frame_cache_bytes"] < stats["memory_peak"] <= ALL_AS_RGB // 3
    )
    assert 0.5 < stats["frames_with_cache"] / frames < 2
    assert "disk cache of 0.038" in stats["advice"]


@one_engine
def test_the_block_shuffle_is_advised_only_if_a_block_fits(long_gops):
    clips = rf.open(long_gops).clips(4, 5)
    for world_size, is_advised in [(1, False), (8, True)]:
        loader = rf.Loader(
            clips, 16, memory=ALL_AS_RGB // 4, rank=0, world_size=world_size, **ALONE
        )
        assert ("block shuffle" in loader.stats()["advice"]) == is_advised


@one_engine
@pytest.mark.parametrize(("world_size", "threads"), [(1, 0), (1, 4), (8, 4)])
def test_a_block_shuffle_decodes_each_frame_once(long_gops, world_size, threads):
    """With threads too, since a task waits for the pass that another has begun."""
    clips, options = rf.open(long_gops).clips(4, 5), {"threads": threads, "batch_size": 8}
    options |= {"shuffle": rf.BlockShuffle(1024), "frame_cache": ALL_AS_RGB // 3}
    counts = [
        frames_a_sample(clips, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]
    assert np.mean(counts) < 1.5


@one_engine
def test_and_fetches_each_byte_once(long_gops, serve):
    server = serve(files_in(long_gops.parent))
    clips = rf.open(f"{server.url}/videos").clips(4, 5)
    loader = rf.Loader(clips, 16, shuffle=rf.BlockShuffle(1024), frame_cache=ALL_AS_RGB // 3)
    list(loader)
    stored = sum(path.stat().st_size for path in long_gops.iterdir())
    assert loader.stats()["bytes_read"] < 1.5 * stored


@one_engine
def test_images_in_a_third_of_their_size(costly):
    path, frames = costly["jpeg.lance"]
    clips = rf.concat([rf.open(path)] * 8).clips(4, 2)
    assert (
        frames_a_sample(clips, 3, frame_cache=8 * frames.nbytes // 3, batch_size=4, **ALONE) < 1.8
    )


@one_engine
def test_it_looks_across_the_epoch_s_end(costly):
    """In order, the best that can be done is to keep the same frames for ever."""
    path, frames = costly["png.lance"]
    loader = rf.Loader(rf.open(path), 1, shuffle=False, frame_cache=frames.nbytes // 2, **ALONE)
    decoded = [decoded_in_epoch(loader) for _ in range(4)]
    assert max(decoded[1:]) < 0.6 * len(frames)


@one_engine
def test_its_tables_do_not_grow_with_the_dataset(costly):
    def table_bytes(copies):
        dataset = rf.concat([open_costly(costly["h264"][0])] * copies)
        return rf.Loader(dataset.clips(3), 8, frame_cache="1MiB").stats()["frame_cache_bytes"]

    assert table_bytes(30) == table_bytes(300) < 100_000


@one_engine
def test_a_sampler_is_asked_when_it_is_without_the_cache(costly):
    def calls_with(frame_cache):
        calls = []

        class Sampler:
            def __len__(self):
                return 40

            def __iter__(self):
                return iter(range(40))

            def set_epoch(self, epoch):
                calls.append(f"epoch {epoch}")

        clips = open_costly(costly["h264"][0]).clips(2)
        loader = rf.Loader(clips, 4, sampler=Sampler(), frame_cache=frame_cache, prefetch=3)
        for _ in itertools.chain(loader, loader):
            calls.append("batch")
        return calls

    assert calls_with(None) == calls_with(False)


@one_engine
def test_default_caches_share_one_budget(long_gops, monkeypatch):
    budget = ALL_AS_RGB // 3
    monkeypatch.setenv("REELFEED_MEMORY", str(budget))
    first, second = (
        rf.Loader(rf.open(long_gops).clips(4, 5), 16, seed=seed, **ALONE) for seed in (0, 1)
    )

    def held(loader):
        take(loader, 60)
        return loader.stats()["frame_cache_bytes"] / budget

    assert held(first) > 0.7
    assert 0.4 < held(second) <= 0.5
    assert 0.4 < held(first) <= 0.5
    second.close()
    assert held(first) > 0.7


@pytest.mark.parametrize("packet", [3, 14, 15, 22, 29])
def test_damage_fails_the_same_samples_as_without_it(costly, tmp_path, packet):
    shutil.copy(costly["yuv444"][0] / "0.mp4", path := tmp_path / "a.mp4")
    start, size = packets_of(path)[packet]
    with path.open("r+b") as file:
        file.seek(start + 4)
        file.write(b"\x41" + b"\xff" * (size - 5))

    def outcomes(frame_cache):
        loader = rf.Loader(rf.open(path), 1, shuffle=False, frame_cache=frame_cache, **ALONE)
        batches = iter(loader)
        for row in range(LENGTHS[0]):
            try:
                yield next(batches)
            except rf.CorruptError as error:
                yield str(error)
                loader.seek(row + 1)

    plain = list(outcomes(False))
    assert {type(outcome) for outcome in plain} == {dict, str}
    for got, want in zip(outcomes(None), plain, strict=True):
        assert_same(got, want)


def test_frames_that_a_camera_dropped_are_not_taken_for_other_rows(tmp_path):
    """The second episode has an extra frame among its own, so later rows lie one further on."""
    root = write_v3(tmp_path, [6, 20], {"pixels": 2})
    times = np.insert(np.arange(26.0), 15, 14.5) / 30
    rows = np.insert(np.arange(26), 15, 99)
    write_frames(next(root.rglob("*.mp4")), frames_of(rows), times, options={"g": "99"})
    loader = rf.Loader(rf.open(root), 1, **ALONE)
    for batch in itertools.chain(loader, loader):
        assert_same(rows_in(batch["pixels"]).ravel(), batch["index"].ravel())


@one_engine
def test_it_gives_way_to_a_batch_that_needs_more(tmp_path):
    frames = moving(200, 128, 128)
    table = {"episode_idx": [0] * 200, "pixels": [encode_image(frame, "png") for frame in frames]}
    table["blob"] = [b""] * 199 + [np.random.default_rng(0).bytes(6 << 20)]
    lance.write_dataset(pa.table(table), tmp_path / "a.lance")
    loader = rf.Loader(rf.open(tmp_path / "a.lance"), 1, shuffle=False, memory="24MiB", threads=1)
    assert sum(len(batch["blob"][0]) for batch in loader) == 6 << 20
    assert loader.stats()["memory_peak"] <= loader.stats()["memory_budget"] == 24 << 20
