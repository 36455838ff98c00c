"""Types, chunk indexes and filters, as h5py writes and reads them."""

import struct

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, delivered, flip_byte, noise
from tests.support.hdf5 import assert_reads_as_h5py

NUMBERS = ["?", "i1", "u1"] + [
    o + t for o in "<>" for t in ["i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
]
FILTERS = {
    "none": {},
    "gzip": {"compression": "gzip"},
    "shuffle": {"shuffle": True},
    "shuffle gzip fletcher32": {"shuffle": True, "compression": "gzip", "fletcher32": True},
    "fletcher32": {"fletcher32": True},
    "lzf": {"compression": "lzf"},
    "lz4": {**hdf5plugin.LZ4()},
    "lz4 in blocks": {**hdf5plugin.LZ4(nbytes=1024)},
    "zstd": {**hdf5plugin.Zstd()},
    "bitshuffle": {**hdf5plugin.Bitshuffle(cname="none")},
    "bitshuffle lz4": {**hdf5plugin.Bitshuffle(nelems=64, cname="lz4")},
    "bitshuffle zstd": {**hdf5plugin.Bitshuffle(cname="zstd"), "shuffle": True},
    "blosc": {**hdf5plugin.Blosc()},
    "blosc fletcher32": {**hdf5plugin.Blosc(), "fletcher32": True},
}


@pytest.fixture
def check(tmp_path, make_loader):
    def write_and_compare(data=None, *, libver="latest", parts=(), **options):
        path = tmp_path / "array.h5"
        path.unlink(missing_ok=True)
        with h5py.File(path, "w", libver=libver) as file:
            array = file.create_dataset("x", data=data, **options)
            for where in parts:
                array[where] = noise(array[where].shape, array.dtype)
        assert_reads_as_h5py(path, "x", make_loader)
        return path

    return write_and_compare


@st.composite
def chunked_arrays(draw):
    shape = (draw(st.integers(1, 40)), *draw(st.lists(st.integers(1, 7), max_size=4)))
    maxshape = tuple(draw(st.sampled_from([n, n, n + 3, None])) for n in shape)
    chunks = tuple(draw(st.integers(1, m or n + 2)) for n, m in zip(shape, maxshape, strict=True))
    written = st.tuples(*[st.slices(n).filter(lambda s: (s.step or 1) > 0) for n in shape])
    return {
        "shape": shape,
        "maxshape": maxshape,
        "chunks": chunks,
        "dtype": draw(st.sampled_from(NUMBERS)),
        "fillvalue": draw(st.sampled_from([None, 1])),
        "parts": draw(st.one_of(st.just([...]), st.lists(written, max_size=2))),
        "libver": draw(st.sampled_from(["earliest", "v108", "v110", "latest"])),
        **FILTERS[draw(st.sampled_from(sorted(FILTERS)))],
    }


@settings(max_examples=300)
@given(chunked_arrays())
def test_any_chunked_array(check, options):
    check(**options)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_contiguous_numbers_and_images(check, dtype):
    bits = np.random.default_rng(0).bytes(9 * 5 * 7 * 3 * np.dtype(dtype).itemsize)
    values = np.frombuffer(bits, "u1") > 127 if dtype == "?" else np.frombuffer(bits, dtype)
    check(values.reshape(9, 5, 7, 3))


@pytest.mark.parametrize("name", FILTERS)
def test_filters_on_large_chunks(check, name):
    values = noise((50, 3001), "<f4")
    values[20:40] = np.random.default_rng(0).integers(1, 2**30, (20, 3001), "<u4").view("<f4")
    check(values, chunks=(20, 3001), **FILTERS[name])  # the middle chunk does not compress


@pytest.mark.parametrize(
    ("libver", "maxshape", "index"),
    [
        ("earliest", (None, 2), b"TREE"),
        ("latest", (300_000, 2), b"FAHD"),
        ("latest", (None, 2), b"EASB"),
        ("latest", (None, None), b"BTIN"),
    ],
)
@pytest.mark.parametrize(
    ("compression", "engine"), [(None, "usual"), ("lzf", "scrambled-smallest")], indirect=["engine"]
)
def test_deep_and_paged_indexes_with_gaps(check, libver, maxshape, index, compression):
    parts = [np.s_[:9000], np.s_[140_000:141_100], np.s_[270_000:270_003]]
    path = check(
        shape=(280_000, 2),
        dtype="i2",
        chunks=(1, 2),
        fillvalue=-7,
        parts=parts,
        libver=libver,
        maxshape=maxshape,
        compression=compression,
    )
    assert index in path.read_bytes()


def low_level(path, shape, configure, dtype=h5py.h5t.NATIVE_INT32, values=None):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    configure(properties)
    with h5py.File(path, "w", libver="latest") as file:
        array = h5py.h5d.create(file.id, b"x", dtype, h5py.h5s.create_simple(shape), properties)
        values = noise(shape, "i4") if values is None else values
        array.write(h5py.h5s.ALL, h5py.h5s.ALL, values, None if values.dtype.kind != "S" else dtype)
    return path


def test_compact_and_implicit_storage(tmp_path):
    def implicit(properties):
        properties.set_chunk((4, 2))
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)

    compact = low_level(tmp_path / "a.h5", (9, 5), lambda p: p.set_layout(h5py.h5d.COMPACT))
    assert rf.open(compact).columns["x"].storage == "compact"
    assert_reads_as_h5py(compact, "x")
    assert_reads_as_h5py(low_level(tmp_path / "b.h5", (9, 5), implicit), "x")


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_unwritten_and_empty_arrays(check, libver):
    check(shape=(5, 3), dtype=">f4", fillvalue=2.5, libver=libver)
    check(shape=(5, 3), dtype="i2", fillvalue=9, fill_time="never", chunks=(2, 3), libver=libver)
    check(np.zeros((5, 0)), libver=libver)
    check(np.zeros((0, 5)), libver=libver)
    check(np.float32(1.5), libver=libver)


