"""Files past the limits, with circles in them, or with sizes that lie; and paths that lead out."""

import json
import os
import resource
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import h5py
import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.hdf5 import write_episodes
from tests.support.lerobot import change_info, write_lines, write_v2
from tests.support.media import encode_image, moving, write_video
from tests.support.servers import files_in

pytestmark = one_engine


def inspect_capped(path):
    """With 1 GB and 5 s of a processor. It reads a few samples too."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    command = ["reelfeed", "inspect", path]
    result = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, timeout=60)
    assert result.returncode in (0, 1)
    return result.stdout + result.stderr


def patch(path, old, new, skip=0):
    data = path.read_bytes()
    at = data.index(old) + skip
    path.write_bytes(data[:at] + new + data[at + len(new) :])
    return path


def hdf5(folder, **arrays):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, options in arrays.items():
            file.create_dataset(name, dtype="u1", **options)
    return folder / "a.h5"


def lying_chunk(folder):
    path = hdf5(folder, x={"shape": (2**26,), "chunks": (2**26,), "compression": "gzip"})
    with h5py.File(path, "a") as file:
        file["x"].id.write_direct_chunk((0,), zlib.compress(bytes(99)))
    return path


def tree_in_a_circle(folder):
    """The root of a chunk index becomes its own child."""
    path = hdf5(folder, x={"data": np.zeros(300), "chunks": (1,)})
    root = path.read_bytes().index(b"TREE\x01\x01")
    for child in range(5):
        patch(path, b"TREE\x01\x01", struct.pack("<Q", root), 48 + 32 * child)
    return path


def header_in_a_circle(folder):
    """The message that continues a header points to itself."""
    path = hdf5(folder, x={"shape": (1,)})
    with h5py.File(path, "a") as file:
        file["x"].attrs.update({f"a{i}": np.zeros(40) for i in range(4)})
    message = struct.pack("<HHI", 0x10, 16, 0)
    return patch(path, message, struct.pack("<QQ", path.read_bytes().index(message), 24), 8)


def zarr_with(folder, name, shape, chunks=None):
    root = zarr.open_group(folder / "a.zarr")
    root.create_array(name, shape=shape, chunks=chunks or (1,) * len(shape), dtype="u1")
    return folder / "a.zarr"


def links_in_a_circle(folder):
    path = zarr_with(folder, "x", (1,))
    for name in "abc":
        (path / name).symlink_to(".")
    return path


def lying_npy(folder):
    np.save(folder / "a.npy", np.zeros(9))
    return patch(folder / "a.npy", b"(9,), }", b"(999999999999,), }")


def lying_zip(folder):
    np.savez_compressed(folder / "a.npz", x=np.zeros(9))
    return patch(folder / "a.npz", b"PK\x01\x02", struct.pack("<I", 2**32 - 2), 20)


def lying_parquet(folder):
    pq.write_table(pa.table({"x": [1]}), path := folder / "a.parquet")
    return patch(path, path.read_bytes()[-8:], struct.pack("<I", 2**31 - 1))


def lying_mp4(box, skip):
    def make(folder):
        return patch(write_video(folder / "a.mp4", moving(3)), box, b"\x7f\xff\xff\xff", skip)

    return make


def lying_jpeg(folder):
    image = bytearray(encode_image(moving(1)[0]))
    struct.pack_into(">HH", image, image.index(b"\xff\xc0") + 5, 65000, 65000)
    lance.write_dataset(pa.table({"x": [bytes(image)]}), folder / "a.lance")
    return folder / "a.lance"


def with_file(name, text):
    def make(folder):
        write_v2(folder, [2], {})
        (folder / name).write_text(text)
        return folder

    return make


def lying_lerobot(folder):
    write_v2(folder, [2], {})
    write_lines(folder / "meta/episodes.jsonl", [{"episode_index": 0, "length": 2**40}])
    return folder


LAUGHS = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
MARKS = {"shape": (2**27,), "chunks": (2**20,)}
CASES = {
    "axes": (lambda f: hdf5(f, x={"shape": (1,) * 9}), "the limit is 8"),
    "row": (lambda f: hdf5(f, x={"shape": (1, 2**31)}), "1 GiB"),
    "chunk": (lambda f: hdf5(f, x={"shape": (2**31,), "chunks": (2**31,), "shuffle": True}), "GiB"),
    "chunks a row": (lambda f: hdf5(f, x={"shape": (1, 2**21), "chunks": (1, 1)}), "2^20 chunks"),
    "rows": (lambda f: zarr_with(f, "x", (2**50,)), "longer than 2^48"),
    "nesting": (lambda f: hdf5(f, **{"g/" * 40 + "x": {"shape": (1,)}}), "nested"),
    "zarr nesting": (lambda f: zarr_with(f, "g/" * 40 + "x", (1,)), "nested too deep"),
    "marks": (lambda f: hdf5(f, ep_len=MARKS, ep_offset=MARKS), "more rows than the file can"),
    "episodes": (lambda f: zarr_with(f, "meta/episode_ends", (2**27,)), "over the limit"),
    "fewer episodes": (lambda f: zarr_with(f, "meta/episode_ends", (2**26,)), "too many for this"),
    "chunk size": (lying_chunk, "a chunk is damaged"),
    "tree": (tree_in_a_circle, "damaged"),
    "header": (header_in_a_circle, "damaged"),
    "links": (links_in_a_circle, "in a circle"),
    "npy": (lying_npy, "truncated"),
    "zip": (lying_zip, "directory is damaged"),
    "parquet": (lying_parquet, "no Parquet footer"),
    "frames": (lying_mp4(b"stsz", 12), "stsz box is missing or damaged"),
    "packet": (lying_mp4(b"stsz", 16), "truncated"),
    "offsets": (lying_mp4(b"stco", 8), "damaged"),
    "jpeg": (lying_jpeg, "over the limit"),
    "json": (with_file("meta/info.json", "[" * 10**6), "depth"),
    "yaml": (with_file("reelfeed.yaml", "a0: &a0 x\n" + LAUGHS), "too large or too deep"),
    "deep yaml": (with_file("reelfeed.yaml", "[" * 10**6), "too large or too deep"),
    "tasks": (with_file("meta/tasks.jsonl", '{"task_index": 1e9, "task": ""}'), "task_index"),
    "lerobot": (lying_lerobot, "rows"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_refusal_is_quick_and_clear(tmp_path, case):
    make, cause = CASES[case]
    output = inspect_capped(make(tmp_path)).replace(str(tmp_path), "")
    assert cause in output
    assert "out of memory" not in output


@pytest.mark.parametrize("lead", ["../b/", "data/../../b/", "{root}/b/", "{url}/b/", "%2e%2e/b/"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_path_in_metadata_stays_inside(tmp_path, serve, lead, is_remote):
    server = serve(files_in(tmp_path))
    for name in "ab":
        write_v2(tmp_path / name, [2], {})
    template = json.loads((tmp_path / "a/meta/info.json").read_text())["data_path"]
    change_info(tmp_path / "a", data_path=lead.format(root=tmp_path, url=server.url) + template)
    with pytest.raises((rf.CorruptError, rf.NotFoundError)):
        rf.open(f"{server.url if is_remote else tmp_path}/a").episode(0)
    assert all(os.path.normpath(r.path).startswith("/a") for r in server.requests)


def test_a_lance_manifest_stays_inside(tmp_path):
    lance.write_dataset(pa.table({"x": [1]}), tmp_path / "a.lance")
    (data,), (manifest,) = tmp_path.glob("*/data/*"), tmp_path.glob("*/_versions/*.manifest")
    outside = data.rename(tmp_path / data.name[6:])
    name = f"../../{outside.name}"
    manifest.write_bytes(manifest.read_bytes().replace(data.name.encode(), name.encode()))
    with pytest.raises(rf.CorruptError, match="outside the table"):
        rf.open(tmp_path / "a.lance")


@pytest.mark.parametrize("is_absolute", [True, False])
def test_hdf5_reads_no_file_outside_its_folder(tmp_path, is_absolute):
    other = write_episodes(tmp_path / "other.h5", [2], {"x": np.ones(2)})
    other, tmp_path = str(other) if is_absolute else "../other.h5", tmp_path / "set"
    tmp_path.mkdir()
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["own"], file["link"] = np.zeros(2), h5py.ExternalLink(other, "x")
        file.create_dataset("raw", (2,), "u1", external=[(other, 0, 2)])
        layout = h5py.VirtualLayout((2,), "f8")
        layout[:] = h5py.VirtualSource(other, "x", (2,))
        file.create_virtual_dataset("virtual", layout)
    with pytest.warns(rf.DatasetWarning):
        dataset = rf.open(tmp_path / "a.h5")
    assert (set(dataset.columns), set(dataset.skipped)) == ({"own"}, {"link", "raw", "virtual"})


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {}\n",
    ],
)
def test_ffmpeg_follows_no_playlist(tmp_path, serve, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    server = serve(files_in(tmp_path))
    write_video(tmp_path / "real.mp4", moving(3))
    for target in ("real.mp4", f"{server.url}/real.mp4"):
        Path("a.mkv").write_text(playlist.format(target))
        with pytest.raises(rf.FormatError, match="not a video"):
            rf.open("a.mkv")
    assert not server.requests


@pytest.mark.parametrize("format", ["folder", "video"])
def test_a_name_cannot_make_a_conversion_write_outside(tmp_path, format):
    np.save(tmp_path / "x.npy", np.zeros(2))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file:
        file.write(tmp_path / "x.npy", "x/../../../escaped.npy")
    rf.convert(tmp_path / "a.npz", tmp_path / "out/in/set", format)
    assert list(rf.open(tmp_path / "out/in/set").columns) == ["../../escaped"]
    assert [path.parent for path in tmp_path.rglob("*escaped*")] == [tmp_path / "out/in/set"]


def test_names_stay_plain_text(tmp_path):
    name = "a\x1b[2J\x9b\u202e\n|\\|<b>*_c_d`"
    path = write_episodes(tmp_path / "a.h5", [1], {name: np.zeros(1)})
    for command in ("inspect", "stats"):
        text = subprocess.check_output(["reelfeed", command, path], text=True)
        assert r"| a?\[2J???\|\\\|\<b>\*\_c_d\` " in text
        data = subprocess.check_output(["reelfeed", command, "--json", path], encoding="ascii")
        assert json.dumps(name).lower() in data.lower()
