import pickle
from collections import Counter

import av
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, delivered, flip_byte, noise, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.orders import loader_of, ranks_of, take


def numbered(rows):
    return rf.from_arrays({"row": np.arange(rows)}).clips(offsets={})


def column(batches, key):
    return np.concatenate([batch[key] for batch in batches])


def test_robots_that_differ(tmp_path, make_loader):
    arm = {"action": noise((9, 3), "f4"), "wrist": noise((9, 8, 6, 3)), "speed": np.arange(9)}
    hand = {"act": noise((5, 5), "f8", 1), "task": np.array(list("abcde"), h5py.string_dtype())}
    arms = rf.from_arrays(arm).clips(offsets={"action": [0, 1], "wrist": [-1, 0]})
    hands = rf.open(write_episodes(tmp_path / "a.h5", [5], hand)).rename({"act": "action"})
    mixed = rf.mix([arms, hands.clips(offsets={"action": [0, 1, 2]})], [1, 1], epoch_length=30)
    batches = list(make_loader(pickle.loads(pickle.dumps(mixed)), 4, with_ids=True))
    assert np.bincount(column(batches, "source_id")).tolist() == [15, 15]
    for batch in batches:
        for i, (source, row) in enumerate(zip(batch["source_id"], batch["row_id"], strict=True)):
            actions = hand["act"] if source else arm["action"]
            rows = row + np.arange(2 + source)
            action = np.zeros((3, 5))
            action[: len(rows), : actions.shape[1]] = actions[rows.clip(0, len(actions) - 1)]
            wanted = {
                "action": action,
                "action_mask": np.arange(5) < actions.shape[1],
                "action_is_pad": np.append(rows >= len(actions), True)[:3],
                "wrist": delivered(arm["wrist"][[max(row - 1, 0), row]]) * (source == 0),
                "wrist_mask": source == 0,
                "wrist_is_pad": np.array([row == 0, False]) | (source == 1),
                "speed": row * (source == 0),
                "speed_mask": source == 0,
                "task": hand["task"][row] if source else None,
                "task_mask": source == 1,
            }
            assert_same({key: batch[key][i] for key in wanted}, wanted)


@one_engine
@settings(max_examples=60)
@given(st.lists(st.integers(0, 9) | st.floats(0.01, 9), min_size=1, max_size=4).filter(any))
def test_the_ratio_holds_over_any_stretch(weights):
    loader = loader_of(rf.mix([numbered(7)] * len(weights), weights, 333), 100)
    sources = column([*loader, *loader, *loader], "source_id")
    for source, weight in enumerate(weights):
        lead = np.cumsum(np.append(0, (sources == source) - weight / sum(weights)))
        assert np.ptp(lead) <= len(weights) - 1


@one_engine
def test_the_ratio_holds_among_many():
    weights = np.random.default_rng(0).uniform(0.1, 5, 100)
    sources = column(loader_of(rf.mix([numbered(7)] * 100, weights, 50_000), 5000), "source_id")
    leads = np.cumsum((sources[:, None] == np.arange(100)) - weights / weights.sum(), axis=0)
    assert np.ptp(leads, axis=0).max() < 3


