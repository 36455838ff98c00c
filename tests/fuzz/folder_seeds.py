"""Seeds that are folders."""

import io
import json
import shutil
import struct
import tarfile
import tempfile
import warnings
from pathlib import Path

import h5py
import lance
import numpy as np
import pyarrow as pa
import zarr

from tests.support import rlds
from tests.support.lerobot import write_v2, write_v3
from tests.support.media import encode_image, moving
from tests.support.saving import actions_of, save, save_episodes, save_recording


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
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 4), "f4").swapaxes(1, 2))
    yield {"tensor": tensors, "kind": pa.array(["a", None, "a"]).dictionary_encode()}, None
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


def zarr_stores():
    for version, options in [(2, {}), (2, {"compressors": None}), (3, {}), (3, {"shards": (4, 3)})]:
        with tempfile.TemporaryDirectory() as folder:
            root = zarr.open_group(f"{folder}/a", zarr_format=version)
            root.create_array("meta/episode_ends", data=np.array([2, 6]))
            root.create_array("data/x", data=np.ones((6, 3), "f2"), chunks=(2, 3), **options)
            yield pack_folder(f"{folder}/a", ["**/*"])
            shutil.make_archive(f"{folder}/a.zarr", "zip", f"{folder}/a")
            yield pack_folder(folder, ["*.zip"])

    for version in (2, 3):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            root = zarr.open_group(folder, zarr_format=version, attributes={"success": True})
            for name, dtype in [("text", str), ("wide", "<U3")]:
                root.create_array(name, shape=(4,), dtype=dtype, compressors=None)[:] = [
                    "é",
                    "ab",
                ] * 2
            turned = zarr.codecs.TransposeCodec(order=(1, 0))
            order = {"order": "F"} if version == 2 else {"filters": [turned]}
            root.create_array("x", data=np.ones((4, 3), "f2"), compressors=None, **order)
            yield pack_folder(folder, ["**/*"])


def lerobot_sets():
    for write in (write_v2, write_v3):
        for cameras in ({}, {"camera": 2}):
            with tempfile.TemporaryDirectory() as folder:
                root = write(Path(folder), [3, 2], cameras)
                line = '{"stats": {"x": {"mean": [[1]], "std": [[NaN]], "count": [3]}}}\n'
                (root / "meta/episodes_stats.jsonl").write_text(line * 2)
                yield pack_folder(folder, ["meta/**/*", "data/**/*", "videos/**/*"])


def rlds_sets():
    """As fuzz_rlds.c unpacks them."""
    for number, (name, feature) in enumerate(rlds.OTHER_STEPS.items()):
        steps, data = rlds.STEPS | {name: feature}, rlds.DATA if number else rlds.OTHER_DATA
        splits = {"train": [[rlds.draw_episode(steps, data, 3, 0)]]}
        with tempfile.TemporaryDirectory() as folder:
            root = rlds.write_rlds(Path(folder), steps, data, splits, is_old=number % 2)
            info, features, shard = (path.read_bytes() for path in sorted(root.iterdir()))
        yield struct.pack("<II", len(features), len(info)) + features + info + shard[12:-4]


def layouts():
    rules = [
        "ids: n",
        "flags: [n]",
        "ends: n",
        "first_flags: [n]\nimages: [n]\nshapes: {n: [1, 1]}",
        "ids: n\nsteps: n",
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


def episode_files(root):
    save_episodes(root, ["train/episode0.npz", "val/episode_1.hdf5"], [2, 3])


def part_files(root):
    for part, ids in enumerate([[0, 0, 1], [1, 2]]):
        save(root / f"part-000{part}.parquet", {"episode_index": ids, "frame_index": ids})


def arrays_with_videos(root):
    np.save(root / "action.npy", actions_of(range(4)))
    np.save(root / "is_first.npy", [True, False] * 2)
    for e in range(2):
        save_recording(root, f"videos/{e}/0.mp4", range(3))


def frames_alone(root):
    save_recording(root, "run_0/left/frame_{}.png", range(2))
    save_recording(root, "run_0/right/{}.5.jpg", range(2))


def raw_droid(root):
    save(root / "a/trajectory.h5", {"action": actions_of(range(3))})
    (root / "a/metadata_1.json").write_text('{"wrist_cam_serial": "12"}')
    save_recording(root, "a/recordings/MP4/12.mp4", range(2))


def linked_files(root):
    save(root / "parts/0.h5", {"action": actions_of(range(2))})
    with h5py.File(root / "a.h5", "w") as file:
        file["data/demo_0"] = h5py.ExternalLink("parts/0.h5", "/")


def archived_files(root):
    """The fuzzer mends no checksums, so what it can change in a tar is mostly the pax records."""
    data = io.BytesIO()
    np.save(data, np.arange(3))
    with tarfile.open(root / "a.tar", "w") as file:
        member = tarfile.TarInfo("é/x.npy")
        member.size = data.tell()
        file.addfile(member, io.BytesIO(data.getvalue()))
    (root / "a.tar").write_bytes((root / "a.tar").read_bytes()[:2560])
    (root / "reelfeed.yaml").write_text("files: '*.tar'")


def loose_files():
    for fill in (
        episode_files,
        part_files,
        arrays_with_videos,
        frames_alone,
        raw_droid,
        linked_files,
        archived_files,
    ):
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder))
            yield pack_folder(folder, ["**/*"])
