import json

import h5py
import hdf5plugin  # noqa: F401 (registers the filters)
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same
from tests.support.command import run, run_json
from tests.support.hdf5 import assert_reads_as_h5py, robot_columns, write_episodes

HEADER = ["Dataset", "Format", "Source", "Cache", "samples/s", "ms/step", "Storage"]

# Laid out as stable-worldmodel's benchmark file is.
CONFIG = """
hydra:
  job: {chdir: false}
benchmark:
  num_steps: 2
  frameskip: 3
  batch_size: 8
  num_workers: 3
  warmup: 1
  steps: 10
datasets:
  - name: first
    format: hdf5
    source: local
    path: small.h5
    keys_to_load: [pixels, action]
    keys_to_cache: [action]
"""


def table_in(text):
    rows = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in row[1:-1].split(" | ")] for row in rows]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("STABLEWM_HOME", raising=False)
    write_episodes(tmp_path / "small.h5", [25], robot_columns(25))
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/mine.yaml").write_text(CONFIG)
    return tmp_path


def test_help_and_version():
    assert run("--version").stdout == f"reelfeed {rf.__version__}\n"
    for command in ("bench", "inspect", "synth"):
        assert command in run("--help").stdout
        assert "Example" in run(command, "--help").stdout
        assert "--nope is not an option" in run(command, "--nope", status=2).stderr
    assert "no command 'nope'" in run("nope", status=2).stderr


def test_synth_is_seeded_and_h5py_reads_it(folder):
    options = ["--episodes", "3", "--length", "40"]
    run("synth", "plain.h5", *options)
    run("synth", "blosc.h5", *options, "--compression", "blosc")
    run("synth", "other.h5", *options, "--seed", "1")
    with (
        h5py.File("plain.h5") as plain,
        h5py.File("blosc.h5") as blosc,
        h5py.File("other.h5") as other,
    ):
        rows = plain["ep_len"][()].sum()
        assert {name: (a.shape[1:], a.dtype) for name, a in plain.items() if len(a) == rows} == {
            "pixels": ((224, 224, 3), np.uint8),
            "action": ((2,), np.float32),
            "proprio": ((4,), np.float32),
        }
        assert_same(plain["ep_offset"][1:], np.cumsum(plain["ep_len"][:-1]))
        assert_same({k: v[()] for k, v in blosc.items()}, {k: v[()] for k, v in plain.items()})
        assert (plain["pixels"].chunks[0], blosc["pixels"].chunks[0]) == (1, 100)
        assert len({frame.tobytes() for frame in plain["pixels"][:20]}) == 20
        assert not np.array_equal(plain["pixels"][0], other["pixels"][0])
    assert (folder / "blosc.h5").stat().st_size < (folder / "plain.h5").stat().st_size / 5
    assert_reads_as_h5py("blosc.h5", "pixels")


def test_synth_replaces_nothing_unasked(folder):
    before = (folder / "small.h5").read_bytes()
    assert "--overwrite" in run("synth", "small.h5", status=1).stderr
    assert (folder / "small.h5").read_bytes() == before
    run("synth", "small.h5", "--overwrite", "--episodes=2", "--size=8")
    assert len(rf.open("small.h5").lengths) == 2
    assert "Not a directory" in run("synth", "small.h5/inner.h5", status=1).stderr
    assert "'--episodes' must be" in run("synth", "x.h5", "--episodes=-1", status=2).stderr


def test_inspect(folder):
    columns = {"pixels": np.zeros((5, 4, 6, 3), "u1"), "a|\x1b": np.zeros(5)}
    write_episodes("f.h5", [2, 3], columns, pixels={"chunks": (2, 4, 6, 3), "compression": "gzip"})
    text = run("inspect", "f.h5").stdout
    assert "layout:   stable-worldmodel\nepisodes: 2, of 2 to 3 rows; 5 rows in all" in text
    assert table_in(text)[1:3] == [
        ["a\\|?", "numeric", "float64", "()", "contiguous"],
        ["pixels", "image", "uint8", "(4, 6, 3)", "chunks of 2x4x6x3, gzip"],
    ]
    report = run_json("inspect", "f.h5")
    assert (report["lengths"], report["columns"][1]["shape"]) == ([2, 3], [4, 6, 3])
    assert report["stored_bytes"] == (folder / "f.h5").stat().st_size
    assert run("inspect", "nope.h5", status=1).stderr.count("\n") == 1


def test_bench_of_bare_paths():
    text = run("bench", "small.h5", "./small.h5", "benchmark.num_workers=2").stdout
    assert text.startswith("Order: shuffled. Threads: 2.")
    header, *rows = table_in(text)
    assert (header, [row[-1] for row in rows]) == ([*HEADER, "PSNR"], ["", "lossless"])
    assert [row[:4] for row in rows] == [["small.h5", "hdf5", "local", "no-cache"]] * 2
    assert all(float(row[4]) > 0 for row in rows)


