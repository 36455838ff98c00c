"""reelfeed against LeRobotDataset, on what LeRobot has recorded: `make agree-lerobot`."""

import shutil

import datasets
import numpy as np
import pytest
import torch
from lerobot.common.train_utils import build_card_context
from lerobot.datasets.feature_utils import get_hf_features_from_features
from lerobot.datasets.language import language_feature_info
from lerobot.utils.collate import lerobot_collate_fn
from lerobot_lancedb.convert import convert

import reelfeed as rf
from bench.cases import CAMERAS, WINDOWS
from bench.lerobot_sets import open_peer, record
from reelfeed.compat import LeRobotDataset
from reelfeed.torch import Loader
from tests.support.lerobot import change_info

LENGTHS = [21, 40, 9, 33, 18, 25]


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    root = tmp_path_factory.mktemp("lerobot") / "set"
    record(root, LENGTHS, CAMERAS, streaming_encoding=True, video_files_size_in_mb=0.45)
    assert 1 < len(list(root.glob(f"videos/{CAMERAS[0]}/*/*"))) < len(LENGTHS)
    return root


def assert_drops_in(root, peer, depth_key=None, **options):
    ours = LeRobotDataset("local/set", root, return_uint8=True, **options)
    for name in ("num_frames", "num_episodes", "episodes", "absolute_to_relative_idx", "features"):
        assert getattr(ours, name) == getattr(peer, name)
    for name in (
        "fps",
        "camera_keys",
        "depth_keys",
        "video_keys",
        "shapes",
        "names",
        "total_frames",
    ):
        assert getattr(ours.meta, name) == getattr(peer.meta, name)
    for name in ("dataset_from_index", "dataset_to_index", "tasks"):
        assert ours.meta.episodes[name] == list(peer.meta.episodes[name])
    assert list(ours.meta.episodes) == list(peer.meta.episodes)
    assert build_card_context(None, ours.meta, {}, {}) == build_card_context(
        None, peer.meta, {}, {}
    )
    for key in peer.meta.video_keys:
        assert ours.meta.get_video_file_path(1, key) == peer.meta.get_video_file_path(1, key)
    torch.testing.assert_close(ours.meta.stats, peer.meta.stats, check_dtype=False)
    loaders = (
        kind(own, 7, shuffle=False)
        for kind, own in [(Loader, ours), (torch.utils.data.DataLoader, peer)]
    )
    for got, want in zip(*loaders, strict=True):
        assert got.pop("task") == want.pop("task")
        torch.testing.assert_close(got.pop(depth_key, 0), want.pop(depth_key, 0), rtol=0, atol=1)
        torch.testing.assert_close(got, want, rtol=0, atol=0)


def assert_same_samples(root, seconds=None, episodes=None, close=None):
    peer = open_peer(root, delta_timestamps=seconds, episodes=episodes)
    assert_drops_in(
        root, peer, "observation.images.depth", delta_timestamps=seconds, episodes=episodes
    )
    dataset = rf.open(root, episodes=episodes)
    clips = dataset.clips(delta_timestamps=seconds or {})
    assert len(clips) == len(peer)
    for index in range(len(peer)):
        ours, theirs = clips[index], peer[index]
        assert (set(ours), ours.pop("task")) == (set(theirs), theirs["task"])
        for key, got in ours.items():
            if key in (close or {}):
                scale, tolerance = close[key]
                np.testing.assert_allclose(got * scale, theirs[key], atol=tolerance, err_msg=key)
            else:
                np.testing.assert_array_equal(got, theirs[key].numpy(), strict=True, err_msg=key)
    for key, stats in peer.meta.stats.items():
        for name, values in stats.items():
            np.testing.assert_array_equal(dataset.stats[key][name], values)


@pytest.mark.parametrize(
    ("seconds", "episodes"),
    [(WINDOWS, None), (None, [4, 1]), ({CAMERAS[0]: [0], "action": [0], CAMERAS[1]: [0.5]}, [2])],
)
def test_two_cameras(cameras, seconds, episodes):
    assert_same_samples(cameras, seconds, episodes)


def test_depth_images_and_arrays(tmp_path):
    names = ["height", "width", "channels"]
    depth = {"dtype": "video", "shape": (64, 96, 1), "names": names, "info": {"is_depth_map": True}}
    extra = {
        "observation.images.depth": (depth, lambda rng: rng.integers(200, 9000, (64, 96, 1), "u2")),
        "observation.image": (
            {"dtype": "image", "shape": (32, 48, 3), "names": names},
            lambda rng: rng.integers(0, 256, (32, 48, 3), "u1"),
        ),
        "grid": (
            {"dtype": "float32", "shape": (2, 3), "names": None},
            lambda rng: rng.random((2, 3), "f4"),
        ),
        "done": ({"dtype": "bool", "shape": (1,), "names": None}, lambda rng: rng.random(1) > 0.5),
    }
    # Its images are floats even with return_uint8, and its exp() may round a millimetre otherwise.
    close = {"observation.image": (1 / 255, 1e-6), "observation.images.depth": (1, 1)}
    assert_same_samples(record(tmp_path / "set", [5, 8], extra=extra), close=close)


def test_its_lance_storage(cameras, tmp_path):
    convert(tmp_path / "lance", root=cameras)
    assert_same_samples(tmp_path / "lance", WINDOWS, [4, 1])


@pytest.mark.parametrize("unit", ["mm", "m"])
def test_depth_that_is_stored_as_images(tmp_path, unit):
    names = ["height", "width", "channels"]
    depth = {"dtype": "image", "shape": (8, 12, 1), "names": names, "info": {"is_depth_map": True}}
    extra = {"observation.depth": (depth, lambda rng: rng.integers(200, 9000, (8, 12, 1), "u2"))}
    root = record(tmp_path / "set", [5, 8], extra=extra)
    assert_drops_in(root, open_peer(root, depth_output_unit=unit), depth_output_unit=unit)


def test_language_columns_are_objects(cameras, tmp_path):
    root = shutil.copytree(cameras, tmp_path / "set")
    features = open_peer(root).features | language_feature_info()
    change_info(root, features=features)
    message = {"role": "user", "content": "lift é", "style": "subtask", "camera": None}
    call = {"function": {"name": "say", "arguments": {"text": "now", "times": 2}}}
    for path in root.glob("data/*/*"):
        rows = datasets.Dataset.from_parquet(str(path)).to_dict()
        rows["language_persistent"] = [[message | {"timestamp": 0.1, "tool_calls": None}]] * len(
            rows["index"]
        )
        rows["language_events"] = [
            [message | {"tool_calls": [call]}] * (i % 3) for i in rows["index"]
        ]
        datasets.Dataset.from_dict(rows, get_hf_features_from_features(features)).to_parquet(path)
    options = {"image_transforms": torch.neg, "episodes": [2]}
    ours = Loader(LeRobotDataset("local/set", root, return_uint8=True, **options), 5, shuffle=False)
    theirs = torch.utils.data.DataLoader(
        open_peer(root, **options), 5, collate_fn=lerobot_collate_fn
    )
    for got, want in zip(ours, theirs, strict=True):
        for key in ("task", *language_feature_info()):
            assert list(got.pop(key)) == list(want.pop(key))
        torch.testing.assert_close(got, want)
