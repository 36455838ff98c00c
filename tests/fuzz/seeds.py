"""Small valid inputs for each fuzz target, written with the real libraries."""

import io
import json
import shutil
import struct
import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import imagecodecs
import lance
import numcodecs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

import reelfeed as rf
from tests.support.lerobot import write_v2, write_v3
from tests.support.media import encode_image, moving, write_video
from tests.support.parquet import table_of_everything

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


def described(file):
    file.update({"ep_len": [1, 2], "ep_offset": [0, 1], "n": [0, 1, 1]})
    stored = {"fps": 10, "tasks": ["a", "b"], "task_columns": ["n"], "splits": {"train": [1]}}
    stored |= {"stats": {"n": {"mean": [0.5], "std": [1]}}, "info": {"a": 1}, "episodes": 2}
    file.attrs["reelfeed_metadata.v1"] = json.dumps(stored)


def hdf5():
    for libver in ("earliest", "latest"):
        for fill in (indexes, filtered, texts, groups, flags, described):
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
    frame = moving(1, 16, 24)[0]
    encoders = {10: numcodecs.GZip().encode, 12: numcodecs.LZ4().encode}
    for kind, encode in (encoders | {14: imagecodecs.jpegxl_encode, 15: encode_image}).items():
        yield struct.pack("<BBI", kind, 1, frame.nbytes) + encode(frame)


def config():
    demo = (Path(__file__).parents[2] / "bench/demo.yaml").read_bytes()
    yield demo + b"\0datasets.0.keys_to_load=[a, b]"
    yield b"a: &a {source: s3}\ndatasets: [{<<: *a, path: p}]\0+benchmark.memory=1.5GiB"


def pack_folder(folder, parts=("*/_versions/*.manifest", "*/data/**/*", "*/_deletions/*")):
    """As fuzz_folder.c unpacks it."""
    files = [
        (str(path.relative_to(folder)).encode(), path.read_bytes())
        for part in parts
        for path in Path(folder).glob(part)
        if path.is_file()
    ]
    return b"".join(struct.pack("<BI", len(name), len(data)) + name + data for name, data in files)


