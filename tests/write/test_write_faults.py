"""A kill or a full disk at each call that changes a file leaves the old data or the new."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.writing import FORMATS, assert_holds, record, record_and_die, seeds_in, target

pytestmark = [one_engine, pytest.mark.filterwarnings("ignore:.*loses detail")]


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).parents[1] / "c" / "write_faults.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", library], check=True)
    return library


def runs(faults, kind, original, folder, *arguments):
    """Yields whether it succeeded, for each fault in turn, with `folder` as that run left it."""
    for number in itertools.count(1):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        settings = {"LD_PRELOAD": faults, "FAULT_AT": str(number), f"FAULT_{kind}": "1"}
        command = ["reelfeed", "convert", *arguments]
        result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        if result.returncode and kind == "FULL":
            assert result.returncode == 1
            assert "No space left" in result.stderr.splitlines()[-1]
            assert all(line.startswith("reelfeed: ") for line in result.stderr.splitlines())
        yield result.returncode == 0
        if "not reached" in result.stdout:
            assert result.returncode == 0
            assert number > 8
            return


CASES = [
    *itertools.product(FORMATS, ["append"], ["KILL", "FULL"]),
    *itertools.product(["hdf5", "lance_video", "video"], ["overwrite"], ["KILL"]),
    ("hdf5", "overwrite", "FULL"),
    *itertools.product(["hdf5", "lance", "folder"], ["create"], ["KILL"]),
    ("lerobot", "append", "KILL"),
    ("lerobot-v2", "append", "FULL"),
]


@pytest.mark.parametrize(("format", "mode", "kind"), CASES)
def test_the_old_data_or_the_new(tmp_path, faults, format, mode, kind):
    source, original = record(tmp_path / "source.h5", None, [4]), tmp_path / "original"
    old = [] if mode == "create" else [0, 1]
    new = [*old, 4] if mode == "append" else [4]
    record(target(original, format), format, old)
    path, outcomes = target(tmp_path / "run", format), []
    options = [f"--format={format}", *([f"--{mode}"] if old else [])]
    for succeeded in runs(faults, kind, original, path.parent, source, path, *options):
        if (
            os.environ.get("REELFEED_TEST_OS") == "posix"
        ):  # it cannot swap folders, as in the next test
            rf.Writer(path, format, mode="append").close()
        found = seeds_in(path, format) if path.exists() else []
        assert found == new or (found == old and not succeeded)
        # The next writer clears up, and then other readers must agree too.
        record(path, format, [8], mode="append")
        assert seeds_in(path, format) == [*found, 8]
        if format in ("hdf5", "lance", "folder") or found != (outcomes or [None])[-1]:
            assert_holds(path, format, [*found, 8])
        assert not list(path.parent.glob(".*"))
        outcomes.append(found)
    assert (outcomes[0], outcomes[-1]) == (old, new)


def test_where_folders_cannot_be_swapped_the_next_writer_brings_the_old_one_back(tmp_path, faults):
    source, path = record(tmp_path / "source.h5", None, [4]), tmp_path / "run" / "set"
    record(tmp_path / "original" / "set", "folder", [0])
    options = ["--format=folder", "--overwrite"]
    for _ in runs(faults, "NFS", tmp_path / "original", path.parent, source, path, *options):
        rf.Writer(path, "folder", mode="append").close()
        assert seeds_in(path, "folder") in ([0], [4])


@pytest.mark.parametrize("kind", ["KILL", "FULL"])
def test_recorded_episodes_join_the_file_exactly_once(tmp_path, faults, kind):
    """The folder is as version 1 of its format has it, and is made here with h5py's help."""
    rows = [noise((2, 5), seed=seed) for seed in range(4)]
    names = ["original/a.h5", *(f"original/a.h5.pending-v1/{i}.h5" for i in (0, 1)), "source.h5"]
    for name, x in zip(names, rows, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with h5py.File(tmp_path / name, "w") as file:
            for key, values in {"ep_len": [2], "ep_offset": [0], "x": x}.items():
                file.create_dataset(key, data=values, maxshape=(None, *np.shape(values)[1:]))
    path = tmp_path / "run" / "a.h5"
    arguments = tmp_path / "source.h5", path, "--append"
    for succeeded in runs(faults, kind, tmp_path / "original", path.parent, *arguments):
        rf.Writer(path, mode="append").close()
        with h5py.File(path) as file:
            count = len(file["ep_len"])
            assert count == 4 or (count == 3 and not succeeded)
            assert_same(file["x"][:], np.concatenate(rows[:count]))
        assert os.listdir(path.parent) == ["a.h5"]


@pytest.mark.parametrize(("format", "mode"), [("hdf5", "overwrite"), ("lance", "append")])
def test_logged_episodes_join_their_own_dataset_exactly_once(tmp_path, faults, format, mode):
    """The one that overwrites is as long as the one that the log goes on from."""
    source, path = record(tmp_path / "source.h5", None, [4]), target(tmp_path / "run", format)
    record_and_die(target(tmp_path / "original", format), format, [0, 1, 2])
    new = [0, 1, 2, 4] if mode == "append" else [4]
    for succeeded in runs(
        faults, "KILL", tmp_path / "original", path.parent, source, path, f"--{mode}"
    ):
        found = seeds_in(path, format)
        assert found == new or (found == [0, 1, 2] and not succeeded)
        record(path, format, [8], mode="append")
        assert_holds(path, format, [*found, 8])
        assert not list(path.parent.glob("*pending*"))


@pytest.mark.parametrize("format", FORMATS)
def test_a_disk_that_really_fills(tmp_path, format):
    """On a small tmpfs, in a mount namespace of the test's own."""
    disk, path = tmp_path / "disk", target(tmp_path / "disk", format)
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=400k none {disk}"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespaces")
    record(target(tmp_path / "before", format), format, [0, 1])
    with rf.Writer(tmp_path / "large.h5") as writer:
        pixels = np.random.default_rng(0).integers(0, 256, (900, 32, 48, 3), np.uint8)
        columns = {"pixels": pixels, "action": np.zeros((900, 2), "f4")}
        writer.write_episode(columns, {"task": "", "seed": 0})
    convert = f"! reelfeed convert large.h5 {path} --format {format}"
    script = f"{mount} && cp -r before/. disk && {convert} --append && {convert} --overwrite"
    command = ["unshare", "-rm", "sh", "-c", f"{script} && cp -r disk after"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stderr.count("No space left") == 2
    assert_holds(target(tmp_path / "after", format), format, [0, 1])
