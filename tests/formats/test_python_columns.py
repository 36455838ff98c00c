"""Columns as NumPy, pandas, Zarr and Arrow write them by default."""

import lance
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import assert_same, delivered, noise
from tests.support.lance import VERSIONS, write
from tests.support.media import decode_image, encode_image, moving

TEXTS = ["", "push", "öffne die Tür 🚪", "a" * 300] * 9


def assert_column(path, want, make_loader=rf.Loader):
    dataset = rf.open(path, columns=["x"])
    assert_same(dataset.episode(0)["x"], want)
    for batch in make_loader(dataset, 5, with_ids=True):
        rows = batch["row_id"]
        assert_same(batch["x"], [want[i] for i in rows] if isinstance(want, list) else want[rows])


@pytest.mark.parametrize("shape", [(300, 7), (40, 3, 5), (6, 9, 8, 3), (1, 4), (5, 1)])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_fortran_order_in_numpy(tmp_path, shape, save, make_loader):
    values = np.asfortranarray(noise(shape, "u1" if len(shape) == 4 else ">f4"))
    save(tmp_path / "a.npz", x=values)
    assert_column(tmp_path / "a.npz", delivered(values), make_loader)


@pytest.mark.parametrize(
    "options",
    [
        {"zarr_format": 2, "order": "F"},
        {"zarr_format": 2, "order": "F", "compressors": None},
        {"filters": [zarr.codecs.TransposeCodec(order=(1, 2, 0))]},
        {"filters": [zarr.codecs.TransposeCodec(order=(2, 1, 0))], "shards": (8, 4, 6)},
    ],
)
def test_other_orders_in_zarr(tmp_path, options, make_loader):
    values, options = noise((21, 4, 5), "i4"), dict(options)
    group = zarr.open_group(tmp_path, zarr_format=options.pop("zarr_format", 3))
    group.create_array("x", data=values, chunks=(4, 2, 3), **options)
    assert_column(tmp_path, values, make_loader)


@pytest.mark.filterwarnings("ignore:.*Zarr V3 specification")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", [str, "<U300", ">U300"])
def test_strings_in_zarr(tmp_path, version, dtype):
    group = zarr.open_group(tmp_path, zarr_format=version)
    texts = TEXTS + [""] * 14  # whole chunks of these are left out
    group.create_array("x", shape=(50,), dtype=dtype, chunks=(7,))[:] = texts
    assert_column(tmp_path, texts)


@pytest.mark.filterwarnings("ignore:.*Zarr V3 specification")
@pytest.mark.parametrize("version", [2, 3])
def test_images_as_bytes_in_zarr(tmp_path, version):
    images = [encode_image(frame) for frame in moving(5)]
    group = zarr.open_group(tmp_path, zarr_format=version)
    array = group.create_array("x", shape=(5,), dtype=zarr.dtype.VariableLengthBytes(), chunks=(2,))
    array[:] = np.array(images, object)
    assert_column(tmp_path, delivered(np.stack([decode_image(image) for image in images])))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    "values",
    [TEXTS * 40, [*TEXTS, None], ["one"] * 9, [5, 7, 5, 9]],
    ids=["many", "null", "one", "numbers"],
)
def test_categoricals_in_lance(tmp_path, version, values):
    table = pd.DataFrame({"x": pd.Categorical(values)})
    lance.write_dataset(table, tmp_path, data_storage_version=version, max_rows_per_file=500)
    assert_column(tmp_path, np.array(values) if values[0] == 5 else values)


@pytest.mark.parametrize("name", ["a.parquet", "a.lance"])
@pytest.mark.parametrize("shape", [(9, 4, 4), (9, 2, 21, 3), (9, 6, 8, 3)])
@pytest.mark.parametrize("axis", [1, 2], ids=["plain", "swapped"])
def test_arrow_tensors(tmp_path, name, shape, axis, make_loader):
    values = noise(shape, "u1" if shape[1] == 6 else "f4")
    values = np.moveaxis(np.ascontiguousarray(np.moveaxis(values, axis, 1)), 1, axis)
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(values)
    if name == "a.parquet":
        pq.write_table(pa.table({"x": column}), tmp_path / name)
    else:
        write(tmp_path / name, {"x": column})
    assert_column(tmp_path / name, delivered(column.to_numpy_ndarray()), make_loader)


def test_tensors_whose_order_is_ambiguous(tmp_path):
    turned = pa.FixedShapeTensorArray.from_numpy_ndarray(np.moveaxis(noise((9, 4, 2, 3)), 1, -1))
    pq.write_table(pa.table({"x": turned, "n": range(9)}), tmp_path / "a.parquet")
    with pytest.warns(rf.DatasetWarning, match="'x' .*ambiguous"):
        assert list(rf.open(tmp_path / "a.parquet").columns) == ["n"]


def test_brotli(tmp_path, make_loader):
    values = noise((3000, 4), "f8")
    pd.DataFrame({"x": list(values)}).to_parquet(tmp_path / "a.parquet", compression="brotli")
    assert_column(tmp_path / "a.parquet", values, make_loader)
