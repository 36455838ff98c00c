"""Compound, array, opaque and variable-length types, Blosc2, links and virtual arrays."""

import h5py
import hdf5plugin
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.hdf5 import assert_reads_as_h5py
from tests.support.media import decode_image, encode_image, moving
from tests.support.saving import actions_of, rows_of, save
from tests.support.servers import files_in

STORAGES = [{}, {"chunks": (7,)}, {"chunks": (7,), "compression": "gzip", "shuffle": True}]


@pytest.fixture(params=["earliest", "latest"])
def file(tmp_path, request):
    with h5py.File(tmp_path / "a.h5", "w", libver=request.param) as opened:
        yield opened


def close(file):
    path = file.filename
    file.close()
    return path


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("align", [True, False])
def test_compounds(file, storage, align, make_loader):
    pose = [("q", "f4", (2, 2)), ("ok", "?")]
    rows = np.zeros(
        30, np.dtype([("n", "u1"), ("t", ">f8"), ("pose", pose), ("name", "S5")], align)
    )
    rows["n"], rows["t"], rows["name"] = range(30), noise(30, "f8"), [b"r%d" % n for n in range(30)]
    rows["pose"]["q"], rows["pose"]["ok"] = noise((30, 2, 2), "f4"), np.arange(30) % 3 == 0
    file.create_dataset("x", data=rows, **storage)
    want = {"x/n": rows["n"], "x/t": rows["t"].astype("f8")}
    want |= {"x/pose/q": rows["pose"]["q"], "x/pose/ok": rows["pose"]["ok"]}
    dataset = rf.open(close(file))
    assert_same(dataset.episode(0), want | {"x/name": [f"r{n}" for n in range(30)]})
    for batch in make_loader(dataset.clips(offsets={}, keys_to_load=list(want)), 4, with_ids=True):
        for name, values in want.items():
            assert_same(batch[name], values[batch["row_id"]])


@pytest.mark.parametrize("storage", STORAGES)
def test_an_array_type(file, storage, make_loader):
    array = file.create_dataset("x", (30,), np.dtype((">i4", (2, 3))), **storage)
    array[...] = noise((30, 2, 3), "i4")
    assert_reads_as_h5py(close(file), "x", make_loader)


def test_opaque_images(file):
    images = [encode_image(frame) for frame in moving(3)]
    file["x"] = np.array([np.void(image.ljust(9000, b"\0")) for image in images])
    want = np.stack([decode_image(image) for image in images]).transpose(0, 3, 1, 2)
    assert_same(rf.open(close(file)).episode(0)["x"], want)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("lengths", [[3, 3, 3], [2, 0, 5]])
def test_lists_of_numbers(file, dtype, lengths):
    array = file.create_dataset("x", (3,), h5py.vlen_dtype(dtype))
    for row, length in enumerate(lengths):
        array[row] = noise(length, dtype, row)
    want = list(array)
    for got, own in zip(rf.open(close(file)).episode(0)["x"], want, strict=True):
        assert_same(got, own)


@pytest.mark.parametrize("codec", ["blosclz", "lz4", "zlib", "zstd"])
@pytest.mark.parametrize("filters", ["NOFILTER", "SHUFFLE", "BITSHUFFLE"])
def test_blosc2(tmp_path, codec, filters, make_loader):
    options = hdf5plugin.Blosc2(codec, 5, getattr(hdf5plugin.Blosc2, filters))
    arrays = {
        "flat": (noise(5000, "f8"), (999,)),
        "table": (noise((50, 7), "i2"), (16, 4)),
        "frames": (noise((9, 200, 301, 3)), (4, 200, 301, 3)),
        "zeros": (np.zeros((40, 5), "f4"), (20, 5)),
        "random": (np.random.default_rng(0).integers(0, 256, (40, 50), "u1"), (20, 50)),
    }
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, (values, chunks) in arrays.items():
            file.create_dataset(name, data=values, chunks=chunks, **options)
    for name in arrays:
        assert_reads_as_h5py(tmp_path / "a.h5", name, make_loader)


@one_engine
@pytest.mark.parametrize("is_remote", [False, True])
def test_episodes_in_linked_files(file, tmp_path, serve, is_remote):
    for e, name in enumerate(["parts/0.h5", "./parts/1.h5", "/elsewhere/2.h5"]):
        stored = tmp_path / name.removeprefix("/elsewhere/")
        save(stored, {"run/action": actions_of([2 * e, 2 * e + 1])})
        file[f"data/demo_{e}"] = h5py.ExternalLink(name, "/run")
    path = close(file)
    dataset = rf.open(f"{serve(files_in(tmp_path)).url}/a.h5" if is_remote else path)
    assert rows_of(dataset) == [[0, 1], [2, 3], [4, 5]]


@one_engine
def test_a_folder_stands_for_the_file_that_links_the_others(file, tmp_path):
    save(tmp_path / "parts/0.h5", {"action": actions_of([0, 1])})
    file["action"] = h5py.ExternalLink("parts/0.h5", "action")
    close(file)
    assert rows_of(rf.open(tmp_path)) == [[0, 1]]


@one_engine
def test_an_episode_whose_file_is_gone_is_an_error(file):
    file["demo_0/action"] = actions_of([0, 1])
    file["demo_1"] = h5py.ExternalLink("gone.h5", "/")
    with pytest.raises(rf.UnsupportedError, match=r"demo_1.*gone\.h5"):
        rf.open(close(file))


@pytest.mark.parametrize("way", ["end to end", "stacked", "side by side", "parts of rows"])
def test_virtual_arrays(file, tmp_path, way, make_loader):
    sources = []
    for n in range(3):
        save(tmp_path / f"{n}.h5", {"x": noise((6, 4), "f4", n)})
        sources.append(h5py.VirtualSource(f"{n}.h5", "x", (6, 4), "f4"))
    shapes = {"end to end": (18, 4), "stacked": (3, 6, 4), "side by side": (6, 12)}
    layout = h5py.VirtualLayout(shapes.get(way, (9, 4)), "f4")
    for n, source in enumerate(sources):
        if way == "end to end":
            layout[6 * n : 6 * n + 6] = source
        elif way == "stacked":
            layout[n] = source
        elif way == "side by side":
            layout[:, 4 * n : 4 * n + 4] = source
        else:
            layout[3 * n : 3 * n + 3] = source[n : n + 3]
    file.create_virtual_dataset("x", layout)
    assert_reads_as_h5py(close(file), "x", make_loader)


@one_engine
@pytest.mark.parametrize("fault", ["gone", "strided"])
def test_a_virtual_array_is_never_filled_in_unsaid(file, tmp_path, fault):
    save(tmp_path / "0.h5", {"x": np.ones(6)})
    layout = h5py.VirtualLayout((6,), "f8")
    source = h5py.VirtualSource("1.h5" if fault == "gone" else "0.h5", "x", (6,), "f8")
    layout[::2] = source[:3]
    if fault == "gone":
        layout = h5py.VirtualLayout((6,), "f8")
        layout[:] = source
    file["good"] = np.ones(6)
    file.create_virtual_dataset("x", layout)
    with pytest.warns(rf.DatasetWarning, match="'x' .*virtual"):
        assert list(rf.open(close(file)).columns) == ["good"]
