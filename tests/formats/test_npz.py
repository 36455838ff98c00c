import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, delivered, flip_byte, noise

SAVERS = [np.savez, np.savez_compressed]


@pytest.mark.parametrize("save", SAVERS)
def test_types(tmp_path, make_loader, save):
    arrays = {name: noise((50, 3), name) for name in ("?", "u1", ">i2", "i8", "f2", ">f4", "f8")}
    arrays["pixels"] = noise((50, 5, 7, 3))
    texts = [f"é🙂{'x' * (i % 4)}" for i in range(50)]
    save(tmp_path / "a.npz", **arrays, text=texts, ascii=np.array([b"ab", b""] * 25))
    want = {name: delivered(values) for name, values in arrays.items()}
    dataset = rf.open(tmp_path / "a.npz")
    assert_same(dataset.episode(0), want | {"text": texts, "ascii": ["ab", ""] * 25})
    for batch in make_loader(dataset, 16, with_ids=True):
        for name, values in want.items():
            assert_same(batch[name], values[batch["row_id"]])


@pytest.mark.parametrize("save", SAVERS)
def test_any_row_of_a_large_member(tmp_path, make_loader, save):
    values = noise((700, 10_001))
    save(tmp_path / "a.npz", x=values)
    loader = make_loader(rf.open(tmp_path / "a.npz"), 5, with_ids=True)
    for _, batch in zip(range(8), loader, strict=False):
        assert_same(batch["x"], values[batch["row_id"]])


def test_a_lone_array(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(6.0).reshape(3, 2))
    assert_same(rf.open(tmp_path / "a.npy").episode(0), {"arr_0": np.arange(6.0).reshape(3, 2)})


def test_terminal_flags_end_episodes(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", actions=np.zeros(5), terminals=[0, 1, 0, 0, 1])
    assert list(rf.open(tmp_path / "a.npz").lengths) == [2, 3]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.array([{}, {}]), "pickle"),
        (np.zeros(2, "c8"), "not supported"),
        (np.zeros(2, "i4,f4"), "not supported"),
    ],
)
def test_members_that_are_skipped(tmp_path, values, reason):
    np.savez(tmp_path / "a.npz", x=[1, 2], other=values)
    with pytest.warns(rf.DatasetWarning, match=f"'other' .*{reason}"):
        assert list(rf.open(tmp_path / "a.npz").columns) == ["x"]


def test_a_damaged_deflated_member(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=np.random.default_rng(0).random(9000))
    flip_byte(tmp_path / "a.npz", 40_000)
    with pytest.raises(rf.CorruptError, match="damaged"):
        rf.open(tmp_path / "a.npz").episode(0)


def test_a_truncated_file(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.zeros(900))
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:-50])
    with pytest.raises(rf.TruncatedError):
        rf.open(tmp_path / "a.npz")


def test_a_public_file(public_data):
    path = public_data / "npz" / "imitation_pendulum" / "final.npz"
    with np.load(path) as file:
        for name in ("obs", "acts", "rews", "terminal", "indices"):
            assert_same(rf.open(path, layout="arrays", columns=[name]).episode(0)[name], file[name])
        dataset = rf.open(path, columns=["obs", "next_obs", "acts"])
        cuts = file["indices"]
        observations = np.split(file["obs"], cuts + np.arange(len(cuts)) + 1)
        for e, actions in enumerate(np.split(file["acts"], cuts)):
            own = observations[e]
            assert_same(dataset.episode(e), {"obs": own[:-1], "next_obs": own[1:], "acts": actions})
        assert dataset.episode_data(0) == {"terminal": file["terminal"][0]}
    with pytest.raises(rf.UnsupportedError, match="pickle"):
        rf.open(path, columns=["infos"])
