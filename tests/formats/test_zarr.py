import json
import shutil
import zipfile
from types import SimpleNamespace

import imagecodecs.numcodecs
import numcodecs
import numpy as np
import pytest
import zarr
from zarr import codecs

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.media import moving
from tests.support.servers import files_in

pytestmark = pytest.mark.filterwarnings("ignore:.*(Numcodecs|specification|Duplicate name)")
ENDS = [9, 9, 23, 30]


def write_buffer(store, version, columns, **options):
    root = zarr.open_group(store, mode="w", zarr_format=version)
    root.create_array("meta/episode_ends", data=np.array(ENDS))
    for name, values in columns.items():
        chunks = options.get("chunks", (4, *values.shape[1:]))
        root.create_array(f"data/{name}", data=values, **options | {"chunks": chunks})
    return root


def assert_holds(path, columns, make_loader, **options):
    dataset = rf.open(path, **options)
    assert (dataset.format, dataset.layout) == ("zarr", "replay-buffer")
    assert list(np.cumsum(dataset.lengths)) == ENDS
    assert set(dataset.columns) == set(columns)
    for batch in make_loader(dataset, 7, with_ids=True):
        rows = np.array([0, *ENDS])[batch["episode_id"]] + batch["row_id"]
        want = {name: values[rows] for name, values in columns.items()}
        want = {k: v.transpose(0, 3, 1, 2) if v.ndim == 4 else v for k, v in want.items()}
        assert_same({name: batch[name] for name in columns}, want)


COLUMNS = {"img": noise((30, 24, 20, 3), "f4"), "obs/state": noise((30, 5), "i2")}


@pytest.mark.parametrize(
    ("version", "options"),
    [
        (2, {"compressors": None}),
        (2, {"compressors": numcodecs.Blosc("lz4", shuffle=0)}),
        (2, {"compressors": numcodecs.Blosc("lz4", shuffle=1, blocksize=4096)}),
        (2, {"compressors": numcodecs.Blosc("zstd", shuffle=2, blocksize=4096)}),
        (
            2,
            {
                "compressors": numcodecs.Zstd(),
                "chunk_key_encoding": {"name": "v2", "separator": "/"},
            },
        ),
        (2, {"compressors": numcodecs.GZip(), "filters": numcodecs.Shuffle(2)}),
        (2, {"compressors": numcodecs.Zlib()}),
        (2, {"compressors": numcodecs.LZ4()}),
        (3, {}),
        (3, {"compressors": codecs.BloscCodec(shuffle="bitshuffle")}),
        (3, {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]}),
        (3, {"compressors": None, "serializer": codecs.BytesCodec(endian="big")}),
        (3, {"chunk_key_encoding": {"name": "default", "separator": "."}}),
        (3, {"chunk_key_encoding": {"name": "v2", "separator": "."}}),
    ],
)
def test_codecs_and_names(tmp_path, make_loader, version, options):
    write_buffer(tmp_path / "a.zarr", version, COLUMNS, **options)
    assert_holds(tmp_path, COLUMNS, make_loader)


@pytest.mark.parametrize("place", ["start", "end"])
def test_shards_and_chunks_that_split_rows(tmp_path, make_loader, place):
    columns = {"img": COLUMNS["img"].copy()}
    columns["img"][2:6] = columns["img"][12:18] = 0  # which are not written
    shards = {"shape": (6, 32, 14, 3), "index_location": place}
    write_buffer(tmp_path, 3, columns, chunks=(2, 16, 7, 3), shards=shards)
    assert_holds(tmp_path, columns, make_loader, layout={"missing_chunks": "fill"})
    shard = tmp_path / "data/img/c/0/0/0/0"
    data = bytearray(shard.read_bytes())
    data[9 if place == "start" else -9] ^= 1
    shard.write_bytes(data)
    with pytest.raises(rf.CorruptError, match=r"c/0/0/0/0.*checksum"):
        rf.open(tmp_path).episode(0)


@pytest.mark.parametrize("version", [2, 3])
def test_zips(tmp_path, make_loader, version):
    with zarr.storage.ZipStore(tmp_path / "a.zarr.zip", mode="w") as store:
        write_buffer(store, version, COLUMNS | {"obs/state": noise((30, 5), "i2", 1)})[
            "data/obs/state"
        ][:] = COLUMNS["obs/state"]
    assert_holds(tmp_path / "a.zarr.zip", COLUMNS, make_loader)
    write_buffer(tmp_path / "in/b.zarr", version, COLUMNS)
    assert_holds(shutil.make_archive(tmp_path / "b", "zip", tmp_path / "in"), COLUMNS, make_loader)


