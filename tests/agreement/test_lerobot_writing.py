"""What reelfeed writes, in LeRobot's own hands: `make agree-lerobot`."""

import json
import shutil

import numpy as np
import pytest
import torch
from lerobot.configs import FeatureType
from lerobot.datasets.dataset_tools import delete_episodes, merge_datasets
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors
from lerobot.scripts.convert_dataset_v21_to_v30 import convert_dataset

import reelfeed as rf
from bench.cases import CAMERAS, FPS, WINDOWS
from bench.corpora import footage
from bench.lerobot_sets import open_peer, record
from tests.agreement.test_lerobot import assert_same_samples

pytestmark = pytest.mark.filterwarnings("ignore:.*loses detail")
LENGTHS = [21, 40, 9, 33]


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return record(tmp_path_factory.mktemp("theirs") / "set", LENGTHS, CAMERAS)


def record_ours(path, format="lerobot", more=None, **options):
    frames, rng = np.stack(footage(width=128, height=96)), np.random.default_rng(0)
    with rf.Writer(path, format, fps=FPS, **options) as writer:
        for e, rows in enumerate(LENGTHS):
            columns = {key: frames[e * 50 + i :][:rows] for i, key in enumerate(CAMERAS)}
            columns |= {key: rng.random((rows, 6), "f4") for key in ("action", "observation.state")}
            columns |= more(rows) if more else {}
            writer.write_episode(columns, {"task": f"task {e % 3}", "seed": e})
    return path


def assert_same_episodes(got, want, keys=(*CAMERAS, "action", "task")):
    assert list(got.lengths) == list(want.lengths)
    for e in range(len(got.lengths)):
        np.testing.assert_equal(got.episode(e, keys), want.episode(e, keys))


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
def test_it_gives_the_same_samples(tmp_path, codec):
    assert_same_samples(record_ours(tmp_path / "set", codec=codec), WINDOWS)


def test_and_reads_images_and_other_types(tmp_path):
    def more(rows):
        grid = np.arange(rows * 6, dtype="f4").reshape(rows, 2, 3)
        return {"done": np.arange(rows) == rows - 1, "grid": grid, "note": ["é"] * rows}

    path = record_ours(tmp_path / "set", more=more, codec="png")
    ours, peer = rf.open(path).clips(offsets={}), LeRobotDataset("local/set", path)
    for index in (0, 20, len(peer) - 1):
        for key, got in ours[index].items():
            want = peer[index][key]
            want = (want * 255).round() if key in CAMERAS else want
            np.testing.assert_array_equal(got, want)


