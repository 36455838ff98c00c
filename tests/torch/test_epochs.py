"""The epoch moves as it does with a DataLoader, and inside one."""

import logging

import lightning
import numpy as np
import pytest
import torch
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    DistributedSampler,
    RandomSampler,
    random_split,
)

import reelfeed as rf
from reelfeed.torch import Loader

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*fork", "ignore::UserWarning", "ignore::FutureWarning"
)
ROWS = rf.from_arrays({"x": np.arange(16)}).clips(offsets={})


def values(batches, key="x"):
    return [x for batch in batches for x in batch[key].ravel().tolist()]


def plain_epochs(*epochs, **options):
    loader = rf.Loader(ROWS, 4, **options)
    return [x for epoch in epochs for x in loader.set_epoch(epoch) or values(loader)]


class Module(lightning.LightningModule):
    def __init__(self, make_loader, seen):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.make_loader, self.seen = make_loader, seen

    def train_dataloader(self):
        return self.make_loader()

    def training_step(self, batch):
        self.seen += values([batch])
        return self.weight.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0)


def fit(folder, make_loader, seen, **options):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
    trainer = lightning.Trainer(default_root_dir=folder, accelerator="cpu", **quiet, **options)
    trainer.fit(Module(make_loader, seen), ckpt_path=next(folder.rglob("*.ckpt"), None))


MAKERS = {
    "plain": lambda: Loader(ROWS, 4),
    "hooked": lambda: Loader(ROWS, 4, on_batch=dict),
    "dressed": lambda: Loader(ROWS, 4).as_data_loader(),
}
each_loader = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@each_loader
@pytest.mark.parametrize("reload", [0, 1])
def test_lightning_goes_on_from_its_default_checkpoint(tmp_path, make, reload):
    seen = []
    for epochs in (2, 4):
        fit(tmp_path, make, seen, max_epochs=epochs, reload_dataloaders_every_n_epochs=reload)
    assert seen == plain_epochs(0, 1, 2, 3)


@each_loader
@pytest.mark.parametrize("stop", [3, 4, 6, 8])
def test_lightning_goes_on_from_any_step(tmp_path, make, stop):
    seen = []
    for steps in (stop, 12):
        saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, every_n_train_steps=1)
        fit(tmp_path, make, seen, max_steps=steps, callbacks=[saver])
    assert seen == plain_epochs(0, 1, 2)


def test_lightning_reaches_a_loader_whose_sampler_has_no_epoch(tmp_path):
    mixed, seen = rf.mix([ROWS]), []
    options = {"max_epochs": 2, "reload_dataloaders_every_n_epochs": 1}
    fit(tmp_path, lambda: Loader(mixed, 4, sampler=range(16)), seen, **options)
    loader = rf.Loader(mixed, 4)
    assert seen == values([*loader, *loader])


def test_a_loop_that_counts_from_0_after_a_restore_is_not_followed():
    saver, loader = Loader(ROWS, 4), Loader(ROWS, 4)
    saver.seek(2 * 16 + 4)
    loader.load_state_dict(saver.state_dict())
    batches = lightning.Fabric(accelerator="cpu").setup_dataloaders(loader.as_data_loader())
    assert [x for _ in range(4) for x in values(batches)] == plain_epochs(2, 3, 4, 5)[4:]


@pytest.mark.parametrize("kind", [Loader, rf.Loader])
def test_a_loop_may_set_the_sampler_s_epoch(kind):
    sampler, twin = DistributedSampler(ROWS, 2, 1), DistributedSampler(ROWS, 2, 1)
    loader = kind(ROWS, 4, sampler=sampler)
    next(iter(loader))
    for epoch in (0, 1, 7, 7, 8, None):
        if epoch is not None:
            sampler.set_epoch(epoch)
        twin.set_epoch(9 if epoch is None else epoch)
        assert values(loader) == list(twin)


def test_a_loader_with_no_sampler_has_one_to_set():
    loader = Loader(ROWS, 4)
    loader.sampler.set_epoch(5)
    assert values(loader) == plain_epochs(5)


def noisy(rows=8):
    """Only the draws tell its samples apart."""
    dataset = rf.from_arrays({"x": np.full((rows, 1, 1, 1), 0.5, "f4")})
    return dataset.clips(offsets={}, transforms={"x": rf.GaussianNoise()})


