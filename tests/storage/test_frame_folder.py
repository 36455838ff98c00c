"""The disk cache of decoded frames. Whatever happens to it is a miss, and never a wrong frame."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine, wait_until
from tests.support.command import run, run_json
from tests.support.costly import LENGTHS, NAMES, frames_in, open_costly, write_videos
from tests.support.media import moving
from tests.support.servers import files_in

pytestmark = one_engine


def load(source, cache, frames=None, transforms=(), **options):
    """An epoch in a new loader, as a new process would have. Gives the frames that it decoded."""
    dataset = source if isinstance(source, rf.Dataset) else open_costly(source)
    clips = dataset.clips(offsets={}, keys_to_load=["pixels"], transforms={"pixels": transforms})
    starts = np.cumsum([0, *dataset.lengths])
    with rf.Loader(clips, 8, frame_cache=cache, with_ids=True, **options) as loader:
        for batch in loader:
            if frames is not None:
                assert_same(batch["pixels"], frames[starts[batch["episode_id"]] + batch["row_id"]])
        return loader.stats()["frames_decoded"]


def records_in(folder):
    return sorted(folder.glob("reelfeed-frames-v1-*/*-*"))


@pytest.mark.parametrize("name", NAMES)
def test_a_later_run_decodes_nothing(costly, tmp_path, name):
    path, frames = costly[name]
    assert load(path, rf.DiskCache(tmp_path), frames) > 0
    assert load(path, rf.DiskCache(tmp_path), frames, seed=1) == 0


def test_the_first_epoch_decodes_each_frame_once_in_any_budget(costly, tmp_path):
    path, frames = costly["av1"]
    clips = open_costly(path).clips(offsets={"pixels": [-1, 0]})
    with rf.Loader(clips, 2, frame_cache=rf.DiskCache(tmp_path), threads=0, prefetch=1) as loader:
        list(loader)
        assert loader.stats()["frames_decoded"] <= 1.1 * len(frames)


def test_views_mixes_ranks_and_random_transforms_share_it(costly, tmp_path, monkeypatch):
    monkeypatch.setenv("REELFEED_FRAME_CACHE", str(tmp_path))
    path, frames = costly["h264"]
    load(path, None)
    dataset = open_costly(path)
    view = rf.concat([dataset.select([3]), dataset.select([0])])
    assert load(view, None, np.concatenate([frames[-LENGTHS[3] :], frames[: LENGTHS[0]]])) == 0
    assert load(path, None, transforms=[rf.RandomCrop(8), "light"], rank=1, world_size=2) == 0
    mixed = rf.Loader(rf.mix([view.clips(2), dataset.clips(2)]), 8, shuffle="block")
    list(mixed)
    assert mixed.stats()["frames_decoded"] == 0 < mixed.stats()["frame_folder_hits"]
    assert load(path, False) > 0


def test_another_fixed_transform_is_a_miss(costly, tmp_path):
    (path, frames), cache = costly["jpeg.lance"], rf.DiskCache(tmp_path)
    for resize in [rf.Resize(16), rf.Resize(16, "nearest"), rf.Resize(16, approximate=True)]:
        resized = open_costly(path).clips(offsets={}, transforms={"pixels": resize})
        want = resized.read(range(len(frames)))["pixels"]
        assert load(path, cache, want, [resize]) > 0
        assert load(path, cache, want, [resize]) == 0
    assert load(path, cache, transforms=[rf.Resize(16), rf.RandomCrop(8)]) == 0


def test_a_changed_file_is_a_miss_even_with_its_old_size_and_time(costly, tmp_path):
    folder, cache = tmp_path / "videos", rf.DiskCache(tmp_path / "cache")
    write_videos(folder, [moving(20, 32, 48, seed) for seed in (1, 2)])
    paths = sorted(folder.iterdir())
    size = max(path.stat().st_size for path in paths)
    contents = [path.read_bytes().ljust(size, b"\0") for path in paths]
    for order in (contents, contents[::-1]):
        for path, data in zip(paths, order, strict=True):
            path.write_bytes(data)
            os.utime(path, (1, 1))
        assert load(folder, cache, frames_in(folder)) >= 40


def test_a_remote_file_counts_by_its_tag(costly, tmp_path, serve):
    path, frames = costly["gzip.h5"]
    server, cache = serve(files_in(path.parent)), rf.DiskCache(tmp_path)
    assert load(f"{server.url}/{path.name}", cache, frames) > 0
    assert load(f"{server.url}/{path.name}", cache, frames) == 0


@pytest.mark.parametrize("damage", ["flip", "noise", "cut", "empty", "swap", "ledger"])
def test_damage_is_a_miss_and_heals(costly, tmp_path, damage):
    (path, frames), cache, rng = costly["h264"], rf.DiskCache(tmp_path), random.Random(0)
    load(path, cache)
    files = records_in(tmp_path)
    contents = [file.read_bytes() for file in files]
    for file, data, other in zip(files, contents, contents[1:] + contents[:1], strict=True):
        flipped = bytes(b ^ (i % 997 == 5) for i, b in enumerate(data))
        changes = {"flip": flipped, "noise": rng.randbytes(len(data)), "cut": data[:9000]}
        file.write_bytes((changes | {"swap": other}).get(damage, b""))
    if damage == "ledger":
        (files[0].parent / "ledger").write_bytes(b"\xff" * 16)
    assert load(path, cache, frames) > 0
    load(path, cache, frames)  # damage is found only when it is read
    assert load(path, cache, frames) == 0


LOAD_FOR_EVER = """
import sys, reelfeed as rf
cache = rf.DiskCache(sys.argv[2])
while True:
    list(rf.Loader(rf.open(sys.argv[1]), 8, frame_cache=cache))
    cache.clear()
