"""`python -m reelfeed.lerobot_train` against `lerobot-train`: `make agree-lerobot`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.lerobot_sets import record
from tests.support.manual import code_in

OURS = "reelfeed.lerobot_train"
TOP, WRIST, SIDE = (f"observation.images.{name}" for name in ("top", "wrist", "side"))
POLICIES = {
    "act": "chunk_size=4 n_action_steps=4 dim_model=32 dim_feedforward=32 n_encoder_layers=1 "
    "n_vae_encoder_layers=1 pretrained_backbone_weights=null",
    "diffusion": "horizon=8 n_action_steps=4 drop_n_last_frames=3 down_dims=[16,32] "
    "diffusion_step_embed_dim=16 pretrained_backbone_weights=null",
}


def camera(height, width):
    names = ["height", "width", "channels"]
    feature = {"dtype": "video", "shape": (height, width, 3), "names": names}
    blocks = (height // 8, width // 8, 3)
    return feature, lambda rng: rng.integers(0, 256, blocks, "u1").repeat(8, 0).repeat(8, 1)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    record(root / "a", [9, 12, 8, 11, 7, 10], extra={TOP: camera(64, 64), WRIST: camera(64, 64)})
    force = {"dtype": "float32", "shape": (2,), "names": None}, lambda rng: rng.random(2, "f4")
    record(root / "b", [10, 8, 9, 7, 9, 8], extra={SIDE: camera(64, 96), "force": force})
    return root


def train(module, folder, flags, processes=1):
    """What each rank has logged."""
    log = folder.with_name(f"{folder.name}-{len(list(folder.parent.iterdir()))}")
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={processes}",
    ]
    script = Path(__file__).with_name("log_losses.py")
    result = subprocess.run(
        [sys.executable, *(launcher if processes > 1 else []), script, module, *flags],
        env=os.environ | {"LOSSES": str(log), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    assert ("reelfeed loads the data" in result.stderr) == (module == OURS)
    lines = [Path(f"{log}.{rank}").read_text().splitlines() for rank in range(processes)]
    return [[json.loads(line) for line in own] for own in lines]


def begin(module, folder, sets, policy, more, processes=1):
    flags = [f"--policy.{flag}" for flag in POLICIES[policy].split()]
    flags += [f"--policy.type={policy}", "--policy.device=cpu", "--policy.push_to_hub=false"]
    flags += ["--dataset.repo_id=local/a", f"--dataset.root={sets / 'a'}", f"--output_dir={folder}"]
    flags += ["--dataloader_multiprocessing_context=fork", *more]
    return train(module, folder, flags, processes)


def resume(module, folder, step, processes=1):
    config = folder / f"checkpoints/{step:06}/pretrained_model/train_config.json"
    return train(module, folder, ["--resume=true", f"--config_path={config}"], processes)


def losses(log):
    return [line["loss"] for line in log if "loss" in line]


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.parametrize("policy", POLICIES)
def test_the_losses_are_the_stock_trainer_s(sets, tmp_path, policy, processes):
    # An epoch has 29 rows of ACT's or 20 of Diffusion's, so its last batch is short.
    epoch = -(-{"act": 29, "diffusion": 20}[policy] // (6 * processes))
    stop, steps = epoch + 1, 2 * epoch + 1
    flags = [f"--steps={steps}", f"--save_freq={stop}", "--batch_size=6", "--num_workers=2"]
    flags += ["--dataset.eval_split=0.5", "--eval_steps=3", "--max_eval_samples=9"]
    flags += ["--dataset.image_transforms.enable=true"]
    stock, ours = (begin(m, tmp_path / m, sets, policy, flags, processes) for m in ("stock", OURS))
    assert ours == stock
    assert len(set(losses(ours[0]))) == steps
    stock, ours = (resume(m, tmp_path / m, stop, processes) for m in ("stock", OURS))
    assert ours == stock
    assert len(losses(ours[0])) == steps - stop


@pytest.mark.parametrize(
    "workers", [["--num_workers=0"], ["--num_workers=3", "--persistent_workers=false"]]
)
def test_image_transforms_draw_as_the_stock_workers_do(sets, tmp_path, workers):
    flags = ["--steps=5", "--batch_size=8", "--save_checkpoint=false", "--dataset.episodes=[4,1]"]
    flags += ["--dataset.image_transforms.enable=true", *workers]
    stock, ours = (
        begin(module, tmp_path / module, sets, "act", flags) for module in ("stock", OURS)
    )
    assert ours == stock


@pytest.mark.parametrize(("policy", "processes"), [("act", 1), ("diffusion", 2)])
def test_datasets_with_different_cameras_train_and_resume(sets, tmp_path, policy, processes):
    flags = [
        f"--steps={24 // processes}",
        "--save_freq=9",
        "--batch_size=6",
        "--reelfeed.weights=[1, 3]",
    ]
    flags += [f"--reelfeed.datasets=[{{repo_id: local/b, root: {sets / 'b'}}}]"]
    flags += [
        "--reelfeed.resize=[48, 48]",
        "--reelfeed.transforms=[light]",
        "--reelfeed.shuffle",
        "block",
    ]
    flags += [
        f"--reelfeed.frame_cache={tmp_path / 'frames'}",
        "--dataset.image_transforms.enable=true",
    ]
    flags += ["--dataset.eval_split=0.5", f"--eval_steps={24 // processes}"]
    whole = begin(OURS, tmp_path / "run", sets, policy, flags, processes)
    assert np.isfinite(losses(whole[0])).all()
    batches = [line["cameras"] for log in whole for line in log[: 48 // processes : 2]]
    has = {key: np.concatenate([own[key] for own in batches]) > 0 for key in (TOP, SIDE)}
    assert (has[TOP] != has[SIDE]).all()
    assert has[SIDE].mean() == pytest.approx(0.75, abs=0.06)
    assert any((tmp_path / "frames").rglob("*"))
    for rest, log in zip(resume(OURS, tmp_path / "run", 9, processes), whole, strict=True):
        assert [own for own in rest if "index" in own] == [
            own for own in log[18:] if "index" in own
        ]


def test_native_transforms_resume_in_the_stock_order(sets, tmp_path):
    flags = ["--steps=7", "--save_freq=4", "--batch_size=20", "--reelfeed.transforms=heavy"]
    (whole,) = begin(OURS, tmp_path / "run", sets, "act", flags)
    assert resume(OURS, tmp_path / "run", 4) == [whole[8:]]


def test_a_renamed_camera_joins_the_first_dataset_s(sets, tmp_path):
    other = {"repo_id": "local/b", "root": str(sets / "b"), "rename": {SIDE: TOP}}
    flags = ["--steps=2", "--save_checkpoint=false", "--reelfeed.resize=[32, 32]"]
    (log,) = begin(OURS, tmp_path / "run", sets, "act", [*flags, f"--reelfeed.datasets={[other]}"])
    assert set(log[0]["cameras"]) == {TOP, WRIST}
    assert min(log[0]["cameras"][TOP]) > 0 == min(log[0]["cameras"][WRIST])


def test_the_manual_s_commands(sets, tmp_path):
    """As they are written, but for flags at their end that make the run short."""
    flags = [f"--policy.{flag}" for flag in (*POLICIES["act"].split(), "device=cpu")]
    python = f'python() {{ {shlex.quote(sys.executable)} "$@" --steps=1 {shlex.join(flags)}; }}'
    (tmp_path / "me").symlink_to(sets)
    commands = [code for code in code_in("docs/trainers/lerobot.md", "sh") if OURS in code]
    expected = [{TOP: [3, 64, 64]}, {TOP: [3, 224, 224], SIDE: [3, 224, 224]}]
    for number, (command, shapes) in enumerate(zip(commands, expected, strict=True)):
        (folder := tmp_path / str(number)).mkdir()
        subprocess.run(
            ["bash", "-ec", f"{python}\n{command}"],
            cwd=folder,
            env=os.environ | {"HF_LEROBOT_HOME": str(tmp_path)},
            check=True,
        )
        (config,) = folder.glob("outputs/**/000001/pretrained_model/config.json")
        features = json.loads(config.read_text())["input_features"]
        assert {key: features[key]["shape"] for key in shapes} == shapes
