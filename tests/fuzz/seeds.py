"""Small valid inputs for each fuzz target, written with the real libraries."""

import io
import json
import os
import struct
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import imagecodecs
import numcodecs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import reelfeed as rf
from tests.fuzz import folder_seeds
from tests.support import mcap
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


def types(file):
    pose = [("q", "f4", (2, 2)), ("ok", "?")]
    file["compound"] = np.zeros(3, [("t", ">f8"), ("pose", pose), ("name", "S5")])
    file["opaque"] = np.array([np.void(b"abc")] * 3)
    file.create_dataset("array", (3,), np.dtype((">i4", (2, 3))))
    file.create_dataset("lists", (3,), h5py.vlen_dtype("f4"))[1] = np.ones(5)


def links(file):
    file["hidden/x"] = np.ones((3, 2))
    source, layout = h5py.VirtualSource(".", "hidden/x", (3, 2)), h5py.VirtualLayout((3, 4), "f8")
    layout[:, :2], layout[:, 2:] = source, source
    file.create_virtual_dataset("virtual", layout)
    file["external"] = h5py.ExternalLink(".", "/hidden/x")


def hdf5():
    for libver in ("earliest", "latest"):
        for fill in (indexes, filtered, texts, groups, flags, described, types, links):
            stream = io.BytesIO()
            with h5py.File(stream, "w", libver=libver) as file:
                fill(file)
            yield stream.getvalue()


