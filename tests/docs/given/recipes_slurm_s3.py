"""A bucket of MinIO's on loopback, and stand-ins for `sbatch` and `srun` on this machine."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import torch

import reelfeed as rf
from tests.support import remote

# Both know only the page's options, so that a mistyped one fails as it would under Slurm.
SBATCH = """
import argparse, os, re, socket, subprocess, sys

parser = argparse.ArgumentParser(allow_abbrev=False)
for name in "job-name nodes ntasks-per-node cpus-per-task mem time signal output open-mode".split():
    parser.add_argument(f"--{name}")
for name in ("wait", "requeue"):
    parser.add_argument(f"--{name}", action="store_true")
parser.add_argument("script", nargs=argparse.REMAINDER)
with open(parser.parse_args().script[0]) as script:
    directives = re.findall(r"^#SBATCH (\\S+)", script.read(), re.M)
job = parser.parse_args(directives + sys.argv[1:])
assert job.wait and job.nodes == "1"

for job_id in range(os.getpid(), os.getpid() + 10000):  # the page makes a port of it
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", 20000 + job_id % 10000))
            break
        except OSError:
            continue
os.environ.update(
    SLURM_JOB_ID=str(job_id),
    SLURM_JOB_NUM_NODES=job.nodes,
    SLURM_NTASKS=job.ntasks_per_node,
    SLURM_NTASKS_PER_NODE=job.ntasks_per_node,
    SLURM_CPUS_PER_TASK=job.cpus_per_task,
    SLURMD_NODENAME="127.0.0.1",
)
print("Submitted batch job", job_id)
with open(job.output, "a" if job.open_mode == "append" else "w") as log:
    status = subprocess.call(["bash", *job.script], stdout=log, stderr=log)
if status:
    with open(job.output) as log:
        sys.exit(log.read() or status)
"""

SRUN = """
import argparse, os, subprocess, sys

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--cpus-per-task", type=int)
parser.add_argument("--kill-on-bad-exit", type=int)
parser.add_argument("command", nargs=argparse.REMAINDER)
command, count = parser.parse_args().command, os.environ["SLURM_NTASKS"]

tasks = {}
for rank in map(str, range(int(count))):
    place = {"SLURM_PROCID": rank, "SLURM_LOCALID": rank, "SLURM_STEP_NUM_TASKS": count}
    task = subprocess.Popen(command, env=os.environ | place)
    tasks[task.pid] = task
while tasks:
    pid, status = os.wait()
    del tasks[pid]
    if status:
        for task in tasks.values():
            task.kill()
        sys.exit(1)
"""


def prepare(request):
    monkeypatch = request.getfixturevalue("monkeypatch")
    server = request.getfixturevalue("bare_minio")
    assert server.url.startswith("http://127.0.0.1:")

    home = request.getfixturevalue("tmp_path_factory").mktemp("cluster")
    for name, code in {"sbatch": SBATCH, "srun": SRUN}.items():
        (home / name).write_text(f"#!{sys.executable}{code}")
        (home / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    assert shutil.which("sbatch") == str(home / "sbatch")

    settings = {f"AWS_{name.upper()}": value for name, value in remote.KEYS.items()} | {
        "AWS_ENDPOINT_URL": server.url,
        "BUCKET": "data",
        "HOME": str(home),
        "TMPDIR": str(home),
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


def check(names):
    """The two jobs have trained the model that one process does, with no stop and no S3."""
    assert len(list(Path().glob("seen-*.txt"))) == 3
    assert list(Path(os.environ["TMPDIR"]).glob("reelfeed-*/reelfeed-v1.pages"))

    torch.manual_seed(0)
    model = torch.nn.Linear(3, 16)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    clips = rf.open("pusht").clips(offsets={"action": range(8)}, keys_to_load=["pixels", "action"])
    with rf.Loader(clips, 24, seed=0) as loader:
        for batch in loader:
            colour = torch.tensor(batch["pixels"].mean(axis=(2, 3)) / 255).float()
            errors = model(colour) - torch.tensor(batch["action"]).flatten(1) / 512
            optimizer.zero_grad()
            (errors.square().mean(dim=1).sum() / 24).backward()
            optimizer.step()
    saved = torch.load("checkpoint.pt")["model"]
    for name, weights in model.state_dict().items():
        np.testing.assert_allclose(saved[f"module.{name}"], weights, atol=1e-5)
