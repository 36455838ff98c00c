"""Columns that lead Lance's writer to each of its encodings, and pylance's reading of them."""

import lance
import numpy as np
import pyarrow as pa

import reelfeed as rf
from tests.support.checks import assert_same, delivered

VERSIONS = ["2.0", "2.1", "2.2"]
PATTERNS = ["random", "small", "runs", "few", "constant", "rising"]
WORDS = [b"pick ", b"up the ", b"red block ", b"and ", b"place it ", "à gauche ".encode()]


def choices(rng, count, pattern):
    """Which of many values each row takes."""
    return {
        "random": lambda: rng.integers(-(2**63), 2**63, count),
        "small": lambda: rng.integers(0, 100, count),
        "runs": lambda: np.repeat(rng.integers(0, 2**40, count), 300)[:count],
        "few": lambda: rng.choice(rng.integers(0, 2**62, 5), count),
        "constant": lambda: np.full(count, 7),
        "rising": lambda: np.arange(count),
    }[pattern]()


def numbers(rng, count, dtype, pattern):
    values = choices(rng, count, pattern)
    if dtype == "bool":
        return values % 2 == 1
    if np.dtype(dtype).kind == "f":
        return (values % 60_000 / (1 if pattern != "random" else 7)).astype(dtype)
    return values.astype(dtype)


def texts(rng, count, longest, pattern, binary=False):
    def text(choice):
        own = np.random.default_rng(abs(int(choice)))
        size = own.integers(0, longest + 1)
        if binary and pattern == "random":
            return own.bytes(size)
        return b"".join(WORDS[i] for i in own.integers(0, len(WORDS), size // 10))

    return [text(choice) for choice in choices(rng, count, pattern)]


def null_mask(rng, count, share):
    return rng.random(count) < share if share else None


def fixed_lists(values, shape):
    for size in reversed(shape):
        values = pa.FixedSizeListArray.from_arrays(values, size)
    return values


def lists(values, lengths, mask=None, large=False):
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    kind, width = (pa.LargeListArray, "int64") if large else (pa.ListArray, "int32")
    mask = None if mask is None else pa.array(mask)
    return kind.from_arrays(offsets.astype(width), values, mask=mask)


def write(path, columns, version="2.2", metadata=None, **options):
    fields = [pa.field(name, values.type, metadata=metadata) for name, values in columns.items()]
    table = pa.table(list(columns.values()), schema=pa.schema(fields))
    return lance.write_dataset(table, path, data_storage_version=version, **options)


def flat_numbers(array):
    while hasattr(array.type, "value_type"):
        array = array.flatten()
    return array.to_numpy(zero_copy_only=False)


def expected(array, column):
    """A column of pyarrow in the form in which its rows are delivered."""
    if column.kind in ("string", "bytes"):
        return array.to_pylist()
    if column.kind == "ragged":
        return [
            flat_numbers(row.values).astype(column.dtype) if row.is_valid else None for row in array
        ]
    rows = np.full((len(array), *column.shape), np.nan if array.null_count else 0, column.dtype)
    valid = array.is_valid().to_numpy(zero_copy_only=False)
    rows[valid] = flat_numbers(array.drop_null()).reshape(-1, *column.shape)
    return delivered(rows)


def assert_rows(got, want):
    if isinstance(want, list):
        assert len(got) == len(want)
        for got_row, want_row in zip(got, want, strict=True):
            assert_same(got_row, want_row)
    else:
        assert_same(got, want)


def assert_reads_as(dataset, table, make_loader=rf.Loader):
    """Whole, and then scattered."""
    assert list(dataset.lengths) == [len(table)]
    assert list(dataset.columns) == table.column_names
    want = {
        name: expected(table[name].combine_chunks(), column)
        for name, column in dataset.columns.items()
    }
    for name, rows in dataset.episode(0).items():
        assert_rows(rows, want[name])
    if not len(table):
        return
    # Only the data can tell how much memory long values need.
    is_fixed = all(column.kind in ("numeric", "image") for column in dataset.columns.values())
    loader = (make_loader if is_fixed else rf.Loader)(dataset, 1 + len(table) // 9, with_ids=True)
    for _, batch in zip(range(2), loader, strict=False):
        for name, rows in want.items():
            ids = batch["row_id"]
            assert_rows(
                batch[name], [rows[i] for i in ids] if isinstance(rows, list) else rows[ids]
            )


def assert_reads_as_pylance(path, make_loader=rf.Loader, **options):
    table = lance.dataset(path, version=options.get("version")).to_table()
    assert_reads_as(rf.open(path, layout="table", **options), table, make_loader)
