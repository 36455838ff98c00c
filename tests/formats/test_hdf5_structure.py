"""Superblocks, groups, links and attributes, and features that are refused by name."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, flip_byte, noise
from tests.support.hdf5 import assert_reads_as_h5py

ROWS = np.arange(6)


@pytest.fixture(params=["earliest", "v108", "latest"])
def new_file(request, tmp_path):
    return lambda **options: h5py.File(tmp_path / "f.h5", "w", libver=request.param, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.h5"


@pytest.mark.parametrize("user_block", [512, 8192])
def test_user_block(new_file, path, user_block):
    with new_file(userblock_size=user_block) as file:
        file.create_dataset("x", data=noise((6, 3)), chunks=(2, 3), compression="gzip")
        file["y"] = ROWS
        file["z"] = [f"row {i}" for i in ROWS]
    for name in "xyz":
        assert_reads_as_h5py(path, name)


def test_a_user_block_added_later(new_file, path):
    with new_file() as file:
        file["x"] = ROWS
    path.write_bytes(bytes(1024) + path.read_bytes())
    assert_reads_as_h5py(path, "x")


@pytest.mark.parametrize("libver", [h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_V110])
def test_four_byte_addresses(path, libver):
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_sizes(4, 4)
    access.set_libver_bounds(libver, h5py.h5f.LIBVER_LATEST)
    with h5py.File(h5py.h5f.create(bytes(path), fcpl=creation, fapl=access)) as file:
        for i in range(20):
            file.create_dataset(f"g/x{i}", data=noise((40, 3), seed=i), chunks=(3, 2))
        file["text"] = ["a", "bc"]
    assert_reads_as_h5py(path, "g/x17")
    assert_reads_as_h5py(path, "text")


@pytest.mark.parametrize("track_order", [False, True])
def test_a_large_group(new_file, path, track_order):
    want = {f"{'long name ' * 30}{i}": ROWS + i for i in range(2000)}
    with new_file(track_order=track_order) as file:
        file.update(want)
        del file[want.popitem()[0]]
    dataset = rf.open(path)
    assert list(dataset.columns) == list(want)
    assert_same(dataset.episode(0), want)


def test_links(new_file, path):
    with new_file() as file:
        file["g/x"] = ROWS
        file["hard"] = file["g/x"]
        file["absolute"] = h5py.SoftLink("/g/x")
        file["g/relative"] = h5py.SoftLink("./x")
        file["alias"] = h5py.SoftLink("g")
        file["a_chain"] = h5py.SoftLink("/alias/relative")
        file["g/up"] = h5py.SoftLink("/")
        file["g/itself"] = file["g"]
        file["broken"] = h5py.SoftLink("/nothing")
        file["loop"] = h5py.SoftLink("/loop")
        file["outside"] = h5py.ExternalLink("other.h5", "/x")
    with pytest.warns(rf.DatasetWarning, match="broken"):
        dataset = rf.open(path)
    names = ["a_chain", "absolute", "alias/relative", "alias/x", "g/relative", "g/x", "hard"]
    assert_same(dataset.episode(0), dict.fromkeys(names, ROWS))
    assert dataset.skipped.keys() == {"broken", "loop", "outside"}
    with pytest.raises(rf.UnsupportedError, match="external link"):
        dataset.episode(0, ["outside"])


def test_a_named_type(new_file, path):
    with new_file() as file:
        file["type"] = np.dtype(">i2")
        file.create_dataset("x", data=ROWS, dtype=file["type"])
        file.attrs.create("a", 7, dtype=file["type"])
    assert_reads_as_h5py(path, "x")
    assert_same(rf.open(path).attributes(), {"a": np.int16(7)})


@pytest.mark.parametrize("count", [0, 300])
def test_attributes(new_file, path, count):
    want = {
        "text": "héllo",
        "texts": ["a", "", "bc"],
        "flag": np.True_,
        "matrix": noise((2, 3), "f4"),
        "large": noise(6000, "i8"),
        **{f"n{i}": np.int64(i) for i in range(count)},
    }
    with new_file() as file:
        file["g/x"] = ROWS
        file["g"].attrs.update(want)
        file["g"].attrs["fixed"] = np.bytes_("abc")
        file["g"].attrs["compound"] = np.zeros(1, "i4,f4")
    dataset = rf.open(path)
    assert_same(dataset.attributes("g"), {**want, "fixed": "abc"})
    assert dataset.attributes("/g/x") == {}
    with pytest.raises(rf.UnknownKeyError, match="no object 'h'"):
        dataset.attributes("h")


UNSUPPORTED = {
    "reference": {"shape": (6,), "dtype": h5py.ref_dtype},
    "9 axes": {"data": np.zeros((6,) + (1,) * 8)},
    "scale-offset": {"data": ROWS, "scaleoffset": 0},
    "bzip2": {"data": ROWS, **hdf5plugin.BZip2()},
    "external files": {"shape": (6,), "dtype": "i8", "external": "elsewhere.bin"},
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_an_unsupported_feature_is_named_and_stops_nothing_else(path, feature):
    with h5py.File(path, "w") as file:
        file["good"] = ROWS
        file.create_dataset("bad", **UNSUPPORTED[feature])
    with pytest.warns(rf.DatasetWarning, match=feature):
        dataset = rf.open(path)
    assert_same(dataset.episode(0), {"good": ROWS})
    with pytest.raises(rf.UnsupportedError, match=f"'bad'.*{feature}"):
        dataset.clips(keys_to_load=["good", "bad"])


@pytest.mark.parametrize("structure", [b"OHDR", b"FHDB", b"BTLF", b"EAHD", b"EAIB", b"EADB"])
def test_metadata_checksums_are_verified(path, structure):
    with h5py.File(path, "w", libver="latest") as file:
        for i in range(12):
            file.create_dataset(f"x{i}", data=np.arange(30), chunks=(1,), maxshape=(None,))
    flip_byte(path, path.read_bytes().index(structure) + 27)
    with pytest.raises(rf.CorruptError, match="checksum"):
        rf.open(path).episode(0)
