"""Against openpi's own loader, transforms and statistics: `make agree-openpi`."""

import dataclasses
import json
import runpy
import shlex
import shutil
import sys
import zlib
from pathlib import Path

import jax
import lerobot.datasets.lerobot_dataset
import numpy as np
import pyarrow.parquet as pq
import pytest

import reelfeed as rf
import reelfeed.openpi
from tests.support.droid import write_droid
from tests.support.manual import code_in

# The commit of LeRobot that openpi pins has them under lerobot.common.
lerobot.common = sys.modules["lerobot.common"] = lerobot
sys.modules["lerobot.common.datasets"] = lerobot.datasets
sys.modules["lerobot.common.datasets.lerobot_dataset"] = lerobot.datasets.lerobot_dataset

from openpi import transforms  # noqa: E402
from openpi.models import pi0_config, tokenizer  # noqa: E402
from openpi.policies import libero_policy  # noqa: E402
from openpi.shared import normalize  # noqa: E402
from openpi.training import config as configs  # noqa: E402
from openpi.training import data_loader, droid_rlds_dataset  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore::reelfeed.DatasetWarning", "ignore::reelfeed.LossWarning"
)
SCRIPTS = Path(transforms.__file__).parents[2] / "scripts"
SETS = {
    "gr1_pick_place_v20": ("observation.images.ego_view", "observation.state", "action"),
    "pusht_image_v30": ("observation.image", "observation.state", "action"),
    "droid_v30": (
        "observation.image.exterior_image_2_left",
        "observation.state.cartesian_position",
        "action.joint_position",
    ),
}


class Tokenizer:
    """The real one is downloaded from a bucket. This too depends on the prompt and the state."""

    def __init__(self, length):
        self.length = length

    def tokenize(self, prompt, state=None):
        seed = zlib.crc32(
            prompt.encode() + (b"" if state is None else np.sign(np.asarray(state)).tobytes())
        )
        return np.random.default_rng(seed).integers(0, 999, self.length), np.ones(self.length, bool)


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(tokenizer, "PaligemmaTokenizer", Tokenizer)


def train_config(tmp_path, data, pi05=False):
    model = pi0_config.Pi0Config(action_dim=48, action_horizon=10, pi05=pi05)
    folders = {
        "assets_base_dir": str(tmp_path / "assets"),
        "checkpoint_base_dir": str(tmp_path / "runs"),
    }
    return configs.TrainConfig(
        "test", exp_name="a", model=model, data=data, batch_size=8, num_workers=0, **folders
    )


def as_vectors(data):
    """One set's actions are single numbers."""
    return data | {"actions": data["actions"].reshape(10, -1)}


def lerobot_config(tmp_path, name, pi05=False):
    """LIBERO's transforms, with actions relative to the state."""
    camera, state, action = SETS[name]
    structure = {
        "observation/image": camera,
        "observation/wrist_image": camera,
        "observation/state": state,
    }
    repack = transforms.RepackTransform(structure | {"actions": action, "prompt": "prompt"})
    base = configs.DataConfig(
        repack_transforms=transforms.Group([repack, as_vectors]),
        action_sequence_keys=[action],
        prompt_from_task=True,
    )

    def data_transforms(model):
        return transforms.Group(
            [libero_policy.LiberoInputs(model.model_type), transforms.DeltaActions([True])]
        )

    data = configs.SimpleDataConfig(
        f"local/{name}", base_config=base, data_transforms=data_transforms
    )
    return train_config(tmp_path, data, pi05)


def start_times_at_zero(root, fps):
    """GR00T's start a frame late, so that LeRobot asks for one after the video's end."""
    for path in root.glob("data/*/*"):
        table = pq.read_table(path)
        at, times = table.column_names.index("timestamp"), np.arange(len(table)) / fps
        pq.write_table(table.set_column(at, "timestamp", [times]), path)


@pytest.fixture
def lay_out(tmp_path, public_data, monkeypatch):
    """We read the set as it is. Its LeRobot cannot read version 3, nor a camera with no files."""

    def lay_out(name):
        source, theirs = public_data / "lerobot" / name, tmp_path / "theirs/local" / name
        if name.endswith("v30"):
            dataset = rf.open(source)
            columns = [*SETS[name], "task"]
            rf.convert(rf.open(source, columns=columns), theirs, "lerobot-v2", fps=dataset.fps)
        else:
            shutil.copytree(source, theirs)
            info = json.loads((theirs / "meta/info.json").read_text())
            del info["features"]["observation.images.egoview"]
            (theirs / "meta/info.json").write_text(json.dumps(info))
            start_times_at_zero(theirs, info["fps"])
        (tmp_path / "ours/local").mkdir(parents=True)
        (tmp_path / "ours/local" / name).symlink_to(source)
        monkeypatch.setattr(
            lerobot.datasets.lerobot_dataset, "HF_LEROBOT_HOME", tmp_path / "theirs"
        )
        monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path / "ours"))

    return lay_out


