"""Converting with transforms, a rate and a filter."""

import subprocess

import numpy as np
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.writing import ALL_FORMATS, assert_close, episode, record, target

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*loses detail")]


@pytest.fixture
def source(tmp_path):
    return record(tmp_path / "source.h5", None, range(4), fps=10)


def assert_is_small_copy(path, format, seeds):
    copy = rf.open(path)
    assert (copy.fps, copy.episode_values("seed").tolist()) == (5, seeds)
    for e, seed in enumerate(seeds):
        columns, got = episode(seed)[0], copy.episode(e)
        frames = [
            Image.fromarray(f).resize((36, 24), Image.BILINEAR) for f in columns["pixels"][::2]
        ]
        assert_close(got["pixels"].transpose(0, 2, 3, 1), np.stack(frames), f"resized {format}")
        assert_same(got["action"], columns["action"][::2])


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_one_call_makes_a_small_copy(tmp_path, source, format):
    path, small = target(tmp_path, format), {"pixels": rf.Resize(24)}
    options = {"episodes": [3, 2, 0], "filter": lambda e: e["seed"] != 2, "resample": 5}
    rf.convert(source, path, format, transforms=small, **options)
    assert_is_small_copy(path, format, [3, 0])


@pytest.mark.parametrize(
    ("options", "seeds"),
    [
        (["--resize=24", "--filter=seed", "--filter=length<6"], [1, 2]),
        (["--resize=24x36", "--filter=task=tâche 3"], [3]),
        (
            ["--transforms={pixels: [{resize: {size: 24}}]}", "--filter=seed!=1", "--episodes=0-1"],
            [0],
        ),
    ],
)
def test_and_so_does_one_command(tmp_path, source, options, seeds):
    command = ["reelfeed", "convert", source, tmp_path / "set", "--format=lerobot", "--resample=5"]
    subprocess.run([*command, "--gop=2", *options], check=True, capture_output=True)
    assert_is_small_copy(tmp_path / "set", "lerobot", seeds)
    assert "up to 2 frames" in rf.open(tmp_path / "set").columns["pixels"].storage


def test_what_is_stored_is_what_a_loader_would_deliver(tmp_path, source):
    rf.convert(source, tmp_path / "set", "lerobot")
    transforms = {"pixels": [rf.CenterCrop(16), rf.Normalize(0.5, 0.25)], "action": rf.PadTo(3)}
    rf.convert(tmp_path / "set", tmp_path / "a.h5", transforms=transforms)
    copy = rf.open(tmp_path / "a.h5")
    want = rf.open(tmp_path / "set").clips(2, transforms=transforms, keys_to_load=transforms)
    assert_same(copy.clips(2, keys_to_load=transforms).read([0, 5]), want.read([0, 5]))
    assert not copy.stats.keys() & transforms.keys()


def test_changes_that_are_refused(tmp_path, source):
    with pytest.raises(rf.ArgumentError, match="random_crop is random"):
        rf.convert(source, tmp_path / "a.h5", transforms={"pixels": rf.RandomCrop(8)})
    with pytest.raises(rf.UnknownKeyError, match="pixels"):
        rf.convert(source, tmp_path / "a.h5", transforms={"pixel": rf.Resize(8)})
    for option, cause in [("--filter=seed=x", "holds numbers"), ("--filter=sed", "seed")]:
        command = ["reelfeed", "convert", source, tmp_path / "a.h5", option]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, cause in result.stderr) == (2, True)
    assert not (tmp_path / "a.h5").exists()
