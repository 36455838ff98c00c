"""Computed columns, in memory and in a cache."""

import os
import pickle
import signal
import subprocess
import sys

import h5py
import ml_dtypes
import numpy as np
import pytest

import reelfeed as rf
from reelfeed import _progress
from reelfeed._arrays import is_bfloat16
from tests.support.checks import assert_same, episodes_of, one_engine
from tests.support.hdf5 import robot_columns, write_episodes
from tests.support.media import moving, write_video

LENGTHS = [5, 0, 9, 3, 4, 6, 2]
COLUMNS = robot_columns(sum(LENGTHS))
EPISODES = episodes_of(LENGTHS, COLUMNS)


@pytest.fixture
def dataset(tmp_path):
    return rf.open(write_episodes(tmp_path / "a.h5", LENGTHS, COLUMNS))


class Encoder:
    def __init__(self):
        self.calls = 0

    def __call__(self, episode):
        self.calls += 1
        return episode["pixels"].mean((2, 3), dtype="f4").cumsum(0)


def assert_encoded(mapped, episodes=EPISODES):
    for e, episode in enumerate(episodes):
        want = episode["pixels"].mean((1, 2), dtype="f4").cumsum(0)
        np.testing.assert_allclose(mapped.episode(e)["z"], want, rtol=1e-4)


@pytest.mark.parametrize("cache", [None, "sub/z.h5"])
def test_a_column_is_added(dataset, make_loader, tmp_path, cache):
    mapped = dataset.map("z", Encoder(), ["pixels"], cache=cache and tmp_path / cache)
    assert_encoded(mapped := pickle.loads(pickle.dumps(mapped)))
    assert list(mapped.columns) == [*dataset.columns, "z"]
    for batch in make_loader(mapped.select([2]).clips(2), 3, with_ids=True):
        assert_same(batch["z"][:, 1], mapped.episode(2)["z"][batch["row_id"] + 1])


@one_engine
@pytest.mark.parametrize("cache", [None, "z.h5"])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("action", lambda own: own["action"][::-1] * 2),
        ("is/moving", lambda own: own["step"] % 2 == 0),
        ("small", lambda own: own["pixels"][..., ::2, ::2]),
        ("ep_len", lambda own: own["pixels"].transpose(0, 2, 3, 1).astype("f2")),
    ],
)
def test_what_is_returned_is_what_is_delivered(dataset, tmp_path, cache, name, function):
    mapped = dataset.map(name, function, cache=cache and tmp_path / cache)
    assert_same(mapped.episode(2)[name], function(dataset.episode(2)))
    assert (mapped.columns[name].kind == "image") == (name == "small")


@one_engine
def test_texts_and_episode_data(tmp_path):
    write_video(tmp_path / "a.mp4", moving(3, 16, 16))
    mapped = rf.open(tmp_path).map("name", lambda own: [own["path"].upper()] * 3, "path")
    assert mapped.clips(2)[1]["name"] == "A.MP4"
    assert (mapped.fps, mapped.episode_data(0)["path"]) == (25, "a.mp4")


@one_engine
@pytest.mark.parametrize("cache", [None, "z.h5"])
def test_bfloat16(dataset, tmp_path, cache):
    for _ in range(2):
        mapped = dataset.map(
            "z",
            lambda own: own["action"].astype(ml_dtypes.bfloat16),
            cache=cache and tmp_path / cache,
        )
    want = EPISODES[0]["action"].astype(ml_dtypes.bfloat16)
    got = pickle.loads(pickle.dumps(mapped)).clips(5).read([0])["z"]
    assert is_bfloat16(got)
    assert_same(got[0], want.view("u2"))
    assert_same(mapped.clips(5, transforms={"z": rf.Cast("f4")})[0]["z"], want.astype("f4"))
    with pytest.raises(rf.UnsupportedError, match="bfloat16"):
        rf.convert(mapped.select([0]), tmp_path / "copy.h5")


@one_engine
def test_a_cache_is_computed_once_and_is_plain_hdf5(dataset, tmp_path):
    encoder, told = Encoder(), []
    dataset.map(
        "z", encoder, ["pixels"], cache=tmp_path / "z.h5", progress=lambda *own: told.append(own)
    )
    again = rf.open(dataset.path).map("z", encoder, ["pixels"], cache=tmp_path / "z.h5")
    assert (encoder.calls, told[0], told[-1]) == (6, (1, 6), (6, 6))
    assert sorted(os.listdir(tmp_path)) == ["a.h5", "z.h5"]
    with h5py.File(tmp_path / "z.h5") as file:
        assert file["ep_len"][:].tolist() == LENGTHS
        assert_same(file["z"][:5], again.episode(0)["z"])