def assert_same(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for got, want in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert type(got) is type(want)
        if isinstance(want, jax.Array):
            assert got.sharding.is_equivalent_to(want.sharding, want.ndim)
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", SETS)
def test_statistics_and_batches(tmp_path, lay_out, monkeypatch, name):
    lay_out(name)
    config = dataclasses.replace(
        lerobot_config(tmp_path, name, pi05=name.startswith("pusht")), batch_size=1
    )
    monkeypatch.setattr(configs, "get_config", lambda name: config)
    runpy.run_path(str(SCRIPTS / "compute_norm_stats.py"))["main"]("test")
    theirs = normalize.load(config.assets_dirs / f"local/{name}")
    ours = normalize.load(reelfeed.openpi.compute_norm_stats(config).parent)
    data = config.data.create(config.assets_dirs, config.model)
    for key, want in theirs.items():
        # It sums in float32, and moves its histograms' counts each time that their range grows.
        np.testing.assert_allclose(ours[key].mean, want.mean, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(ours[key].std, want.std, rtol=1e-3, atol=5e-3)
        span = want.q99 - want.q01 + 1e-3
        assert np.abs([ours[key].q01 - want.q01, ours[key].q99 - want.q99] / span).max() < 0.1
    assert data.norm_stats.keys() == {"state", "actions"}

    config = dataclasses.replace(config, batch_size=16)
    batches = {"pusht_image_v30": 30}.get(name, 28)  # past the end of an episode, or of the epoch
    for framework in ("jax", "pytorch"):
        loaders = (
            module.create_data_loader(config, num_batches=batches, framework=framework)
            for module in (reelfeed.openpi, data_loader)
        )
        for got, want in zip(*loaders, strict=True):
            assert_same(got, want)


def test_a_script_runs_unedited_and_resumes_after_its_checkpoint(tmp_path, lay_out, monkeypatch):
    lay_out("pusht_image_v30")
    config = lerobot_config(tmp_path, "pusht_image_v30")
    monkeypatch.setattr(configs, "get_config", lambda name: config)
    script = tmp_path / "train.py"
    script.write_text(
        "import sys, numpy as np\n"
        "from openpi.training import config, data_loader\n"
        "own = config.get_config('test')\n"
        "loader = data_loader.create_data_loader(own, shuffle=True, num_batches=60)\n"
        "np.save(sys.argv[1], [actions for _, actions in loader])\n"
    )

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["reelfeed.openpi", *map(str, arguments)])
        runpy.run_module("reelfeed.openpi", run_name="__main__")

    run("stats", "--config-name=test", "--max-frames=100")
    run("run", script, tmp_path / "whole.npy")
    config = dataclasses.replace(config, resume=True)
    (config.checkpoint_dir / "54").mkdir(parents=True)  # in the second epoch
    run("run", script, tmp_path / "rest.npy")
    np.testing.assert_array_equal(
        np.load(tmp_path / "rest.npy")[:5], np.load(tmp_path / "whole.npy")[55:]
    )


def test_droid_goes_through_its_own_config(tmp_path):
    episodes = write_droid(tmp_path)
    data = configs.RLDSDroidDataConfig(
        repo_id="droid",
        rlds_data_dir=str(tmp_path),
        action_space=droid_rlds_dataset.DroidActionSpace.JOINT_POSITION,
        datasets=[
            droid_rlds_dataset.RLDSDataset("robot", "1.0.0", 1.0, str(tmp_path / "ranges.json"))
        ],
    )
    config = train_config(tmp_path, data)
    stats = normalize.load(reelfeed.openpi.compute_norm_stats(config).parent)
    kept = {"run 0--success/0": [0, 1, 5, 6, 7, 8], "run 3--success/3": [2, 3, 4, 5]}
    joints = [
        episodes[name]["observation/joint_position"][row]
        for name, rows in kept.items()
        for row in rows
    ]
    np.testing.assert_allclose(stats["state"].mean[:7], np.mean(joints, 0), rtol=1e-6)
    observation, actions = next(iter(reelfeed.openpi.create_data_loader(config, shuffle=True)))
    assert (observation.images["base_0_rgb"].shape, actions.shape) == (
        (8, 224, 224, 3),
        (8, 10, 48),
    )


def test_the_manual_s_commands(tmp_path, monkeypatch):
    """With openpi's own config and flags, and a script that takes a batch and trains no model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path))
    rng, frames = np.random.default_rng(0), np.zeros((40, 32, 32, 3), "u1")
    episode = {"state": rng.random((40, 8), "f4"), "actions": rng.random((40, 7), "f4")}
    with rf.Writer("physical-intelligence/libero", "lerobot", fps=10) as writer:
        writer.write_episode(episode | {"image": frames, "wrist_image": frames}, {"task": "lift"})
    Path("scripts").mkdir()
    Path("scripts/train.py").write_text(
        "import numpy as np\n"
        "from openpi.training import config, data_loader\n"
        "own = config.cli()\n"
        "_, actions = next(iter(data_loader.create_data_loader(own, shuffle=True)))\n"
        "np.save(own.exp_name, actions)\n"
    )
    (commands,) = code_in("docs/trainers/openpi.md", "sh")
    for command in commands.splitlines():
        monkeypatch.setattr(sys, "argv", shlex.split(command.removeprefix("python -m ")))
        runpy.run_module(sys.argv[0], run_name="__main__")
    assert Path("assets/pi0_libero/physical-intelligence/libero/norm_stats.json").exists()
    assert np.load("first.npy").shape == (32, 50, 32)
