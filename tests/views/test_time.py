"""Resampling and offsets between rows, against NumPy and SciPy."""

import pickle
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import interp1d
from scipy.spatial.transform import Rotation, Slerp

import reelfeed as rf
from tests.support.checks import assert_same, episodes_of, one_engine
from tests.support.costly import LENGTHS, NAMES, decoded_in_epoch, open_costly
from tests.support.media import decode_video, moving, write_video
from tests.support.poses import assert_poses, matrices_of, random_poses, rotation_of, write_poses

rates = st.sampled_from([1, 4, 10, 15, 30, Fraction(30000, 1001), 50])


def latest_rows(length, rate, fps):
    """In exact arithmetic."""
    step = Fraction(rate) / Fraction(fps)
    return np.array(
        [int(k * step) for k in range(int((length - 1) / step) + 1 if length else 0)], int
    )


@settings(max_examples=40)
@given(rates, rates, st.sampled_from(["fps", "f4", "f8", "unix", "ns", "ms"]))
def test_a_steady_clock_however_it_is_written(rate, fps, clock):
    lengths = [31, 0, 1, 76]
    seconds = np.concatenate([np.arange(length) / float(rate) for length in lengths])
    columns = {"row": np.arange(108), "text": [str(row) for row in range(108)]}
    columns |= {
        "fps": {},
        "f4": {"timestamp": seconds.astype("f4")},
        "f8": {"time": seconds + 3},
        "unix": {"timestamps": seconds[:, None] + 1.7e9},
        "ns": {"timestamp": np.rint(seconds * 1e9).astype(int) + 17 * 10**17},
        "ms": {"timestamp": np.rint(seconds * 1e3).astype(int)},
    }[clock]
    dataset = rf.from_arrays(columns, lengths, fps=float(rate) if clock in ("fps", "ms") else None)
    resampled = dataset.resample(float(fps))
    assert resampled.fps == float(fps)
    for e, episode in enumerate(episodes_of(lengths, columns)):
        want = episode["row"][latest_rows(lengths[e], rate, fps)]
        assert_same(
            resampled.episode(e, ["row", "text"]), {"row": want, "text": list(map(str, want))}
        )


def uneven(seed, length):
    rng = np.random.default_rng(seed)
    poses = random_poses(length, seed)
    return {
        "timestamp": 100 + np.cumsum(rng.uniform(0.01, 0.2, length)),
        "x": rng.normal(size=(length, 2)),
        "quat": write_poses(poses, "quat_wxyz"),
        "eef": np.hstack([write_poses(poses, "xyz_euler_xyz"), rng.normal(size=(length, 1))]),
        "count": rng.integers(0, 200, length, np.uint8),
    }, poses


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.floats(1, 40), st.sampled_from(["latest", "nearest", "linear"]))
def test_an_uneven_clock(make_loader, seed, fps, kind):
    made = [uneven(seed + e, length) for e, length in enumerate([25, 9])]
    columns = {name: np.concatenate([own[name] for own, _ in made]) for name in made[0][0]}
    choices = {"x": kind, "quat": "slerp", "eef": rf.Pose("xyz_euler_xyz"), "count": "sum"}
    resampled = rf.from_arrays(columns, [25, 9]).resample(fps, choices)
    batch = next(iter(make_loader(resampled, int(resampled.lengths.sum()), shuffle=False)))
    for got, (episode, poses) in zip(episodes_of(resampled.lengths, batch), made, strict=True):
        times = episode["timestamp"] - episode["timestamp"][0]
        ticks = np.arange(int(times[-1] * fps) + 1) / fps
        blend = interp1d(times, episode["x"], "previous" if kind == "latest" else kind, axis=0)
        np.testing.assert_allclose(got["x"], blend(ticks), atol=1e-6)
        plain = interp1d(times, episode["eef"], axis=0)(ticks)
        between = matrices_of(plain[:, :3], Slerp(times, rotation_of(poses))(ticks))
        assert_poses(got["quat"], between, "quat_wxyz", atol=1e-6)
        assert_poses(got["eef"][:, :6], between, "xyz_euler_xyz", atol=1e-5)
        np.testing.assert_allclose(got["eef"][:, 6], plain[:, 6], atol=1e-6)
        rows = np.searchsorted(times, ticks, "right") - 1
        assert_same(
            got["count"], np.array([own.sum() for own in np.split(episode["count"], rows[1:])], int)
        )


