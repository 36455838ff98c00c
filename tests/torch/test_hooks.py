import collections
import contextlib
import dataclasses
import json
import random
import threading
from itertools import islice

import numpy as np
import pytest
import torch

import reelfeed as rf
from reelfeed._tensors import map_tensors, pin
from reelfeed.torch import Loader
from tests.support.servers import Reply, Server, files_in

CLIPS = rf.from_arrays({"x": np.arange(48, dtype="f4")}).clips(offsets={})
LONG = 300  # seconds, after which a wait is a hang


def with_torch(batch):
    x = batch["x"]
    draws = [torch.rand(4), torch.randn_like(x), torch.empty(4).uniform_(), torch.randperm(4)]
    draws += [torch.randint_like(x, 2, 99), torch.distributions.Beta(1.0, 2.0).sample([4])]
    return torch.stack(draws)


def with_dropout(batch):
    return torch.nn.functional.dropout(torch.ones(64))


def with_python_and_numpy(batch):
    return torch.tensor([random.random(), np.random.rand()])


def reseeding(batch):
    seed = int(torch.randint(2**31, ()))
    return torch.stack([torch.manual_seed(seed) and torch.rand(4) for _ in "ab"])


def restoring(batch):
    state = torch.get_rng_state()
    first = torch.rand(4)
    torch.set_rng_state(state)
    return torch.stack([first, torch.rand(4)])


def run(hook, seed=0, **options):
    """The step draws too, as dropout would."""
    torch.manual_seed(seed), random.seed(seed), np.random.seed(seed)
    with Loader(CLIPS, 4, on_batch=hook, **{"threads": 3} | options) as loader:
        return [(b.tolist(), torch.rand(1).item(), random.random()) for _ in "ab" for b in loader]


@pytest.mark.parametrize(
    "hook", [with_torch, with_dropout, with_python_and_numpy, reseeding, restoring]
)
def test_a_run_with_random_hooks_repeats(hook):
    first = run(hook)
    assert first == run(hook) != run(hook, 1)
    assert len({str(batch) for batch, *_ in first}) == len(first)
    if hook in (reseeding, restoring):
        assert all(one == other for (one, other), *_ in first)


def test_a_batch_s_draws_depend_only_on_the_seeds_and_its_place():
    whole = run(with_torch)
    assert whole == run(with_torch, hook_threads=1) == run(with_torch, hook_threads=5)
    torch.manual_seed(0)
    assert [step for _, step, _ in whole] == [torch.rand(1).item() for _ in whole]
    resumed = Loader(CLIPS, 4, on_batch=with_torch)
    resumed.seek(20)
    assert [batch.tolist() for batch in resumed] == [batch for batch, *_ in whole[5:12]]
    assert run(with_torch, rank=0, world_size=2)[0] != run(with_torch, rank=1, world_size=2)[0]


def test_random_hooks_still_run_beside_each_other():
    together = threading.Barrier(2, timeout=LONG)

    def hook(batch):
        if batch["x"][0] in (4, 8):
            together.wait()
        return with_torch(batch)

    assert len(list(Loader(CLIPS, 4, shuffle=False, threads=2, on_batch=hook))) == 12


def test_with_no_hook_threads_the_global_generator_draws():
    torch.manual_seed(3)
    got = list(Loader(CLIPS, 24, on_batch=lambda batch: torch.rand(2), hook_threads=0))
    torch.manual_seed(3)
    torch.testing.assert_close(got, [torch.rand(2), torch.rand(2)])


