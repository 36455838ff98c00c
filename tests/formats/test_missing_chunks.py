"""A chunk that is not there is the fill value only where that is what its writer meant."""

import json
import pickle
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import assert_same, delivered, one_engine
from tests.support.remote import KEYS, open_s3
from tests.support.servers import files_in, s3_error

FILL = {"missing_chunks": "fill"}
NAMES_THE_WAY_OUT = r'chunk 9\.0\.0\.0 is missing.*layout=\{"missing_chunks": "fill"\}'
FRAMES = np.broadcast_to(np.arange(1, 41, dtype="u1")[:, None, None, None], (40, 8, 12, 3))


def gapped(values):
    """Rows 18 and 19, which are a chunk of episode 1, are zeros."""
    return values * ~np.isin(np.arange(40), [18, 19]).reshape(-1, *[1] * (values.ndim - 1))


def write_zarr(path, version=2, **columns):
    store = zarr.storage.ZipStore(path, mode="w") if path.suffix == ".zip" else path
    root = zarr.open_group(store, mode="w", zarr_format=version)
    root.create_array("meta/episode_ends", data=np.arange(1, 5) * 10)
    for name, values in columns.items():
        root.create_array(f"data/{name}", data=values, chunks=(2, *values.shape[1:]))
    root.store.close()
    return path


def write_hdf5(path, **columns):
    with h5py.File(path, "w") as file:
        file["meta/episode_ends"] = np.arange(1, 5) * 10
        for name, values in columns.items():
            array = file.create_dataset(
                f"data/{name}", values.shape, values.dtype, chunks=(2, *values.shape[1:])
            )
            for row in range(0, 40, 2):
                if values[row].any():
                    array[row : row + 2] = values[row : row + 2]
    return path


WRITERS = {
    "v2": lambda folder, **columns: write_zarr(folder / "a.zarr", 2, **columns),
    "v3": lambda folder, **columns: write_zarr(folder / "a.zarr", 3, **columns),
    "zip": lambda folder, **columns: write_zarr(folder / "a.zarr.zip", 2, **columns),
    "hdf5": lambda folder, **columns: write_hdf5(folder / "a.h5", **columns),
}
pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")
stores = pytest.mark.parametrize("store", WRITERS)


@stores
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_colour_frames_are_an_error_unless_they_are_to_be_filled(tmp_path, store, dtype):
    frames = gapped(FRAMES).astype(dtype)
    path = WRITERS[store](tmp_path, img=frames, x=np.arange(1, 41))
    dataset = rf.open(path)
    with pytest.raises(rf.NotFoundError, match=f"'img', episode 1, row 8: {NAMES_THE_WAY_OUT}"):
        rf.Loader(dataset)
    with pytest.raises(rf.NotFoundError, match=NAMES_THE_WAY_OUT):
        dataset.episode(1)
    with pytest.raises(rf.NotFoundError, match=NAMES_THE_WAY_OUT):
        rf.convert(dataset, tmp_path / "copy.h5")
    filled = pickle.loads(pickle.dumps(rf.open(path, layout=FILL)))
    assert_same(next(iter(rf.Loader(filled, 40, shuffle=False)))["img"], delivered(frames))


@stores
def test_a_loader_minds_only_the_rows_that_it_loads(tmp_path, store):
    dataset = rf.open(WRITERS[store](tmp_path, img=gapped(FRAMES), x=np.arange(1, 41)))
    whole = dataset.select([3, 0])
    assert len(list(rf.Loader(whole))) == 20
    assert len(list(rf.Loader(dataset.clips(keys_to_load=["x"])))) == 40
    view = rf.concat([whole, dataset.select([2, 1])]).rename({"img": "top"})
    with pytest.raises(rf.NotFoundError, match="'top', episode 3, row 8"):
        rf.Loader(rf.mix([whole.rename({"img": "top"}).clips(2), view.clips(2)]))
    with pytest.warns(rf.SkipWarning):
        batches = list(rf.Loader(dataset, 8, on_error=rf.Skip(0.5)))
    assert all(batch["img"].min() > 0 for batch in batches)