def lance_tables():
    ids, blob = np.arange(1200), {"lance-encoding:blob": "true"}
    zstd = {"lance-encoding:compression": "zstd"}
    jpeg = encode_image(moving(1, 16, 16)[0])
    yield {"episode_idx": ids // 500, "packed": ids % 37, "flag": ids % 3 == 0}, None
    yield {"same": [1.5, None] * 50, "few": ["a", "bc", None, "a"] * 25}, None
    yield {"text": [f"pick up the red block number {i}" for i in ids]}, None
    yield {"list": [[1.0, None], [], None] * 9, "grid": [[[1, 2], [3, 4]]] * 27}, None
    yield {"wide": pa.array([np.ones(70), None], pa.list_(pa.float32(), 70))}, None
    yield {"pixels": [jpeg, jpeg + b"x"], "long": [["a" * 300], ["b" * 300]]}, None
    yield {"x": np.arange(300.0), "y": ["ab" * i for i in range(300)]}, zstd
    yield {"blob": pa.array([b"abc", None, jpeg], pa.large_binary())}, blob


def lance_folders():
    for version in ("2.0", "2.1", "2.2"):
        for columns, metadata in lance_tables():
            table = pa.table(columns)
            table = table.cast(pa.schema([f.with_metadata(metadata or {}) for f in table.schema]))
            with tempfile.TemporaryDirectory() as folder:
                lance.write_dataset(table, f"{folder}/a.lance", data_storage_version=version)
                if "episode_idx" in columns:
                    side = pa.table({"episode_idx": [0, 1, 2], "task": ["a", "b", "c"]})
                    lance.write_dataset(side, f"{folder}/a_episodes.lance")
                yield pack_folder(folder)
    for where in ("x < 5", "x > 5"):  # an Arrow file and a bitmap
        with tempfile.TemporaryDirectory() as folder:
            table = pa.table({"x": np.arange(6000) // 100 % 60})
            lance.write_dataset(table, f"{folder}/a.lance").delete(where)
            yield pack_folder(folder)
    with tempfile.TemporaryDirectory() as folder:
        stored = json.dumps({"fps": 10, "splits": {"train": [7]}, "episodes": 2})
        table = pa.table({"episode_idx": [3, 7, 7]}, metadata={"reelfeed_metadata.v1": stored})
        lance.write_dataset(table, f"{folder}/a.lance")
        yield pack_folder(folder)


def parquet_files():
    table = table_of_everything()[:12]
    cases = [([name], {}) for name in table.column_names[8:]]
    cases += [
        (["grid", "text"], {"compression": codec}) for codec in ("snappy", "zstd", "gzip", "lz4")
    ]
    for names, encoding in [
        (["int32", "int64"], "DELTA_BINARY_PACKED"),
        (["float32"], "BYTE_STREAM_SPLIT"),
        (["text"], "DELTA_LENGTH_BYTE_ARRAY"),
        (["text"], "DELTA_BYTE_ARRAY"),
        (["flag"], "RLE"),
    ]:
        options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": "2.0"}
        cases.append((names, options))
    tables = [(table.select(names), options) for names, options in cases]
    tables.append(
        (pa.table({"large": [bytes([n]) * 40_000 for n in range(3)]}), {"compression": "snappy"})
    )
    tables.append((pa.table({"pages": [[1, 1]] * 70_000}), {}))
    for written, options in tables:
        options = {"compression": "none", "store_schema": False} | options
        pq.write_table(written, file := io.BytesIO(), **options)
        yield file.getvalue()


def zarr_stores():
    for version, options in [(2, {}), (2, {"compressors": None}), (3, {}), (3, {"shards": (4, 3)})]:
        with tempfile.TemporaryDirectory() as folder:
            root = zarr.open_group(f"{folder}/a", zarr_format=version)
            root.create_array("meta/episode_ends", data=np.array([2, 6]))
            root.create_array("data/x", data=np.ones((6, 3), "f2"), chunks=(2, 3), **options)
            yield pack_folder(f"{folder}/a", ["**/*"])
            shutil.make_archive(f"{folder}/a.zarr", "zip", f"{folder}/a")
            yield pack_folder(folder, ["*.zip"])


def lerobot_sets():
    for write in (write_v2, write_v3):
        for cameras in ({}, {"camera": 2}):
            with tempfile.TemporaryDirectory() as folder:
                root = write(Path(folder), [3, 2], cameras)
                line = '{"stats": {"x": {"mean": [[1]], "std": [[NaN]], "count": [3]}}}\n'
                (root / "meta/episodes_stats.jsonl").write_text(line * 2)
                yield pack_folder(folder, ["meta/**/*", "data/**/*", "videos/**/*"])


def layouts():
    rules = [
        "ids: n",
        "flags: [n]",
        "ends: n",
        "lengths: n\nstarts: n",
        "groups: g*",
        "files: '*.npz'",
    ]
    for rule in rules:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/a.npz", **{"n": [0, 1, 1], "g1/n": [1, 2, 3]})
            Path(folder, "reelfeed.yaml").write_text(
                f"{rule}\ncolumns: {{a: n}}\nfps: 3\nbgr: true"
            )
            yield pack_folder(folder, ["*.yaml", "*.npz"])


def videos():
    cases = [("a.mp4", codec) for codec in ("h264", "hevc", "av1", "vp9")]
    with tempfile.TemporaryDirectory() as folder:
        for name, codec in [*cases, ("a.mkv", "h264"), ("a.avi", "mpeg4")]:
            yield write_video(Path(folder, name), moving(7, 64, 64), codec, g="4").read_bytes()


def images():
    frame = moving(1, 16, 24)[0]
    for pixels in (frame, frame[..., 0]):
        yield encode_image(pixels)
        yield encode_image(pixels, progressive=True)
        yield encode_image(pixels, "PNG")
    yield encode_image(frame[..., 0].astype("u2"), "PNG")


def numpy_files():
    arrays = {"x": VALUES, "terminals": np.arange(40) % 9 == 0, "text": ["é", "ab"] * 20}
    for save in (np.savez, np.savez_compressed):
        save(stream := io.BytesIO(), **arrays)
        yield stream.getvalue()
    np.save(stream := io.BytesIO(), VALUES.astype(">f4"))
    yield stream.getvalue()


def remote():
    yield (
        b"<ListBucketResult><IsTruncated>true</IsTruncated><EncodingType>url</EncodingType>"
        b"<NextContinuationToken>t</NextContinuationToken><Code>x</Code><Contents><Key>a/b%20+c</Key>"
        b"<Size>3</Size></Contents><Prefix>a/d/</Prefix></ListBucketResult>"
    )
    yield b'<a href="./a%20b/">a</a><a href="../">up</a><a href="c%25.h5">'
    yield b'[{"path": "a/b", "size": 3}]'
    yield b'{"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": "2030-01-01T00:00:00.5Z"}'
    yield (
        b'\nHTTP/1.1 429 No\nContent-Range: bytes 1-2/3\nLink: <u?a>; rel="next"\nETag: "e"\n'
        b"Retry-After: 3\nRateLimit: r=0;t=5\nContent-Encoding: gzip"
    )
    yield b"[default]\nregion = a\ns3 =\n  addressing_style = path\n[profile b]\nrole_arn=c"
    yield b"[default]\nservices = s\n[services 's']\ns3 =\n  endpoint_url = http://a"


def states():
    fingerprint = {"episodes": 1, "clips": 50, "shuffle": "grouped", "run_length": 4}
    fingerprint |= dict.fromkeys(
        ["episode_lengths", "keys_and_windows", "partition_options"], "0" * 16
    )
    state = {"format": "reelfeed.loader", "version": 1, "epoch": "1", "position": 12, "seed": 0}
    state |= {"batch_size": 3, "lanes": 5, "shares": [2, 4], "next_shares": [3, 3]}
    state["fingerprint"] = fingerprint | {"partition": "round_robin", "adaptive": True}
    yield json.dumps(state).encode()
    contents = {"values": "0", "frame_means": [10], "encoded": False}
    state["fingerprint"] |= {"episode_numbers": "0" * 16, "contents": contents}
    yield json.dumps(state | {"version": 2}).encode()


def snapshots():
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := f"{folder}/a.npy", np.frombuffer(b"abcd", "u1"))
        dataset = rf.open(path)
        snapshot = json.loads(dataset.__reduce__()[1][-1])
    stats = {"mean": [1.5], "std": [[2]], "min": 0, "max": [None], "count": [4], "q01": [1]}
    snapshot["stats"] = dict.fromkeys(dataset.columns, stats)
    snapshot["metadata"] = {"tasks": ["a", None], "splits": {"train": [0]}, "info": {}}
    yield json.dumps(snapshot).encode()


def transforms():
    for text in [
        "[resize: {size: [9, 30], pad: true}, center_crop: {size: 12}, heavy, channels_last]",
        "[random_resized_crop: {size: 17, scale: [.1, 1]}, color_jitter: {contrast: .5, hue: .1}]",
        "[resize: {size: 50, interpolation: nearest}, swap_red_blue, random_shift: {padding: 3}]",
        "[random_choice: {k: 2, weights: [1, 2], transforms: [sharpness: {amount: 1},"
        " random_affine: {degrees: 9, shear: 5, translate: [.1, .2], interpolation: bilinear}]}]",
        "[random_crop: {size: 8, padding: 2}, normalize: {mean: [1, 2, 3], std: 2}]",
        "[min_max: {min: 0, max: 9, clip: true}, replace_nan, cast: {dtype: int8, scale: true}]",
    ]:
        for kind in (0, 3, 6):
            yield bytes([20, 37, kind, 1]) + text.encode()


SEEDS = {
    "cache": lambda: [bytes(400)],
    "config": config,
    "filters": filters,
    "frames": lambda: [
        bytes(1900),
        struct.pack("<QI3I3i12x", 448, 2, 16, 16, 0, 0, 2, 1) + bytes(448),
    ],
    "hdf5": hdf5,
    "image": images,
    "lance": lance_folders,
    "layout": layouts,
    "lerobot": lerobot_sets,
    "npz": numpy_files,
    "parquet": parquet_files,
    "remote": remote,
    "snapshot": snapshots,
    "state": states,
    "transforms": transforms,
    "video": videos,
    "zarr": zarr_stores,
}
