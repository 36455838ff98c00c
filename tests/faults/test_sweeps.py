"""Fails each allocation, read, write and thread start in turn. See sweep.c."""

import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import h5py
import hdf5plugin
import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import reelfeed as rf
from tests.support import mcap, rlds
from tests.support.hdf5 import robot_columns, write_episodes
from tests.support.lerobot import write_v2, write_v3
from tests.support.media import encode_image, moving, write_video
from tests.support.servers import Server, files_in
from tests.support.writing import FORMATS, episode, record, record_and_die, target

SWEEP = Path(os.environ["REELFEED_TEST_SWEEP"]).absolute()
NAMES = ["new.h5", "old.h5", "groups.h5", "a.lance", "lance_video", "video", "folder", "v2", "v3"]
NAMES += [
    "a.parquet",
    "a.zarr",
    "a.zarr.zip",
    "npz",
    "a.mkv",
    "collection/*.mp4",
    "buffer",
    "cut/set",
    "rlds",
    "a.mcap",
    "a.tar",
    "a.zip",
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, columns = tmp_path_factory.mktemp("sources"), robot_columns(5)
    storage = {"pixels": {"chunks": (2, 12, 16, 3), **hdf5plugin.Blosc()}}
    write_episodes(root / "new.h5", [2, 3], columns, **storage)
    write_episodes(root / "old.h5", [2, 3], columns, "earliest", action={"compression": "gzip"})
    with h5py.File(root / "groups.h5", "w") as file:
        file.update({f"data/demo_{e}/actions": np.full((3, 2), e) for e in range(2)})
        file["mask/train"] = np.array([b"demo_1"])
        for e in range(2):
            file[f"data/demo_{e}"].attrs.update(model=f"<mujoco {e}>", goal=[e, 1.5])
    table = {"episode_idx": [0, 0, 0, 1, 1], "text": list("abcab"), "list": [[1.0, 2.0]] * 5}
    table = pa.table(table | {"pixels": [encode_image(frame) for frame in moving(5, 16, 16)]})
    lance.write_dataset(table, root / "a.lance").delete("text = 'c'")
    pq.write_table(table, root / "a.parquet")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rf.LossWarning)
        for format in ("lance_video", "video", "folder"):
            record(
                target(root / format, format) if "lance" in format else root / format, format, [0]
            )
    write_v2(root / "v2", [3, 2], {"camera": 2})
    write_v3(root / "v3", [3, 2], {"camera": 2})
    group = zarr.open_group(root / "a.zarr")
    group.create_array("meta/episode_ends", data=np.array([2, 5]))
    group.create_array("data/x", data=columns["action"], chunks=(2, 2), shards=(4, 2))
    group = zarr.open_group(root / "b.zarr", zarr_format=2)
    group.create_array("x", data=columns["action"], chunks=(2, 2))
    shutil.make_archive(root / "a.zarr", "zip", root / "b.zarr")
    (root / "npz").mkdir()
    for e in range(2):
        np.savez_compressed(root / f"npz/episode_{e}.npz", x=np.arange(3) + e)
    steps = rlds.STEPS | {name: rlds.OTHER_STEPS[name] for name in ("cloud", "boxes")}
    shard = [rlds.draw_episode(steps, rlds.DATA, 3, 0)]
    rlds.write_rlds(root / "rlds", steps, rlds.DATA, {"train": [shard]})
    mcap.write_mcap(root / "a.mcap", mcap.robot_topics(frames=3)[0])
    for kind in ("tar", "zip"):
        shutil.make_archive(root / "a", kind, root / "npz")
    write_video(root / "a.mkv", moving(3, 16, 16))
    (root / "collection").mkdir()
    for side in (16, 32):
        write_video(root / f"collection/{side}.mp4", moving(2, 16, side))
    (root / "collection/16.txt").write_text("small")
    (root / "collection/table.csv").write_text("path,n\n32.mp4,1\n16.mp4,2")
    buffer = rf.ReplayBuffer(root / "buffer", capacity=8, codec="png")
    for seed in range(3):
        buffer.write_episode(*episode(seed))
    with pytest.warns(rf.LossWarning):
        record_and_die(root / "cut/set", "lerobot", [0, 1])
    return root


def sweep(*arguments):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:  # where syncing costs nothing
        suppressions = Path(__file__).with_name("leaks.supp")
        settings = os.environ | {"LSAN_OPTIONS": f"suppressions={suppressions}"}
        command = [SWEEP, *arguments]
        result = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    runs, errors = map(int, result.stdout.split())
    print(f"{runs} runs, {errors} errors")
    assert runs > errors > 0


@pytest.mark.parametrize("kind", ["allocation", "read", "thread"])
@pytest.mark.parametrize("name", NAMES)
def test_loading(root, name, kind):
    sweep(kind, "load", root / name)


@pytest.mark.parametrize("kind", ["allocation", "read", "thread"])
def test_loading_through_the_disk_cache_of_frames(root, monkeypatch, kind):
    monkeypatch.setenv("REELFEED_FRAME_CACHE", "frames")
    sweep(kind, "load", root / "video")


@pytest.mark.parametrize("kind", ["allocation", "thread"])
@pytest.mark.parametrize(
    "arguments", [["a.lance"], ["npz"], ["groups.h5", "output/cache"]], ids=lambda a: a[0]
)
def test_loading_from_a_server(root, arguments, kind):
    server = Server(files_in(root))
    try:
        sweep(kind, "load", f"{server.url}/{arguments[0]}", *arguments[1:])
    finally:
        server.close()


@pytest.mark.parametrize("kind", ["allocation", "read", "write", "thread"])
@pytest.mark.parametrize("format", FORMATS)
def test_converting(root, format, kind):
    source = root / ("lance_video" if format == "video" else "folder")
    sweep(kind, "convert", source, format, target(Path("output"), format))


@pytest.mark.parametrize(
    ("name", "format"),
    [("groups.h5", "hdf5"), ("v2", "folder"), ("v3", "lerobot")],
)
def test_converting_metadata(root, name, format):
    sweep("allocation", "convert", root / name, format, target(Path("output"), format))


@pytest.mark.parametrize("kind", ["allocation", "read", "write"])
@pytest.mark.parametrize("format", ["hdf5", "lance", "folder"])
def test_recording(format, kind):
    sweep(kind, "record", "", format, target(Path("output"), format))


def test_recording_lerobot():
    """It makes too many allocations to fail each; converting covers its writer's."""
    sweep("write", "record", "", "lerobot", "output/set")
