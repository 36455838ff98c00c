"""Episodes by ids, flags and numbers in names, in every container."""

import h5py
import lance
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.saving import CONTAINERS, actions_of, ranges_of, rows_of, save

pytestmark = one_engine
LENGTHS = [4, 2, 5]
ROWS = ranges_of(LENGTHS)
ACTION = {"action": actions_of(range(11))}
IDS = np.repeat([7, 3, 9], LENGTHS)
STEPS = np.concatenate([np.arange(length) for length in LENGTHS])


def flags(*rows):
    return np.isin(np.arange(11), rows)


MARKS = [
    {"episode_index": IDS},
    {"episode_id": IDS.astype("f4")},
    {"dones": flags(3, 5, 10)},
    {"terminations": flags(3), "truncations": flags(5).astype("f4")},
    {"episode_starts": flags(0, 4, 6)},
    {"is_first": flags(0, 4), "is_terminal": flags(5)},
    {"episode_index": IDS, "dones": flags(1, 2, 3, 9, 10)},
]


@pytest.mark.parametrize("suffix", CONTAINERS)
@pytest.mark.parametrize("marks", MARKS, ids="+".join)
def test_the_usual_marks(tmp_path, suffix, marks):
    assert rows_of(rf.open(save(tmp_path / f"a{suffix}", ACTION | marks))) == ROWS


def test_texts_as_ids(tmp_path):
    path = save(tmp_path / "a.parquet", ACTION | {"episode_id": [f"run {i}" for i in IDS]})
    assert rows_of(rf.open(path)) == ROWS


def test_marks_with_other_names(tmp_path):
    path = save(tmp_path / "a.h5", ACTION | {"reset": flags(0, 4), "cut": flags(5)})
    assert rows_of(rf.open(path, layout={"first_flags": "reset", "flags": "cut"})) == ROWS


@pytest.mark.parametrize("name", ["dones", "is_first"])
def test_runs_of_flags_name_the_key(tmp_path, name):
    path = save(tmp_path / "a.npz", ACTION | {name: flags(3, 4, 10)})
    key = "flags" if name == "dones" else "first_flags"
    with pytest.raises(rf.FormatError, match=f"'{name}' is true at both row 3.*\"{key}\""):
        rf.open(path)
    lengths = [4, 1, 6] if name == "dones" else [3, 1, 6, 1]
    assert rf.open(path, layout={key: [name]}).lengths.tolist() == lengths


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_ids_that_recur_need_steps(tmp_path, suffix):
    ids = {"episode_idx": [0, 1, 0, 1, 0]}
    action = {"action": actions_of([0, 3, 1, 4, 2])}
    with pytest.raises(rf.FormatError, match=r"row 0 comes back at row 2.*\"steps\""):
        rf.open(save(tmp_path / f"a{suffix}", action | ids))
    path = save(tmp_path / f"b{suffix}", action | ids | {"t": [0, 0, 1, 1, 2]})
    assert rows_of(rf.open(path, layout={"steps": "t"})) == [[0, 1, 2], [3, 4]]


@settings(max_examples=25)
@given(st.permutations(range(11)), st.lists(st.integers(1, 10), max_size=3, unique=True))
def test_rows_in_any_order_and_any_parts(tmp_path_factory, order, cuts):
    root = tmp_path_factory.mktemp("parts")
    table = ACTION | {"episode_index": np.repeat([0, 1, 2], LENGTHS), "frame_index": STEPS}
    for number, rows in enumerate(np.split(order, sorted(cuts))):
        save(root / f"part-{number:04}.parquet", {name: v[rows] for name, v in table.items()})
    assert sorted(rows_of(rf.open(root))) == ROWS


@pytest.mark.parametrize("marks", [{"episode_index": IDS}, {"done": flags(3, 5)}], ids="+".join)
def test_episodes_cross_part_files(tmp_path, marks):
    for number, rows in enumerate(np.split(np.arange(11), [2, 8])):
        save(tmp_path / f"shard_{number}.npz", {k: v[rows] for k, v in (ACTION | marks).items()})
    assert rows_of(rf.open(tmp_path)) == ROWS


def test_files_that_each_number_their_episodes_from_0(tmp_path):
    for number, ids in enumerate([[0, 0, 0, 0, 1, 1], [0] * 5]):
        rows = np.arange(len(ids)) + 6 * number
        save(
            tmp_path / f"day{number}.h5",
            {"action": actions_of(rows), "episode_id": ids, "n": number},
        )
    dataset = rf.open(tmp_path)
    assert rows_of(dataset) == ROWS
    assert [dataset.episode_data(e)["n"] for e in range(3)] == [0, 0, 1]


