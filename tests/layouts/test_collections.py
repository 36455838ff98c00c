"""Folders of videos that are an episode each, with their tables and captions."""

import json
import os
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.media import decode_video, moving, write_video
from tests.support.servers import Server, files_in

# Frames, height, width and rate.
VIDEOS = {
    "a/clip 2.mp4": (31, 32, 48, 15),
    "a/clip 10.mp4": (26, 48, 32, 25),
    "b/deep/one.MP4": (21, 32, 48, 10),
    "top.mp4": (13, 40, 64, 12),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root, frames = tmp_path_factory.mktemp("collection [1]"), []
    for seed, (name, (count, height, width, rate)) in enumerate(VIDEOS.items()):
        (path := root / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
        write_video(path, moving(count, height, width, seed), rate=rate, g="12")
        frames.append(decode_video(path, (height, width, 3)))
    (root / "videos/a/clip 2.txt").write_bytes("\ufeffA café,\r\nat night\r\n".encode())
    (root / "videos/top.mp4.txt").write_text("")
    (root / "videos/README.txt").write_text("no caption")
    return root, frames


@pytest.fixture
def frames(stored, monkeypatch):
    monkeypatch.chdir(stored[0])
    return stored[1]


def test_a_pattern(frames, monkeypatch):
    dataset = rf.open("videos/**/*.mp4")
    monkeypatch.chdir("/")
    dataset = pickle.loads(pickle.dumps(dataset))
    assert dataset.episode_values("path") == list(VIDEOS)
    assert dataset.episode_values("caption") == ["A café,\r\nat night", None, None, ""]
    facts = [dataset.lengths, *map(dataset.episode_values, ["height", "width", "fps"])]
    assert [*zip(*facts, strict=True)] == list(VIDEOS.values())
    assert dataset.fps is None
    assert dataset.columns["pixels"].has_mixed_sizes
    for e, want in enumerate(frames):
        assert_same(dataset.episode(e)["pixels"], want)


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("videos/a", ["clip 2.mp4", "clip 10.mp4"]),
        ("videos/*/clip ?.*", ["a/clip 2.mp4"]),
        ("*/**/deep/**/*.mp4", ["videos/b/deep/one.MP4"]),
        ("videos/top.mp4", ["top.mp4"]),
    ],
)
def test_the_path_is_always_there(frames, path, names):
    assert rf.open(path).episode_values("path") == names


def test_transforms_make_sizes_and_rates_alike(frames, make_loader):
    dataset = rf.open("videos/**/*.mp4")
    clips = dataset.clips(3, fps=4, keys_to_load=["pixels", "caption"])
    captions = dataset.episode_values("caption")
    for source in (clips, rf.mix([clips, clips.one_per_episode()])):
        for batch in make_loader(
            source, 4, with_ids=True, transforms={"pixels": rf.CenterCrop(24)}
        ):
            for got, caption, e, row in zip(
                *map(batch.get, ["pixels", "caption", "episode_id", "row_id"]), strict=True
            ):
                _, height, width, rate = list(VIDEOS.values())[e]
                top, left = height // 2 - 12, width // 2 - 12
                assert_same(
                    got,
                    frames[e][
                        (row + np.arange(3)) * rate // 4, :, top : top + 24, left : left + 24
                    ],
                )
                assert caption == captions[e]
    resized = dataset.clips(offsets={}, transforms={"pixels": rf.Resize((20, 30))})
    loader = make_loader(resized, 91, shuffle=False)
    want = [
        Image.fromarray(f.transpose(1, 2, 0)).resize((30, 20), Image.BILINEAR)
        for own in frames
        for f in own
    ]
    assert (
        np.abs(next(iter(loader))["pixels"].transpose(0, 2, 3, 1) - np.array(want, int)).max() <= 1
    )
    make_loader(resized, 91, shuffle=False).load_state_dict(loader.state_dict())


def test_without_such_transforms_the_error_says_so(frames, tmp_path):
    dataset = rf.open("videos/**/*.mp4")
    for use in [
        lambda: rf.Loader(dataset),
        lambda: dataset.clips(2)[0],
        lambda: dataset.clips(keys_to_cache=["pixels"]),
        lambda: dataset.slice("pixels", 0, 1).episode(1),
        lambda: rf.convert(dataset, tmp_path / "copy", "video"),
    ]:
        with pytest.raises(rf.ArgumentError, match=r"3 sizes, from 48x32 to 32x48 .* Resize"):
            use()
    with pytest.raises(rf.ArgumentError, match="give Resize both sides"):
        dataset.clips(transforms={"pixels": rf.Resize(16)})
    assert subprocess.run(["reelfeed", "verify", "videos/**/*.mp4"]).returncode == 0


def test_episodes_of_one_size_need_no_transform(frames):
    dataset = rf.open("videos/**/*.mp4")
    alike = dataset.filter(lambda episode: episode["width"] == 48)
    assert_same(alike.clips(offsets={}).read(range(52))["pixels"], np.concatenate(frames[::2]))
    assert rf.open("videos/**/*.mp4", episodes=[3]).columns["pixels"].shape == (40, 64, 3)
    again = rf.concat([dataset.select([3]), alike.resample(5)])
    assert_same(again.episode(2)["pixels"], frames[2][::2])


