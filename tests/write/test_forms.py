"""What goes into a writer comes back: its names, types and shapes, however it was handed over."""

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.media import moving
from tests.support.writing import ALL_FORMATS, target

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*loses detail")]
formats = pytest.mark.parametrize("format", ALL_FORMATS)
NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
SHAPES = [(), (1,), (3,), (2, 3), (2, 1, 2)]


def all_forms(rows, seed):
    columns = {
        f"a.b/{dtype.replace('?', 'bool')}_{i}": noise((rows, *shape), dtype, seed=seed + i)
        for dtype in NUMBERS
        for i, shape in enumerate(SHAPES)
    }
    return columns | {
        "task": ["é🙂", *[f"t{seed}"] * (rows - 1)],
        "note.text": ["", *"x" * (rows - 1)],
    }


@formats
def test_names_types_and_shapes_come_back(tmp_path, format):
    path, episodes = target(tmp_path, format), [all_forms(3 + seed, seed) for seed in range(4)]

    def check(count):
        dataset = rf.open(path)
        assert len(dataset.lengths) == count
        for e, columns in enumerate(episodes[:count]):
            assert_same(dataset.episode(e, columns), columns)
            assert dataset.episode_data(e, ["env.seed", "won"]) == {"env.seed": e, "won": e == 1}

    for first, end in [(0, 2), (2, 4)]:
        with rf.Writer(path, format, mode="append", fps=10) as writer:
            for e in range(first, end):
                writer.write_episode(episodes[e], {"env": {"seed": e}, "won": e == 1})
            check(end)
        check(end)
    assert list(rf.open(path, columns=["a.b/f4_3"]).columns) == ["a.b/f4_3"]


def test_the_formats_own_libraries_read_every_type(tmp_path):
    columns = all_forms(300, 0)
    source = rf.from_arrays(columns, fps=10)
    rf.convert(source, tmp_path / "a.lance")
    rf.convert(source, tmp_path / "set", "lerobot")
    in_lance = lance.dataset(tmp_path / "a.lance").to_table()
    in_parquet = pq.read_table(tmp_path / "set/data/chunk-000/file-000.parquet")
    for name, rows in columns.items():
        stored = [in_lance[name.replace(".", "_")]]
        stored += [] if name == "task" else [in_parquet[name.replace("/", ".")]]
        for values in (column.combine_chunks() for column in stored):
            assert len(values) == 300
            while pa.types.is_nested(values.type):
                values = values.flatten()
            got = values.to_numpy(zero_copy_only=False)
            assert_same(got.tolist() if isinstance(rows, list) else got.reshape(rows.shape), rows)
    assert in_parquet["a.b.i4_4"].to_pylist() == columns["a.b/i4_4"].tolist()


def test_a_table_of_floats_takes_other_numbers_as_floats(tmp_path):
    index = {name: pa.array([0], pa.int32()) for name in ("episode_idx", "step_idx")}
    done = pa.array([[0.0]], pa.list_(pa.float32(), 1))
    path = tmp_path / "a.lance"
    lance.write_dataset(pa.table(index | {"is_done": done}), path, data_storage_version="2.0")
    columns = {"is.done": np.array([False, True]), "task": ["a", "a"]}
    with rf.Writer(path, mode="append") as writer:
        with pytest.warns(rf.LossWarning) as caught:
            writer.write_episode(columns)
        writer.write_episode(columns)
    assert [str(warning.message).split(" ", 1)[1] for warning in caught] == [
        "is renamed to 'is_done'",
        "changes from bool scalar to float32 1",
        "is left out: lance has no column of str scalar",
    ]
    assert_same(rf.open(path).episode(2), {"is_done": np.array([[0], [1]], "f4")})


@pytest.mark.parametrize("way", ["whole", "dicts", "ends with it", "begins with it"])
def test_observations_are_nested_and_one_row_longer(tmp_path, way):
    x, action = np.arange(8.0).reshape(4, 2), np.arange(3)
    with rf.Writer(tmp_path / "a.h5") as writer:
        if way == "whole":
            writer.write_episode({"obs": {"x": x}, "action": action})
        elif way == "dicts":
            writer.write_episode({"obs": [{"x": row} for row in x], "action": action})
        else:
            reused, shift = np.empty(2), way == "begins with it"
            for t in range(4):
                reused[:] = x[t]
                acted = {"action": action[t - shift]} if 0 <= t - shift < 3 else {}
                writer.add({"obs": {"x": reused}} | acted)
            writer.end_episode()
    want = {"obs.x": x[:-1], "next_obs.x": x[1:], "action": action}
    assert_same(rf.open(tmp_path / "a.h5").episode(0, want), want)


def test_steps_that_make_no_episode(tmp_path):
    writer = rf.Writer(tmp_path / "a.h5")
    with pytest.raises(rf.StateError, match="no step"):
        writer.end_episode()
    for step in ({"x": 0, "y": 0}, {"x": 1}, {"x": 2, "y": 2}):
        writer.add(step)
    with pytest.raises(rf.ArgumentError, match="step 1 of the episode has no 'y'"):
        writer.end_episode()
    writer.discard_episode()
    with pytest.raises(rf.ArgumentError, match="'action' has 3 rows"):
        writer.write_episode({"x": [1, 2], "action": [1, 2, 3]})
    with pytest.raises(rf.ArgumentError, match=r"'a\.b' is given twice"):
        writer.add({"a": {"b": 1}, "a.b": 2})
    writer.add({"x": 5})
    with pytest.warns(rf.LossWarning, match="1 steps are left out"):
        writer.close()


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("format", ["folder", "lerobot"])
def test_images_of_floats_are_encoded_like_any_others(tmp_path, format, white):
    frames = moving(4)
    floats = (frames / np.float32(255) * white).transpose(0, 3, 1, 2)
    depth = noise((4, 64, 96, 1), "f4")
    writer = rf.Writer(tmp_path / "set", format, codec="png", fps=5)
    with pytest.warns(rf.LossWarning, match="'pixels' changes from float32 64x96x3 to uint8"):
        writer.write_episode({"pixels": floats, "depth": depth})
    writer.write_episode({"pixels": floats / 255, "depth": depth})
    with pytest.raises(rf.ArgumentError, match=f"from 0 to {white}, but episode 0 has -"):
        writer.write_episode({"pixels": -floats, "depth": depth})
    writer.close()
    dataset = rf.open(tmp_path / "set")
    assert_same(dataset.episode(0)["pixels"], frames.transpose(0, 3, 1, 2))
    assert dataset.episode(1)["pixels"].max() == 1
    assert_same(dataset.episode(1)["depth"].reshape(depth.shape), depth)
