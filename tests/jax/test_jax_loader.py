"""The JAX loader against the plain one, on four devices of the CPU."""

import json
import os
import pickle
import socket
import subprocess
import sys

import jax
import ml_dtypes
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import reelfeed as rf
from reelfeed.jax import Loader
from tests.support.checks import assert_same
from tests.support.media import moving

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
ROWS = np.arange(42, dtype="f4")[:, None]


@pytest.fixture
def clips():
    columns = {"x": ROWS, "pixels": moving(42, 12, 16), "task": [f"row {n}" for n in range(42)]}
    dataset = rf.from_arrays(columns, [20, 22], fps=10)
    mixed = rf.mix([dataset.clips(2), dataset.select([1]).resample(5).clips(2)], [1, 2])
    return pickle.loads(pickle.dumps(mixed))


def on_host(batch):
    return {key: own if isinstance(own, list) else np.asarray(own) for key, own in batch.items()}


@pytest.mark.parametrize("hook_threads", [None, 0])
def test_batches_are_the_plain_loader_s_under_the_sharding(clips, hook_threads):
    mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("data", "model"))
    sharding = NamedSharding(mesh, PartitionSpec("data"))
    options = {"seed": 3, "with_ids": True, "transforms": {"pixels": rf.RandomCrop(8)}}
    loader = Loader(clips, 6, sharding=sharding, hook_threads=hook_threads, **options)
    plain = rf.Loader(clips, 6, drop_last=True, **options)
    for _ in range(2):
        for got, want in zip(loader, plain, strict=True):
            assert got["pixels"].sharding == sharding
            assert [own.data.shape for own in got["x"].addressable_shards] == [(3, 2, 1)] * 4
            want["source_id"] = want["source_id"].astype("i4")
            assert_same(on_host(got), want)
            assert loader.state_dict() | {"time": 0} == plain.state_dict() | {"time": 0}
    assert "torch" not in sys.modules


def test_hooks_run_ahead_but_the_state_is_of_what_was_delivered(clips):
    hooks = {
        "on_sample": lambda sample: {"inputs": {"x": sample["x"] + 1}, "task": sample["task"]},
        "on_batch": lambda batch: (batch["inputs"]["x"] * 2, batch["task"]),
    }
    first, second = (Loader(clips, 4, endless=True, **hooks) for _ in "ab")
    batches, plain = iter(first), iter(rf.Loader(clips, 4, endless=True, drop_last=True))
    for _ in range(15):
        (values, tasks), want = next(batches), next(plain)
        assert len(values.sharding.device_set) == 4
        assert (values.tolist(), tasks) == (((want["x"] + 1) * 2).tolist(), want["task"])
    state = first.state_dict()
    second.load_state_dict(state)
    following = next(batches)[1]
    assert next(iter(second))[1] == following == next(plain)["task"]
    first.load_state_dict(state)
    assert next(batches)[1] == following


def test_hooks_on_the_global_generator_repeat(clips):
    def run():
        np.random.seed(0)
        return [
            b["x"].tolist() for b in Loader(clips, 4, on_sample=lambda s: {"x": np.random.rand()})
        ]

    assert run() == run()


def test_types_and_what_is_refused(clips):
    halves = {"pixels": rf.Cast("bfloat16")}
    pixels = next(iter(Loader(clips, 4, transforms=halves)))["pixels"]
    assert pixels.dtype == ml_dtypes.bfloat16
    assert np.array_equal(pixels, next(iter(rf.Loader(clips, 4)))["pixels"])
    with pytest.raises(rf.ArgumentError, match="do not fit int32"):
        next(iter(Loader(rf.from_arrays({"big": np.arange(42) << 31}), 4)))
    with pytest.raises(rf.ArgumentError, match="6 does not divide into the sharding's 4"):
        Loader(clips, 6)
    with pytest.raises(TypeError, match="did you mean 'shuffle'"):
        Loader(clips, 4, shufle=True)
    batches = iter(Loader(clips, 4, on_batch=lambda batch: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        next(batches)


PROCESS = """
import json, sys, jax, numpy as np, reelfeed as rf, reelfeed.jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(
    sys.argv[1], 2, int(sys.argv[2]), cluster_detection_method="deactivate",
    coordinator_bind_address=sys.argv[1],
)
mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("hosts", "own"))
found = {}
for axis in ("hosts", "own"):
    sharding = NamedSharding(mesh, PartitionSpec(axis))
    loader = reelfeed.jax.Loader(rf.from_arrays({"x": np.arange(24)}), 4, sharding=sharding)
    batches = [batch["x"] for batch in loader]
    rows = {int(x) for own in batches for shard in own.addressable_shards for x in shard.data}
    found[axis] = [batches[0].shape[0], sorted(rows), batches[0].addressable_data(0).tolist()]
print(json.dumps(found))
"""


def test_processes_share_the_clips_unless_they_hold_the_same_rows():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = os.environ | {"JAX_PLATFORMS": "cpu"}
    commands = ([sys.executable, "-c", PROCESS, address, number] for number in "01")
    processes = [subprocess.Popen(own, env=env, stdout=subprocess.PIPE) for own in commands]
    a, b = (json.loads(own.communicate(timeout=120)[0].splitlines()[-1]) for own in processes)
    assert (a["hosts"][0], sorted(a["hosts"][1] + b["hosts"][1])) == (8, list(range(24)))
    assert a["own"] == b["own"]
    assert a["own"][:2] == [4, list(range(24))]
