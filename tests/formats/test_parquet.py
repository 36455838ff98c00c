import io
import json
import math

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.parquet import ROWS, sometimes, table_of_everything


def flat_columns(table):
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return {name.replace(".", "/"): table[name] for name in table.column_names}


def plain(value):
    """As Python's own values, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def assert_reads_as_pyarrow(path, make_loader, written=None):
    dataset, table = rf.open(path), flat_columns(written or pq.read_table(path))
    assert set(dataset.columns) == set(table)
    batches = list(make_loader(dataset, 97, with_ids=True))
    order = np.concatenate([batch["row_id"] for batch in batches])
    for name, stored in table.items():
        if pa.types.is_timestamp(stored.type):
            stored = stored.cast(pa.int64())
        got = [value for batch in batches for value in batch[name]]
        if dataset.columns[name].storage.startswith("JSON"):
            got = [text and json.loads(text) for text in got]
        assert plain(got) == plain(stored.take(order).to_pylist()), name
    return dataset


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zstd", "data_page_version": "2.0", "row_group_size": 150},
        {"compression": "gzip", "use_dictionary": False, "write_page_checksum": True},
        {"compression": "lz4", "dictionary_pagesize_limit": 300, "write_batch_size": 50},
        {"compression": "none", "data_page_size": 100, "write_batch_size": 13, "version": "1.0"},
        {"use_compliant_nested_type": False, "data_page_version": "2.0", "compression": "none"},
    ],
)
def test_what_pyarrow_writes(tmp_path, make_loader, options):
    pq.write_table(table_of_everything(), tmp_path / "a", **options)
    columns = assert_reads_as_pyarrow(tmp_path / "a", make_loader).columns
    described = {name: (c.kind, c.dtype.name, c.shape) for name, c in columns.items()}
    assert described["grid"] == ("numeric", "int64", (2, 3, 4))
    assert described["gaps"] == ("numeric", "float64", ())
    assert described["pair"] == ("string", "object", (2,))
    assert described["ragged"] == ("ragged", "int64", ())
    assert (columns["uint16"].dtype, columns["arm/hand/open"].dtype) == (np.uint16, bool)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_long_column_of_lists_is_read_in_parts(tmp_path, make_loader, version):
    rows = sometimes([[row] * (row % 400) for row in range(1200)])
    options = {"data_page_version": version, "data_page_size": 9000, "write_batch_size": 500}
    pq.write_table(pa.table({"x": rows}), tmp_path / "a", **options)
    assert_reads_as_pyarrow(tmp_path / "a", make_loader)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("DELTA_BINARY_PACKED", ["int8", "int32", "uint32", "int64", "uint64", "step", "gaps"]),
        ("BYTE_STREAM_SPLIT", ["float32", "float64", "int32", "int64", "half", "four"]),
        ("DELTA_LENGTH_BYTE_ARRAY", ["text", "bytes"]),
        ("DELTA_BYTE_ARRAY", ["text", "bytes", "four", "half"]),
        ("RLE", ["flag"]),
    ],
)
def test_encodings(tmp_path, make_loader, version, encoding, names):
    table = table_of_everything()
    table = table.append_column("half", pa.array(np.arange(ROWS, dtype="f2")))
    table = table.append_column("four", pa.array([b"%4d" % n for n in range(ROWS)], pa.binary(4)))
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": version}
    pq.write_table(table.select(names), tmp_path / "a", data_page_size=900, **options)
    assert_reads_as_pyarrow(tmp_path / "a", make_loader)


def test_what_polars_and_duckdb_write(tmp_path, make_loader):
    table = table_of_everything()
    polars.from_arrow(table).write_parquet(tmp_path / "a", row_group_size=300)
    assert_reads_as_pyarrow(tmp_path / "a", make_loader)
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.register("rows", table)
    for options in ("", ", parquet_version v2, compression zstd, dictionary_size_limit 1"):
        database.sql(f"copy rows to '{tmp_path / 'b'}' (format parquet{options})")
        assert_reads_as_pyarrow(tmp_path / "b", make_loader, table)


def test_public_files(public_data, make_loader):
    paths = sorted(public_data.glob("parquet/*/*.parquet"))
    assert len(paths) >= 18
    for path in paths:
        assert_reads_as_pyarrow(path, make_loader)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (60_000, {}),
        (60_000, {"data_page_version": "2.0", "data_page_size": 50_000}),
        (400_000, {"compression": "none"}),
    ],
)
def test_chunks_of_many_pages(tmp_path, rows, options):
    values = np.random.default_rng(0).random((rows, 7))
    values[: rows // 4] = values[: rows // 4].round(2)
    vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), 7)
    texts = pa.array(values[:, 0]).cast(pa.string())
    pq.write_table(pa.table({"x": vectors, "text": texts}), tmp_path / "a", **options)
    dataset = rf.open(tmp_path / "a")
    batch = next(iter(rf.Loader(dataset, 300, with_ids=True)))
    assert np.array_equal(batch["x"], values[batch["row_id"]])
    assert batch["text"] == texts.take(batch["row_id"]).to_pylist()
    assert np.array_equal(dataset.episode(0, ["x"])["x"], values)


def png_of(frame):
    Image.fromarray(frame).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("compression", ["snappy", "none", "zstd"])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_a_large_page_of_images_is_decoded_once(tmp_path, engine, compression, use_dictionary):
    frames = np.random.default_rng(0).integers(0, 256, (200, 90, 100, 3), np.uint8)
    frames[::3, 20:] = 7
    images = [{"bytes": png_of(frame), "path": None} for frame in frames]
    options = {"compression": compression, "use_dictionary": use_dictionary}
    pq.write_table(pa.table({"image": images}), tmp_path / "a", **options)
    loader = rf.Loader(rf.open(tmp_path / "a"), 4, with_ids=True, threads=1, memory="64MiB")
    for batch in loader:
        assert np.array_equal(batch["image"], frames[batch["row_id"]].transpose(0, 3, 1, 2))
    assert loader.stats()["bytes_read"] < 12 * (tmp_path / "a").stat().st_size  # not 50 times


@one_engine
def test_what_cannot_be_read_is_named(tmp_path):
    path = tmp_path / "a"
    rows = [[1, 2]] * 3
    table = pa.table({"x": [*rows, [1], *rows], "n": [1] * 3 + [None] + [1] * 3})
    pq.write_table(table, path, row_group_size=3, write_statistics=False)
    with pytest.raises(rf.UnsupportedError, match=r"'x', episode 0, row 3.*raw_columns"):
        rf.open(path).episode(0, ["x"])
    assert plain(rf.open(path, raw_columns=["x"]).episode(0, ["x"])["x"]) == table["x"].to_pylist()
    with pytest.raises(rf.UnsupportedError, match=r"row 3.*null, which int64"):
        rf.open(path).episode(0, ["n"])

    pq.write_table(pa.table({"n": [1], "price": pa.array([1], pa.decimal128(5))}), path)
    with pytest.warns(rf.DatasetWarning, match="decimals"):
        assert list(rf.open(path).columns) == ["n"]

    pq.write_table(pa.table({"x": np.arange(99.0)}), path, write_page_checksum=True)
    data = path.read_bytes()
    path.write_bytes(data[:100] + bytes([data[100] ^ 1]) + data[101:])
    with pytest.raises(rf.CorruptError, match="CRC"):
        rf.open(path).episode(0)
    path.write_bytes(data[:-1])
    with pytest.raises(rf.TruncatedError, match="never closed"):
        rf.open(path)
