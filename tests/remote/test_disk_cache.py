import os
import pickle
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.hdf5 import write_episodes
from tests.support.remote import KEYS, NAMES, assert_loads_as
from tests.support.servers import files_in, send_range

ROWS = 128


@pytest.fixture
def site(tmp_path, serve):
    """Serves a.h5 and b.h5, of 4 MiB each."""
    (tmp_path / "site").mkdir()
    for seed, name in enumerate(["a.h5", "b.h5"]):
        write_set(tmp_path / "site" / name, seed)
    return serve(files_in(tmp_path / "site"))


def rows_of(seed):
    return np.random.default_rng(seed).integers(0, 256, (ROWS, 128, 256, 1), np.uint8)


def write_set(path, seed):
    write_episodes(path, [ROWS], {"x": rows_of(seed)})


def hit_rate(dataset, seed, epoch=0):
    """Of one epoch, whose rows are checked."""
    want = rows_of(seed)
    with rf.Loader(dataset, 2, with_ids=True, prefetch=1, seed=epoch) as loader:
        for batch in loader:
            assert np.array_equal(batch["x"][:, 0], want[batch["row_id"], ..., 0])
        stats = loader.stats()
    return stats["disk_cache_hits"] / max(stats["disk_cache_hits"] + stats["requests"], 1)


def bytes_in(folder):
    return sum(max(s.st_size, s.st_blocks * 512) for s in map(os.stat, folder.iterdir()))


@pytest.mark.parametrize("name", NAMES)
def test_the_second_epoch_asks_for_no_data(tmp_path, datasets, serve, make_loader, name):
    server = serve(files_in(datasets))
    url, cache = f"{server.url}/{name}", {"cache_dir": tmp_path / "cache", "cache_size": "64MiB"}
    assert_loads_as(pickle.loads(pickle.dumps(rf.open(url, **cache))), datasets / name, make_loader)
    # Requests that the first loader cancelled may still arrive, so the second's are marked.
    remote = rf.open(url, storage_options={"token": "later"}, **cache)
    assert_loads_as(remote, datasets / name, make_loader, epochs=2)
    later = [request for request in server.requests if "Authorization" in request.headers]
    assert {request.headers.get("Range") for request in later} - {None} == {"bytes=0-0"}


@one_engine
def test_from_s3_to_3fs(mount, datasets, proxy):
    options = {"endpoint_url": proxy.url, "cache_dir": mount.path, "cache_size": 1 << 24, **KEYS}
    remote = rf.open("s3://data/set.lance", storage_options=options)
    assert_loads_as(remote, datasets / "set.lance")
    ended = mount.figure("ended").value
    stats = assert_loads_as(remote, datasets / "set.lance")
    assert (stats["requests"], stats["disk_cache_misses"]) == (0, 0)
    assert mount.figure("ended").value - ended >= stats["disk_cache_hits"] > 0