@pytest.mark.parametrize("where", ["episode_{}.h5", "episode_{}/data.npz", "a.h5"])
def test_groups_and_files_outrank_marks(tmp_path, where):
    episodes = [
        {"actions": actions_of(rows), "dones": np.ones(len(rows)), "episode_index": rows}
        for rows in ROWS
    ]
    if where == "a.h5":
        grouped = {
            f"data/demo_{e}/{k}": v for e, own in enumerate(episodes) for k, v in own.items()
        }
        save(tmp_path / where, grouped)
    else:
        for e, episode in enumerate(episodes):
            save(tmp_path / where.format(e), episode)
    assert rows_of(rf.open(tmp_path), "actions") == ROWS


@pytest.mark.parametrize("suffix", [".h5", ".npz", ".zarr"])
@pytest.mark.parametrize("name", ["{key}_{e}", "run_{e}/{key}", "{key}/{e}", "episode_{e}_{key}"])
def test_numbered_groups_and_arrays(tmp_path, suffix, name):
    arrays = {}
    for e, rows in zip([2, 9, 10], ROWS, strict=True):
        arrays[name.format(key="action", e=e)] = actions_of(rows)
        arrays[name.format(key="state", e=e)] = actions_of([*rows, 99])
    dataset = rf.open(save(tmp_path / f"a{suffix}", arrays))
    assert rows_of(dataset) == rows_of(dataset, "state") == ROWS
    assert rows_of(dataset, "next_state") == [[*rows[1:], 99] for rows in ROWS]


@pytest.mark.parametrize(
    "names", [["cam_0", "cam_1"], ["robot0/q", "robot1/q"], ["arr_0", "arr_1"]]
)
def test_numbered_things_that_are_no_episodes(tmp_path, names):
    dataset = rf.open(save(tmp_path / "a.npz", dict.fromkeys(names, np.zeros((4, 2)))))
    assert (dataset.lengths.tolist(), list(dataset.columns)) == ([4], names)


@pytest.mark.parametrize(
    "marks", [{"dones": flags(3, 5, 10)}, {"episode_index": IDS}, {"meta/episode_ends": [4, 6, 11]}]
)
def test_flat_observations_with_a_row_more_in_each_episode(tmp_path, marks):
    home = "data/" if "meta/episode_ends" in marks else ""
    states = actions_of(np.concatenate([[*rows, 99] for rows in ROWS]))
    arrays = {f"{home}action": ACTION["action"], f"{home}state": states}
    dataset = rf.open(save(tmp_path / "a.h5", arrays | marks))
    assert rows_of(dataset, "state") == ROWS
    assert rows_of(dataset, "next_state") == [[*rows[1:], 99] for rows in ROWS]


def test_a_file_an_episode_with_a_row_more(tmp_path):
    for e, rows in enumerate(ROWS):
        more = actions_of([*rows, 99])
        save(tmp_path / f"episode_{e}.npz", {"a": more, "b": more, "action": actions_of(rows)})
    dataset = rf.open(tmp_path)
    assert rows_of(dataset, "a") == rows_of(dataset) == ROWS


@pytest.mark.parametrize(
    "where", ["episode_idx = 0", "step_idx = 1", "episode_idx = 2 and step_idx = 0"]
)
def test_rows_that_a_lance_update_has_moved(tmp_path, where):
    marks = {"episode_idx": np.repeat([0, 1, 2], LENGTHS), "step_idx": STEPS, "r": np.zeros(11)}
    path = save(tmp_path / "a.lance", ACTION | marks)
    lance.dataset(path).update({"r": "1.0"}, where=where)
    assert lance.dataset(path).to_table()["r"][-1].as_py() == 1
    assert rows_of(rf.open(path)) == ROWS


@pytest.mark.parametrize("in_groups", [True, False])
def test_scalars_and_attributes_are_episode_data(tmp_path, in_groups):
    want = [
        {"success": np.bool_(e == 1), "say": f"é {e}", "goal": np.full(2, e / 2)} for e in range(3)
    ]
    for e, rows in enumerate(ROWS):
        with h5py.File(tmp_path / ("a.h5" if in_groups else f"demo{e}.h5"), "a") as file:
            group = file.create_group(f"data/demo_{e}") if in_groups else file
            group.update({"actions": actions_of(rows), "say": want[e]["say"]})
            group.attrs.update({"success": want[e]["success"], "goal": want[e]["goal"]})
    dataset = rf.open(tmp_path, episodes=[1, 2], columns=["actions"])
    for e in range(2):
        assert_same(dataset.episode_data(e), want[e + 1])


def test_public_rollouts_of_the_imitation_library(public_data):
    path = public_data / "npz/imitation_pendulum/final.npz"
    dataset, file = rf.open(path, columns=["acts", "obs", "next_obs"]), np.load(path)
    starts = [0, *file["indices"]]
    assert len(dataset.lengths) == len(starts) == 56
    for e, actions in enumerate(np.split(file["acts"], file["indices"])):
        seen = file["obs"][starts[e] + e :][: len(actions) + 1]
        episode = dataset.episode(e)
        assert_same(episode["acts"], actions)
        assert_same(episode["obs"], seen[:-1])
        assert_same(episode["next_obs"], seen[1:])