@one_engine
def test_a_cache_is_not_used_for_other_inputs(dataset, tmp_path):
    def encode(source, **options):
        return source.map("z", Encoder(), ["pixels"], cache=tmp_path / "z.h5", **options)

    first = encode(dataset.select([3, 3]))
    other = COLUMNS | {"pixels": 255 - COLUMNS["pixels"]}
    with pytest.warns(rf.DatasetWarning, match=r"go to .*z\.\d\.h5") as warned:
        results = [
            encode(rf.from_arrays({"pixels": np.concatenate([own["pixels"][:3]] * 2)}, [3, 3]))
            for own in (COLUMNS, other)
        ] + [encode(dataset.select([3, 3]), version=2)]
    assert len(warned) == 3
    assert_encoded(first, [EPISODES[3]] * 2)
    assert_encoded(results[1], [{"pixels": other["pixels"][:3]}] * 2)


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
def test_videos_count_by_their_files_and_their_rows(tmp_path):
    def encode(fps, interpolation="latest"):
        source, encoder = rf.open(tmp_path / "a.mp4").resample(fps, interpolation), Encoder()
        mapped = source.map("z", encoder, cache=tmp_path / "z.h5")
        assert_same(mapped.episode(0)["z"], Encoder()(source.episode(0)))
        return encoder.calls

    write_video(tmp_path / "a.mp4", moving(12, 16, 16))
    assert [encode(9), encode(9), encode(9, "nearest")] == [1, 0, 1]
    write_video(tmp_path / "a.mp4", moving(12, 16, 16, seed=1))
    assert encode(9) == 1


@one_engine
def test_an_edited_function_must_give_the_same(dataset, tmp_path):
    def scaled(factor):
        return dataset.map(
            "z", lambda own: own["action"] * factor, "action", cache=tmp_path / "z.h5"
        )

    calls = []
    scaled(2)
    dataset.map(
        "z", lambda own: calls.append(1) or 2 * own["action"], "action", cache=tmp_path / "z.h5"
    )
    assert calls == [1]
    with pytest.warns(rf.DatasetWarning):
        assert_same(scaled(3).episode(0)["z"], EPISODES[0]["action"] * 3)


WORKER = """
import os, numpy as np, reelfeed as rf
from reelfeed._map import _run
def encode(episode):
    first = int(episode["step"][0])
    print(first, flush=True)
    if str(first) == os.environ.get("LAST"):
        os.kill(os.getpid(), 9)
    return episode["pixels"].mean((2, 3), dtype="f4").cumsum(0)
_run._PATIENCE_SECONDS = float(os.environ.get("PATIENCE", 300))
mapped = rf.open("a.h5").map("z", encode, ["pixels", "step"], cache="z.h5", progress=False)
np.save(f"{os.getpid()}.npy", mapped.clips(offsets={}).read(range(29))["z"])
"""


def start(folder, **variables):
    command = [sys.executable, "-c", WORKER]
    return subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE)


def finish(folder, worker):
    """The first rows of the episodes that it computed."""
    firsts = [int(line) for line in worker.communicate()[0].split()]
    if worker.returncode != -signal.SIGKILL:
        assert_encoded(rf.from_arrays({"z": np.load(folder / f"{worker.pid}.npy")}, LENGTHS))
    return firsts


@one_engine
def test_the_work_resumes_after_a_kill(dataset, tmp_path):
    assert finish(tmp_path, start(tmp_path, LAST="17")) == [0, 5, 14, 17]
    assert not (tmp_path / "z.h5").exists()
    assert finish(tmp_path, start(tmp_path)) == [17, 21, 27]
    assert finish(tmp_path, start(tmp_path)) == []


@one_engine
def test_ranks_divide_the_work(dataset, tmp_path):
    ranks = [start(tmp_path, RANK=str(rank), WORLD_SIZE="3") for rank in range(3)]
    assert [finish(tmp_path, rank) for rank in ranks] == [[0, 17], [5, 21], [14, 27]]
    assert not list(tmp_path.glob("*z.h5.*"))


@one_engine
def test_a_rank_that_is_left_alone_does_it_all(dataset, tmp_path):
    alone = start(tmp_path, RANK="1", WORLD_SIZE="2", PATIENCE="0")
    assert sorted(finish(tmp_path, alone)) == [0, 5, 14, 17, 21, 27]


@one_engine
def test_progress_is_shown_once_it_takes_long(dataset, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 3600)
    dataset.map("z", Encoder())
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    dataset.map("z", Encoder())
    assert capsys.readouterr().err.endswith("reelfeed: computing 'z' for episodes: 6 of 6\n")


@one_engine
@pytest.mark.parametrize("cache", [None, "z.h5"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda own: own["action"][1:], "for episode 0, which has 5 rows"),
        (lambda own: own, "one array, not dict"),
        (lambda own: np.eye(len(own["step"])), r"\(9,\) for episode 2, but of float64 \(5,\)"),
    ],
)
def test_wrong_results(dataset, tmp_path, cache, function, message):
    with pytest.raises(rf.ArgumentError, match=message):
        dataset.map("z", function, cache=cache and tmp_path / cache)


@one_engine
def test_wrong_choices(dataset, tmp_path):
    with pytest.raises(rf.UnknownKeyError, match="did you mean 'pixels'"):
        dataset.map("z", Encoder(), ["pixel"])
    (tmp_path / "notes.txt").write_text("mine")
    for taken in (dataset.path, tmp_path / "notes.txt"):
        with pytest.raises(rf.ExistsError, match="no cache"):
            dataset.map("z", Encoder(), cache=taken)
    with pytest.raises(rf.ArgumentError, match="only numbers"):
        dataset.map("z", lambda own: own["task"], cache=tmp_path / "z.h5")
