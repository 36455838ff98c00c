"""Against GR00T's own dataset code, and the recipe in the docs: `make agree-gr00t`."""

import dataclasses

import pytest
import torch
from gr00t.data.dataset.sharded_mixture_dataset import ShardedMixtureDataset
from gr00t.data.dataset.sharded_single_step_dataset import ShardedSingleStepDataset
from gr00t.data.state_action.state_action_processor import StateActionProcessor
from gr00t.data.types import EmbodimentTag, ModalityConfig

import reelfeed as rf
from reelfeed.gr00t import Steps
from tests.support.manual import code_in

pytestmark = pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
TAGS = [EmbodimentTag.NEW_EMBODIMENT, EmbodimentTag.XDOF]


def configs_of(frames, joints, horizon):
    return {
        "video": ModalityConfig(frames, ["ego_view"]),
        "state": ModalityConfig([0], joints),
        "action": ModalityConfig(list(range(horizon)), joints),
        "language": ModalityConfig([0], ["annotation.human.action.task_description"]),
    }


CONFIGS = {
    TAGS[0].value: configs_of([0], ["left_arm", "right_hand", "waist"], 16),
    TAGS[1].value: configs_of([-2, 0], ["neck", "right_arm"], 8),
}


class Processor:
    """The real one needs a model's tokenizer. This has its part for states and actions."""

    collator = list

    def __init__(self):
        self.modality_configs = CONFIGS
        self.numbers = StateActionProcessor(CONFIGS)

    def set_statistics(self, statistics, override=False):
        self.numbers.set_statistics(statistics, override)

    def __call__(self, messages):
        ((kind, step),) = (own.values() for own in messages)
        normal = self.numbers.apply(step.states, step.actions, step.embodiment.value)
        return dataclasses.asdict(step) | {"kind": kind, "normal": normal}


def assert_same(got, want):
    for key in ("text", "embodiment", "kind", "masks"):
        assert got.pop(key, None) == want.pop(key, None)
    torch.testing.assert_close(got, want, rtol=0, atol=0)


@pytest.fixture
def root(public_data):
    return public_data / "lerobot/gr1_pick_place_v20"


def test_steps_and_statistics_are_its_own(root):
    stock = [
        ShardedSingleStepDataset(root, tag, CONFIGS[tag.value], allow_padding=True) for tag in TAGS
    ]
    theirs, ours = Processor(), Processor()
    ShardedMixtureDataset(stock, [1, 3], theirs, num_shards_per_epoch=4)
    steps = Steps([(rf.open(root), tag) for tag in TAGS], CONFIGS, [1, 3])
    ours.set_statistics(steps.statistics())
    assert ours.numbers.statistics == theirs.numbers.statistics
    first = 10**15
    for dataset in stock:
        for episode in range(5):
            rows, length = (
                dataset.episode_loader[episode],
                dataset.get_effective_episode_length(episode),
            )
            for step in [*range(0, length, 29), length - 1]:
                assert_same(
                    ours(steps.messages(steps.clips[first + step])),
                    dataset.get_datapoint(rows, step),
                )
            first += length
    assert first - 10**15 == len(steps.clips)


def test_the_recipe(root, tmp_path, monkeypatch):
    (code,) = code_in("docs/trainers/gr00t.md")
    monkeypatch.chdir(tmp_path)
    for name in ("humanoid", "arms"):
        (tmp_path / name).symlink_to(root)
    names = {"processor": Processor()}
    exec(code, names)
    batch = next(iter(names["loader"]))
    assert {sample["embodiment"] for sample in batch} == set(TAGS)
    assert {len(sample["images"]["ego_view"]) for sample in batch} == {1, 2}