@one_engine
def test_pages_that_are_not_in_memory(tmp_path, site):
    dataset = rf.open(f"{site.url}/a.h5", cache_dir=tmp_path / "cache", cache_size="8MiB")
    hit_rate(dataset, 0)
    with open(tmp_path / "cache/reelfeed-v1.pages") as pages:
        os.fsync(pages)
        os.posix_fadvise(pages.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert hit_rate(dataset, 0, 1) == 1


@one_engine
def test_another_version_or_server_is_another_file(tmp_path, site, serve):
    cache = {"cache_dir": tmp_path / "cache", "cache_size": "5MiB"}
    hit_rate(rf.open(f"{site.url}/a.h5", **cache), 0)
    write_set(tmp_path / "site/a.h5", 7)
    assert [hit_rate(rf.open(f"{site.url}/a.h5", **cache), 7) == 1 for _ in "ab"] == [False, True]

    files = [(tmp_path / "site" / name).read_bytes() for name in ("a.h5", "b.h5")]
    for data, seed in zip(files, (7, 1), strict=True):
        same_tag = serve(lambda request, data=data: send_range(request, data))
        options = {"endpoint_url": same_tag.url, "anonymous": True}
        hit_rate(rf.open("s3://bucket/a.h5", storage_options=options, **cache), seed)
        site.respond = lambda request, data=data: send_range(request, data, etag="")
        assert hit_rate(rf.open(f"{site.url}/unmarked.h5", **cache), seed) == 0


@one_engine
def test_a_set_twice_the_cache_hits_half_the_time(tmp_path, site):
    """LRU would hit 15% of the time."""
    dataset = rf.open(f"{site.url}/a.h5", cache_dir=tmp_path / "cache", cache_size="2200KiB")
    rates = [hit_rate(dataset, 0, epoch) for epoch in range(14)]
    assert 0.33 < min(rates[1:]) <= max(rates) < 0.55
    assert bytes_in(tmp_path / "cache") <= 2200 << 10


@one_engine
def test_a_dataset_keeps_its_pages_while_it_is_open(tmp_path, site):
    first, second = (
        rf.open(f"{site.url}/{name}", cache_dir=tmp_path / "cache", cache_size="5MiB")
        for name in ("a.h5", "b.h5")
    )
    hit_rate(first, 0)
    assert [hit_rate(second, 1, epoch) < 0.3 for epoch in range(2)] == [True, True]
    assert hit_rate(first, 0) == 1
    del first
    assert [hit_rate(second, 1, epoch) == 1 for epoch in range(2)] == [False, True]


@one_engine
def test_pages_that_nobody_reads_give_way_in_time(tmp_path, site):
    dataset = rf.open(f"{site.url}/a.h5", cache_dir=tmp_path / "cache", cache_size="1MiB")
    clips = dataset.clips()
    clips.read(range(64))
    for _ in range(120):
        site.requests.clear()
        clips.read(range(100, 120))
        if not site.requests:
            break
    assert not site.requests


@one_engine
@pytest.mark.parametrize("name", ["pages", "table"])
@pytest.mark.parametrize("damage", ["flip", "noise", "cut", "remove"])
def test_damage_costs_requests_and_heals(tmp_path, site, name, damage):
    def open_it():
        return rf.open(f"{site.url}/a.h5", cache_dir=tmp_path / "cache", cache_size="6MiB")

    hit_rate(open_it(), 0)
    path = tmp_path / "cache" / f"reelfeed-v1.{name}"
    data = np.fromfile(path, np.uint8)
    if damage == "flip":
        data[100 :: len(data) // 97] ^= 1
    elif damage == "noise":
        data[24:] = np.random.default_rng(0).integers(0, 256, len(data) - 24)
    path.write_bytes(data[: len(data) // 2] if damage == "cut" else data)
    if damage == "remove":
        path.unlink()
    # A bad page beside a missing one is not looked at until that is back.
    rates = [hit_rate(open_it(), 0, epoch) for epoch in range(3)]
    assert rates[0] < rates[2] == 1


@one_engine
def test_a_full_disk_costs_only_requests(tmp_path, site):
    dataset = rf.open(f"{site.url}/a.h5", cache_dir=tmp_path / "cache", cache_size="6MiB")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        rates = [hit_rate(dataset, 0, epoch) for epoch in range(2)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 0 < rates[1] < 0.5
    assert [hit_rate(dataset, 0, epoch) == 1 for epoch in range(2)] == [False, True]


@one_engine
def test_sizes_and_options(tmp_path, site):
    url, folder = f"{site.url}/a.h5", tmp_path / "cache"
    hit_rate(rf.open(url, cache_dir=folder, cache_size="5MiB"), 0)
    assert hit_rate(rf.open(url, cache_dir=folder), 0) == 1
    assert {path.stat().st_mode & 0o77 for path in folder.iterdir()} == {0}
    hit_rate(rf.open(url, cache_dir=folder, cache_size=1 << 20), 0)
    assert bytes_in(folder) <= 1 << 20
    for options in ({"cache_size": "1GiB"}, {"cache_dir": folder, "cache_size": 0}):
        with pytest.raises(rf.ArgumentError, match="cache_size"):
            rf.open(url, **options)


READER = """
import sys, numpy as np, reelfeed as rf
url, folder, own = sys.argv[1:]
want = [np.random.default_rng(s).integers(0, 256, (128, 128, 256, 1), np.uint8) for s in (0, 1)]
for epoch in range(10**9):
    seed = (int(own) + epoch // 2) % 2
    dataset = rf.open(f"{url}/{'ab'[seed]}.h5", cache_dir=folder, cache_size="3MiB")
    for batch in rf.Loader(dataset, 8, with_ids=True, seed=epoch, threads=1):
        assert np.array_equal(batch["x"][:, 0], want[seed][batch["row_id"], ..., 0])
        print(end=".", flush=True)
"""


@one_engine
def test_four_processes_share_it_while_one_is_killed_again_and_again(tmp_path, site):
    files = {f"/{path.name}": path.read_bytes() for path in Path(tmp_path, "site").iterdir()}
    site.respond = lambda request: send_range(request, files[request.path])

    def start(number):
        command = [sys.executable, "-c", READER, site.url, tmp_path / "cache", str(number)]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    readers = [start(number) for number in range(3)]
    try:
        for turn in range(int(os.environ.get("REELFEED_TEST_KILLS", 8))):
            with start(turn) as victim:
                delivered = victim.stdout.read(1 + turn % 5)
                time.sleep(turn % 7 / 1000)
                victim.kill()
            assert (len(delivered), victim.returncode) == (1 + turn % 5, -9)
            assert bytes_in(tmp_path / "cache") <= 3 << 20
        assert all(
            len(reader.stdout.read(40)) == 40 and reader.poll() is None for reader in readers
        )
    finally:
        for reader in readers:
            reader.kill()
            reader.communicate()
    dataset = rf.open(f"{site.url}/a.h5", cache_dir=tmp_path / "cache")
    assert [hit_rate(dataset, 0, epoch) for epoch in range(2)][1] > 0.4
