"""Files that other people wrote, against h5py."""

import h5py
import hdf5plugin  # noqa: F401 (registers the filters)
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered
from tests.support.hdf5 import assert_reads_as_h5py, stored


def arrays_in(file):
    names = []

    def visit(name, link):
        if not isinstance(link, h5py.ExternalLink) and isinstance(file.get(name), h5py.Dataset):
            names.append(name)

    file.visititems_links(visit)
    return names


def fields_of(name, values):
    if not values.dtype.names:
        return {name: values}
    inner = [fields_of(f"{name}/{field}", values[field]) for field in values.dtype.names]
    return {path: rows for fields in inner for path, rows in fields.items()}


def assert_lists_equal_h5py(path, name, rows):
    got = rf.open(path, layout="arrays", columns=[name]).episode(0)[name]
    assert len(got) == len(rows)
    for own, want in zip(got, rows, strict=True):
        assert_same(own, want)


def compare_array(path, name, array, make_loader):
    """Returns the names of the fields that are refused."""
    refused = []
    for field, rows in fields_of(name, stored(array)).items():
        item = h5py.check_vlen_dtype(rows.dtype)
        try:
            if isinstance(item, np.dtype) and item != np.uint8:
                assert_lists_equal_h5py(path, field, rows)
            elif field != name:
                got = rf.open(path, layout="arrays", columns=[field]).episode(0)[field]
                assert_same(got, delivered(rows))
            else:
                assert_reads_as_h5py(path, name, make_loader)
        except rf.UnsupportedError:
            refused.append(field)
    return refused


def test_every_array_equals_h5py(public_data, make_loader):
    compared, refused = 0, set()
    for path in sorted(public_data.glob("hdf5/*/*")):
        with h5py.File(path) as file:
            arrays = {name: file[name] for name in arrays_in(file)}
            compared += len(arrays)
            if len(arrays) > 100:  # opening the file for each would take long
                compare_by_length(path, arrays)
                continue
            for name, array in arrays.items():
                refused.update(compare_array(path, name, array, make_loader))
    assert compared > 1700
    assert refused == set()


def compare_by_length(path, arrays):
    for length in {len(array) for array in arrays.values()}:
        want = {name: delivered(a[()]) for name, a in arrays.items() if len(a) == length}
        assert_same(rf.open(path, layout="arrays", columns=want).episode(0), want)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_attributes_equal_h5py(public_data, version):
    path = public_data / f"hdf5/jhdf/test_attribute_{version}.hdf5"
    dataset = rf.open(path)
    with h5py.File(path) as file:
        for name in ("test_group", "test_group/data", "soft_link_to_data"):
            got = dataset.attributes(name)
            want = {k: v for k, v in file[name].attrs.items() if "reference" not in k}
            assert got.keys() == want.keys()
            for key, value in want.items():
                assert np.array_equal(got[key], [] if isinstance(value, h5py.Empty) else value)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_an_empty_file_behind_a_user_block_is_recognised(public_data, version):
    with pytest.raises(rf.FormatError, match="holds no arrays"):
        rf.open(public_data / f"hdf5/jhdf/test_userblock_{version}.hdf5")


def test_isaac_lab_feeds_a_loader(public_data, make_loader):
    path = public_data / "hdf5/isaaclab_stack_cube/annotated_dataset.hdf5"
    dataset = rf.open(path)
    assert dataset.layout == "episode-groups"
    with h5py.File(path) as file:
        demos = [file[f"data/demo_{i}"] for i in range(10)]
        assert dataset.lengths.tolist() == [demo.attrs["num_samples"] for demo in demos]
        names = [name for name in arrays_in(demos[0]) if not name.startswith("initial_state")]
        want = {name: np.concatenate([demo[name] for demo in demos]) for name in names}
        assert dataset.attributes("data")["env_args"] == file["data"].attrs["env_args"]
    assert set(dataset.columns) == set(names)
    assert_delivers(make_loader(dataset, 128, with_ids=True), want)


def test_d4rl_feeds_a_loader(public_data, make_loader):
    path = public_data / "hdf5/d4rl_style_soccer/trajectories.hdf5"
    dataset = rf.open(path)
    assert dataset.layout == "terminal-flags"
    assert dataset.lengths.tolist() == [2000] * 10
    with h5py.File(path) as file:
        want = {name: file[name][()] for name in file}
    assert_delivers(make_loader(dataset, 512, with_ids=True), want)


def assert_delivers(loader, columns):
    seen = []
    for batch in loader:
        seen.extend(batch["clip_id"])
        for name, values in columns.items():
            assert_same(batch[name], values[batch["clip_id"]])
    assert sorted(seen) == list(range(len(next(iter(columns.values())))))