TABLE = pd.DataFrame(
    {
        "text": ['says "hi", twice\nand more', "naïve", "NA", "x"],
        "serial": ["007", "12", "3", "4"],
        "count": [2**60 + 1, -2, 3, 4],
        "score": [0.5, None, 1e-3, 2],
        "ok": [True, False, True, True],
    }
)
WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path),
    "excel.csv": lambda table, path: table.to_csv(
        path, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "a.tsv": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "a.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "a.parquet": lambda table, path: table.to_parquet(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table(frames, tmp_path, name):
    WRITERS[name](TABLE.assign(file_name=list(VIDEOS))[::-1], tmp_path / name)
    dataset = pickle.loads(pickle.dumps(rf.open("videos/**/*.mp4", episode_table=tmp_path / name)))
    for column, want in TABLE.items():
        is_text = column in ("text", "serial")
        assert_same(dataset.episode_values(column), want.tolist() if is_text else want.to_numpy())
    assert dataset.episode_data(1)["path"] == "a/clip 10.mp4"


@one_engine
@pytest.mark.parametrize(
    "spell",
    [
        "videos/{}".format,
        "./{}".format,
        os.path.basename,
        lambda name: os.path.abspath(f"videos/{name}"),
        lambda name: os.path.basename(name)[:-4],
        lambda name: "D:\\elsewhere\\" + name.replace("/", "\\"),
    ],
)
def test_however_a_table_names_the_videos(frames, tmp_path, spell):
    lines = [
        json.dumps({"n": n, "clip": spell(name), "box": [n, 1]}) for n, name in enumerate(VIDEOS)
    ]
    (tmp_path / "a.jsonl").write_text("\n\n".join(lines[::-1]))
    dataset = rf.open("videos/**/*.mp4", episode_table=tmp_path / "a.jsonl")
    assert dataset.episode_values("box").tolist() == [[n, 1] for n in range(4)]


@one_engine
def test_videos_that_the_table_lacks_are_left_out_and_named(frames, tmp_path):
    (tmp_path / "a.csv").write_text("path,caption\ntop.mp4,own\ngone.mp4,x\na/clip 2.mp4,other\n")
    with pytest.warns(rf.DatasetWarning, match="2 videos .* a/clip 10.mp4, b/deep/one.MP4"):
        dataset = rf.open("videos/**/*.mp4", episode_table=tmp_path / "a.csv")
    assert dataset.episode_values("caption") == ["other", "own"]
    assert_same(dataset.episode(1)["pixels"], frames[3])


@one_engine
@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "path,n\ntop.mp4,1\ntop.mp4,2", "several rows for .*top.mp4"),
        ("a.csv", "n,m\n1,x", "names any of the videos"),
        ("a.csv", "path,n\ntop.mp4,one, two", "a.csv: line 2 has 3 fields"),
        ("a.csv", 'path,n\n\ntop.mp4,"one', "quote on line 3"),
        ("a.csv", "path,path\n1,2", "two columns"),
        ("a.csv", "path\n", "no rows"),
        ("a.csv", "p\0a\0t\0h\0", "UTF-8"),
        ("a.jsonl", '{"path": "top.mp4"}\n[1]', "line 2"),
        ("a.xlsx", "", "must be a .csv"),
    ],
)
def test_a_wrong_table(frames, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(rf.Error, match=message):
        rf.open("videos/**/*.mp4", episode_table=tmp_path / name)


@one_engine
def test_a_table_for_episodes_that_are_no_videos(tmp_path):
    for e in range(3):
        np.savez(tmp_path / f"episode_{e}.npz", x=np.arange(2 + e))
    (tmp_path / "a.csv").write_text("episode_index,name\n2,c\n0,a\n1,b\n")
    dataset = rf.open(tmp_path / "*.npz", episode_table=tmp_path / "a.csv", episodes=[0, 2])
    assert (dataset.lengths.tolist(), dataset.episode_values("name")) == ([2, 4], ["a", "c"])
    (tmp_path / "a.csv").write_text("name\na\nb\n")
    with pytest.raises(rf.ArgumentError, match="2 rows for 3 episodes"):
        rf.open(tmp_path / "*.npz", episode_table=tmp_path / "a.csv")


@one_engine
def test_on_a_server(stored):
    (stored[0] / "table.csv").write_text("path,n\nclip 2.mp4,1\nclip 10.mp4,2")
    server = Server(files_in(stored[0]))
    try:
        dataset = rf.open(
            f"{server.url}/videos/a/*.mp4", episode_table=f"{server.url}/table.csv?sig=secret"
        )
        assert (dataset.episode_data(0)["caption"][:6], dataset.episode_data(1)["n"]) == (
            "A café",
            2,
        )
        assert_same(dataset.episode(1)["pixels"], stored[1][1])
        assert b"secret" not in pickle.dumps(dataset)
    finally:
        server.close()


@one_engine
def test_many_videos_are_indexed_once(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("REELFEED_INDEX_CACHE", str(tmp_path / "index"))
    (folder := tmp_path / "many").mkdir()
    for number in range(600):
        shutil.copy(stored[0] / "videos/top.mp4", folder / f"{number}.mp4")

    def reports():
        told = []
        return rf.open(folder / "*.mp4", progress=lambda *counts: told.append(counts)), told

    (first, scanning), (second, loading) = reports(), reports()
    assert scanning[-1] == loading[-1] == (600, 600)
    assert len(loading) < len(scanning)
    assert first.lengths.tolist() == second.lengths.tolist() == [13] * 600
    assert_same(second.episode(599)["pixels"], stored[1][3])
    shutil.copy(stored[0] / "videos/a/clip 2.mp4", folder / "7.mp4")
    assert reports()[0].lengths[7] == 31
    for path in (tmp_path / "index").rglob("?" * 32):
        path.write_bytes(path.read_bytes()[:-9])
    assert reports()[0].lengths.sum() == 599 * 13 + 31
    with pytest.raises(ZeroDivisionError):
        rf.open(folder, progress=lambda done, total: 1 / 0)
