"""A file that changes in place is read on if its rows lie where they did, and is else an error."""

import os
import pickle

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import assert_same, noise
from tests.support.media import moving, write_video


def in_hdf5(path, seed, order=("x", "y"), rows=2000, **storage):
    with h5py.File(path, "w") as file:
        for name in order:
            file.create_dataset(name, data=noise((rows, 64), "f4", seed + ord(name)), **storage)


def in_zip(path, seed):
    with zarr.storage.ZipStore(path, mode="w") as store:
        zarr.create_array(
            store, data=noise((2000, 64), "f4", seed), chunks=(9, 64), compressors=None
        )


def in_parquet(path, seed):
    values = pa.FixedSizeListArray.from_arrays(noise(2000 * 64, "f4", seed), 64)
    pq.write_table(pa.table({"x": values}), path, compression=None, use_dictionary=False)


WRITERS = {
    "a.h5": in_hdf5,
    "chunked.h5": lambda path, seed: in_hdf5(path, seed, chunks=(10, 64), fletcher32=True),
    "a.npy": lambda path, seed: np.save(path, noise((2000, 64), "f4", seed)),
    "a.npz": lambda path, seed: np.savez(path, x=noise((2000, 64), "f4", seed)),
    "a.zarr.zip": in_zip,
    "a.parquet": in_parquet,
    "a.mp4": lambda path, seed: write_video(path, moving(40, seed=seed), g="4"),
}
pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")
files = pytest.mark.parametrize("name", WRITERS)


def move_time_on(path):
    """However coarse the file system's clock is."""
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


def read_all(dataset):
    with rf.Loader(dataset, 100, shuffle=False) as loader:
        return list(loader)


def assert_reads(dataset, want):
    for got, batch in zip(read_all(dataset), want, strict=True):
        assert_same(got, batch)


@files
def test_a_rewritten_file_is_an_error(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, 0)
    dataset, inode = rf.open(path), path.stat().st_ino
    read_all(dataset)
    WRITERS[name](path, 1)
    move_time_on(path)
    assert path.stat().st_ino == inode
    with pytest.raises(rf.Error, match=r"(rewritten|truncated) while in use"):
        read_all(dataset)


@files
@pytest.mark.parametrize("change", ["touch", "append"])
def test_a_file_whose_bytes_stay_is_read_on(tmp_path, name, change):
    path = tmp_path / name
    WRITERS[name](path, 0)
    dataset = rf.open(path)
    want = read_all(dataset)
    with path.open("ab") as file:
        file.write(bytes(100 if change == "append" else 0))
    move_time_on(path)
    assert_reads(dataset, want)


@pytest.mark.parametrize(
    "options", [{"order": ("y", "x")}, {"order": ("z", "x", "y")}, {"rows": 3000}, {"chunks": True}]
)
def test_rows_that_have_moved_before_any_was_read(tmp_path, options):
    path = tmp_path / "a.h5"
    in_hdf5(path, 0)
    dataset = rf.open(path)
    in_hdf5(path, 0, **options)
    move_time_on(path)
    with pytest.raises(rf.StorageError, match="rewritten while in use"):
        list(rf.Loader(dataset.select([0]), 100, on_error="skip"))


def test_a_loader_that_has_the_file_open(tmp_path):
    path = tmp_path / "a.h5"
    in_hdf5(path, 0)
    batches = iter(rf.Loader(rf.open(path), 100, prefetch=1, threads=0, shuffle=False))
    next(batches)
    in_hdf5(path, 0, order=("y", "x"))
    move_time_on(path)
    with pytest.raises(rf.StorageError, match="rewritten while in use"):
        list(batches)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}, {"fletcher32": True}])
def test_episodes_that_h5py_appends(tmp_path, libver, storage):
    """The index is split and its last chunk is packed again, while a loader has both cached."""
    path, rows = tmp_path / "a.h5", np.random.default_rng(0).integers(1, 9, (4000, 8, 8, 3), "u1")

    with h5py.File(path, "w", libver=libver) as file:
        shapes = {"chunks": (3, 8, 8, 3), "maxshape": (None, 8, 8, 3)}
        file.create_dataset("x", data=rows[:400], **shapes, **storage)
        file["ep_len"], file["ep_offset"] = [400], [0]
    dataset = rf.open(path)
    saved, loader = (
        pickle.dumps(dataset),
        rf.Loader(dataset, 400, shuffle=False, prefetch=1, threads=0),
    )
    for count in (401, 1000, 4000):
        with h5py.File(path, "a", libver=libver) as file:
            first = len(file["x"])
            del file["ep_len"]
            file["x"].resize(count, 0)
            file["x"][first:], file["ep_len"] = rows[first:count], [count]
            file.attrs[f"note {count}"] = "grown"
        move_time_on(path)
        for source in (loader, rf.Loader(pickle.loads(saved), 400, shuffle=False)):
            (batch,) = source
            assert_same(batch["x"], rows[:400].transpose(0, 3, 1, 2))


def test_arrays_that_are_saved_again_with_more_rows_or_beside_others(tmp_path):
    rows = noise((3000, 64), "f4")
    np.savez(tmp_path / "a.npz", x=rows[:2000])
    in_zip(tmp_path / "a.zarr.zip", 0)
    datasets = [rf.open(tmp_path / name) for name in ("a.npz", "a.zarr.zip")]
    wants = [read_all(dataset) for dataset in datasets]
    np.savez(tmp_path / "a.npz", x=rows, y=rows)
    with zarr.storage.ZipStore(tmp_path / "a.zarr.zip", mode="a") as store:
        zarr.open_array(store).append(rows)
    for dataset, want in zip(datasets, wants, strict=True):
        assert_reads(dataset, want)
