"""One contract for the page file's three back ends, and datasets on 3FS."""

import array
import mmap
import os
import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.remote import NAMES, assert_loads_as

pytestmark = one_engine
PAGE = 8192


@pytest.fixture(params=["plain", "io_uring", "3fs"])
def path(request, tmp_path, monkeypatch, engine):
    monkeypatch.setenv("REELFEED_IO", "plain" if request.param == "plain" else "auto")
    folder = request.getfixturevalue("mount").path if request.param == "3fs" else tmp_path
    backend = rf.PageFile(folder / "probe", 1, 1, 1).backend
    if (request.param, backend) == ("io_uring", "plain"):
        pytest.skip("io_uring is forbidden here")
    assert backend == request.param
    return folder / "new" / "folders" / "pages"


def random_bytes(size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


@pytest.mark.parametrize("count", [0, 1, 7, 1500])
def test_entries_come_in_the_order_asked(path, count):
    rng = np.random.default_rng(count)
    offsets, sizes = rng.permutation(count) * 100 + 3, rng.integers(0, 101, count).tolist()
    pages, want = [random_bytes(size, size) for size in sizes], bytearray(200_000)
    for offset, page in zip(offsets, pages, strict=True):
        want[offset : offset + len(page)] = page.tobytes()
    with rf.PageFile(path, len(want), 100, 1500) as file:
        assert file.batch_write(offsets, pages) == sizes
        file.flush()
        assert path.read_bytes() == want
        got = [bytearray(size) for size in sizes]
        assert file.batch_read(offsets, got) == sizes
    assert got == [page.tobytes() for page in pages]


def test_pages_larger_than_any_staging(path):
    pages = [random_bytes(9), np.arange(17 << 20, dtype=np.uint32), random_bytes(5)]
    got = [np.zeros_like(page) for page in pages]
    with rf.PageFile(path, 70 << 20, 68 << 20, 3) as file:
        file.batch_write([0, 16, 9], pages)
        assert file.batch_read([0, 16, 9], got) == [page.nbytes for page in pages]
    assert all(map(np.array_equal, got, pages))


def test_buffers_of_any_kind(path):
    file, grid = rf.PageFile(path, PAGE, PAGE, 4), np.arange(24, dtype=np.float16).reshape(4, 6)
    assert file.batch_write([0, 48, 51], [grid.T, b"abc", array.array("i", [7])]) == [48, 3, 4]
    assert path.read_bytes()[:55] == grid.T.tobytes() + b"abc\x07\0\0\0"
    wide, spaced = np.zeros((6, 8), np.float16), bytearray(b"......")
    assert file.batch_read([0, 48], [wide[:, ::2], memoryview(spaced)[::2]]) == [48, 3]
    assert np.array_equal(wide[:, ::2], grid.T)
    assert (wide[:, 1::2].any(), spaced) == (False, b"a.b.c.")
    for wrong in (b"fixed", [1, 2], np.array([None])):
        with pytest.raises(rf.ArgumentError, match="buffer"):
            file.batch_read([0], [wrong])


@pytest.mark.parametrize(
    ("offsets", "sizes", "message"),
    [
        ([0, 2 * PAGE - 3], [4, 4], "entry 1, of 4 bytes at 16381, is outside"),
        ([0, -1], [4, 4], "at -1, is outside"),
        ([0, 2**64], [4, 4], "inside the file"),
        ([0, 0.5], [4, 4], "integers"),
        ([0, 4], [4, PAGE + 1], "entry 1 has 8193 bytes"),
        ([0, 4, 8], [4, 4, 4], "more than the 2 entries"),
        ([0, 4], [4], "2 offsets for 1 buffers"),
    ],
)
def test_one_bad_entry_refuses_the_batch(path, offsets, sizes, message):
    file = rf.PageFile(path, 2 * PAGE, PAGE, 2)
    for call in (file.check, file.batch_write, file.batch_read):
        with pytest.raises(ValueError, match=message):
            call(offsets, [bytearray(b"x" * size) for size in sizes])
    assert not any(path.read_bytes())
    assert file.batch_write([PAGE], [bytes(PAGE)]) == [PAGE]


def test_short_and_failed_entries_leave_the_others_be(path):
    file = rf.PageFile(path, 4 * PAGE, PAGE, 3)
    os.truncate(path, PAGE + 100)
    got = [np.ones(PAGE, np.uint8) for _ in range(3)]
    assert file.batch_read([2 * PAGE, PAGE, 0], got) == [0, 100, PAGE]
    assert [int(page.sum()) for page in got] == [PAGE, PAGE - 100, 0]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 * PAGE, limits[1]))
    try:
        counts = file.batch_write([3 * PAGE, 0], got[:2])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert counts == [0, PAGE]


