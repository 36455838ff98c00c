import gzip
import io
import pickle
import shutil
import tarfile
import zipfile

import h5py
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, flip_byte, one_engine
from tests.support.lerobot import write_v3
from tests.support.mcap import robot_topics, write_mcap
from tests.support.media import decode_image, encode_image, moving, write_video
from tests.support.remote import NAMES, assert_loads_as
from tests.support.rlds import write_robot
from tests.support.saving import save_episodes, save_recording
from tests.support.servers import faulty, files_in

FORMATS = [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT, tarfile.USTAR_FORMAT]


def pack(archive, folder, inside=".", format=tarfile.PAX_FORMAT, compression=zipfile.ZIP_STORED):
    if archive.suffix == ".tar":
        with tarfile.open(archive, "w", format=format) as file:
            file.add(folder, inside)
    else:
        with zipfile.ZipFile(archive, "w", compression) as file:
            for path in sorted(folder.rglob("*")):
                file.write(path, f"{inside}/{path.relative_to(folder)}")
    return archive


@pytest.mark.parametrize("name", ["all.tar", "stored.zip", "deflated.zip"])
def test_every_format_reads_as_it_does_unpacked(tmp_path, datasets, name, make_loader):
    compression = zipfile.ZIP_DEFLATED if "deflated" in name else zipfile.ZIP_STORED
    archive = pack(tmp_path / name, datasets, compression=compression)
    for inner in NAMES[1:7]:
        assert_loads_as(rf.open(archive / inner), datasets / inner, make_loader)


@one_engine
@pytest.mark.parametrize("format", FORMATS)
def test_an_archive_stands_for_the_dataset_in_it(tmp_path, format, serve):
    folder = write_v3(tmp_path / "set", [11, 8], {"camera": 2})
    archive = pack(tmp_path / "a.tar", folder, "é" * 45 + "/long" * 3, format)
    for path in (archive, f"{serve(files_in(tmp_path, has_index=False)).url}/a.tar"):
        assert_loads_as(pickle.loads(pickle.dumps(rf.open(path))), folder)
    rf.convert(rf.open(archive).select([0]), tmp_path / "copy", "lerobot")
    assert_same(
        rf.open(tmp_path / "copy").episode(0)["camera"], rf.open(folder).episode(0)["camera"]
    )


@one_engine
def test_scanned_formats_inside_one(tmp_path, serve):
    write_robot(tmp_path / "set/rlds")
    write_mcap(tmp_path / "set/runs/a.mcap", robot_topics()[0])
    pack(tmp_path / "a.zip", tmp_path / "set", compression=zipfile.ZIP_DEFLATED)
    archive = f"{serve(faulty(files_in(tmp_path))).url}/a.zip"
    for name, options in [("rlds", {"split": "val"}), ("runs", {}), ("**/*.mcap", {})]:
        got, want = (rf.open(f"{root}/{name}", **options) for root in (archive, tmp_path / "set"))
        assert_same(got.episode(0), want.episode(0))


@one_engine
def test_shards_by_a_brace_list(tmp_path):
    for shard in range(8, 12):
        for number in range(2):
            save_recording(tmp_path / str(shard), f"{number}.mp4", range(shard, 2 * shard + number))
            (tmp_path / f"{shard}/{number}.txt").write_text(f"{shard} {number}")
        pack(tmp_path / f"shard-{shard:03}.tar", tmp_path / str(shard))
    ds = pickle.loads(pickle.dumps(rf.open(tmp_path / "shard-{008..010}.tar")))
    assert ds.episode_values("caption") == [f"{s} {n}" for s in (8, 9, 10) for n in range(2)]
    assert_same(ds.episode(3)["pixels"], rf.open(tmp_path / "9/1.mp4").episode(0)["pixels"])
    assert len(rf.open(tmp_path / "*.tar").lengths) == 8
    with pytest.raises(FileNotFoundError, match="shard-012"):
        rf.open(tmp_path / "shard-{010..012}.tar")


@one_engine
def test_a_member_that_was_added_again_and_an_archive_that_changes(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(5000))
    archive = pack(tmp_path / "a.tar", tmp_path / "x.npy", "x.npy")
    before = rf.open(archive)
    np.save(tmp_path / "x.npy", -np.arange(5000))
    shutil.copy(archive, tmp_path / "b.tar")
    with tarfile.open(tmp_path / "b.tar", "a") as file:
        file.add(tmp_path / "x.npy", "x.npy")
    assert_same(rf.open(tmp_path / "b.tar").episode(0)["x"], -np.arange(5000))
    archive.write_bytes(bytes(100))
    with pytest.raises(rf.Error, match="while in use"):
        before.episode(0)


