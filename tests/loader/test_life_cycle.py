"""Loaders that are dropped, shared, starved of descriptors or left running at exit."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.hdf5 import robot_columns, write_episodes
from tests.support.media import moving, write_video
from tests.support.remote import NAMES
from tests.support.servers import Reply, files_in


def python(code, *arguments):
    command = [sys.executable, "-c", f"import sys, reelfeed as rf\n{code}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def count_workers():
    """The library's threads are those that block Ctrl-C."""
    gc.collect()
    masks = []
    for task in os.scandir("/proc/self/task"):
        try:
            with open(f"{task.path}/status") as file:
                masks += [int(line.split()[1], 16) for line in file if line.startswith("SigBlk")]
        except OSError:
            continue  # it has ended
    return sum(mask >> (signal.SIGINT - 1) & 1 for mask in masks)


@pytest.mark.parametrize("name", ["blosc.h5", "set.lance", "videos"])
def test_a_batch_outlives_an_abandoned_iterator_and_all_else(datasets, name):
    dataset = rf.open(datasets / name)
    before = count_workers()
    batches = iter(rf.Loader(dataset, 4, threads=3))
    batch = next(batches)
    copy = {key: np.array(values) for key, values in batch.items()}
    assert count_workers() >= before + 3
    del batches
    assert count_workers() == before
    list(rf.Loader(rf.open(datasets / name), 4, seed=1))  # would reuse memory that was freed
    assert_same({key: np.array(values) for key, values in batch.items()}, copy)


@pytest.mark.parametrize("name", NAMES)
def test_two_loaders_on_one_dataset(datasets, name):
    dataset = rf.open(datasets / name)

    def epoch(seed):
        return list(rf.Loader(dataset, 16, seed=seed))

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(epoch, [0, 1]))
    for seed, batches in enumerate(together):
        for got, want in zip(batches, epoch(seed), strict=True):
            assert_same(got, want)


@one_engine
@pytest.mark.parametrize("ending", ["", "loader.close()", "sys.exit()"])
def test_exit_with_reads_in_flight(datasets, serve, ending):
    files, has_paused, has_stalled = files_in(datasets), threading.Event(), threading.Event()

    def respond(request):
        if request.path == "/pause":
            has_paused.set()
        elif request.path == "/stalled":
            has_stalled.wait()
        elif has_paused.is_set():
            has_stalled.set()
            return Reply(200, fault="stall")
        return files(request)

    server = serve(respond)
    code = f"""
import http.client, threading
def consume(loader):
    for _ in loader:
        pass
local = rf.Loader(rf.open(sys.argv[1]), 2, endless=True)
threading.Thread(target=consume, args=[local], daemon=True).start()
loader = rf.Loader(rf.open("{server.url}/set.lance"), 2)
def ask(path):
    connection = http.client.HTTPConnection("127.0.0.1", {server.server_port})
    connection.request("GET", path)
    connection.getresponse()
ask("/pause")
batches = iter(loader)
ask("/stalled")
print("leaving")
{ending}
"""
    assert python(code, datasets / "lance video") == "leaving\n"


def test_a_low_descriptor_limit(tmp_path):
    first = write_video(tmp_path / "0.mp4", moving(2, 16, 16))
    for number in range(1, 100):
        (tmp_path / f"{number}.mp4").write_bytes(first.read_bytes())
    code = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
dataset = rf.open(sys.argv[1])
loaders = [rf.Loader(dataset, 8, seed=seed, threads=8, with_ids=True) for seed in range(2)]
print(sum(len(batch["row_id"]) for pair in zip(*loaders) for batch in pair))
"""
    assert python(code, tmp_path) == "400\n"


@pytest.mark.parametrize("format", ["hdf5", "lance", "folder", "video", "lance_video"])
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_empty_and_one_row_episodes_behind_links(tmp_path, format, make_loader):
    """As in the Hub's cache, each file is a link to one with a meaningless name."""
    lengths, columns = [0, 1, 0, 3, 1, 0], robot_columns(5, side=16)
    del columns["task"]
    source = rf.open(write_episodes(tmp_path / "a.h5", lengths, columns))
    assert [len(source.episode(e)["step"]) for e in range(6)] == lengths
    folder = tmp_path / "révision 1"
    rf.convert(
        source, folder / {"hdf5": "a.h5", "folder": "", "video": ""}.get(format, "a.lance"), format
    )
    for number, path in enumerate(list(folder.rglob("*"))):
        if path.is_file():
            path.symlink_to(path.rename(tmp_path / f"blob{number}"))
            path.with_name(f"._{path.name}").write_bytes(bytes(9))
            path.with_name(".DS_Store").write_bytes(bytes(9))
    for dataset in (source, rf.open(f"{folder}/")):
        (batch,) = make_loader(dataset.clips(offsets={"step": [-1, 1]}), 5, shuffle=False)
        assert batch["step"].reshape(5, 2).tolist() == [[0, 0], [1, 2], [1, 3], [2, 3], [4, 4]]
        assert batch["pixels"].shape == (5, 3, 16, 20)