@settings(max_examples=40)
@given(
    st.lists(st.floats(-5, 5).map(lambda place: round(place, 1)), min_size=1, max_size=4),
    st.sampled_from(["latest", "nearest", "linear"]),
    st.booleans(),
)
def test_offsets_between_rows(offsets, kind, in_seconds):
    x = np.random.default_rng(0).normal(size=(11, 3)).astype("f4")
    dataset = rf.from_arrays({"x": x}, [8, 3], fps=15)
    window = rf.Window(np.array(offsets) / (15 if in_seconds else 1), interpolation=kind)
    batch = dataset.clips(**{"delta_timestamps" if in_seconds else "offsets": {"x": window}}).read(
        range(11)
    )
    for got, rows in zip(episodes_of([8, 3], batch), np.split(x, [8]), strict=True):
        places = np.arange(len(rows))[:, None] + offsets
        blend = interp1d(range(len(rows)), rows, "previous" if kind == "latest" else kind, axis=0)
        np.testing.assert_allclose(got["x"], blend(places.clip(0, len(rows) - 1)), atol=1e-6)
        taken = {"latest": np.floor(places), "nearest": np.ceil(places - 0.5), "linear": places}[
            kind
        ]
        assert_same(got["x_is_pad"], (taken < 0) | (taken > len(rows) - 1))


def test_slerp_at_a_fraction_of_a_row():
    rotation = Rotation.random(6, np.random.default_rng(0))
    window = rf.Window([0.25, 1.5], interpolation="slerp", pad="drop")
    clips = rf.from_arrays({"q": rotation.as_quat()}).clips(offsets={"q": window})
    got = Rotation.from_quat(clips.read(range(len(clips)))["q"].reshape(-1, 4))
    want = Slerp(range(6), rotation)((np.arange(4)[:, None] + [0.25, 1.5]).ravel())
    np.testing.assert_allclose(got.as_matrix(), want.as_matrix(), atol=1e-12)


def test_sums_between_frames():
    action = np.random.default_rng(0).normal(size=(31, 2))
    dataset = rf.from_arrays({"action": action}, fps=15)
    by_steps = dataset.clips(4, 3, summed=["action"])
    assert len(by_steps) == 20
    np.testing.assert_allclose(by_steps[5]["action"], action[5:17].reshape(4, 3, 2).sum(1))
    window = rf.Window([0, 3, 6, 9], interpolation="sum")
    assert_same(dataset.clips(offsets={"action": window})[5]["action"], by_steps[5]["action"])
    by_rate = dataset.clips(9, fps=4, summed=["action"])
    np.testing.assert_allclose(
        by_rate[0]["action"], np.add.reduceat(action, latest_rows(31, 15, 4))
    )


def test_columns_at_different_rates_are_aligned():
    rng = np.random.default_rng(0)
    fast = 1.7e9 + np.cumsum(rng.uniform(0.005, 0.015, (2, 300)), axis=1)
    slow = 1.7e9 + 0.2 + np.cumsum(rng.uniform(0.05, 0.15, (2, 20)), axis=1)
    joints = rf.from_arrays({"timestamp": fast.ravel(), "joint": np.arange(600.0)}, [300, 300])
    camera = rf.from_arrays({"timestamp": slow.ravel(), "frame": np.arange(40)}, [20, 20])
    merged = pickle.loads(pickle.dumps(rf.merge([joints, camera], 25, {"joint": "linear"})))
    for e in range(2):
        a, b = fast[e] - slow[e, 0], slow[e] - slow[e, 0]
        ticks = np.arange(int(min(a[-1], b[-1]) * 25) + 1) / 25
        assert_same(merged.episode(e)["frame"], 20 * e + np.searchsorted(b, ticks, "right") - 1)
        np.testing.assert_allclose(
            merged.episode(e)["joint"], 300 * e + np.interp(ticks, a, range(300)), atol=1e-3
        )
    from_zero = rf.from_arrays({"timestamp": slow.ravel() - 1.7e9}, [20, 20])
    with pytest.raises(rf.ArgumentError, match="not of one clock"):
        rf.merge([joints, from_zero], 25)


def test_each_episode_keeps_its_clock_through_views():
    a = rf.from_arrays({"row": np.arange(31)}, fps=30)
    b = rf.from_arrays({"row": np.arange(11), "timestamp": np.arange(11) / 10}).rename(
        {"timestamp": "t"}
    )
    with pytest.warns(rf.DatasetWarning, match="left out 't'"):
        both = rf.concat([a, b]).select([1, 0]).slice("row", name="copy")
    both = rf.merge([rf.from_arrays({"extra": np.zeros(42)}, [11, 31]), both]).resample(5)
    assert [both.episode(e)["row"].tolist() for e in (0, 1)] == [
        [*range(0, 11, 2)],
        [*range(0, 31, 6)],
    ]
    assert both.resample(2).episode(1)["row"].tolist() == [0, 12, 30]
    assert b.resample(5, clock=rf.Clock(fps=5)).lengths == [11]
    assert b.resample(5000, clock=rf.Clock("t", "ms")).lengths == [6]
    assert a.map("time", lambda own: own["row"] / 15).resample(1).episode(0)["row"].tolist() == [
        0,
        15,
        30,
    ]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fps", [4, 40])
