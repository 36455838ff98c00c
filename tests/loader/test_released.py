"""What earlier releases stored still opens, grows and resumes."""

import json
import shutil

import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, one_engine
from tests.support.public_files import find_releases

pytestmark = pytest.mark.filterwarnings("ignore:.*loses detail")
NAMES = ["set.h5", "set.lance", "lance_video", "video", "folder"]
LENGTHS = [9, 14, 6]


def episode(number, rows):
    n = 20 * number + np.arange(rows)
    pixels = np.broadcast_to((3 * n).astype("u1")[:, None, None, None], (rows, 32, 32, 3))
    columns = {"pixels": pixels, "action": np.stack([n, -n], 1).astype("f4")}
    return columns, {"task": f"task {number}", "seed": number}


def assert_holds(path, lengths):
    dataset = rf.open(path)
    assert list(dataset.lengths) == lengths
    for number, rows in enumerate(lengths):
        (columns, data), got = episode(number, rows), dataset.episode(number)
        assert_same(got["action"], columns["action"])
        error = got["pixels"].transpose(0, 2, 3, 1).astype(int) - columns["pixels"]
        assert np.abs(error).max() <= 2
        assert dataset.episode_data(number) == data


@pytest.mark.parametrize("name", NAMES)
def test_datasets_open_whole(name):
    for release in find_releases():
        assert_holds(release / name, LENGTHS)


@one_engine
@pytest.mark.parametrize("name", NAMES)
def test_datasets_are_appended_to_and_overwritten(tmp_path, name):
    for release in find_releases():
        copy = shutil.copytree(release, tmp_path / release.name, copy_function=shutil.copyfile)
        for folder in (copy, *(p for p in copy.rglob("*") if p.is_dir())):
            folder.chmod(0o755)
        format, replaced = rf.open(copy / name).format, shutil.copytree(copy, tmp_path / "replaced")
        with rf.Writer(copy / name, mode="append") as writer:
            writer.write_episode(*episode(3, 5))
        assert_holds(copy / name, [*LENGTHS, 5])
        with rf.Writer(replaced / name, format, mode="overwrite") as writer:
            writer.write_episode(*episode(0, 4))
        assert_holds(replaced / name, [4])
        shutil.rmtree(replaced)


def test_states_resume_with_the_same_batches():
    for release in find_releases():
        cases = json.loads((release / "states.json").read_text())
        assert len(cases) > 3
        for name, case in cases.items():
            clips = rf.open(release / "set.h5").clips(2, 2)
            if name == "mix":
                clips = rf.mix([clips, rf.open(release / "folder").clips(2, 2)], [3, 1])
            loader = rf.Loader(clips, 3, seed=7, **case["options"])
            loader.load_state_dict(case["state"])
            got = [batch["action"][:, 0, 0].tolist() for _ in range(2) for batch in loader]
            assert got == case["then"], name
