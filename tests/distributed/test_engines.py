"""The examples under the real torchrun and Ray, on loopback: `make test-distributed`."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

import reelfeed as rf

HERE = Path(__file__).parent


@pytest.fixture
def data(tmp_path):
    subprocess.run(["reelfeed", "synth", tmp_path / "set.h5", "--size=16"], check=True)
    return tmp_path / "set.h5"


def torchrun(data, ranks, log, *arguments, **variables):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", HERE / "logged_rank.py"]
    variables |= {"LOG": str(data.with_name(log)), "GLOO_SOCKET_IFNAME": "lo"}
    command += [data, data.with_name("run"), *arguments]
    return subprocess.Popen(command, env=os.environ | variables)


def steps_of(data, log, rank):
    path = data.with_name(f"{log}.{rank}")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_killed_on_four_ranks_and_resumed_on_three(data):
    job = torchrun(data, 4, "first", "--epochs=1")
    while len(steps_of(data, "first", 0)) < 13:
        assert job.poll() is None
        time.sleep(0.01)
    for process in [*psutil.Process(job.pid).children(recursive=True), job]:
        process.kill()
    job.wait()
    kept = torch.load(data.with_name("run") / "checkpoint.pt")["loader"]["position"] // (4 * 16)
    assert 0 < kept < len(steps_of(data, "first", 0)) < 30

    assert torchrun(data, 3, "second", "--epochs=1", "--batch-size=10").wait() == 0
    steps = [step for rank in range(4) for step in steps_of(data, "first", rank)[:kept]]
    steps += [step for rank in range(3) for step in steps_of(data, "second", rank)]
    trained_on = sorted(clip for step in steps for clip in step)
    assert trained_on == list(range(len(rf.open(data).clips(4, 5))))


def test_a_rank_at_half_speed_gets_half_a_share(data):
    assert torchrun(data, 4, "log", "--epochs=2", SLOW_RANK="2").wait() == 0
    ranks = [steps_of(data, "log", rank) for rank in range(4)]
    (count,) = {len(steps) for steps in ranks}
    second = [[clip for step in steps[count // 2 :] for clip in step] for steps in ranks]
    assert sorted(c for own in second for c in own) == list(range(len(rf.open(data).clips(4, 5))))
    share = len(second[2]) / (sum(len(second[rank]) for rank in (0, 1, 3)) / 3)
    print(f"the slow rank has {share:.2f} of a share")
    assert 0.4 < share < 0.6


def test_the_ray_example(data):
    """In namespaces of its own: Ray looks about for its cloud, and can leave processes behind."""
    alone = ["unshare", "-rn", "--pid", "--kill-child", "--mount-proc"]
    alone += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if subprocess.run([*alone, "true"]).returncode:
        pytest.skip("this needs network namespaces and the ip command")
    command = [*alone, sys.executable, HERE.parents[1] / "examples/train_ray.py", data, "run"]
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    variables |= {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(command, cwd=data.parent, env=os.environ | variables, check=True, timeout=400)
    states = [torch.load(path) for path in sorted(data.parent.glob("run/**/state.pt"))]
    assert max(state["step"] for state in states) == 60
    assert max(state["loader"]["position"] for state in states) == 60 * 2 * 16