@pytest.mark.parametrize("version", [2, 3])
def test_missing_chunks_hold_the_fill_value(tmp_path, version):
    root = zarr.open_group(tmp_path, mode="w", zarr_format=version)
    fills = {"f2": -0.3, "f4": np.nan, ">f8": -np.inf, "i1": -3, "u8": 2**64 - 1, "?": True}
    for number, (dtype, fill) in enumerate(fills.items()):
        root.create_array(f"a{number}", shape=(70_000,), chunks=(1,), dtype=dtype, fill_value=fill)[
            3
        ] = 0
    got = rf.open(tmp_path).clips(5)[1]
    assert_same(got, {name: array[1:6].astype(got[name].dtype) for name, array in root.arrays()})


def write_umi(path, frames, codec):
    """By hand, since each chunk is one image."""
    array = {"zarr_format": 2, "order": "C", "filters": None, "fill_value": 0}
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(".zgroup", '{"zarr_format": 2}')
        ends = {"shape": [4], "chunks": [4], "dtype": "<i8", "compressor": None}
        file.writestr("meta/episode_ends/.zarray", json.dumps(array | ends))
        file.writestr("meta/episode_ends/0", np.array(ENDS).tobytes())
        camera = {
            "shape": frames.shape,
            "chunks": [1, *frames.shape[1:]],
            "dtype": frames.dtype.str,
        }
        camera["compressor"] = codec.get_config()
        file.writestr("data/camera0_rgb/.zarray", json.dumps(array | camera))
        for row, frame in enumerate(frames):
            file.writestr(f"data/camera0_rgb/{row}.0.0.0", codec.encode(frame))
    return path


def test_frames_in_jpeg_xl(tmp_path, make_loader, capfd):
    frames = moving(30, 48, 64)
    for codec in (imagecodecs.numcodecs.Jpegxl(lossless=True), imagecodecs.numcodecs.Png()):
        assert_holds(
            write_umi(tmp_path / "a.zip", frames, codec), {"camera0_rgb": frames}, make_loader
        )
    lossy = imagecodecs.numcodecs.Jpegxl(level=99)
    got = rf.open(write_umi(tmp_path / "b.zip", frames, lossy)).episode(0)["camera0_rgb"]
    want = np.stack([lossy.decode(lossy.encode(frame)) for frame in frames[:9]])
    assert np.abs(got.transpose(0, 2, 3, 1).astype(int) - want).max() <= 1  # newer ones dither
    cut = SimpleNamespace(get_config=lossy.get_config, encode=lambda f: lossy.encode(f)[:-9])
    with pytest.raises(rf.CorruptError, match="JPEG XL"):
        rf.open(write_umi(tmp_path / "c.zip", frames, cut)).episode(0)
    assert capfd.readouterr() == ("", "")


@one_engine
def test_what_cannot_be_read_is_named(tmp_path):
    root = write_buffer(tmp_path, 2, COLUMNS)
    root.create_array("data/bz", data=noise((30, 2)), compressors=numcodecs.BZ2())
    root.create_array("data/z", data=np.zeros(30, complex))
    with pytest.warns(rf.DatasetWarning, match="codec bz2.*type <c16"):
        assert set(rf.open(tmp_path).columns) == set(COLUMNS)


@one_engine
@pytest.mark.parametrize("version", [2, 3])
def test_from_a_server(tmp_path, serve, version):
    write_buffer(tmp_path / "a.zarr", version, COLUMNS)
    assert_holds(f"{serve(files_in(tmp_path)).url}/a.zarr", COLUMNS, rf.Loader)


def test_the_public_store(public_data, make_loader):
    path = public_data / "zarr/pusht_cchi_v7_replay.zarr"
    dataset, root = rf.open(path), zarr.open_group(path, mode="r")
    ends, want = root["meta/episode_ends"][:], {k: v[:] for k, v in root["data"].arrays()}
    assert (list(np.cumsum(dataset.lengths)), set(dataset.columns)) == (list(ends), set(want))
    want["img"] = want["img"].transpose(0, 3, 1, 2)
    for episode, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        assert_same(dataset.episode(episode), {k: v[start:end] for k, v in want.items()})
    batch = next(iter(make_loader(dataset, 16, with_ids=True)))
    assert np.array_equal(batch["img"], want["img"][batch["clip_id"]])


def test_fields_that_are_not_known(tmp_path):
    write_buffer(tmp_path, 3, {"x": np.arange(ENDS[-1]), "y": np.arange(ENDS[-1])})
    for name, must_understand in (("x", True), ("y", False)):
        path = tmp_path / f"data/{name}/zarr.json"
        more = {"scale": {"must_understand": must_understand}}
        path.write_text(json.dumps(json.loads(path.read_text()) | more))
    with pytest.warns(rf.DatasetWarning, match="'x' .the field 'scale' of its metadata is not"):
        assert list(rf.open(tmp_path).columns) == ["y"]
