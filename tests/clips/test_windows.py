"""Each kind of window, against a plain statement of its rule."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, collate, delivered, episodes_of, one_engine
from tests.support.hdf5 import robot_columns, write_episodes

LENGTHS = [9, 1, 14, 0, 5]
ROWS = sum(LENGTHS)
COLUMNS = robot_columns(ROWS, side=4) | {
    "state": np.random.default_rng(0).normal(size=(ROWS, 2)).astype(np.float32)
}
EPISODES = [episode for episode in episodes_of(LENGTHS, COLUMNS) if len(episode["step"])]


@pytest.fixture
def dataset(tmp_path):
    packed = {"chunks": (3, 4, 8, 3), "compression": "gzip"}
    return rf.open(write_episodes(tmp_path / "a.h5", LENGTHS, COLUMNS, pixels=packed))


def assert_clips(clips, samples, make_loader):
    assert len(clips) == len(samples)
    assert_same(clips.read(range(len(clips))), collate(samples))
    for batch in make_loader(clips, 7, with_ids=True):
        wanted = collate([samples[clip] for clip in batch["clip_id"]])
        assert_same({key: batch[key] for key in wanted}, wanted)


def cut(episode, anchor, key, window):
    """The key and its mask, or None if the sample is dropped."""
    length = len(episode["step"])
    rows = anchor + np.array(window.offsets)
    if window.slide:
        rows -= min(rows.min(), 0)
    is_pad = (rows < 0) | (rows >= length)
    if window.pad == "drop" and is_pad.any():
        return None
    values = episode[window.column][rows.clip(0, length - 1)]
    if window.relative_to:
        dims = slice(None) if window.relative_dims is None else window.relative_dims
        values[:, dims] -= episode[window.relative_to][min(anchor, length - 1), dims]
    if window.pad == "zeros":
        values[is_pad] = None if window.column == "task" else 0
    masks = {"is_pad": {f"{key}_is_pad": is_pad}, "is_real": {f"{key}_is_real": ~is_pad}, None: {}}
    return {key: delivered(values)} | masks[window.mask]


@st.composite
def windows(draw):
    column = draw(st.sampled_from(list(COLUMNS)))
    pad = draw(st.sampled_from(["edge", "zeros", "drop"]))
    reach = 4 if pad == "drop" else 17
    is_relative = column in ("action", "state") and draw(st.booleans())
    return rf.Window(
        draw(st.lists(st.integers(-reach, reach), min_size=1, max_size=5)),
        column=column,
        pad=pad,
        mask=draw(st.sampled_from(["is_pad", "is_real", None])),
        slide=pad != "drop" and draw(st.booleans()),
        relative_to="state" if is_relative else None,
        relative_dims=draw(st.sampled_from([None, [0], [1]])) if is_relative else None,
    )


@settings(max_examples=120)
@given(
    st.dictionaries(st.sampled_from("abc"), windows(), min_size=1),
    st.integers(0, 3),
    st.integers(-3, 3),
    st.sets(st.sampled_from(list(COLUMNS))),
)
def test_any_windows(dataset, make_loader, offsets, drop_first, drop_last, cached):
    samples = []
    for episode in EPISODES:
        for anchor in range(drop_first, len(episode["step"]) - drop_last):
            parts = [cut(episode, anchor, key, window) for key, window in offsets.items()]
            if None not in parts:
                samples.append({key: value for part in parts for key, value in part.items()})
    clips = dataset.clips(
        offsets=offsets,
        drop_first=drop_first,
        drop_last=drop_last,
        keys_to_load=[],
        keys_to_cache=cached,
    )
    assert_clips(clips, samples, make_loader)


@pytest.mark.parametrize("is_real_robot", [False, True])
def test_act(dataset, make_loader, is_real_robot):
    chunk, samples = 6, []
    for episode in EPISODES:
        for start in range(len(episode["step"])):
            actions = episode["action"][max(0, start - is_real_robot) :][:chunk]
            padded = np.zeros((chunk, 2), np.float32)
            padded[: len(actions)] = actions
            is_pad = np.arange(chunk) >= len(actions)
            samples.append(
                {"state": episode["state"][start], "action": padded, "action_is_pad": is_pad}
            )
    window = rf.Window(np.arange(chunk) - is_real_robot, pad="zeros", slide=True)
    clips = dataset.clips(offsets={"action": window}, keys_to_load=["state"])
    assert_clips(clips, samples, make_loader)


@pytest.mark.parametrize("pad_frame_stack", [False, True])
@pytest.mark.parametrize("pad_seq_length", [False, True])
def test_robomimic(dataset, make_loader, pad_frame_stack, pad_seq_length):
    stack, sequence, samples = 3, 4, []
    for episode in EPISODES:
        states = np.pad(episode["state"], ((stack - 1, sequence - 1), (0, 0)), "edge")
        is_real = np.pad(np.ones(len(episode["state"]), bool), (stack - 1, sequence - 1))
        for start in range(len(episode["state"])):
            rows = slice(start, start + stack + sequence - 1)
            if (pad_frame_stack or is_real[rows][0]) and (pad_seq_length or is_real[rows][-1]):
                samples.append({"state": states[rows], "state_is_real": is_real[rows]})
    clips = dataset.clips(
        offsets={"state": rf.Window(range(1 - stack, sequence), mask="is_real")},
        drop_first=0 if pad_frame_stack else stack - 1,
        drop_last=0 if pad_seq_length else sequence - 1,
        keys_to_load=[],
    )
    assert_clips(clips, samples, make_loader)


@settings(max_examples=40)
@given(st.integers(1, 8), st.data())
def test_diffusion_policy(dataset, make_loader, horizon, data):
    before, after = data.draw(st.tuples(*[st.integers(0, horizon - 1)] * 2))
    samples = []
    for episode in EPISODES:
        padded = np.pad(episode["action"], ((before, after), (0, 0)), "edge")
        samples += [{"action": padded[i : i + horizon]} for i in range(len(padded) - horizon + 1)]
    clips = dataset.clips(
        offsets={"action": rf.Window(range(-before, horizon - before), mask=None)},
        drop_last=horizon - 1 - before - after,
        keys_to_load=[],
    )
    assert_clips(clips, samples, make_loader)


def test_dropping_anchors_of_fixed_clips(dataset):
    clips = dataset.clips(2, 2, drop_first=1, drop_last=2, keys_to_load=["step"])
    starts = [row for episode in EPISODES for row in episode["step"][1:-5]]
    assert clips.read(range(len(clips)))["step"].tolist() == [[row, row + 2] for row in starts]


@one_engine
@pytest.mark.parametrize(
    ("window", "message"),
    [
        (rf.Window([0], column="action", pad="mirror"), "pad of 'a'"),
        (rf.Window([0], column="action", pad="drop", slide=True), "both slide and drop"),
        (rf.Window([0], column="step", relative_to="state"), "floats"),
        (rf.Window([0], column="action", relative_to="state", relative_dims=[2]), "dim"),
        (rf.Window([0], column="action", relative_to="nothing"), "nothing"),
        (rf.Window([-9, 9], column="action", pad="drop"), "no episode"),
    ],
)
def test_refusals(dataset, window, message):
    with pytest.raises(rf.Error, match=message):
        dataset.clips(offsets={"a": window})