def test_opening_never_cuts_and_closing_twice_is_harmless(path):
    rf.PageFile(path, 100, 10, 1).batch_write([90], [b"0123456789"])
    with rf.PageFile(path, 50, 10, 1) as file:
        assert (file.get_size(), path.read_bytes()[90:]) == (50, b"0123456789")
    file.close()
    with pytest.raises(rf.StateError, match="closed"):
        file.batch_read([0], [bytearray(1)])
    rf.PageFile(path, 200, 10, 1)
    assert path.read_bytes()[90:] == b"0123456789" + bytes(100)


def test_direct_and_cached_entries_mix(path):
    aligned = np.frombuffer(mmap.mmap(-1, 2 * PAGE), np.uint8).reshape(2, PAGE)
    aligned[0] = random_bytes(PAGE)
    file, tail = rf.PageFile(path, 2 * PAGE, PAGE, 2, direct=True), bytearray(5)
    assert file.batch_write([0, PAGE], [aligned[0], b"hello"]) == [PAGE, 5]
    assert file.batch_read([PAGE, PAGE - 5], [aligned[1], tail]) == [PAGE, 5]
    assert (aligned[1, :6].tobytes(), tail) == (b"hello\0", aligned[0, -5:].tobytes())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_a_fork(path):
    file = rf.PageFile(path, 64 * PAGE, PAGE, 8)

    def round_trips(number):
        offsets, got = (np.arange(8) * 8 + number) * PAGE, np.empty((8, PAGE), np.uint8)
        for seed in range(20):
            pages = random_bytes((8, PAGE), (number, seed))
            file.batch_write(offsets, pages)
            file.batch_read(offsets, got)
            if not np.array_equal(got, pages):
                return False
        return True

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(round_trips, range(6)))
    if not (child := os.fork()):
        os._exit(not round_trips(6))
    assert round_trips(7)
    assert os.waitpid(child, 0)[1] == 0


def test_faults_of_3fs(mount):
    held = mount.figure("held").value
    with rf.PageFile(mount.path / "pages", 30, 10, 3) as file:
        mount.figure("bad_offset").value = 10
        assert file.batch_write([0, 10, 20], [b"aa", b"bb", b"cc"]) == [2, 0, 2]
        mount.figure("failing_waits").value = 1
        got = [bytearray(2), bytearray(2)]
        assert (file.batch_read([20, 0], got), got) == ([2, 2], [b"cc", b"aa"])
    assert mount.figure("held").value == held


@pytest.mark.parametrize("name", NAMES)
def test_datasets_on_3fs(mount, datasets, name):
    shutil.copytree(datasets, mount.path, dirs_exist_ok=True)
    ended = mount.figure("ended").value
    stats = assert_loads_as(rf.open(mount.path / name), datasets / name)
    assert mount.figure("ended").value - ended >= stats["requests"] / 3 > 0


def test_a_library_that_is_named_must_load(datasets):
    command, settings = ["reelfeed", "inspect", datasets / NAMES[0]], dict(os.environ)
    settings["REELFEED_3FS_LIBRARY"] = "libm.so.6"
    result = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert "undefined symbol: hf3fs_is_hf3fs" in result.stderr
