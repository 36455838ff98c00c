"""Skipping bad samples, and files that are not as their writers left them."""

import json
from itertools import islice

import h5py
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, collate, flip_byte, one_engine
from tests.support.hdf5 import write_episodes
from tests.support.lerobot import LENGTHS, write_v2
from tests.support.orders import loader_of, ranks_of
from tests.support.servers import Reply, files_in

ROWS, BAD = 200, [17, 18, 120]
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 123\n"
skips = pytest.mark.filterwarnings("ignore::reelfeed.SkipWarning")


@pytest.fixture
def path(tmp_path):
    rows = np.arange(ROWS).repeat(12).reshape(ROWS, 2, 2, 3)
    path = write_episodes(
        tmp_path / "a.h5", [ROWS], {"x": rows}, x={"chunks": (1, 2, 2, 3), "fletcher32": True}
    )
    with h5py.File(path) as file:
        offsets = [file["x"].id.get_chunk_info(row).byte_offset for row in BAD]
    for offset in offsets:
        flip_byte(path, offset)
    return path


def joined(batches):
    batches = list(batches)
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


@skips
def test_only_bad_samples_are_replaced_however_batches_are_made(path, make_loader):
    clips, options = rf.open(path).clips(2), {"on_error": rf.Skip(0.1), "with_ids": True}
    loader = make_loader(clips, 50, threads=3, **options)
    with pytest.warns(rf.SkipWarning, match=r"a\.h5: column 'x', episode 0, row (17|18|120)"):
        got = joined(loader)
    intended = joined(loader_of(rf.from_arrays({"x": np.arange(ROWS)}).clips(2), 50))
    is_bad = np.isin(intended["x"], BAD).any(1)
    assert_same(got["is_repeat"], is_bad)
    assert_same(got["clip_id"][~is_bad], intended["clip_id"][~is_bad])
    assert_same(got["x"][:, :, 0, 0, 0], got["clip_id"][:, None] + [0, 1])
    assert loader.stats()["samples_skipped"] == is_bad.sum() == 5
    assert_same(joined(loader_of(clips, 7, **options)), got)

    stopped, resumed = (loader_of(clips, size, **options) for size in (10, 33))
    first = list(islice(stopped, 9))
    resumed.load_state_dict(stopped.state_dict())
    assert_same(joined([*first, *resumed]), got)
    assert [len(joined(rank)["x"]) for rank in ranks_of(clips, 8, 3, **options)] == [67] * 3


@skips
def test_it_gives_up_past_its_share_of_an_epoch(path):
    loader = loader_of(rf.open(path), 10, shuffle=False, on_error="skip")
    for _ in range(2):
        batches = iter(loader)
        assert len(collate(list(islice(batches, 12)))["x"]) == 12
        for _ in range(2):
            with pytest.raises(rf.CorruptError, match=r"too many samples are bad.*row 120"):
                next(batches)
        assert loader.state_dict()["position"] == 120
    assert loader.stats()["samples_skipped"] == 4


@one_engine
def test_a_passing_fault_is_never_skipped(path, serve):
    server = serve(files_in(path.parent))
    dataset = rf.open(f"{server.url}/a.h5", storage_options={"max_attempts": 1})
    server.respond = lambda request: Reply(503)
    with pytest.raises(rf.StorageError, match="503") as failure:
        next(iter(loader_of(dataset, 4, on_error=rf.Skip(1))))
    assert "too many" not in str(failure.value)


@one_engine
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.h5", LFS_POINTER, "Git LFS pointer"),
        ("a.mp4", LFS_POINTER, "Git LFS pointer"),
        ("a.h5.zst", b"\x28\xb5\x2f\xfd" + bytes(99), "zstd -d"),
        ("a.npz", b"<!DOCTYPE html><html>", "a web page"),
    ],
)
def test_what_stands_in_for_a_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(rf.FormatError, match=message):
            rf.open(path)


@pytest.mark.parametrize("pattern", ["videos/*/*top/*2.mp4", "data/*/*2.parquet", "meta/info.json"])
def test_pointers_inside_a_dataset(tmp_path, pattern):
    write_v2(tmp_path)
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(LFS_POINTER)
    with pytest.raises(rf.FormatError, match=f"{path.name}.*Git LFS pointer"):
        rf.open(tmp_path).episode(2)


@one_engine
def test_metadata_that_an_editor_has_saved(tmp_path):
    root = tmp_path / "mes données"
    write_v2(root)
    want = rf.open(root).episode(3)
    info = json.loads((root / "meta/info.json").read_text())
    info |= {key: str(info[key]) for key in ("fps", "chunks_size", "total_episodes")}
    (root / "meta/info.json").write_text(json.dumps(info, indent=2))
    for path in (root / "meta").iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"  \r\n")
    (root / "meta/._info.json").write_bytes(bytes(9))
    dataset = rf.open(f"{root}/")
    assert (dataset.lengths.tolist(), dataset.fps) == (LENGTHS, 30)
    assert_same(dataset.episode(3), want)