@pytest.mark.parametrize("padding", ["NULLTERM", "NULLPAD", "SPACEPAD"])
def test_fixed_strings(tmp_path, padding):
    dtype = h5py.h5t.C_S1.copy()
    dtype.set_size(6)
    dtype.set_strpad(getattr(h5py.h5t, f"STR_{padding}"))
    values = np.array([b"", b"ab", b"abcdef", b"a b   ", b"a\0b", "é".encode()], "S6")
    assert_reads_as_h5py(low_level(tmp_path / "s.h5", (6,), id, dtype, values), "x")


@pytest.mark.parametrize("storage", [{}, {"chunks": (7, 1)}, {"compression": "gzip"}])
def test_variable_strings(check, storage):
    texts = [["", f"row {i} ü" * (i % 5)] for i in range(3000)]
    check(np.array(texts, h5py.string_dtype()), **storage)
    check(shape=(20, 2), dtype=h5py.string_dtype(), **storage)


def test_variable_bytes_of_any_size(tmp_path):
    values = [noise(size, seed=size) for size in (0, 1, 5000, 70_000, 3, 900_000, 8)]
    with h5py.File(tmp_path / "b.h5", "w") as file:
        array = file.create_dataset("x", (len(values),), h5py.vlen_dtype(np.uint8))
        for i, value in enumerate(values):
            array[i] = value
    assert_reads_as_h5py(tmp_path / "b.h5", "x")
    assert rf.open(tmp_path / "b.h5").columns["x"].kind == "bytes"


def test_text_that_is_not_utf8_keeps_its_bytes(tmp_path):
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file["x"] = np.array([b"caf\xe9"])
    (text,) = rf.open(tmp_path / "s.h5").episode(0)["x"]
    assert text.encode("utf-8", "surrogateescape") == b"caf\xe9"


