"""Small valid inputs for each fuzz target, written with the real libraries."""

import io
import struct
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

# In the order of rf_filter_kind.
FILTERS = [
    {"compression": "gzip"},
    {"shuffle": True},
    {"fletcher32": True},
    {"compression": "lzf"},
    hdf5plugin.LZ4(),
    hdf5plugin.Zstd(),
    hdf5plugin.Blosc(),
    hdf5plugin.Bitshuffle(cname="none"),
    hdf5plugin.Bitshuffle(cname="lz4"),
    hdf5plugin.Bitshuffle(cname="zstd"),
]
VALUES = np.arange(40 * 30, dtype="i2").reshape(40, 10, 3) // 50


def indexes(file):
    for i, maxshape in enumerate([None, (None, 2), (None, None), (3000, 2)]):
        array = file.create_dataset(f"x{i}", (300, 2), ">f4", chunks=(2, 1), maxshape=maxshape)
        array[::37] = 1
    file.create_dataset("single", data=np.ones(300, "?"), chunks=(300,), compression="gzip")


def filtered(file):
    for i, options in enumerate(FILTERS):
        file.create_dataset(f"x{i}", data=VALUES, chunks=(25, 10, 3 - i % 2), **options)


def texts(file):
    file.update({"ep_len": [1, 2], "ep_offset": [0, 1], "fixed": np.array([b"a", b"", b"cd"])})
    file["text"] = ["a", "", "text"]
    file.create_dataset("bytes", (3,), h5py.vlen_dtype("u1"))[1] = np.ones(9)
    file.attrs.update({f"a{i}": i for i in range(9)} | {"text": "é", "large": np.zeros(600)})


def groups(file):
    for i in range(10):
        file[f"data/demo_{i}/actions"] = np.zeros((3, 2), "f2")
    file["data/demo_10"] = h5py.SoftLink("demo_1")


def flags(file):
    file["type"] = np.dtype("f4")
    file.create_dataset("terminals", data=[0, 1, 0], dtype=file["type"])
    file.create_dataset("pixels", (3, 2, 2, 3), "u1", fillvalue=7)


def hdf5():
    for libver in ("earliest", "latest"):
        for fill in (indexes, filtered, texts, groups, flags):
            stream = io.BytesIO()
            with h5py.File(stream, "w", libver=libver) as file:
                fill(file)
            yield stream.getvalue()


def filters():
    blocks = (np.arange(200_000) // 999).astype("u1")
    cases = [(kind, options, VALUES) for kind, options in enumerate(FILTERS)]
    cases += [(6, hdf5plugin.Blosc(codec, 1), blocks) for codec in ("lz4", "blosclz", "zstd")]
    with h5py.File(io.BytesIO(), "w") as file:
        for kind, options, values in cases:
            array = file.create_dataset(None, data=values, chunks=values.shape, **options)
            _, chunk = array.id.read_direct_chunk((0,) * values.ndim)
            yield struct.pack("<BBI", kind, values.itemsize, values.nbytes) + chunk


def config():
    demo = (Path(__file__).parents[2] / "bench/demo.yaml").read_bytes()
    yield demo + b"\0datasets.0.keys_to_load=[a, b]"
    yield b"a: &a {source: s3}\ndatasets: [{<<: *a, path: p}]\0+benchmark.memory=1.5GiB"


SEEDS = {"config": config, "filters": filters, "hdf5": hdf5}
