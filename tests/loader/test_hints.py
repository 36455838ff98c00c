"""A mistyped name is answered with the nearest one, and a word may have any letter case."""

import subprocess

import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.hdf5 import robot_columns, write_episodes
from tests.support.lerobot import change_info, write_v2

pytestmark = one_engine


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return rf.open(write_episodes("a.h5", [9], robot_columns(9)))


@pytest.mark.parametrize(
    ("call", "nearest"),
    [
        (lambda d: rf.open("a.h5", colums=["step"]), "columns"),
        (lambda d: rf.open("a.h5", layout="array"), "arrays"),
        (lambda d: rf.open("a.h5", layout={"lengths": "eplen"}), "ep_len"),
        (lambda d: d.clips(frame_skip=2), "frameskip"),
        (lambda d: d.clips(keys_to_load=["Action"]), "action"),
        (lambda d: rf.Loader(d, batchsize=2), "batch_size"),
        (lambda d: rf.Loader(d, shuffle="group"), "grouped"),
        (lambda d: rf.Loader(d, partition="roundrobin"), "round_robin"),
        (lambda d: rf.Loader(d, on_error="skipp"), "skip"),
        (lambda d: rf.Loader(d, transforms={"pixels": "haevy"}), "heavy"),
        (lambda d: rf.Loader(d, transforms={"pixels": [{"resize": {"szie": 8}}]}), "size"),
        (lambda d: rf.mix([d.clips()], weight=[1]), "weights"),
        (lambda d: rf.Writer("b.h5", mode="apend"), "append"),
        (lambda d: rf.Writer("b.h5", codec="blocs"), "blosc"),
        (lambda d: rf.convert(d, "b", "lance-video"), "lance_video"),
        (lambda d: rf.convert(d, "b.h5", qualty=1), "quality"),
    ],
)
def test_in_python(dataset, call, nearest):
    with pytest.raises(rf.Error, match=rf"\(did you mean '{nearest}'\?\)"):
        call(dataset)


def test_nothing_far_is_offered(dataset):
    with pytest.raises(TypeError, match=r"^Loader has no option 'xyz'$"):
        rf.Loader(dataset, xyz=1)
    with pytest.raises(KeyError, match="'reward'; the choices are"):
        dataset.episode(0, ["reward"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inpsect a.h5", "did you mean 'inspect'"),
        ("inspect a.h5 --num_steps=2", "did you mean --num-steps?"),
        ("inspect a.h5 --json=1", "--json takes no value"),
        ("bench a.h5 benchmark.batchsize=1", "did you mean 'batch_size'"),
        ("bench --config a.yaml", "did you mean 'benchmark'"),
    ],
)
def test_in_the_command(dataset, tmp_path, arguments, message):
    (tmp_path / "a.yaml").write_text("benchmarks: {steps: 1}\ndatasets: [path: a.h5]")
    result = subprocess.run(["reelfeed", *arguments.split()], capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: rf.open(["a.h5", "a.h5"]), r"concat\(\[open"),
        (lambda d: rf.open(d), "one path"),
        (lambda d: rf.open("a.h5", episodes=3), "episodes must be a list"),
        (lambda d: d[0], "index its clips"),
        (lambda d: d.split(0.9), r"such as \[0.9, 0.1\]"),
        (lambda d: d.rename({"step": 3}), "3 is not a name"),
        (lambda d: d.clips().split(0.9), r"such as \[0.9, 0.1\]"),
        (lambda d: d.clips().compute_stats(["action"]), "keys_to_load"),
        (lambda d: d.clips()["action"], "one number"),
        (
            lambda d: d.clips(keys_to_merge={"x": ["pixels", "action"]}),
            r"'action' .*\(2\).*\(12, 16, 3\)",
        ),
        (lambda d: d.clips(keys_to_merge={"x": "("}), "no regular expression"),
        (lambda d: d.clips(offsets=[0, 1]), "offsets must be a dict"),
        (lambda d: d.clips(offsets={"step": 3}), "'step' must be a list"),
        (lambda d: d.clips(goals=True), "Goals"),
        (lambda d: d.clips(transforms=rf.Resize(4)), "from keys to lists"),
        (lambda d: d.clips(transforms={"pixels": abs}), "hooks"),
        (lambda d: rf.mix(d.clips(), d.clips()), "list of clips"),
        (lambda d: rf.concat(d), "must be a list"),
        (lambda d: rf.convert(d.clips(), "b.h5"), "not clips"),
        (lambda d: list(rf.Loader(d, sampler=[[0, 1]])), "single integers"),
        (lambda d: rf.Loader(d).load_state_dict("state.json"), "not the state"),
    ],
)
def test_ordinary_slips(dataset, call, message):
    with pytest.raises(rf.ArgumentError, match=message):
        call(dataset)


def test_letter_case(dataset, tmp_path):
    def first(transforms):
        return next(iter(rf.Loader(dataset, 4, transforms={"pixels": transforms})))

    assert_same(
        first([{"Random_Crop": {"size": 5}}, "LIGHT", {"cast": {"dtype": "Float32"}}]),
        first([{"random_crop": {"size": 5}}, "light", {"cast": {"dtype": "float32"}}]),
    )
    rf.convert(dataset, "b.H5", "HDF5", codec="Blosc")
    assert rf.open("b.H5", layout={"FPS": "7", "depth_unit": "MM"}).fps == 7
    change_info(write_v2(tmp_path / "v2", [2], {}), codebase_version="V2.1")
    assert rf.open("v2").layout == "lerobot-v2"
    config = '\ufeffBenchmark:\r\n  Shuffle: Grouped\r\n  Steps: "1"\r\n  frameskip: 1\r\n'
    (tmp_path / "a.yaml").write_text(config + "Datasets: [{Path: a.h5, source: LOCAL}]\r\n")
    output = subprocess.check_output(["reelfeed", "bench", "--config", "a.yaml"], text=True)
    assert "Order: grouped" in output
    assert "frameskip 1; 1 steps" in output