@pytest.mark.parametrize("kind", [Loader, rf.Loader, DataLoader])
def test_ranks_draw_differently_under_a_distributed_sampler(kind):
    clips, drawn = noisy(), []
    for rank in (0, 1):
        torch.manual_seed(0)
        drawn += values(kind(clips, 2, sampler=DistributedSampler(clips, 2, rank)))
    assert len(set(drawn)) == 8


WORKERS = {
    "none": {},
    "forked": {"num_workers": 2},
    "persistent": {"num_workers": 2, "persistent_workers": True},
    "spawned": {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"},
}


@pytest.mark.parametrize("workers", WORKERS.values(), ids=WORKERS)
def test_draws_in_a_data_loader(workers):
    clips = noisy()
    before = clips.read(range(8))["x"].ravel().tolist()
    loader = DataLoader(ConcatDataset([clips]), 2, **workers)
    assert len({x for _ in range(3) for x in values(loader)}) == 24
    assert clips.read(range(8))["x"].ravel().tolist() == before
    for epoch in (5, 5, 2):
        clips.set_epoch(epoch)
        assert values(loader) == values([clips.read(range(8))])


@pytest.mark.parametrize("workers", list(WORKERS.values())[:3], ids=list(WORKERS)[:3])
def test_goals_and_a_mix_s_choices_in_a_data_loader(workers):
    dataset = rf.from_arrays({"x": np.arange(100)})
    goals = dataset.clips(offsets={}, goals=rf.Goals((1, 0, 0, 0), goal_keys={"x": "goal"}))
    mixed = rf.mix([goals, goals.select([0])], [1, 1], epoch_length=40)

    def run():
        torch.manual_seed(0)
        loader = DataLoader(mixed, 10, **workers)
        return [
            [values(batches, key) for key in ("x", "goal")]
            for batches in (list(loader) for _ in "ab")
        ]

    (first, first_goals), (second, second_goals) = repeated = run()
    assert set(first) != set(second)
    assert first_goals[1::2] != second_goals[1::2]
    assert repeated == run()


def two_sources(weights=None):
    return rf.mix([ROWS, rf.from_arrays({"x": np.arange(16, 40)}).clips(offsets={})], weights)


def test_ranks_share_a_plain_mix_exactly_whatever_their_seeds():
    mixed = two_sources()
    ranks = [DataLoader(mixed, 5, sampler=DistributedSampler(mixed, 2, rank)) for rank in (0, 1)]
    assert sorted(values(ranks[0]) + values(ranks[1])) == list(range(40))


@pytest.mark.parametrize("kind", [Loader, DataLoader])
def test_random_split_does_not_leak(kind):
    mixed = two_sources()
    train, valid = (kind(part, 5) for part in random_split(mixed, [30, 10]))
    trained = {x for epoch in range(5) for x in mixed.set_epoch(epoch) or values(train)}
    assert sorted([*trained, *values(valid)]) == list(range(40))
    with pytest.raises(rf.ArgumentError, match="own split"):
        list(kind(random_split(two_sources([1, 9]), [30, 10])[0], 5))


@pytest.mark.parametrize("kind", [Loader, rf.Loader])
def test_torch_s_random_samplers_agree_among_ranks_and_after_a_restore(kind):
    def loader_of(rank, torch_seed):
        torch.manual_seed(torch_seed)
        return kind(ROWS, 4, sampler=RandomSampler(ROWS), rank=rank, world_size=2)

    first, second = loader_of(0, 1), loader_of(1, 2)
    before = torch.get_rng_state()
    epochs = [values(first) + values(second) for _ in "ab"]
    assert torch.equal(torch.get_rng_state(), before)
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(16))
    assert epochs[0] != epochs[1]
    restored = loader_of(0, 3)
    restored.seek(16 + 8)
    assert values(restored) == epochs[1][4:8]


def test_an_augmenter_with_a_seed_in_workers():
    augmenter = rf.Augmenter(rf.GaussianNoise(), seed=1)

    def run():
        torch.manual_seed(0)
        loader = DataLoader(
            np.full((4, 1, 1), 0.5, "f4"), None, num_workers=2, collate_fn=augmenter
        )
        return [drawn.item() for _ in "ab" for drawn in loader]

    assert len(set(run())) == 8
    assert run() == run()
