"""Manifests: versions, fragments, added columns and deletions."""

import pickle
import struct

import lance
import numpy as np
import pyarrow as pa
import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.lance import VERSIONS, assert_reads_as_pylance, write


def rows(first, end):
    ids = np.arange(first, end)
    return {"id": pa.array(ids), "name": pa.array([f"row {i}" for i in ids])}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("new_names", [False, True])
def test_every_version_of_a_table_that_changes(tmp_path, make_loader, version, new_names):
    options = {"enable_v2_manifest_paths": new_names, "max_rows_per_file": 70}
    table = write(tmp_path, rows(0, 200), version, **options)
    table.insert(pa.table(rows(200, 260)))
    table.delete("id % 7 = 3 OR id < 2 OR (id >= 70 AND id < 140)")
    table.add_columns({"half": "CAST(id AS FLOAT) / 2"})
    table.insert(pa.table(rows(260, 270)))
    table.update({"name": "'new'"}, where="id % 11 = 0")
    table.alter_columns({"path": "id", "name": "number"})
    table.add_columns(pa.field("unset", pa.float32()))
    table.drop_columns(["name"])
    table.optimize.compact_files()
    assert table.version >= 10
    assert (tmp_path / "_versions" / "1.manifest").exists() != new_names
    assert rf.open(tmp_path).version == table.version
    for number in range(1, table.version + 1):
        assert_reads_as_pylance(tmp_path, make_loader, version=number)


@pytest.mark.parametrize(
    ("where", "suffix"),
    [
        ("id % 100 = 0", ".arrow"),
        ("id % 3 = 0 OR id = 131100", ".bin"),
        ("id > 9 AND id < 70000", ".bin"),
        ("id % 20 = 0", ".bin"),
    ],
)
@one_engine
def test_many_deleted_rows(tmp_path, where, suffix):
    write(tmp_path, {"id": pa.array(np.arange(140_000))}).delete(where)
    assert [file.suffix for file in (tmp_path / "_deletions").iterdir()] == [suffix]
    assert_reads_as_pylance(tmp_path)


def test_stable_row_ids_and_indices_change_nothing(tmp_path):
    table = write(tmp_path, rows(0, 300), enable_stable_row_ids=True)
    table.create_scalar_index("id", "BTREE")
    table.delete("id = 5")
    assert_reads_as_pylance(tmp_path)


def test_a_table_with_no_rows(tmp_path):
    write(tmp_path, {"id": pa.array([], pa.int64())})
    assert_reads_as_pylance(tmp_path)


def test_a_pickle_keeps_its_version(tmp_path):
    table = write(tmp_path, rows(0, 5))
    saved = pickle.dumps(rf.open(tmp_path))
    table.delete("id = 0")
    assert list(pickle.loads(saved).episode(0)["id"]) == [0, 1, 2, 3, 4]


def test_a_missing_version_names_the_newest(tmp_path):
    write(tmp_path, rows(0, 5))
    with pytest.raises(rf.NotFoundError, match="no version 4; the newest is 1"):
        rf.open(tmp_path, version=4)


def test_format_2_3_is_refused_by_name(tmp_path):
    write(tmp_path, rows(0, 5), "2.3")
    with pytest.raises(rf.UnsupportedError, match=r"format 2\.3 .*lance\.write_dataset"):
        rf.open(tmp_path)


@pytest.mark.parametrize("part", ["data/*", "_versions/*.manifest", "_deletions/*"])
def test_a_truncated_part_is_an_error(tmp_path, part):
    write(tmp_path, rows(0, 500)).delete("id = 3")
    for file in tmp_path.glob(part):
        file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(rf.CorruptError, match=r"truncated|damaged"):
        rf.open(tmp_path).episode(0)


def test_a_missing_data_file_is_named(tmp_path):
    write(tmp_path, rows(0, 5))
    (file,) = tmp_path.glob("data/*")
    file.unlink()
    with pytest.raises(rf.NotFoundError, match=file.name):
        rf.open(tmp_path).episode(0)


def test_public_tables(public_data, make_loader):
    old = {"v0.15.0_v1_with_files.lance", "v0.7.5_with_deletions"}
    tables = sorted((public_data / "lance").iterdir())
    assert len(tables) > len(old)
    for path in tables:
        if path.name in old:
            with pytest.raises(rf.UnsupportedError, match=r"format 0\.1 .*lance\.write_dataset"):
                rf.open(path)
        else:
            assert lance.dataset(path).count_rows()
            assert_reads_as_pylance(path, make_loader)


@pytest.mark.parametrize(("flag", "is_read"), [(512, True), (1024, True), (2048, False)])
def test_reader_flags(tmp_path, flag, is_read):
    write(tmp_path, rows(0, 5), "2.0")
    (path,) = tmp_path.glob("_versions/*.manifest")
    data = path.read_bytes()
    (start,) = struct.unpack("<Q", data[-16:-8])
    (size,) = struct.unpack_from("<I", data, start)
    field = bytes([9 << 3, 0x80, flag >> 7])
    path.write_bytes(data[:start] + struct.pack("<I", size + 3) + field + data[start + 4 :])
    if is_read:
        assert list(rf.open(tmp_path).lengths) == [5]
    else:
        with pytest.raises(rf.UnsupportedError, match="reader flags 2048"):
            rf.open(tmp_path)