@pytest.mark.parametrize("hook_threads", [0, 1])
@pytest.mark.parametrize("name", ["on_sample", "collate_fn", "on_batch"])
def test_the_statistics_name_a_slow_hook(monkeypatch, name, hook_threads):
    """By the clock that is put in, the hook takes an hour, once the consumer is waiting."""
    now, is_waiting = [0.0], threading.Event()

    def slow(value):
        assert not hook_threads or is_waiting.wait(LONG)
        now[0] += 3600
        return value

    monkeypatch.setattr("reelfeed._hooks.perf_counter", lambda: now[0])
    real_wait = rf._ahead.wait
    monkeypatch.setattr("reelfeed._ahead.wait", lambda *a: (is_waiting.set(), real_wait(a[0]))[1])
    hooks = {"on_sample": dict, "collate_fn": list, "on_batch": list} | {name: slow}
    loader = Loader(CLIPS.select([0]), hook_threads=hook_threads, **hooks)
    next(iter(loader))
    stats = loader.stats()
    assert stats["bottleneck"].startswith(f"The hook {name} is the bottleneck")
    assert stats["wait_seconds"] > stats["wait_hooks_seconds"] == 3600
    assert (stats["prefetch_hits"], stats["prefetch_misses"]) == (0, 1)


def test_a_timeout_loses_nothing():
    may_go_on = threading.Event()

    def hook(batch):
        assert may_go_on.wait(LONG)
        return batch["x"].tolist()

    def patiently(batches):
        while True:
            with contextlib.suppress(rf.TimedOutError):
                return next(batches)

    batches = iter(Loader(CLIPS, 4, shuffle=False, on_batch=hook, timeout=0.05))
    with pytest.raises(RuntimeError, match=r"timed out after 0\.05 seconds"):
        next(batches)
    may_go_on.set()
    assert [x for _ in range(12) for x in patiently(batches)] == list(range(48))


def test_a_timeout_ends_a_wait_for_a_silent_server(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((100, 100_000), "u1"))
    server = Server(files_in(tmp_path))
    loader = Loader(rf.open(f"{server.url}/a.npy"), 50, timeout=0.05)
    server.respond = lambda request: Reply(0, fault="stall")
    with loader, pytest.raises(rf.TimedOutError, match="waiting for data"):
        next(iter(loader))
    server.close()


@pytest.mark.parametrize("hook_threads", [0, 2])
def test_ctrl_c_in_a_hook_loses_nothing(hook_threads):
    interrupts = [KeyboardInterrupt]

    def hook(batch):
        batch["x"] += 100
        if batch["x"][0] == 108 and interrupts:
            raise interrupts.pop()
        return batch["x"].tolist()

    loader = Loader(CLIPS, 4, shuffle=False, on_batch=hook, hook_threads=hook_threads)
    batches = iter(loader)
    seen = list(islice(batches, 2))
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert loader.state_dict()["position"] == 8
    assert np.ravel([*seen, *batches]).tolist() == list(range(100, 148))


def test_a_checkpoint_is_of_what_was_delivered(tmp_path):
    path = tmp_path / "state.json"
    loader = Loader(
        CLIPS,
        4,
        on_batch=dict,
        threads=0,
        hook_threads=4,
        checkpoint_path=path,
        checkpoint_interval=1,
    )
    for step, _ in enumerate(loader, 1):
        assert json.loads(path.read_text())["position"] == 4 * step
    with pytest.raises(rf.NotFoundError, match="checkpoint_path"):
        Loader(CLIPS, checkpoint_path=tmp_path / "nowhere/state.json")


Pair = collections.namedtuple("Pair", ["x", "more"])


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: torch.Tensor


class Own:
    def __init__(self, x):
        self.x = x

    def pin_memory(self):
        return "pinned by itself"


def test_batches_of_other_types_reach_the_device():
    def hook(batch):
        x = batch["x"]
        return Pair(x, collections.OrderedDict(frozen=Frozen(x), own=[Own(x)]))

    batch = next(iter(Loader(CLIPS, 4, on_batch=hook, device="meta")))
    assert (type(batch), type(batch.more)) == (Pair, collections.OrderedDict)
    assert {own.x.device.type for own in (batch, batch.more["frozen"], *batch.more["own"])} == {
        "meta"
    }
    assert pin(Pair(Own(1), "text")) == ("pinned by itself", "text")
    samples = Loader(CLIPS, 3, shuffle=False, on_sample=lambda sample: Pair(sample["x"], 7))
    assert map_tensors(next(iter(samples)), torch.Tensor.tolist) == Pair([0, 1, 2], [7, 7, 7])