"""


def test_other_processes_may_write_clear_and_be_killed(costly, tmp_path):
    path, frames = costly["h264"]
    command = [sys.executable, "-c", LOAD_FOR_EVER, path, tmp_path]
    with subprocess.Popen(command) as first, subprocess.Popen(command) as second:
        try:
            wait_until(lambda: records_in(tmp_path))
            for seed in range(10):
                load(path, rf.DiskCache(tmp_path), frames, seed=seed)
        finally:
            first.kill()
            second.kill()
    assert (first.returncode, second.returncode) == (-signal.SIGKILL,) * 2
    load(path, rf.DiskCache(tmp_path), frames)
    assert load(path, rf.DiskCache(tmp_path), frames) == 0


@pytest.mark.parametrize("kind", ["KILL", "FULL"])
def test_a_kill_or_a_full_disk_in_any_write(costly, tmp_path, kind):
    (path, frames), library = costly["h264"], tmp_path / "faults.so"
    source = Path(__file__).parents[1] / "c/write_faults.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    code = "import sys, reelfeed as rf; c = rf.DiskCache(sys.argv[2]); d = rf.open(sys.argv[1]); "
    code += "print(len(list(rf.Loader(d, 8, frame_cache=c))))"
    for number in range(1, 13):
        folder = tmp_path / str(number)
        folder.mkdir()
        faults = {"LD_PRELOAD": str(library), "FAULT_AT": str(number), f"FAULT_{kind}": "1"}
        command = [sys.executable, "-B", "-c", code, path, folder]
        result = subprocess.run(command, env=os.environ | faults, capture_output=True, text=True)
        assert result.returncode == (-signal.SIGKILL if kind == "KILL" else 0), result.stderr
        assert load(path, rf.DiskCache(folder), frames) > 0


def disk_usage(folder):
    files = [path.stat() for path in folder.rglob("*")]
    return max(sum(s.st_size for s in files), sum(s.st_blocks * 512 for s in files))


@pytest.fixture(scope="module")
def two_sets(tmp_path_factory):
    """Each is 2.6 MB when it is decoded."""
    root = tmp_path_factory.mktemp("sets")
    write_videos(root / "a", [moving(10, 64, 64, seed) for seed in range(40)])
    return root / "a", shutil.copytree(root / "a", root / "b")


def test_it_keeps_to_its_size_and_keeps_what_it_has(two_sets, tmp_path):
    frames = frames_in_order(two_sets[0])
    for size in (2 << 20, 1 << 20):
        decoded = [load(two_sets[0], rf.DiskCache(tmp_path, size), frames) for _ in range(2)]
        assert 0.7 * size < disk_usage(tmp_path) <= size
        assert 0 < decoded[1] < 0.9 * len(frames)


def frames_in_order(folder):
    dataset = open_costly(folder)
    return np.concatenate([dataset.episode(e)["pixels"] for e in range(len(dataset.lengths))])


def test_an_earlier_run_s_frames_make_way(two_sets, tmp_path):
    cache = rf.DiskCache(tmp_path, "3MiB")
    load(two_sets[0], cache)
    for file in records_in(tmp_path):
        os.utime(file, (1, 1))
    assert [load(two_sets[1], cache) > 0 for _ in range(3)][::2] == [True, False]
    assert disk_usage(tmp_path) <= 3 << 20


def test_no_other_user_can_read_it(costly, tmp_path):
    own = tmp_path / f"reelfeed-frames-v1-{os.geteuid()}"
    own.mkdir()
    own.chmod(0o777)
    load(costly["h264"][0], rf.DiskCache(tmp_path))
    assert {path.stat().st_mode & 0o77 for path in [own, *own.iterdir()]} == {0}
    own.rename(tmp_path / "elsewhere")
    own.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(rf.Error, match="the frame cache's folder"):
        load(costly["h264"][0], rf.DiskCache(tmp_path))


def test_clearing_removes_only_frames(costly, tmp_path):
    cache = rf.DiskCache(tmp_path)
    assert cache.used_bytes() == 0
    load(costly["h264"][0], cache)
    others = [tmp_path / "notes.txt", records_in(tmp_path)[0].with_name("my-notes")]
    for path in others:
        path.write_text("mine")
    assert cache.used_bytes() > sum(LENGTHS) * 32 * 48 * 3 // 2
    cache.clear()
    assert (cache.used_bytes(), [path.read_text() for path in others]) == (0, ["mine"] * 2)


def test_the_command_fills_shows_and_clears(costly, tmp_path, monkeypatch):
    path, frames = costly["lerobot"]
    resize = ["--transforms", "pixels: [resize: {size: [8, 8]}]"]
    assert "give --dir" in run("cache", "fill", path, status=2).stderr
    filled = run_json("cache", "fill", path, "--dir", tmp_path, *resize)
    assert len(frames) <= filled["frames_decoded"] < 1.1 * len(frames)
    assert load(path, rf.DiskCache(tmp_path), transforms=[rf.Resize((8, 8)), "light"]) == 0
    monkeypatch.setenv("REELFEED_FRAME_CACHE", str(tmp_path))
    assert run_json("cache", "fill", path, *resize)["frames_decoded"] == 0
    assert (
        run_json("cache", "show")["bytes"] == filled["bytes"] == rf.DiskCache(tmp_path).used_bytes()
    )
    assert "0 files" in run("cache", "clear").stdout
    assert "would save nothing" in run("cache", "fill", costly["plain.h5"][0]).stderr
    assert "did you mean 'clear'" in run("cache", "claer", status=2).stderr


def test_the_command_takes_all_of_a_loader_s_transforms(costly, tmp_path):
    path, _ = costly["lerobot"]
    fill = ["cache", "fill", path, "--dir", tmp_path, "--transforms"]
    run(*fill, "{pixels: [resize: {size: [8, 8]}], index: [z_score: {mean: 0, std: 1}]}")
    assert load(path, rf.DiskCache(tmp_path), transforms=[rf.Resize((8, 8))]) == 0
    assert "no key 'pixel'" in run(*fill, "{pixel: [light]}", status=1).stderr
    assert "must be a mapping" in run(*fill, "[light]", status=1).stderr


def test_the_command_says_when_not_all_fits(two_sets, tmp_path):
    result = run("cache", "fill", two_sets[0], "--dir", tmp_path, "--size", "1MiB", status=1)
    assert "the cache is full" in result.stderr


def test_verify_reads_the_files_and_not_the_cache(costly, tmp_path, monkeypatch):
    monkeypatch.setenv("REELFEED_FRAME_CACHE", str(tmp_path))
    for command in ("verify", "inspect", "stats"):
        run(command, costly["h264"][0])
    assert not list(tmp_path.iterdir())
