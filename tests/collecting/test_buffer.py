import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import reelfeed as rf
from tests.collecting.episodes import episode, tags_in, tags_of
from tests.support.checks import assert_same, one_engine
from tests.support.media import decode_image, encode_image, moving

pytestmark = one_engine


@pytest.mark.parametrize("codec", ["none", "png"])
def test_it_keeps_the_newest_whole_episodes_that_fit(tmp_path, codec):
    buffer, kept = rf.ReplayBuffer(tmp_path / "run", capacity=200, codec=codec), deque()
    for tag, rows in enumerate([*np.random.default_rng(0).integers(1, 30, 80), 200, 1]):
        buffer.write_episode(episode(tag, rows), {"name": str(tag)})
        kept.append((tag, rows))
        while sum(rows for _, rows in kept) > 200:
            kept.popleft()
        now = buffer.snapshot()
        assert list(zip(now.source_episodes, now.lengths, strict=True)) == list(kept)
        assert now.episode_values("name") == [str(tag) for tag, _ in kept]
        assert tags_in(now.clips(1).read(range(len(buffer)))) == {tag for tag, _ in kept}
        stored = sum(file.stat().st_size for file in tmp_path.glob("run/*.data"))
        assert stored < (200 + 200 / 16 + 30) * (16 * 16 * 3 + 50)
    with pytest.raises(rf.ArgumentError, match="201 rows does not fit"):
        buffer.write_episode(episode(0, 201), {"name": ""})


def test_a_snapshot_outlives_its_episodes_and_the_buffer():
    with rf.ReplayBuffer(capacity=12) as buffer:
        for tag in range(3):
            buffer.write_episode(episode(tag))
        old = buffer.snapshot()
        assert tags_of(pickle.loads(pickle.dumps(old))) == [1, 2]
        for tag in range(3, 9):
            buffer.write_episode(episode(tag))
    assert not os.path.exists(buffer.path)
    assert tags_in(old.clips(2).read(range(10))) == {1, 2}
    with pytest.raises(rf.StateError, match="closed"):
        buffer.write_episode(episode(0))


def test_jpegs_are_pillows():
    frames = moving(3)
    with rf.ReplayBuffer(capacity=9, quality=80) as buffer:
        buffer.write_episode({"pixels": frames})
        got = buffer.snapshot().episode(0)["pixels"].transpose(0, 2, 3, 1)
    want = [decode_image(encode_image(frame, "JPEG", quality=80)) for frame in frames]
    assert_same(got, np.stack(want))


def collect(buffer, first):
    for tag in range(first, first + 20):
        columns = episode(tag)
        for t in range(6):
            keys = sorted(columns, reverse=bool(first % 200))
            buffer.add({name: columns[name][t] for name in keys})
        buffer.end_episode()


@pytest.mark.parametrize("codec", ["none", "png"])
def test_threads_and_processes_collect_while_a_loader_follows(codec):
    with rf.ReplayBuffer(capacity=1000, codec=codec) as buffer, ThreadPoolExecutor() as threads:
        spawned = multiprocessing.get_context("spawn").Process(target=collect, args=(buffer, 0))
        spawned.start()
        collectors = [threads.submit(collect, buffer, first) for first in (100, 200)]
        buffer.wait(6, timeout=60)
        batches, seen = iter(rf.Loader(buffer.clips(3), 32, endless=True, follow=True)), set()
        while spawned.is_alive() or not all(collector.done() for collector in collectors):
            seen |= tags_in(next(batches))
        for _ in range(100):
            seen |= tags_in(next(batches))
        want = [first + i for first in (0, 100, 200) for i in range(20)]
        assert sorted(seen) == sorted(tags_of(buffer.snapshot())) == want


KILLED = """
import itertools, os, sys, reelfeed as rf
from tests.collecting.episodes import episode
buffer = rf.ReplayBuffer(sys.argv[1] or None, capacity=600)
for tag in itertools.count():
    buffer.write_episode(episode(tag))
    os.write(1, f"{tag} {buffer.path}\\n".encode())  # in one piece, whenever the kill comes
"""


def kill_collector(path, episodes):
    """The last episode that it had said was stored, and where."""
    with subprocess.Popen([sys.executable, "-c", KILLED, path], stdout=subprocess.PIPE) as child:
        lines = [child.stdout.readline() for _ in range(episodes)]
        child.send_signal(signal.SIGKILL)
        tag, folder = [*lines, *child.stdout][-1].decode().split()
    return int(tag), Path(folder)


def test_a_killed_run_goes_on_with_every_stored_episode(tmp_path):
    last, _ = kill_collector(tmp_path / "run", 150)
    buffer = rf.ReplayBuffer(tmp_path / "run")
    tags = tags_of(buffer.snapshot())
    assert tags in (list(range(end - 100, end)) for end in (last + 1, last + 2))
    newest = max(tmp_path.glob("run/*.index"), key=lambda file: int(file.stem))
    for file in (newest, newest.with_suffix(".data")):
        file.write_bytes(file.read_bytes() + b"half an episode")
    buffer.write_episode(episode(10**6))
    assert tags_in(buffer.clips(1).read(range(600))) == {*tags[1:], 10**6}


def test_the_memory_of_a_killed_run_is_given_back():
    with rf.ReplayBuffer(capacity=1) as living:
        _, abandoned = kill_collector("", 1)
        rf.ReplayBuffer(capacity=1).close()
        assert not abandoned.exists()
        assert os.path.isdir(living.path)


def test_it_goes_on_with_its_own_settings(tmp_path):
    first = rf.ReplayBuffer(tmp_path / "run", capacity=18, codec="png", fps=20)
    with pytest.raises(rf.StateError, match="no episodes yet"):
        first.clips(2)
    with pytest.raises(rf.TimedOutError, match="0 rows"):
        first.wait(timeout=0)
    first.write_episode(episode(0))
    again = rf.ReplayBuffer(tmp_path / "run")
    for tag in (1, 2):
        again.write_episode(episode(tag))
    assert (again.capacity, len(first), again.snapshot().fps) == (18, 18, 20)
    assert tags_of(rf.ReplayBuffer(tmp_path / "run", capacity=12).snapshot()) == [1, 2]
    rf.convert(tmp_path / "run", tmp_path / "set", "lerobot", codec="png")
    assert tags_of(rf.open(tmp_path / "set")) == [1, 2]


def test_what_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(rf.ExistsError, match="is no buffer"):
        rf.ReplayBuffer(tmp_path, capacity=5)
    with pytest.raises(rf.ArgumentError, match="needs a capacity"):
        rf.ReplayBuffer(tmp_path / "run")
    buffer = rf.ReplayBuffer(tmp_path / "run", capacity=50)
    buffer.write_episode(episode(0))
    for wrong, cause in [({"tag": np.zeros(6)}, "'tag'"), ({"more": np.zeros(6)}, "'more'")]:
        with pytest.raises(rf.ArgumentError, match=cause):
            buffer.write_episode(episode(1) | wrong)
    with pytest.raises(rf.ArgumentError, match="3 columns, not 1"):
        buffer.write_episode({"step": np.arange(2)})
    assert len(buffer) == 6
