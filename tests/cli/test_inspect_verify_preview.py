"""What inspect says a sample costs, verify and preview."""

import json
import os
import pty
import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import flip_byte, noise, one_engine
from tests.support.command import run, run_json
from tests.support.hdf5 import write_episodes
from tests.support.lerobot import LENGTHS, write_v2
from tests.support.media import moving, write_video

pytestmark = one_engine


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", ["inspect", "preview", "stats", "verify"])
def test_help_and_usage(command):
    assert f"Example: reelfeed {command} " in run(command, "--help").stdout
    assert "too few" in run(command, status=2).stderr
    assert "--nothing is not an option" in run(command, "--nothing", status=2).stderr


def test_the_cost_of_a_sample():
    pixels = np.random.default_rng(0).integers(0, 256, (200, 64, 64, 3), "u1")
    columns = {"plain": pixels, "packed": pixels, "x": np.arange(200)}
    write_episodes(
        "a.h5", [200], columns, packed={"chunks": (20, 64, 64, 3), "compression": "gzip"}
    )
    packed, plain, rest = run_json("inspect", "a.h5", "--num-steps=2", "--frameskip=50")[
        "sample_cost"
    ]
    assert (plain["frames_decoded"], plain["requests"], plain["bytes"]) == (2, 2, 2 * 64 * 64 * 3)
    assert packed["bytes"] == pytest.approx(20 * plain["bytes"], rel=0.01)
    assert "a frame a chunk" in packed["advice"]
    assert (rest["columns"], rest["frames_decoded"]) == (["x"], 0)
    write_video("long.mp4", moving(60))
    assert "the block shuffle" in run("inspect", "long.mp4").stdout
    assert "no episode is long enough" in run("inspect", "long.mp4", "--num-steps=99").stdout


def test_converting_is_advised_until_it_is_done():
    def advice(path):
        return run_json("inspect", path, "--num-steps=4", "--frameskip=5")["sample_cost"][0]

    write_video("long.mp4", moving(60))
    assert "with --gop 4" in advice("long.mp4")["advice"]
    run("convert", "long.mp4", "short", "--format=video", "--gop", "4")
    assert not advice("short").get("advice")


def test_verify_lists_rows():
    checked = {"chunks": (1, 3), "fletcher32": True}
    columns = {"x": noise((30, 3)), "y": noise((30, 3)), "short": np.zeros(29)}
    write_episodes("a.h5", [10, 0, 20], {"x": columns["x"]}, x=checked)
    assert run("verify", "a.h5").stdout == "30 rows of 1 columns: 0 problems\n"
    write_episodes("a.h5", [10, 0, 20], columns, x=checked, y=checked)
    with h5py.File("a.h5") as file:
        bad = [("x", 0), ("y", 9), ("y", 10), ("y", 11), ("y", 29)]
        offsets = [file[name].id.get_chunk_info(row).byte_offset for name, row in bad]
    for offset in offsets:
        flip_byte("a.h5", offset)
    mismatch, *rows = run_json("verify", "a.h5", status=1)["problems"]
    assert "'short' (it has 29 rows, not 30)" in mismatch["reason"]
    places = [[row[key] for key in ("column", "episode", "first_row", "last_row")] for row in rows]
    assert places == [["x", 0, 0, 0], ["y", 0, 9, 9], ["y", 2, 0, 1], ["y", 2, 19, 19]]
    assert "(and so on to row 1)\n" in run("verify", "a.h5", status=1).stdout


def test_verify_lists_files(tmp_path):
    write_v2(tmp_path / "set")
    videos = sorted(tmp_path.glob("set/videos/*/*top/*"))
    videos[1].unlink()
    videos[3].write_bytes(videos[3].read_bytes()[:100])
    problems = run_json("verify", "set", status=1)["problems"]
    assert [(p["episode"], p["last_row"] + 1) for p in problems] == [
        (1, LENGTHS[1]),
        (3, LENGTHS[3]),
    ]
    assert all(videos[p["episode"]].name in p["reason"] for p in problems)


@pytest.mark.parametrize("command", ["verify", "stats"])
def test_progress_is_shown_on_a_terminal(command):
    write_episodes("a.h5", [3000, 3000], {"x": np.arange(6000)})
    terminal, stderr = pty.openpty()
    result = subprocess.run(
        ["reelfeed", command, "a.h5", "--json"], stdout=subprocess.PIPE, stderr=stderr
    )
    assert json.loads(result.stdout)
    assert b"%" in os.read(terminal, 4096)
    assert not run(command, "a.h5").stderr


def cell(sheet, number, height, width):
    top, left = number // 8 * (height + 2), number % 8 * (width + 2)
    return np.array(Image.open(sheet))[top : top + height, left : left + width]


def test_preview():
    pixels = moving(24, 20, 30)
    depth = np.arange(24 * 20 * 30, dtype="f4").reshape(24, 20, 30)
    write_episodes("a.h5", [5, 19], {"depth": depth, "pixels": pixels})
    run("preview", "a.h5", "a.png", "--episode=1", "--frames=10")
    assert Image.open("a.png").size == (8 * 32 - 2, 2 * 22 - 2)
    for number in range(10):
        assert np.array_equal(cell("a.png", number, 20, 30), pixels[5 + 2 * number])

    run("preview", "a.h5", "b.png", "--transforms=[random_crop: {size: 12}, light]", "--seed=3")
    clips = rf.open("a.h5").clips(4, transforms={"pixels": [rf.RandomCrop(12), "light"]})
    frames = next(iter(rf.Loader(clips, 8, seed=3)))["pixels"].reshape(32, 3, 12, 12)
    assert np.array_equal(cell("b.png", 29, 12, 12), frames[29].transpose(1, 2, 0))

    run("preview", "a.h5", "c.png", "--column=depth", "--size=15")
    assert (cell("c.png", 0, 10, 15).min(), cell("c.png", 4, 10, 15).max()) == (0, 255)
    assert ".png" in run("preview", "a.h5", "a.h5", status=2).stderr
    assert "No such file" in run("preview", "a.h5", "no/a.png", status=1).stderr


def test_inspect_and_preview_of_a_robot(tmp_path):
    root = write_v2(tmp_path / "set")
    (root / "meta/tasks.jsonl").write_text(
        '{"task_index": 0, "task": "lift"}\n{"task_index": 1, "task": "a|b \\u001b[2J"}'
    )
    text, report = run("inspect", root).stdout, run_json("inspect", root)
    assert ("fps:      30" in text, "| a\\|b ?\\[2J |" in text) == (True, True)
    assert (report["fps"], report["tasks"]) == (30, ["lift", "a|b \x1b[2J"])
    run("preview", root, "a.png", "--episode=1")
    assert (tmp_path / "a.png").read_bytes() == rf.open(root).preview(1).png
    run("preview", root, "b.png", "--transforms=[center_crop: {size: 10}]", "--frames=4")
    assert Image.open("b.png").height == 2 * (10 + 18)
