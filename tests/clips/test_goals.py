import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered, one_engine
from tests.support.hdf5 import robot_columns, write_episodes
from tests.support.orders import loader_of, ranks_of, take

LENGTHS = [12, 6, 40]
ENDS = np.cumsum(LENGTHS)
COLUMNS = robot_columns(ENDS[-1], side=4)
STEPS, SKIP = 3, 2


@pytest.fixture
def dataset(tmp_path):
    return rf.open(write_episodes(tmp_path / "a.h5", LENGTHS, COLUMNS))


def clips_of(dataset, *choices, **options):
    goals = rf.Goals(*choices, goal_keys={"step": "goal"}, **options)
    return dataset.clips(STEPS, SKIP, goals=goals, keys_to_load=["step"])


def chances_of_rows(start, probabilities, gamma, offset):
    current = start + (offset - 1) * SKIP
    future = np.arange(current + SKIP, ENDS[start < ENDS][0], SKIP)
    random, geometric, uniform, stay = probabilities
    chances = np.full(ENDS[-1], random / ENDS[-1])
    chances[current] += stay
    if len(future):
        further = gamma ** np.arange(len(future))
        chances[future] += geometric * (further - np.append(further[1:], 0)) + uniform / len(future)
    return chances


@one_engine
@pytest.mark.parametrize(
    ("probabilities", "gamma", "offset"),
    [
        ((1, 0, 0, 0), 0.9, None),
        ((0, 1, 0, 0), 0.8, None),
        ((0, 1, 0, 0), 0.0, 1),
        ((0, 0, 1, 0), 0.9, 2),
        ((0, 0, 0, 1), 0.9, None),
        ((0.3, 0.4, 0.1, 0.2), 0.9, None),
    ],
)
def test_distributions(dataset, probabilities, gamma, offset):
    clips = clips_of(dataset, probabilities, gamma, offset)
    offset, needs_future = offset or STEPS, sum(probabilities[1:3]) > 0
    starts = [
        start
        for end, length in zip(ENDS, LENGTHS, strict=True)
        for start in range(end - length, end - STEPS * SKIP + 1)
        if not needs_future or start + offset * SKIP < end
    ]
    assert clips.read(range(len(clips)))["step"][:, 0].tolist() == starts
    draws, counts = 2000, np.zeros((ENDS[-1], ENDS[-1]))
    loader = loader_of(clips, 10_000, sampler=list(range(len(clips))) * draws)
    for batch in loader:
        np.add.at(counts, (batch["step"][:, 0], batch["goal"][:, 0]), 1)
    expected = draws * np.array([chances_of_rows(s, probabilities, gamma, offset) for s in starts])
    assert not counts[starts][expected == 0].any()
    squares = (counts[starts] - expected)[expected > 5] ** 2 / expected[expected > 5]
    assert squares.sum() < len(squares) + 5 * np.sqrt(2 * len(squares))


def test_all_of_a_goal_is_one_row(dataset, make_loader):
    keys = {name: f"goal_{name}" for name in ("pixels", "step", "task")}
    for batch in make_loader(dataset.clips(STEPS, goals=rf.Goals(goal_keys=keys)), 8):
        rows = batch["goal_step"][:, 0]
        assert_same(batch["goal_pixels"], delivered(COLUMNS["pixels"][rows])[:, None])
        assert batch["goal_task"] == delivered(COLUMNS["task"][rows])
    assert set(dataset.clips(STEPS, goals=rf.Goals())[0]) == {*COLUMNS, "goal_pixels"}


def goals_of(batches):
    pairs = (zip(batch["clip_id"], batch["goal"][:, 0], strict=True) for batch in batches)
    return dict(pair for batch in pairs for pair in batch)


def test_goals_follow_seeds_and_epochs_but_not_threads_or_ranks(dataset):
    clips = clips_of(dataset)
    loader = loader_of(clips, 4)
    first, second = goals_of(loader), goals_of(loader)
    assert first != second
    assert first != goals_of(loader_of(clips, 4, seed=1))
    assert first != goals_of(loader_of(clips_of(dataset, seed=1), 4))
    assert first == goals_of(loader_of(clips, 9, threads=3))

    stopped = ranks_of(clips, 4, 2, even=False)
    batches = [batch for rank in stopped for batch in take(rank, 2)]
    for rank in ranks_of(clips, 3, 3, even=False):
        rank.load_state_dict(stopped[0].state_dict())
        batches += rank
    assert first == goals_of(batches)


@one_engine
@pytest.mark.parametrize(
    ("choices", "message"),
    [([(0.5, 0, 0, 0)], "add up to 1"), ([(1, 0, 0)], "random"), ([(1, 0, 0, 0), 2], "gamma")],
)
def test_refusals(dataset, choices, message):
    with pytest.raises(rf.ArgumentError, match=message):
        clips_of(dataset, *choices)


@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_goal_takes_its_column_s_transforms_and_draws(make_loader, is_mixed):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 8, 8, 3), "u1")
    dataset = rf.from_arrays({"pixels": pixels, "proprio": np.full((9, 2), 300, "f4")})
    own = {"pixels": rf.RandomCrop(5), "proprio": rf.ZScore(100, 100)}
    clips = dataset.clips(2, goals=rf.Goals((0, 0, 0, 1)), transforms=own)
    later = {"pixels": ["light", rf.ChannelsLast()], "proprio": rf.ZScore(1, 0.25)}
    (batch,) = make_loader(rf.mix([clips]) if is_mixed else clips, 8, transforms=later)
    assert batch["goal_pixels"].shape == (8, 1, 5, 5, 3)
    assert np.array_equal(batch["goal_pixels"], batch["pixels"][:, 1:])
    assert (batch["goal_proprio"] == 4).all()


@pytest.mark.parametrize(("own", "want"), [([rf.ZScore(0, 2)], 150), ([], 300)])
def test_a_goal_s_own_list_comes_in_their_place(own, want):
    dataset = rf.from_arrays({"proprio": np.full((9, 1), 300, "f4")})
    transforms = {"proprio": rf.ZScore(300, 1), "goal_proprio": own}
    sample = dataset.clips(1, goals=rf.Goals(), transforms=transforms)[0]
    assert (sample["proprio"].item(), sample["goal_proprio"].item()) == (0, want)