def test_it_trains(tmp_path):
    config = ACTConfig(
        chunk_size=4,
        n_action_steps=4,
        dim_model=32,
        dim_feedforward=32,
        n_encoder_layers=1,
        use_vae=False,
        dropout=0,
        pretrained_backbone_weights=None,
        device="cpu",
    )
    actions = {"action": [t / FPS for t in range(4)]}
    dataset = LeRobotDataset("local/set", record_ours(tmp_path / "set"), delta_timestamps=actions)
    torch.manual_seed(0)
    policy = make_policy(config, ds_meta=dataset.meta)
    assert [f.type for f in config.input_features.values()].count(FeatureType.VISUAL) == 2
    prepare, _ = make_pre_post_processors(config, dataset_stats=dataset.meta.stats)
    batch = prepare(next(iter(torch.utils.data.DataLoader(dataset, 4, shuffle=True))))
    optimizer, losses = torch.optim.Adam(policy.parameters(), 3e-4), []
    for _ in range(120):
        loss, _ = policy.forward(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.9 * losses[0]


def add_episode_with_lerobot(path):
    dataset = LeRobotDataset.resume("local/set", root=path)
    shape = dataset.meta.features[CAMERAS[0]]["shape"]
    for t in range(12):
        row = {key: np.full(6, t, "f4") for key in ("action", "observation.state")}
        dataset.add_frame(
            row | dict.fromkeys(CAMERAS, np.full(shape, 9 * t, "u1")) | {"task": "new"}
        )
    dataset.save_episode()
    dataset.finalize()


@pytest.mark.parametrize("first", ["reelfeed", "lerobot"])
def test_each_appends_to_the_others(tmp_path, theirs, first):
    path = tmp_path / "set"
    if first == "reelfeed":
        rf.convert(theirs, path, "lerobot")
    else:
        shutil.copytree(theirs, path)
    add_episode_with_lerobot(path)
    rf.convert(theirs, path, mode="append", episodes=[2, 0])
    add_episode_with_lerobot(path)
    assert list(rf.open(path).lengths) == [*LENGTHS, 12, 9, 21, 12]
    assert_same_episodes(rf.open(path, episodes=[5]), rf.open(theirs, episodes=[2]))
    assert_same_samples(path)
    actions = np.concatenate([rf.open(path).episode(e)["action"] for e in range(8)])
    np.testing.assert_allclose(open_peer(path).meta.stats["action"]["std"], actions.std(0), 1e-5)


def test_its_tools_merge_and_delete(tmp_path, theirs):
    ours = record_ours(tmp_path / "ours")
    delete_episodes(open_peer(ours), [1], tmp_path / "fewer", "local/fewer")
    merge_datasets([open_peer(ours), open_peer(ours)], "local/twice", tmp_path / "twice")
    rf.convert(theirs, tmp_path / "copy", "lerobot", episodes=[3, 1])
    merge_datasets(
        [open_peer(theirs), open_peer(tmp_path / "copy")], "local/both", tmp_path / "both"
    )
    fewer, twice, both = (rf.open(tmp_path / name) for name in ("fewer", "twice", "both"))
    assert_same_episodes(fewer, rf.open(ours).select([0, 2, 3]), ["action", "task"])
    assert_same_episodes(twice, rf.open(ours).select([0, 1, 2, 3] * 2))
    assert_same_episodes(both, rf.open(theirs).select([0, 1, 2, 3, 3, 1]))


def test_dropping_episodes_gives_the_lists_and_statistics_that_it_does(tmp_path, theirs):
    want = delete_episodes(open_peer(theirs), [2], tmp_path / "want", "local/want")
    rf.convert(theirs, tmp_path / "got", "lerobot", episodes=[0, 1, 3])
    got = open_peer(tmp_path / "got")
    assert_same_episodes(rf.open(tmp_path / "got"), rf.open(theirs).select([0, 1, 3]))
    assert sorted(got.meta.tasks.index) == sorted(want.meta.tasks.index)
    assert got.hf_dataset[:]["index"] == want.hf_dataset[:]["index"]
    for key in (*CAMERAS, "action", "timestamp"):
        for name, values in want.meta.stats[key].items():
            # Its quantiles of numbers come from a histogram, and reelfeed's lie between two values.
            slack = 0.2 if name.startswith("q") and key not in CAMERAS else 1e-6
            np.testing.assert_allclose(got.meta.stats[key][name], values, atol=slack)


def test_frames_that_are_encoded_get_the_statistics_that_it_gives_them(tmp_path, theirs):
    rf.convert(theirs, tmp_path / "set", "lerobot", gop=2)
    got, want = (open_peer(path).meta.stats[CAMERAS[0]] for path in (tmp_path / "set", theirs))
    for name in ("mean", "std", "q10", "q50", "q90"):
        np.testing.assert_allclose(got[name], want[name], atol=0.02)


def test_its_converter_takes_version_2_1(tmp_path):
    path = record_ours(tmp_path / "set", "lerobot-v2")
    rf.convert(path, tmp_path / "want", "lerobot")
    convert_dataset("local/set", root=path, push_to_hub=False)
    assert json.loads((path / "meta/info.json").read_text())["codebase_version"] == "v3.0"
    assert_same_episodes(rf.open(path), rf.open(tmp_path / "want"))
    assert_same_samples(path)