def filters():
    blocks = (np.arange(200_000) // 999).astype("u1")
    cases = [(kind, options, VALUES) for kind, options in enumerate(FILTERS)]
    cases += [(6, hdf5plugin.Blosc(codec, 1), blocks) for codec in ("lz4", "blosclz", "zstd")]
    cases += [(16, hdf5plugin.Blosc2("lz4"), values) for values in (VALUES, blocks)]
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


def parquet_files():
    table = table_of_everything()[:12]
    cases = [([name], {}) for name in table.column_names[8:]]
    cases += [
        (["grid", "text"], {"compression": codec})
        for codec in ("snappy", "zstd", "gzip", "lz4", "brotli")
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
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VALUES[:3].swapaxes(1, 2))
    tables.append((pa.table({"tensor": tensors}), {"store_schema": True}))
    for written, options in tables:
        options = {"compression": "none", "store_schema": False} | options
        pq.write_table(written, file := io.BytesIO(), **options)
        yield file.getvalue()


SCANNED = [("a.mkv", "h264"), ("a.avi", "mpeg4"), ("a.ts", "h264"), ("a.h264", "h264")]


def videos():
    cases = [("a.mp4", codec) for codec in ("h264", "hevc", "av1", "vp9")]
    with tempfile.TemporaryDirectory() as folder:
        for name, codec in [*cases, *SCANNED]:
            yield write_video(Path(folder, name), moving(7, 64, 64), codec, g="4").read_bytes()


def video_tables():
    with tempfile.TemporaryDirectory() as folder:
        paths = [
            write_video(Path(folder, name), moving(7, 64, 64), codec) for name, codec in SCANNED
        ]
        opening = [
            sys.executable,
            "-c",
            "import sys, reelfeed; [*map(reelfeed.open, sys.argv[1:])]",
        ]
        subprocess.run(
            [*opening, *paths], env=os.environ | {"REELFEED_INDEX_CACHE": folder}, check=True
        )
        for table in Path(folder).glob("indexes-v1/[0-9a-f]*"):
            yield table.read_bytes()[16:]  # after its checksum


def images():
    frame = moving(1, 16, 24)[0]
    for pixels in (frame, frame[..., 0]):
        yield encode_image(pixels)
        yield encode_image(pixels, progressive=True)
        yield encode_image(pixels, "PNG")
        yield encode_image(pixels, "TIFF", compression="tiff_lzw")
    for format in ("PNG", "TIFF"):
        yield encode_image(frame[..., 0].astype("u2"), format)
    for is_lossless in (False, True):
        yield encode_image(frame, "WEBP", lossless=is_lossless)
    for mode, format in [("CMYK", "JPEG"), ("P", "TIFF"), ("F", "TIFF")]:
        Image.fromarray(frame).convert(mode).save(stream := io.BytesIO(), format)
        yield stream.getvalue()


def numpy_files():
    arrays = {"x": VALUES, "terminals": np.arange(40) % 9 == 0, "text": ["é", "ab"] * 20}
    arrays["fortran"] = np.asfortranarray(VALUES)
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
        snapshot = json.loads(dataset.__reduce__()[1][3])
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


def logs():
    columns = {"pixels": np.zeros((2, 16, 16, 3), "u1"), "x": np.ones((2, 3)), "text": ["a", "bc"]}
    for format in ("lance", "video"):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore", rf.LossWarning)
            with rf.Writer(Path(folder, "a.lance"), format) as writer:
                for _ in range(3):
                    writer.write_episode(columns, {"goal": [1.0, 2.0], "name": "n"})
                log = Path(folder, "a.lance.pending-v2")
                names = ("episode_log.json", "0.index", "0.data")
                header, index, data = ((log / name).read_bytes() for name in names)
            yield struct.pack("<II", len(header), len(index)) + header + index + data


def zip_files():
    for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as file:
            for number in range(2):
                file.writestr(f"run/{number}.png", encode_image(moving(1, 9, 9)[0], "PNG"))
        yield data.getvalue()


def mcap_files():
    depth = bytes(12) + encode_image(np.ones((4, 4), "u2"), "PNG")
    kinds = [mcap.robot_topics(frames=2, encoding=own)[0] for own in ("cdr", "ros1")]
    kinds += [
        {"p": mcap.protobuf_topic(), "j": (None, "json", [(0, b'{"a": {"b": [1, 2]}}')])},
        {"raw": mcap.raw_topic(moving(1, 4, 9)[0], "bgr8", 1)},
        {
            name: mcap.raw_topic(moving(1, 6, 4)[0, ..., 0].copy(), name, height=4)
            for name in ("nv12", "bayer_rggb8")
        },
        {"idl": mcap.idl_topic(), "j": mcap.json_image_topic("CompressedImage", depth[12:])},
        {"depth": mcap.compressed_topic("32FC1; compressedDepth", depth)},
    ]
    for codec in ("h264", "av1"):
        kinds.append({"v": mcap.video_topic(mcap.encode_packets(moving(3, 64, 64), codec), codec)})
    with tempfile.TemporaryDirectory() as folder:
        for topics, compression in [*((own, "NONE") for own in kinds), (kinds[0], "LZ4")]:
            path = Path(folder, "a.mcap")
            yield mcap.write_mcap(path, topics, compression, False, enable_crcs=False).read_bytes()


SEEDS = {
    "cache": lambda: [bytes(400)],
    "config": config,
    "filters": filters,
    "folder": folder_seeds.loose_files,
    "frames": lambda: [
        bytes(1900),
        struct.pack("<QI3I3i12x", 448, 2, 16, 16, 0, 0, 2, 1) + bytes(448),
    ],
    "hdf5": hdf5,
    "image": images,
    "indexes": lambda: [
        struct.pack("<QQ3I2H2I", 1, 8, 9, 2, 0, 1, 0, 4, 9),
        struct.pack("<3QBQ2H2I", 0, 0, 0, 4, 12, 1, 0, 0, 0),
    ],
    "lance": folder_seeds.lance_folders,
    "layout": folder_seeds.layouts,
    "lerobot": folder_seeds.lerobot_sets,
    "log": logs,
    "mcap": mcap_files,
    "npz": lambda: [*numpy_files(), *zip_files()],
    "parquet": parquet_files,
    "remote": remote,
    "rlds": folder_seeds.rlds_sets,
    "snapshot": snapshots,
    "state": states,
    "table": lambda: [
        b'\xef\xbb\xbf,path,n,ok\r\n0,"a ""b"",\n.mp4",1.5,True\r\n1,007,,false',
        b'{"path": "a", "box": [1, 2.5], "more": {}}\n\n{"box": null, "n": 1}\n',
    ],
    "transforms": transforms,
    "video": videos,
    "video_table": video_tables,
    "zarr": folder_seeds.zarr_stores,
}
