"""Files that other people wrote, against h5py."""

import h5py
import hdf5plugin  # noqa: F401 (registers the filters)
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered
from tests.support.hdf5 import assert_reads_as_h5py


def arrays_in(file):
    names = []

    def visit(name, link):
        if not isinstance(link, h5py.ExternalLink) and isinstance(file.get(name), h5py.Dataset):
            names.append(name)

    file.visititems_links(visit)
    return names


def missing_feature(dtype):
    if dtype.names:
        return "compound"
    item = h5py.check_vlen_dtype(dtype)
    if isinstance(item, np.dtype) and item != np.uint8:
        return "variable-length sequence"
    return None


def test_every_array_equals_h5py_or_names_what_is_missing(public_data, make_loader):
    compared = 0
    for path in sorted(public_data.glob("hdf5/*/*")):
        with h5py.File(path) as file:
            arrays = {name: file[name] for name in arrays_in(file)}
            if len(arrays) > 100:  # opening the file for each would take long
                compared += compare_by_length(path, arrays)
                continue
            features = {name: missing_feature(array.dtype) for name, array in arrays.items()}
        for name, feature in features.items():
            if feature:
                with pytest.raises(rf.UnsupportedError, match=feature):
                    rf.open(path, layout="arrays", columns=[name])
            else:
                assert_reads_as_h5py(path, name, make_loader)
                compared += 1
    assert compared > 1700


def compare_by_length(path, arrays):
    for length in {len(array) for array in arrays.values()}:
        want = {name: delivered(a[()]) for name, a in arrays.items() if len(a) == length}
        assert_same(rf.open(path, layout="arrays", columns=want).episode(0), want)
    return len(arrays)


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