@stores
def test_masks_depth_and_numbers_keep_the_fill_value(tmp_path, store):
    columns = {
        "hand": gapped(FRAMES[..., :1]),
        "robot_mask": gapped(FRAMES),
        "far": gapped(FRAMES[..., 0].astype("f4")),
        "points": gapped(FRAMES[:, :2].astype("f4")),
        "reward": gapped(np.ones(40)),
    }
    path = WRITERS[store](tmp_path, **columns)
    batch = next(iter(rf.Loader(rf.open(path), 40, shuffle=False)))
    assert_same(batch, {name: delivered(values) for name, values in columns.items()})
    with pytest.raises(rf.NotFoundError, match="is missing"):
        rf.open(path, layout={"missing_chunks": "error"}).episode(1, ["reward"])


@one_engine
@stores
def test_verify_lists_them(tmp_path, store):
    def verify(path):
        result = subprocess.run(["reelfeed", "verify", "--json", path], capture_output=True)
        report = json.loads(result.stdout)
        lists = [report[kind] for kind in ("problems", "missing")]
        assert all("is missing" in item["reason"] for items in lists for item in items)
        keys = "column", "episode", "first_row", "last_row"
        return result.returncode, *([tuple(i[key] for key in keys) for i in own] for own in lists)

    gap = [("x", 1, 8, 9)]
    assert verify(WRITERS[store](tmp_path, x=gapped(FRAMES))) == (1, gap, [])
    numbers = verify(WRITERS[store](tmp_path, x=gapped(np.ones(40))))
    assert numbers == ((1, gap, []) if store == "hdf5" else (0, [], gap))


@pytest.mark.parametrize("layout", [None, FILL])
@pytest.mark.parametrize("moved", ["a.zarr", "a.zarr/data/x"])
def test_a_store_that_has_gone_has_no_fill_value(tmp_path, layout, moved):
    dataset = rf.open(write_zarr(tmp_path / "a.zarr", x=np.arange(1, 41)), layout=layout)
    (tmp_path / moved).rename(tmp_path / "elsewhere")
    with pytest.raises(rf.StorageError, match="moved or removed while in use"):
        dataset.episode(3)


@one_engine
def test_on_a_web_server(tmp_path, serve):
    path = write_zarr(tmp_path / "a.zarr", img=gapped(FRAMES), x=gapped(np.ones(40)))
    dataset, unread = (rf.open(f"{serve(files_in(tmp_path)).url}/a.zarr") for _ in range(2))
    assert_same(dataset.episode(1, ["x"])["x"], gapped(np.ones(40))[10:20])
    with pytest.raises(rf.NotFoundError, match=NAMES_THE_WAY_OUT):
        list(rf.Loader(dataset, 8))
    shutil.rmtree(path)
    with pytest.raises(rf.StorageError, match="moved or removed"):
        unread.episode(3, ["x"])


@one_engine
@pytest.mark.parametrize("version", [2, 3])
def test_in_a_bucket(tmp_path, minio, proxy, version):
    path = write_zarr(
        tmp_path / f"{version}.zarr", version, a=FRAMES, b=gapped(FRAMES), x=np.ones(40)
    )
    for file in filter(lambda file: file.is_file(), path.rglob("*")):
        key = str(file.relative_to(tmp_path))
        minio.client().put_object(Bucket="data", Key=key, Body=file.read_bytes())
    dataset = open_s3(proxy, path.name, **KEYS)
    proxy.requests.clear()
    rf.Loader(dataset.clips(keys_to_load=["a"])).close()
    assert len(proxy.requests) == 1
    with pytest.raises(rf.NotFoundError, match=NAMES_THE_WAY_OUT):
        rf.Loader(dataset)
    proxy.respond = lambda request: s3_error(404, "NoSuchBucket")
    with pytest.raises(rf.StorageError, match="NoSuchBucket"):
        dataset.episode(3, ["x"])
