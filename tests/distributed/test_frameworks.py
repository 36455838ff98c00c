"""The torch loader under the real Lightning, Accelerate and process groups; JAX through DLPack."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import reelfeed as rf

RANK = Path(__file__).with_name("framework_rank.py")
DATASET = rf.from_arrays({"row": np.arange(48)})


def launch(*arguments, ranks=None):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", f"--master-port={port}"]
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, *(torchrun if ranks else []), RANK, *arguments]
    subprocess.run(command, env=os.environ | variables, check=True)


def assert_two_epochs(folder, ranks):
    for rank in range(ranks):
        loader = rf.Loader(DATASET, 4, rank=rank % 2, world_size=2)
        logged = list(map(json.loads, (folder / f"rows.{rank}").read_text().splitlines()))
        assert logged == [batch["row"].tolist() for batch in [*loader, *loader]]


@pytest.mark.parametrize(("stop", "is_dressed"), [(4, False), (6, False), (8, True)])
def test_lightning_resumes_where_it_stopped(tmp_path, stop, is_dressed):
    for steps in (stop, 12):
        launch("lightning", tmp_path, str(steps), str(is_dressed))
    assert_two_epochs(tmp_path, 2)


@pytest.mark.parametrize(("framework", "ranks"), [("accelerate", 2), ("groups", 4)])
def test_nothing_is_sharded_twice(tmp_path, framework, ranks):
    launch(framework, tmp_path, ranks=ranks)
    assert_two_epochs(tmp_path, ranks)


def test_jax_takes_batches_without_a_copy():
    import jax

    batch = next(iter(rf.Loader(DATASET, 48, shuffle=False, transforms={"row": rf.Cast("f4")})))
    array = jax.dlpack.from_dlpack(batch["row"], copy=False)
    assert array.unsafe_buffer_pointer() == batch["row"].ctypes.data
    assert array.tolist() == list(range(48))
