"""Which samples there are, and what is drawn for each, against plain NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, one_engine

LENGTHS = [9, 0, 14, 1, 30]
STARTS, ROWS = np.cumsum([0, *LENGTHS]), sum(LENGTHS)


@pytest.fixture
def dataset(tmp_path):
    lines = ["success,score,note", *(f"{e % 2 == 0},{e or ''},note {e}" for e in range(5))]
    (tmp_path / "table.csv").write_text("\n".join(lines))
    np.savez(tmp_path / "a.npz", ep_len=LENGTHS, ep_offset=STARTS[:-1], row=np.arange(ROWS))
    return rf.open(tmp_path / "a.npz", episode_table=tmp_path / "table.csv")


def rows_in(loader, key="row"):
    return np.concatenate([batch[key] for batch in loader])


def test_filter(dataset):
    kept = dataset.filter(lambda episode: episode["success"] and episode["length"] > 9)
    assert kept.source_episodes.tolist() == [2, 4]
    assert dataset.filter(lambda episode: episode["score"]).source_episodes.tolist() == [1, 2, 3, 4]
    assert kept.filter(lambda episode: "4" in episode["note"]).episode(0)["row"][0] == STARTS[4]
    seen = []
    kept.filter(lambda episode: seen.append(dict(episode)))
    assert seen[0] == {"success": True, "score": 2, "note": "note 2", "length": 14}
    assert pickle.loads(pickle.dumps(kept)).episode_values("note") == ["note 2", "note 4"]
    with pytest.raises(rf.UnknownKeyError, match="did you mean 'success'"):
        dataset.filter(lambda episode: episode["sucess"])


def test_episode_data_as_keys(dataset):
    batch = dataset.select([4, 2]).clips(3, keys_to_load=["row", "note", "score"]).read([0, 30])
    assert_same(batch["score"], np.array([4.0, 2.0]))
    assert batch["note"] == ["note 4", "note 2"]


ranges = st.lists(st.tuples(st.integers(0, 32), st.integers(0, 12)), max_size=4)


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(0, 4), ranges),
    st.booleans(),
    st.sampled_from([True, "block", "grouped"]),
)
def test_where(dataset, make_loader, spans, by_column, shuffle):
    where = {e: [(start, start + count) for start, count in own] for e, own in spans.items()} | {
        2: [(3, 5)]
    }
    flags, wanted = np.zeros(ROWS, bool), []
    for e, length in enumerate(LENGTHS):
        for start, stop in where.get(e, []):
            flags[STARTS[e] : STARTS[e + 1]][start:stop] = True
        wanted += [STARTS[e] + row for row in range(1, length - 2) if flags[STARTS[e] + row]]
    dataset = rf.merge([dataset, rf.from_arrays({"moving": flags}, LENGTHS)])
    clips = dataset.clips(3, drop_first=1, where="moving" if by_column else where)
    assert_same(clips.read(range(len(clips)))["row"], np.add.outer(wanted, range(3)))
    copy = pickle.loads(pickle.dumps(clips))
    assert sorted(rows_in(make_loader(copy, 4, shuffle=shuffle))[:, 0]) == wanted


@one_engine
def test_ranges_follow_their_episodes_into_a_split(dataset):
    clips = dataset.clips(
        where={0: [(1, 3)], 2: [range(4, 7)], "4": [[0, 1], [29, 99]], 3: [(0, 1)]}
    )
    parts = [part.read(range(len(part)))["row"][:, 0].tolist() for part in clips.split([1, 1])]
    assert sorted(parts[0] + parts[1]) == [1, 2, 13, 14, 15, 23, 24, 53]


@one_engine
def test_memory_follows_the_ranges():
    dataset = rf.from_arrays({"nothing": np.empty((10**12, 0))}, [10**11] * 10)
    with rf.measure_memory() as report:
        clips = dataset.clips(where={e: [(5, 10**10), (2 * 10**10, 10**11)] for e in range(10)})
    assert len(clips) == 10 * (9 * 10**10 - 5)
    assert report.peak - report.initial < 20_000


@one_engine
def test_a_state_is_not_resumed_with_other_ranges(dataset):
    a, b = (rf.Loader(dataset.clips(where={4: [(start, start + 5)]})) for start in (0, 1))
    with pytest.raises(rf.Error, match="state"):
        b.load_state_dict(a.state_dict())


@pytest.mark.parametrize("pad", ["edge", "zeros", "drop", "repeat"])
@pytest.mark.parametrize(
    ("count_from", "offsets"),
    [("start", [0, 6, 12]), ("end", [-12, -6, 0]), ("anchor", [-6, -3, 0, 5])],
)
def test_where_offsets_count_from(dataset, count_from, offsets, pad):
    clips = dataset.clips(offsets={"row": rf.Window(offsets, count_from=count_from, pad=pad)})
    rows, masks = [], []
    for start, length in zip(STARTS, LENGTHS, strict=False):
        for anchor in range(length):
            own = {"start": 0, "end": length - 1, "anchor": anchor}[count_from] + np.array(offsets)
            is_pad = (own < 0) | (own >= length)
            ends = (own[~is_pad].min(), own[~is_pad].max()) if pad == "repeat" else (0, length - 1)
            if pad != "drop" or not is_pad.any():
                rows.append((start + own.clip(*ends)) * ~(is_pad & (pad == "zeros")))
                masks.append(is_pad)
    assert_same(
        clips.read(range(len(clips))), {"row": np.array(rows), "row_is_pad": np.array(masks)}
    )


@pytest.mark.parametrize("shuffle", [True, False, "block"])
def test_one_clip_of_each_episode(dataset, make_loader, shuffle):
    clips = pickle.loads(pickle.dumps(dataset.clips(5).one_per_episode()))
    ranks = [
        make_loader(clips, 2, shuffle=shuffle, rank=r, world_size=2, even=False) for r in (0, 1)
    ]
    epochs = np.array(
        [sorted(np.concatenate([rows_in(rank)[:, 0] for rank in ranks])) for _ in range(10)]
    )
    assert (np.searchsorted(STARTS, epochs, "right") - 1 == [0, 2, 4]).all()
    assert sorted(epochs[:, 0]) == sorted([*range(5)] * 2)
    assert sorted(epochs[:, 1]) == [*range(9, 19)] != epochs[:, 1].tolist()
    assert sorted(map(len, dataset.select([0, 2, 4]).clips(5).one_per_episode().split([1, 1]))) == [
        1,
        2,
    ]


@pytest.fixture
def cameras():
    columns = {
        name: np.full((2000, 4, 4, 3), i, np.uint8)
        for i, name in enumerate(["left", "right", "top"], 1)
    }
    texts = {f"say_{name}": [name] * 2000 for name in columns}
    return rf.from_arrays(columns | texts | {"x": np.arange(1, 4001.0).reshape(-1, 2)}, [500] * 4)


def test_one_of(cameras, make_loader):
    sides = rf.OneOf(["left", "right", "top"], weights=[3, 1, 0], group="camera")
    offsets = {
        "image": rf.Window([0, 1], column=sides),
        "name": rf.OneOf(["say_left", "say_right", "say_top"], [3, 1, 0], group="camera"),
        "other": rf.OneOf(["left", "right"]),
    }
    loader = make_loader(cameras.clips(offsets=offsets, keys_to_load=[]), 2000, shuffle=False)
    (batch,), (later,) = loader, loader
    drawn = batch["image"][:, 0, 0, 0, 0]
    assert (batch["image"] == drawn[:, None, None, None, None]).all()
    assert batch["name"] == [["left", "right"][number - 1] for number in drawn]
    assert (drawn == 1).mean() == pytest.approx(0.75, abs=0.04)
    assert (drawn == batch["other"][:, 0, 0, 0]).mean() == pytest.approx(0.5, abs=0.04)
    assert (drawn == later["image"][:, 0, 0, 0, 0]).mean() == pytest.approx(0.625, abs=0.04)


def test_one_of_cameras_that_differ_in_size(make_loader):
    dataset = rf.from_arrays(
        {"a": np.full((40, 8, 12, 3), 1, np.uint8), "b": np.full((40, 20, 10, 3), 2, np.uint8)}
    )
    clips = dataset.clips(offsets={"image": rf.OneOf(["a", "b"])}, keys_to_load=[])
    with pytest.raises(rf.ArgumentError, match=r"'image': .* 2 sizes.* Resize"):
        clips[0]
    (batch,) = make_loader(clips, 40, transforms={"image": rf.Resize((6, 6))})
    assert {tuple(np.unique(image)) for image in batch["image"]} == {(1,), (2,)}


def test_dropout(cameras, make_loader):
    offsets = {key: rf.Window([0, 1], dropout=0.25) for key in ("left", "x", "say_top")}
    clips = cameras.clips(offsets=offsets, keys_to_load=[], drop_last=1)
    transforms = {"x": rf.ZScore(-1, 1), "left": rf.Normalize([0.5] * 3, [0.5] * 3)}
    for source in (clips, rf.mix([clips])):
        (batch,) = make_loader(source, len(clips), transforms=transforms)
        assert_same(batch["left"].any((1, 2, 3, 4)), batch["left_mask"])
        assert_same(batch["x"].any(1), batch["x_mask"])
        assert batch["say_top"] == [["top" if has else None] * 2 for has in batch["say_top_mask"]]
        assert_same(batch["left_is_pad"].all(1), ~batch["left_mask"])
        assert batch["left_mask"].mean() == pytest.approx(0.75, abs=0.04)
        assert (batch["left_mask"] & batch["say_top_mask"]).mean() == pytest.approx(
            0.5625, abs=0.04
        )
    assert clips.compute_stats()["x"]["min"].min() >= 1


def test_pad_to(make_loader):
    wide, narrow = (np.random.default_rng(0).normal(size=(6, n)).astype("f4") for n in (5, 3))
    a, b = (rf.from_arrays({"action": x, "grip": x[:, 0]}) for x in (wide, narrow))
    steps = [rf.ZScore([1, 2, 3], 2), rf.PadTo(8)]
    want = np.pad((narrow - np.float32([1, 2, 3])) / 2, ((0, 0), (0, 5)))
    clips = b.clips(3, 2, transforms={"action": steps, "grip": rf.PadTo(2)})
    np.testing.assert_allclose(clips[0]["action"], want.reshape(3, 16), atol=1e-6)
    assert_same(clips[0]["grip"], np.column_stack([narrow[::2, 0], np.zeros(3, "f4")]))
    np.testing.assert_allclose(rf.Augmenter(steps)(narrow), want, atol=1e-6)
    padded = [own.clips(offsets={}, transforms={"action": rf.PadTo(8)}) for own in (a, b)]
    for mix, last in [
        (rf.mix(padded), []),
        (rf.mix([a.clips(offsets={}), b.clips(offsets={})]), [rf.PadTo(8)]),
    ]:
        (batch,) = make_loader(mix, 12, transforms={"action": [rf.ZScore(9, 1), *last]})
        assert_same(
            batch["action_mask"], np.arange(8) < np.where(batch["source_id"], 3, 5)[:, None]
        )
        assert_same(batch["action"] != 0, batch["action_mask"])
    with pytest.raises(rf.ArgumentError, match="last axis of 5 into one of 4"):
        a.clips(transforms={"action": rf.PadTo(4)})


@one_engine
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x"}, "one boolean or number"),
        ({"where": {}}, "leaves no row"),
        ({"where": {9: [(0, 1)]}}, "has episode 9"),
        ({"where": {0: [(3, 1)]}}, "stops before it starts"),
        ({"where": {0: (3, 5)}}, r"is \(start, stop\)"),
        ({"offsets": {"y": rf.OneOf(["x", "left"])}}, "cannot share an array"),
        ({"offsets": {"y": rf.OneOf(["left", "top"], [0, 0])}}, "not all 0"),
        ({"offsets": {"y": rf.OneOf([])}}, "needs a column"),
        ({"offsets": {"x": rf.Window([0], dropout=2)}}, "from 0 to 1"),
        ({"offsets": {"x": rf.Window([0, 1, 3], interpolation="sum")}}, "equal steps"),
        ({"offsets": {"left": rf.Window([0.5], interpolation="linear")}}, "no images"),
        ({"transforms": {"left": rf.PadTo(9)}}, "is for numbers"),
    ],
)
def test_wrong_choices(cameras, options, message):
    with pytest.raises(rf.Error, match=message):
        cameras.clips(**options)