def test_fletcher32_is_verified(check):
    path = check(noise((8, 100)), chunks=(2, 100), fletcher32=True)
    with h5py.File(path) as file:
        offset = file["x"].id.get_chunk_info(2).byte_offset
    flip_byte(path, offset + 150)
    with pytest.raises(rf.CorruptError, match=r"column 'x', episode 0, row 4: .*Fletcher32"):
        rf.open(path).episode(0)


FRAMES = (23, 100, 110, 3)


@pytest.mark.parametrize("codec", ["blosclz", "lz4", "lz4hc", "zlib", "zstd"])
@pytest.mark.parametrize("shuffle", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_blosc_blocks(check, codec, shuffle, dtype):
    check(noise(FRAMES, dtype), chunks=(10, *FRAMES[1:]), **hdf5plugin.Blosc(codec, 2, shuffle))


def test_blosc_chunks_that_split_frames(check):
    check(noise((70, 100, 110, 3)), chunks=(60, 64, 64, 2), **hdf5plugin.Blosc(clevel=1))


def test_blosc_blocks_and_chunks_that_did_not_compress(check):
    frames = noise(FRAMES)
    frames[3:20] = np.random.default_rng(0).integers(0, 256, frames[3:20].shape)
    check(frames, chunks=(10, *FRAMES[1:]), **hdf5plugin.Blosc(clevel=1))


def rewrite_chunk(path, change):
    with h5py.File(path, "r+") as file:
        origin = (0,) * file["x"].ndim
        _, frame = file["x"].id.read_direct_chunk(origin)
        file["x"].id.write_direct_chunk(origin, change(frame))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_blosc_blocks_out_of_order(check, make_loader, dtype):
    def reverse_blocks(frame):
        size, block_size = struct.unpack_from("<II", frame, 4)
        starts = list(struct.unpack_from(f"<{-(-size // block_size)}I", frame, 16))
        assert len(starts) > 3
        blocks = [frame[a:b] for a, b in zip(starts, [*starts[1:], len(frame)], strict=True)]
        moved = [starts[0] + sum(map(len, blocks[i + 1 :])) for i in range(len(blocks))]
        return frame[:16] + struct.pack(f"<{len(moved)}I", *moved) + b"".join(blocks[::-1])

    path = check(noise(FRAMES, dtype), chunks=FRAMES, **hdf5plugin.Blosc(clevel=1))
    rewrite_chunk(path, reverse_blocks)
    assert_reads_as_h5py(path, "x", make_loader)


def test_blosc_chunk_stored_verbatim(check, make_loader):
    frames = noise(FRAMES)

    def verbatim(frame):
        head = frame[:2] + bytes([frame[2] | 2]) + frame[3:12]
        return head + struct.pack("<I", 16 + frames.size) + frames.tobytes()

    path = check(frames, chunks=FRAMES, **hdf5plugin.Blosc())
    rewrite_chunk(path, verbatim)
    assert_reads_as_h5py(path, "x", make_loader)


def test_blosc_reads_only_the_blocks_of_the_wanted_rows(check, make_loader):
    frames = noise((100, 128, 128, 3))
    path = check(frames, chunks=frames.shape, **hdf5plugin.Blosc())
    loader = make_loader(rf.open(path), 1, prefetch=1, threads=0, with_ids=True)
    batch = next(iter(loader))
    assert_same(batch["x"], delivered(frames[batch["row_id"]]))
    assert loader.stats()["bytes_read"] < path.stat().st_size / 10


@pytest.mark.parametrize("size", [1, 31, 8192, 8193, 150_527])
def test_fletcher32_at_its_extremes(tmp_path, size):
    rows = np.stack([np.zeros(size, "u1"), np.full(size, 255, "u1"), noise(size)])
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("x", data=rows, chunks=(1, size), fletcher32=True)
    assert_reads_as_h5py(tmp_path / "f.h5", "x")