@one_engine
def test_what_cannot_be_read_in_place_says_why(tmp_path):
    save_episodes(folder := tmp_path / "set", ["episode_0.hdf5"], [3])
    whole = pack(tmp_path / "a.tar", folder).read_bytes()
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(whole))
    (tmp_path / "cut.tar").write_bytes(whole[:3072])
    flip_byte(shutil.copy(tmp_path / "a.tar", tmp_path / "damaged.tar"), 1030)
    flip_byte(pack(tmp_path / "a.zip", folder, compression=zipfile.ZIP_DEFLATED), 200)
    with zipfile.ZipFile(
        tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        file.writestr("a.h5", bytes(2**27 + 1))
    (folder / "episode_1.hdf5").symlink_to("episode_0.hdf5")
    pack(tmp_path / "linked.tar", folder)
    reasons = {
        "a.tar.gz": "cannot be read in place: run 'gunzip'",
        "cut.tar": "was it downloaded whole",
        "damaged.tar": "header at byte 1024 is damaged",
        "a.zip": "episode_0.hdf5: its deflated data is damaged",
        "large.zip": "a.h5 is compressed and over 128 MiB",
        "linked.tar": "episode_1.hdf5 is a link",
        "a.tar/other.h5": "No such file",
    }
    for name, reason in reasons.items():
        with pytest.raises(rf.Error, match=reason):
            rf.open(tmp_path / name)


@pytest.mark.parametrize("name", ["wds.tar", "lbm_windows/shard_000000.tar"])
def test_real_webdataset_shards_read_as_tarfile_reads_them(public_data, name, tmp_path, serve):
    path, columns = public_data / "tar" / name, {}
    with tarfile.open(path) as file:
        for member in file:
            key, column = member.name.split(".", 1)
            value = file.extractfile(member).read()
            if column.endswith("jpg"):
                value = decode_image(value).transpose(2, 0, 1)
            elif column.endswith(("txt", "json")):
                value = value.decode().rstrip("\n")
            columns.setdefault(column, {})[key] = value
    keys = list(columns[column])
    want = {name: list(own.values()) for name, own in columns.items()} | {"__key__": keys}
    want |= {name: np.stack(own) for name, own in want.items() if name.endswith("jpg")}
    shutil.copy(path, tmp_path)
    for source in (path, f"{serve(faulty(files_in(tmp_path))).url}/"):
        assert_same(rf.open(source, layout="webdataset-steps").episode(0), want)
    ds = rf.open(path)
    assert list(ds.lengths) == [1] * len(keys)
    assert_same(ds.episode(3), {name: own[3:4] for name, own in want.items()})


@one_engine
def test_npy_members_are_arrays(tmp_path):
    actions, pictures = np.arange(24, dtype="f4").reshape(4, 2, 3), moving(4, 12, 16)
    stored = [actions[0], actions[1].astype(">f4"), actions[2], actions[3, :1]]
    (folder := tmp_path / "set").mkdir()
    for t, action in enumerate(stored):
        np.save(folder / f"{t}.action.npy", action)
        (folder / f"{t}.png").write_bytes(encode_image(pictures[t], "PNG"))
    path = pack(tmp_path / "a.tar", folder)
    ds = rf.open(path, layout="webdataset-steps")
    assert_same(ds.clips(3)[0]["action.npy"], actions[:3])
    with pytest.raises(rf.Error, match=r"row 3.*another shape or type than the first"):
        ds.episode(0)
    files = rf.open(path, raw_columns=["action.npy"]).episode(3)["action.npy"]
    assert_same(np.load(io.BytesIO(files[0])), stored[3])


def episodes_of(dataset):
    return {e: dataset.episode(e) for e in range(len(dataset.lengths))}


def save_steps(path, length, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["action/joint/position"] = np.full((length, 14), value)


@one_engine
def test_egodex_pairs_each_video_with_its_arrays(tmp_path):
    for number, name in enumerate(["test/add_lid/0", "test/add_lid/1", "test/wipe/0"]):
        save_steps(tmp_path / f"set/{name}.hdf5", 5, number)
        write_video(tmp_path / f"set/{name}.mp4", moving(5, 32, 32, number))
    ds = rf.open(pack(tmp_path / "test.zip", tmp_path / "set", compression=zipfile.ZIP_DEFLATED))
    assert ds.episode(2)["action/joint/position"].max() == 2
    assert_same(ds.episode(2)["pixels"], rf.open(tmp_path / f"set/{name}.mp4").episode(0)["pixels"])


@one_engine
def test_agibot_world_has_its_arrays_and_its_videos_in_different_archives(tmp_path, serve):
    loose, packed = tmp_path / "loose", tmp_path / "packed"
    for task, episode in [(327, 648642), (327, 648649), (352, 650001)]:
        save_steps(loose / f"proprio_stats/{task}/{episode}/proprio_stats.h5", 5, episode)
        (videos := loose / f"observations/{task}/{episode}/videos").mkdir(parents=True)
        write_video(videos / "head_color.mp4", moving(5, 32, 32, episode))
    for folder in ("proprio_stats", "observations/327", "observations/352"):
        (packed / folder).mkdir(parents=True)
        pack(packed / folder / "0-999999.tar", loose / folder)
    want = episodes_of(rf.open(loose))
    assert set(want[0]) == {"action/joint/position", "observations/head_color"}
    for path in (packed, packed / "**/*.tar", f"{serve(faulty(files_in(tmp_path))).url}/packed"):
        assert_same(episodes_of(pickle.loads(pickle.dumps(rf.open(path)))), want)
    shutil.rmtree(packed / "observations/327")
    with pytest.warns(rf.DatasetWarning, match="left out 2 files of arrays"):
        ds = rf.open(packed)
    assert_same(episodes_of(ds), {0: want[2]})
    shutil.copy(packed / "proprio_stats/0-999999.tar", packed / "proprio_stats/again.tar")
    with pytest.raises(rf.FormatError, match=r"proprio_stats\.h5 is in both"):
        rf.open(packed)