@pytest.mark.parametrize("how", [["--config", "configs/mine.yaml"], ["--config-name=mine"]])
def test_bench_of_a_config(how):
    report = run_json("bench", *how)
    assert (report["benchmark"]["shuffle"], report["benchmark"]["threads"]) == (False, 3)
    assert [(r["dataset"], r["cache"]) for r in report["results"]] == [
        ("first", "no-cache"),
        ("first", "cached"),
    ]
    for result in report["results"]:
        assert result["samples"] == 3 * 20 + 8  # ten steps wrap round epochs of 8, 8 and 4
        assert result["samples_per_second"] == pytest.approx(68 / result["seconds"])
        assert result["ms_per_step"] == pytest.approx(100 * result["seconds"])
        assert result["shuffled_samples_per_second"] > 0
    assert table_in(run("bench", *how).stdout)[0][4:6] == ["samples/s", "Shuffled"]


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
@pytest.mark.system_libraries
def test_bench_takes_flags_and_tells_what_a_copy_lost(folder):
    original = rf.open("small.h5")
    rf.convert(rf.open("small.h5", columns=["pixels", "action"]), "copy", "video")
    errors = rf.open("copy").episode(0)["pixels"].astype(int) - original.episode(0)["pixels"]
    flags = ["--keys=pixels", "--window", "action=-2,0..3", "--steps=3", "--batch-size=10"]
    (result,) = run_json("bench", "copy", "--original=small.h5", *flags)["results"]
    assert result["psnr"] == pytest.approx(10 * np.log10(255**2 / np.mean(errors**2)))
    assert (result["lossless"], result["samples"]) == (False, 25)
    assert "shuffled_samples_per_second" not in result
    report = run_json("bench", "small.h5", "--num-steps=5", "--frameskip=4", "--steps=1")
    assert report["results"][0]["samples"] == 6
    assert "acton" in run("bench", "small.h5", "--window=acton=0", status=1).stderr
    assert "action=0..15" in run("bench", "small.h5", "--window=action=3..1", status=2).stderr
    assert "steps" in run("bench", "small.h5", "--steps=0", status=2).stderr


def test_bench_overrides(folder):
    (folder / "configs/benchmark.yaml").write_bytes(
        b"\xef\xbb\xbf" + CONFIG.replace("8", "'8'").replace("\n", "\r\n").encode()
    )
    overrides = ["benchmark.batch_size=2", "+benchmark.shuffle=True", "benchmark.num_workers=0"]
    overrides += ["datasets.0.keys_to_cache=[]", "hydra.run.dir=."]
    report = run_json("bench", *overrides)
    assert (report["benchmark"]["shuffle"], report["benchmark"]["threads"]) == (True, 0)
    assert [result["samples"] for result in report["results"]] == [20]


@pytest.mark.parametrize("home", [".stable_worldmodel", "elsewhere"])
def test_bench_looks_in_stable_worldmodels_folder(folder, monkeypatch, home):
    (folder / home / "datasets").mkdir(parents=True)
    (folder / "small.h5").rename(folder / home / "datasets/small.h5")
    if home == "elsewhere":
        monkeypatch.setenv("STABLEWM_HOME", str(folder / home))
    assert len(run_json("bench", "--config-name", "mine")["results"]) == 2


def test_bench_skips_what_fails_and_says_so(folder):
    (folder / "configs/mine.yaml").write_text(
        CONFIG
        + "  - {name: gone, path: gone.h5}\n"
        + "  - {name: key, path: small.h5, keys_to_load: [nope]}\n"
        + "  - {name: other, path: small.h5, format: lance}\n"
        + "  - {name: typo, path: small.h5, keys_to_lode: [step]}\n"
        + "  - {name: far, source: s3, path: 's3://b/f.h5', aws_secret_access_key: hush}\n"
    )
    result = run("bench", "--config-name=mine", status=1)
    assert len(table_in(result.stdout)) == 3
    causes = ["no such file", "no column 'nope'", "not lance", "keys_to_lode", "both an access key"]
    for line, cause in zip(result.stderr.splitlines(), causes, strict=True):
        assert cause in line
    report = run_json("bench", "--config-name=mine", status=1)
    assert report["skipped"][-1]["region"] == "us-east-2"
    assert "hush" not in json.dumps(report) + result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("benchmark: {batch_sise: 4}", "no key 'batch_sise'"),
        ("benchmark: {steps: 0}", "'steps' must be a whole number"),
        ("benchmark: {shuffle: perhaps}", "true, false, block or grouped"),
        ("a: [", "line 2"),
        ("a: &a [*a]", "too deep"),
        ("- a", "must be a mapping"),
        ("benchmark: {}", "no datasets"),
    ],
)
def test_bench_refuses_a_wrong_config(folder, text, cause):
    (folder / "bad.yaml").write_text(text + "\n")
    assert cause in run("bench", "--config", "bad.yaml", status=2).stderr