def test_resampled_frames(costly, make_loader, tmp_path, name, fps):
    path, frames = costly[name]
    parts = [
        open_costly(path).select(e).resample(fps, clock=rf.Clock(fps=15)) for e in ([0, 1], [2, 3])
    ]
    starts = np.cumsum([0, *LENGTHS])
    rows = [starts[e] + latest_rows(length, 15, fps) for e, length in enumerate(LENGTHS)]
    assert_same(parts[1].episode(1, ["pixels"])["pixels"], frames[rows[3]])
    clips = rf.concat(parts).clips(3, keys_to_load=["pixels"])
    for cache in (None, rf.DiskCache(tmp_path, size="64MiB"), rf.DiskCache(tmp_path, size="64MiB")):
        with make_loader(
            clips, 5, with_ids=True, **({"frame_cache": cache} if cache else {})
        ) as loader:
            for batch in loader:
                places = zip(batch["episode_id"], batch["row_id"], strict=True)
                assert_same(
                    batch["pixels"], np.stack([frames[rows[e][row : row + 3]] for e, row in places])
                )


@one_engine
@pytest.mark.parametrize("fps", [4, 40])
def test_a_resampled_video_is_decoded_once(tmp_path, fps):
    write_video(tmp_path / "a.mp4", moving(120, 16, 16), rate=15, g="250", sc_threshold="0")
    resampled = rf.open(tmp_path / "a.mp4").resample(fps)
    whole = rf.Loader(
        resampled.clips(int(resampled.lengths[0])), frame_cache=False, prefetch=1, threads=0
    )
    assert 0 < decoded_in_epoch(whole) <= 120
    assert decoded_in_epoch(rf.Loader(resampled.clips(4), 2, threads=0)) <= 2 * 120


def test_a_video_whose_frames_come_unevenly(tmp_path):
    stamps = np.cumsum([0, *np.random.default_rng(0).integers(10, 120, 29)])
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", options={"bf": "0"})
        stream.height, stream.width, stream.codec_context.time_base = 16, 16, Fraction(1, 1000)
        for stamp, pixels in zip(stamps, moving(30, 16, 16), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = int(stamp), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    rows = np.searchsorted(stamps, np.arange(0, stamps[-1] + 1, 125), "right") - 1
    for path in (tmp_path, tmp_path / "a.mp4"):
        assert_same(
            rf.open(path).resample(8).episode(0)["pixels"],
            decode_video(tmp_path / "a.mp4", (16, 16, 3))[rows],
        )


@one_engine
@pytest.mark.parametrize(
    ("times", "options", "error", "message"),
    [
        (None, {}, rf.ArgumentError, "episode 0: it has no clock"),
        ([0, 0.2, 0.1], {}, rf.CorruptError, "column 'timestamp': its time goes back at row 2"),
        ([0, np.nan, 1], {}, rf.CorruptError, "no number at row 1"),
        ([1.0, 1, 1], {}, rf.CorruptError, "the same time"),
        ([0, 33, 67], {}, rf.ArgumentError, "not clear in what unit"),
        ([0.0, 33, 67], {}, rf.ArgumentError, "not clear in what unit"),
        ([0.0, 1, 2], {"clock": "stamp"}, rf.UnknownKeyError, "stamp"),
        ([0.0, 1, 2], {"interpolation": {"y": "sum"}}, rf.UnknownKeyError, "'y'"),
        ([0.0, 1, 2], {"interpolation": {"x": "slerp"}}, rf.ArgumentError, "slerp needs a pose"),
        ([0.0, 1, 2], {"interpolation": {"text": "linear"}}, rf.ArgumentError, "only numbers"),
        ([0.0, 1, 2], {"interpolation": "lineal"}, rf.ArgumentError, "did you mean 'linear'"),
        ([0.0, 1, 2], {"fps": 0}, rf.ArgumentError, "above 0"),
    ],
)
def test_what_cannot_be_resampled(times, options, error, message):
    columns = {"x": np.ones((3, 3)), "text": list("abc")} | ({"timestamp": times} if times else {})
    with pytest.raises(error, match=message):
        rf.from_arrays(columns).resample(**{"fps": 4} | options)
