"""Values, however pylance chooses to encode them."""

import lance
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, noise
from tests.support.lance import (
    PATTERNS,
    VERSIONS,
    assert_reads_as,
    assert_reads_as_pylance,
    fixed_lists,
    lists,
    null_mask,
    numbers,
    texts,
    write,
)

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
TEXTS = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
BLOB = {"lance-encoding:blob": "true"}
HINTS = [
    {"lance-encoding:compression": "zstd"},
    {"lance-encoding:compression": "lz4"},
    {"lance-encoding:compression": "none"},
    {"lance-encoding:compression": "zstd", "lance-encoding:bss": "on"},
    {"lance-encoding:structural-encoding": "fullzip"},
]

dtypes = st.sampled_from([*INTEGERS, *FLOATS, "bool"])
patterns = st.sampled_from(PATTERNS)
shares = st.sampled_from([0, 0, 0.2, 1])
counts = st.sampled_from([1, 2, 100, 1024, 1025, 3000, 9000])
generators = st.integers(0, 1000).map(np.random.default_rng)
examples = settings(max_examples=settings().max_examples // 6)

pytestmark = pytest.mark.parametrize("version", VERSIONS)


@st.composite
def number_columns(draw):
    rng, dtype = draw(generators), draw(dtypes)
    shape = draw(st.sampled_from([(), (), (), (1,), (7,), (100,), (3, 2)]))
    count = min(draw(counts), 200_000 // int(np.prod(shape)))
    size = count * int(np.prod(shape))
    share = draw(shares) if dtype in FLOATS else 0
    values = pa.array(numbers(rng, size, dtype, draw(patterns)), mask=null_mask(rng, size, share))
    values = fixed_lists(values, shape)
    if len(shape) == 1 and dtype in FLOATS and draw(st.booleans()):
        values = values.take(pa.array(np.arange(count), mask=null_mask(rng, count, 0.3)))
    return values


@st.composite
def text_columns(draw):
    rng, kind = draw(generators), draw(st.sampled_from(TEXTS))
    longest = draw(st.sampled_from([0, 30, 250, 3000, 50_000]))
    count = min(draw(counts), 3000, 1_000_000 // (longest + 1))
    values = texts(rng, count, longest, draw(patterns), binary="binary" in str(kind))
    return pa.array(values, kind, mask=null_mask(rng, count, draw(shares)))


@st.composite
def list_columns(draw):
    rng, dtype = draw(generators), draw(dtypes)
    longest = draw(st.sampled_from([1, 5, 100, 6000]))
    count = min(draw(counts), 1100, 60_000 // longest)
    if draw(st.booleans()):
        lengths, mask = np.full(count, longest), None
    else:
        mask = null_mask(rng, count, draw(shares))
        lengths = rng.integers(0, longest + 1, count) * (1 if mask is None else ~mask)
    shape = draw(st.sampled_from([(), (), (3,), (80,)] if longest < 100 else [()]))
    size = int(lengths.sum() * np.prod(shape))
    share = draw(shares) if dtype in FLOATS else 0
    values = pa.array(numbers(rng, size, dtype, draw(patterns)), mask=null_mask(rng, size, share))
    return lists(fixed_lists(values, shape), lengths, mask, large=draw(st.booleans()))


@st.composite
def nested_columns(draw):
    rng, shape = draw(generators), draw(st.sampled_from([(2,), (3, 4), (2, 700), (2, 2, 5)]))
    size = min(draw(counts), 20_000 // int(np.prod(shape))) * int(np.prod(shape))
    if draw(st.booleans()):
        values = pa.array(numbers(rng, size, draw(dtypes), draw(patterns)))
    else:
        longest = draw(st.sampled_from([30, 600]))
        values = pa.array(texts(rng, size, longest, draw(patterns)), pa.string())
    for length in reversed(shape):
        values = lists(values, np.full(len(values) // length, length))
    return values


@pytest.mark.parametrize("columns", [number_columns, text_columns, list_columns, nested_columns])
@examples
@given(data=st.data(), hint=st.none() | st.sampled_from(HINTS), files=st.integers(1, 3))
def test_any_column(tmp_path_factory, make_loader, version, columns, data, hint, files):
    values, path = data.draw(columns()), tmp_path_factory.mktemp("table")
    assume(hint != HINTS[-1] or "bool" not in str(values.type))  # which pylance refuses
    write(path, {"x": values}, version, hint, max_rows_per_file=-(-len(values) // files))
    assert_reads_as_pylance(path, make_loader)


def test_short_texts_that_share_words(tmp_path, make_loader, version):
    """pylance gives them to FSST."""
    tasks = [f"put block {row} on the left plate, é {row * 7}" for row in range(5000)]
    write(tmp_path, {"x": pa.array([None, "", *tasks])}, version)
    assert_reads_as_pylance(tmp_path, make_loader)


def test_the_encoding_changes_from_page_to_page(tmp_path, make_loader, version):
    rng = np.random.default_rng(0)
    parts = [
        pa.table({"number": numbers(rng, 400, "int64", pattern), "text": pa.array(values)})
        for pattern, longest in zip(PATTERNS, [40_000, 3000, 30, 200, 20, 900], strict=True)
        for values in [texts(rng, 400, longest, pattern, binary=True)]
    ]
    path = str(tmp_path / "data" / "pages.lance")
    with lance.file.LanceFileWriter(path, version=version, data_cache_bytes=1) as writer:
        for part in parts:
            writer.write_batch(part)
    pages = lance.file.LanceFileReader(path).metadata().columns[1].pages
    assert len({page.encoding for page in pages}) > 3

    empty = lance.write_dataset(parts[0][:0], tmp_path, data_storage_version=version)
    file = lance.fragment.DataFile.create(empty, "pages.lance")
    fragment = lance.fragment.FragmentMetadata(0, [file], 400 * len(parts))
    lance.LanceDataset.commit(tmp_path, lance.LanceOperation.Append([fragment]), empty.version)
    assert_reads_as(rf.open(tmp_path), pa.concat_tables(parts), make_loader)


def test_blobs(tmp_path, version):
    rng = np.random.default_rng(0)
    # From 2.2 on, the size decides whether a blob lies inline, in a shared file or in its own.
    values = [rng.bytes(size) for size in (1000, 0, 70_000, 100_000, 5_000_000, 3)]
    write(tmp_path, {"x": pa.array([*values, None], pa.large_binary())}, version, BLOB)
    blobs = lance.dataset(tmp_path).take_blobs("x", indices=range(len(values)))
    assert [blob.read() for blob in blobs] == values
    assert rf.open(tmp_path).episode(0)["x"] == [*values, None]


def test_a_struct_gives_a_column_for_each_field(tmp_path, version):
    x, name = np.arange(500.0), [f"n{i}" for i in range(500)]
    inner = pa.StructArray.from_arrays([pa.array(x)], ["x"])
    write(tmp_path, {"arm": pa.StructArray.from_arrays([inner, name], ["pose", "name"])}, version)
    assert_same(rf.open(tmp_path).episode(0), {"arm/pose/x": x, "arm/name": name})


def test_times_and_fixed_size_bytes_are_numbers(tmp_path, version):
    ticks, digests = np.arange(9) * 10**9, noise((9, 16))
    columns = {
        "time": pa.array(ticks, pa.timestamp("ns", "UTC")),
        "digest": pa.array([row.tobytes() for row in digests], pa.binary(16)),
    }
    write(tmp_path, columns, version)
    assert_same(rf.open(tmp_path).episode(0), {"time": ticks, "digest": digests})


def test_a_null_integer_is_an_error_at_its_row(tmp_path, version):
    write(tmp_path, {"x": pa.array([1, 2, None, 4])}, version)
    clips = rf.open(tmp_path).clips()
    assert clips[3]["x"] == [4]
    with pytest.raises(rf.UnsupportedError, match=r"'x', episode 0, row 2: .*null"):
        clips.read(range(4))


def test_a_list_of_another_length_is_an_error_unless_the_column_is_raw(tmp_path, version):
    rows = [[1, 2]] * 300 + [[3]] + [[1, 2]] * 300
    write(tmp_path, {"x": pa.array(rows)}, version)
    with pytest.raises(rf.UnsupportedError, match=r"has 1 items.*raw_columns"):
        rf.open(tmp_path).episode(0)
    assert [list(row) for row in rf.open(tmp_path, raw_columns=["x"]).episode(0)["x"]] == rows


def test_a_type_that_is_not_read_spares_the_other_columns(tmp_path, version):
    columns = {"x": pa.array([1, 2]), "kind": pa.array([1, 2], pa.decimal128(5, 2))}
    write(tmp_path, columns, version)
    with pytest.warns(rf.DatasetWarning, match="'kind' .the type decimal"):
        assert list(rf.open(tmp_path).episode(0)["x"]) == [1, 2]
