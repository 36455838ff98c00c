"""Checks reelfeed against the libraries that are too large for the test suite: `make agree`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_worldmodel.data import convert, list_formats, load_dataset
from torchcodec.decoders import VideoDecoder

import reelfeed as rf

PUBLIC = os.environ.get("REELFEED_TEST_DATA")


def assert_decodes_as_torchcodec(path):
    ours, decoder = rf.open(path).episode(0)["pixels"], VideoDecoder(str(path))
    assert len(ours) == len(decoder)
    worst = max(
        np.abs(frame.astype(int) - theirs.numpy()).max()
        for frame, theirs in zip(ours, decoder, strict=True)
    )
    assert worst == 0


@pytest.mark.parametrize("path", sorted(Path(PUBLIC).glob("video/*/*")) if PUBLIC else [], ids=str)
def test_public_videos(path):
    assert_decodes_as_torchcodec(path)


@pytest.mark.parametrize("size", ["224x224", "84x84", "200x120", "97x64", "96x65", "97x65"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-colorspace bt709",
        "-color_range pc -colorspace bt709",
        "-pix_fmt yuv420p10le",
        "-pix_fmt yuv422p",
        "-pix_fmt yuv444p",
    ],
)
def test_generated_videos(tmp_path, size, options):
    source = f"ffmpeg -v error -f lavfi -i testsrc2 -s {size} -frames:v 3 -c:v libvpx-vp9"
    subprocess.run([*f"{source} {options}".split(), tmp_path / "a.mp4"], check=True)
    assert_decodes_as_torchcodec(tmp_path / "a.mp4")


def assert_same_clips(path, **options):
    theirs = load_dataset(str(path), num_steps=3, frameskip=2, **options)
    ours = rf.open(path).clips(3, 2)
    assert len(ours) == len(theirs)
    for i in range(0, len(ours), 5):
        assert ours[i].keys() == theirs[i].keys()
        for key, values in ours[i].items():
            assert torch.equal(torch.from_numpy(values), theirs[i][key]), key


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "pusht.h5"
    subprocess.run(["reelfeed", "synth", path, "--episodes=3", "--length=30"], check=True)
    return path


def reader_options(format):
    return {"video_keys": ["pixels"]} if format == "video" else {}


@pytest.mark.parametrize("format", ["hdf5", "lance", "video", "folder"])
def test_what_the_peer_writes(tmp_path, source, format):
    path = tmp_path / f"set.{format}"
    convert(str(source), str(path), dest_format=format, progress=False)
    assert_same_clips(path, **reader_options(format))


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
@pytest.mark.parametrize("format", ["hdf5", "lance", "lance_video", "video", "folder"])
def test_the_peer_reads_and_appends_to_what_reelfeed_writes(tmp_path, source, format):
    if format not in list_formats():
        pytest.skip(f"this version of the peer has no {format}")
    path = tmp_path / f"set.{format}"
    rf.convert(source, path, format)
    assert_same_clips(path, **reader_options(format))
    convert(str(source), str(path), dest_format=format, progress=False, mode="append")
    rf.convert(source, path, mode="append")
    assert len(rf.open(path).lengths) == 9
    assert_same_clips(path, **reader_options(format))


@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
@pytest.mark.parametrize("format", ["hdf5", "lance", "video", "folder"])
def test_episode_data_does_not_disturb_the_peer(tmp_path, source, format):
    path = tmp_path / f"set.{format}"
    with rf.Writer(path, format) as writer:
        writer.write_episode(rf.open(source).episode(0), {"task": "push", "seed": 3})
    assert_same_clips(path, **reader_options(format))


def test_it_reads_a_lance_table_of_other_types(tmp_path):
    columns = {"action": np.ones((4, 2)), "done": np.arange(4) == 3, "id": 2**40 + np.arange(4)}
    with rf.Writer(tmp_path / "a.lance") as writer:
        for _ in range(3):
            writer.write_episode(columns | {"task": ["push"] * 4})
    sample = load_dataset(str(tmp_path / "a.lance"), num_steps=4)[2]
    assert sample["task"] == "push"
    for name, rows in columns.items():
        np.testing.assert_array_equal(sample[name], rows.reshape(4, -1), strict=True)
