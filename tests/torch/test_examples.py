import re
import runpy
import subprocess
import sys

import pytest
import torch

from tests.support.manual import ROOT


@pytest.fixture(autouse=True)
def _with_a_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["reelfeed", "synth", "pusht.h5", "--episodes=4", "--size=32"], check=True)


def test_the_world_model_learns_and_resumes_to_the_same_weights(monkeypatch, capsys):
    def train(checkpoint, steps):
        monkeypatch.setattr(sys, "argv", ["", "pusht.h5", checkpoint, f"--steps={steps}"])
        runpy.run_path(ROOT / "examples/world_model.py", run_name="__main__")
        return torch.load(checkpoint)["model"]

    whole = train("whole.pt", 80)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", capsys.readouterr().out)]
    assert losses[-1] < losses[0] / 5
    train("parts.pt", 37)
    torch.testing.assert_close(train("parts.pt", 80), whole, rtol=0, atol=0)


def test_an_agent_learns_while_another_process_collects():
    output = subprocess.check_output([sys.executable, ROOT / "examples/online_rl.py"], text=True)
    assert "policy: >>>>>>>" in output