@one_engine
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_source_goes_through_its_own_epochs(shuffle):
    mixed = rf.mix([numbered(20), numbered(50)], [3, 1])
    assert len(mixed) == 70
    loader = loader_of(mixed, 16, shuffle=shuffle)
    batches = [batch for _ in range(20) for batch in loader]
    for source, count in enumerate([20, 50]):
        rows = column(batches, "row")[column(batches, "source_id") == source]
        epochs = rows[: len(rows) // count * count].reshape(-1, count)
        assert (np.sort(epochs) == np.arange(count)).all()
        assert len(np.unique(epochs, axis=0)) == (len(epochs) if shuffle else 1)


@one_engine
def test_by_default_an_epoch_has_each_clip_once():
    sources = [numbered(20), numbered(9).select([8, 1]), numbered(7).weighted([1])]
    loader = loader_of(rf.mix(sources), 8)
    for _ in range(3):
        batches = list(loader)
        pairs = sorted(zip(column(batches, "source_id"), column(batches, "row"), strict=True))
        assert pairs == [
            (s, r) for s, rows in enumerate([range(20), [1, 8], range(7)]) for r in rows
        ]


@one_engine
@pytest.mark.parametrize("world_size", [2, 3, 4])
def test_each_rank_gets_the_ratio(world_size):
    for rank in ranks_of(rf.mix([numbered(90), numbered(50)], [3, 1], 4800), 48, world_size):
        shares = [batch["source_id"].mean() for batch in rank]
        assert abs(np.mean(shares) - 0.25) < 0.03


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
def test_public_robots_stopped_on_two_ranks_and_resumed_on_three(public_data):
    folder = public_data / "lerobot/gr1_pick_place_v20"
    path = public_data / "hdf5/isaaclab_stack_cube/annotated_dataset.hdf5"
    camera = "observation.images.ego_view"
    with av.open(next(folder.glob(f"videos/*/{camera}/episode_000004.mp4"))) as video:
        frames = delivered(np.array([f.to_ndarray(format="rgb24") for f in video.decode(video=0)]))
    table = pq.read_table(next(folder.glob("data/*/episode_000004.parquet")))
    with h5py.File(path) as file:
        actions = [np.array(table["action"].to_pylist()), file["data/demo_0/actions"][()]]
    sources = [
        rf.open(folder).select([4]).clips(offsets={}, keys_to_load=[camera, "action"]),
        rf.open(path)
        .select([0])
        .rename({"actions": "action"})
        .clips(offsets={}, keys_to_load=["action"]),
    ]
    mixed = rf.mix([sources[0].select(range(60)), sources[1]], [3, 1], epoch_length=160)

    def samples(batches):
        found = []
        for batch in batches:
            for i in np.flatnonzero(~batch["is_repeat"]):
                source, row = batch["source_id"][i], batch["row_id"][i]
                assert (batch["action"][i][batch["action_mask"][i]] == actions[source][row]).all()
                difference = batch[camera][i].astype(int) - (0 if source else frames[row])
                assert abs(difference).max() <= (0 if source else 3)
                found.append((source, row))
        return Counter(found)

    stopped = ranks_of(mixed, 8, 2, threads=2)
    seen = samples(batch for rank in stopped for batch in take(rank, 4))
    for rank in ranks_of(mixed, 5, 3, threads=2):
        rank.load_state_dict(stopped[1].state_dict())
        seen += samples(rank)
    assert seen == samples(loader_of(mixed, 32, threads=2))
    assert [seen[0, row] for row in range(60)] == [2] * 60
    assert [count for (source, _), count in seen.items() if source] == [1] * 40


def test_an_error_names_its_source(tmp_path):
    checked = {"chunks": (1,), "fletcher32": True}
    path = write_episodes(tmp_path / "bad.h5", [3, 4], {"row": np.arange(7)}, row=checked)
    with h5py.File(path) as file:
        offset = file["row"].id.get_chunk_info(5).byte_offset
    flip_byte(path, offset)
    with pytest.raises(rf.CorruptError, match=r"bad\.h5.*episode 1, row 2"):
        list(rf.Loader(rf.mix([numbered(9), rf.open(path).clips(offsets={})]), 4))


@one_engine
def test_refusals():
    def camera(side):
        return rf.from_arrays({"pixels": noise((2, side, 8, 3))}).clips(1)

    with pytest.raises(rf.ArgumentError, match="'pixels' of source 1"):
        rf.mix([camera(8), camera(9)])
    with pytest.raises(rf.ArgumentError, match="2 sources"):
        rf.mix([camera(8), camera(8)], [1])
    with pytest.raises(rf.ArgumentError, match="mixed again"):
        rf.mix([rf.mix([camera(8)])])
    state = loader_of(rf.mix([numbered(4), numbered(4)], [1, 2]), 2).state_dict()
    with pytest.raises(rf.ArgumentError, match="does not fit"):
        loader_of(rf.mix([numbered(4), numbered(4)], [2, 1]), 2).load_state_dict(state)


def test_sources_that_have_their_channels_last():
    pixels = noise((4, 6, 8, 3))
    source = rf.from_arrays({"pixels": pixels}).clips(
        offsets={}, transforms={"pixels": rf.ChannelsLast()}
    )
    assert_same(next(iter(rf.Loader(rf.mix([source]), 4, shuffle=False)))["pixels"], pixels)


def test_padding_stays_zero_under_a_loader_s_transforms(make_loader):
    shapes = [(5,), (5, 2), (5, 3)]
    sources = [rf.from_arrays({"x": np.ones(shape, "f4")}).clips(2) for shape in shapes]
    mixed = rf.mix([*sources, rf.from_arrays({"y": np.ones(5)}).clips(2)])
    (batch,) = make_loader(mixed, 16, transforms={"x": rf.ZScore([3, 5, 7], 2)})
    want = np.tril(np.tile([-1, -2, -3], (3, 1))).tolist() + [[0, 0, 0]]  # noqa: RUF005
    assert batch["x"].tolist() == [[want[source]] * 2 for source in batch["source_id"]]
