"""Transforms on the way from a file to a batch, and the frame cache."""

import io
import json
import pickle
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, collate, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.orders import loader_of, ranks_of, take
from tests.support.transforms import apply, assert_near, picture, planar, resized

pytestmark = pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
LENGTHS = [9, 7]
FRAMES = np.array([picture(48, 64, seed=seed) for seed in range(16)])
ACTIONS = np.arange(32, dtype="f4").reshape(16, 2)
RANDOM = [rf.RandomResizedCrop(20), rf.ColorJitter(0.3, 0.3, 0.3, 0.1), rf.Normalize(0.5, 0.2)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    depth = (FRAMES[..., 0] * np.uint16(200)).astype(">u2")
    columns = {"pixels": FRAMES, "action": ACTIONS, "depth": depth, "floats": FRAMES / 255}
    write_episodes(folder / "hdf5", LENGTHS, columns, pixels={"compression": "lzf"})
    for format in ("lance", "video"):
        rf.convert(folder / "hdf5", folder / format, format=format, columns=["pixels", "action"])
    lists = pa.array(FRAMES.ravel())
    for length in FRAMES.shape[:0:-1]:
        lists = pa.FixedSizeListArray.from_arrays(lists, length)
    pq.write_table(pa.table({"pixels": lists}), folder / "parquet")
    return folder


def by_clip(batches, key="pixels"):
    pairs = (zip(batch["clip_id"], batch[key], strict=True) for batch in batches)
    found = dict(pair for batch in pairs for pair in batch)
    return np.array([found[clip] for clip in sorted(found)])


@pytest.mark.parametrize("name", ["hdf5", "lance", "video", "parquet"])
@pytest.mark.parametrize(
    "steps",
    [
        [rf.Resize((20, 24)), rf.Normalize(0.5, 0.25), rf.Cast("float16")],
        [rf.CenterCrop((13, 21)), rf.ChannelsLast()],
    ],
)
def test_every_format_gives_what_the_augmenter_does(files, make_loader, name, steps):
    clips = rf.open(files / name).clips(offsets={"pixels": rf.Window([-1, 0, 0], pad="zeros")})
    plain = clips.read(range(16))
    want = apply(steps, plain["pixels"])
    want[plain["pixels_is_pad"]] = 0
    assert_same(by_clip(make_loader(clips, 5, transforms={"pixels": steps}, with_ids=True)), want)


def test_other_types_and_numbers(files, make_loader):
    transforms = {
        "depth": [rf.Resize((9, 11))],
        "floats": [rf.Resize((9, 11))],
        "action": [rf.ZScore([1, 2], 4), rf.Cast("float16")],
    }
    clips = pickle.loads(pickle.dumps(rf.open(files / "hdf5").clips(2, 2, transforms=transforms)))
    batch = next(iter(make_loader(clips, 2, shuffle=False)))
    assert_same(batch, collate([clips[0], clips[1]]))
    assert_same(batch["action"][1], ((ACTIONS[1:5] - [1, 2]) / 4).astype("f2").reshape(2, 4))
    assert_near(batch["depth"][1], resized(FRAMES[[1, 3], ..., 0] * 200.0, 9, 11))
    assert_near(batch["floats"][1], resized(planar(FRAMES[[1, 3]] / 255), 9, 11))


@one_engine
@pytest.mark.parametrize("name", ["lance", "video"])
def test_cropping_in_the_decoder_changes_no_pixel(files, name):
    dataset = rf.open(files / name)
    in_memory = rf.from_arrays(
        {"pixels": np.concatenate([dataset.episode(e)["pixels"] for e in (0, 1)])}, LENGTHS
    )
    for crop in (rf.RandomResizedCrop(20, (0.001, 1)), rf.RandomCrop(2, 1), rf.RandomShift(9)):
        ours, theirs = (
            loader_of(
                source.clips(2, keys_to_load=["pixels"]),
                2,
                transforms={"pixels": crop},
                endless=True,
            )
            for source in (dataset, in_memory)
        )
        assert_same(collate(take(ours, 140)), collate(take(theirs, 140)))


@one_engine
@pytest.mark.parametrize(
    "options", [{"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2}, {"progressive": True}]
)
def test_jpegs_of_each_kind_are_cropped_and_shrunk(tmp_path, options):
    def dataset_of(jpeg):
        pq.write_table(pa.table({"pixels": [jpeg]}), tmp_path / "a.parquet")
        return rf.open(tmp_path / "a.parquet")

    def load(source, steps, count=1):
        loader = loader_of(source, 1, transforms={"pixels": steps}, endless=True, prefetch=1)
        return np.array([batch["pixels"][0] for batch in take(loader, count)])

    Image.fromarray(picture(104, 136)).save(file := io.BytesIO(), "JPEG", **options)
    dataset, crop = dataset_of(file.getvalue()), rf.RandomResizedCrop(24, (0.001, 1))
    decoded = rf.from_arrays({"pixels": np.array(Image.open(file))[None]})
    assert_same(load(dataset, crop, 200), load(decoded, crop, 200))
    (quarter := Image.open(file)).draft("RGB", (34, 26))
    got = load(dataset, rf.Resize((20, 30), approximate=True))[0]
    assert_same(got, apply(rf.Resize((20, 30)), np.array(quarter)))
    with pytest.raises(rf.CorruptError):
        load(dataset_of(file.getvalue()[:-200]), rf.CenterCrop(8))


def test_draws_follow_the_sample_and_nothing_else(files, make_loader):
    clips = rf.open(files / "video").clips(3, transforms={"pixels": RANDOM})
    loader = loader_of(clips, 4)
    first, second = by_clip(loader), by_clip(loader)
    for other in (second, by_clip(loader_of(clips, 4, seed=1))):
        assert not any(map(np.array_equal, first, other))
    assert_same(by_clip(make_loader(clips, 5, threads=3, with_ids=True)), first)
    assert_same(clips.read(range(12))["pixels"], first)
    clips.set_epoch(1)
    assert_same(pickle.loads(pickle.dumps(clips))[7]["pixels"], second[7])

    stopped = ranks_of(clips, 2, 2)
    batches = [batch for rank in stopped for batch in take(rank, 1)]
    for rank in ranks_of(clips, 1, 4):
        rank.load_state_dict(stopped[0].state_dict())
        batches += rank
    assert_same(by_clip(batches), first)
    oversampled = next(iter(loader_of(clips, 6, sampler=[3] * 6)))["pixels"]
    assert len(np.unique(oversampled, axis=0)) == 6


def test_frames_share_a_draw_and_so_can_keys():
    still = np.array([picture(20, 20)] * 40)
    dataset = rf.from_arrays({"rgb": still, "other": still, "depth": still[..., 1]})
    moves = [rf.RandomCrop(12), rf.RandomHorizontalFlip()]
    transforms = {
        "rgb": [rf.SwapRedBlue(), rf.Brightness(0), *moves],
        "other": moves,
        "depth": [rf.SameDraws("rgb"), *moves],
    }
    batch = next(iter(rf.Loader(dataset.clips(3), 30, transforms=transforms)))
    assert (batch["rgb"] == batch["rgb"][:, :1]).all()
    assert_same(batch["depth"], batch["rgb"][:, :, 1])
    assert (batch["other"][:, :, 1] != batch["depth"]).any((1, 2, 3)).mean() > 0.8


@pytest.mark.parametrize("frame_cache", [False, True])
def test_a_mix_s_sources_have_their_own(files, make_loader, frame_cache):
    small = np.array([picture(10, 12, seed=seed) for seed in range(4)])
    own = {"pixels": rf.Resize((10, 12)), "action": rf.ZScore(3, 2)}
    sources = [
        rf.open(files / "hdf5").clips(offsets={}, keys_to_load=own, transforms=own),
        rf.from_arrays({"pixels": small, "action": np.ones((4, 3), "f4")}).clips(offsets={}),
    ]
    frames = [apply(own["pixels"], FRAMES), planar(small)]
    actions = [np.pad((ACTIONS - 3) / 2, ((0, 0), (0, 1))), np.ones((4, 3), "f4")]
    for later in ([], [rf.RandomVerticalFlip(1), rf.Normalize(0, 1)]):
        transforms = {"pixels": later} if later else None
        loader = make_loader(
            rf.mix(sources), 6, transforms=transforms, with_ids=True, frame_cache=frame_cache
        )
        for batch in [*loader, *loader, *loader]:
            for i, (source, row) in enumerate(
                zip(
                    batch["source_id"],
                    batch["clip_id"] % 10**15 - len(sources[0]) * batch["source_id"],
                    strict=True,
                )
            ):
                assert_same(batch["pixels"][i], apply(later, frames[source][row]))
                assert_same(batch["action"][i], actions[source][row])


@pytest.mark.parametrize(
    ("name", "key"), [("video", "pixels"), ("lance", "pixels"), ("hdf5", "floats")]
)
@pytest.mark.parametrize(
    "steps", [None, RANDOM, [rf.Resize(30), *RANDOM], [rf.CenterCrop(30), "heavy"]]
)
def test_the_frame_cache_changes_no_byte(files, name, key, steps):
    clips = rf.open(files / name).clips(2, keys_to_load=[key], transforms=steps and {key: steps})
    plain, whole, part = (
        rf.Loader(clips, 4, prefetch=1, frame_cache=size) for size in (False, "4MiB", 30_000)
    )
    for _ in range(3):
        for want, *got in zip(plain, whole, part, strict=True):
            assert_same(collate(got), collate([want, want]))
    before = whole.stats()
    list(whole)
    for figure in ("frames_decoded", "bytes_read", "frame_cache_misses"):
        assert whole.stats()[figure] == before[figure] > 0
    assert part.stats()["frame_cache_bytes"] <= 30_000


@one_engine
def test_caches_hit_when_passes_go_round_more_than_they_hold(tmp_path):
    dataset = rf.from_arrays({"pixels": np.array([picture(64, 64)] * 30), "row": np.arange(30)})
    size = 21 * 64 * 64 * 3  # for 20 frames and the cache's tables
    loader = rf.Loader(dataset, 1, shuffle=False, frame_cache=size, threads=0, prefetch=1)
    clips = dataset.clips().cached(20)
    for _ in range(4):
        assert [clips[i]["row"][0] for i in range(30)] == [batch["row"][0] for batch in loader]
    assert 3 * 19 <= loader.stats()["frame_cache_hits"] <= 3 * 21
    assert (clips.cache_stats()["hits"], clips.cache_stats()["misses"]) == (2 * 60, 2 * 60)


def test_cached_clips_still_vary(files):
    plain = rf.open(files / "video").clips(2, transforms={"pixels": [rf.Resize(30), *RANDOM]})
    cached = pickle.loads(pickle.dumps(plain.cached(99)))
    for epoch in range(3):
        for clips in (plain, cached):
            clips.set_epoch(epoch)
        assert_same(collate([cached[i] for i in range(14)]), plain.read(range(14)))
    assert cached.cache_stats()["misses"] == 2 * 16
    assert cached.cache_stats()["bytes"] < 17 * 30 * 40 * 3 + 5000


@one_engine
def test_the_frame_cache_is_part_of_the_budget(files):
    clips = rf.open(files / "hdf5").clips()
    with pytest.raises(rf.BudgetError, match="with the frame cache"):
        rf.Loader(clips, memory="64MiB", frame_cache="63MiB")
    assert rf.Loader(clips, memory="64MiB", frame_cache=True).stats()["memory_budget"] == 64 << 20


@one_engine
def test_the_bench_config(files, tmp_path):
    def bench(size):
        steps = f"[random_crop: {{size: {size}}}, light]"
        entry = f"path: {files / 'video'}, transforms: {{pixels: {steps}}}"
        settings = "num_steps: 2, frameskip: 1, steps: 3, frame_cache: 1MiB"
        (tmp_path / "a.yaml").write_text(f"benchmark: {{{settings}}}\ndatasets: [{{{entry}}}]")
        command = ["reelfeed", "bench", "--json", "--config", tmp_path / "a.yaml"]
        return subprocess.run(command, capture_output=True, text=True)

    assert json.loads(bench(40).stdout)["results"]
    assert "random_crop of 50x50 does not fit" in bench(50).stderr


@one_engine
@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ({"pixel": "light"}, "no key 'pixel' .did you mean 'pixels'"),
        ({"action": "light"}, "of 'action': its rows are no images"),
        ({"action": rf.ZScore([1, 2, 3], 1)}, "3 values, where 1 or 2 fit"),
        (["light"], "a mapping"),
    ],
)
def test_refusals(files, transforms, message):
    with pytest.raises(rf.Error, match=message):
        rf.Loader(rf.open(files / "hdf5"), transforms=transforms)
