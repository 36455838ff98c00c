"""The manual's examples run as they are written."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.mcap import robot_topics, write_mcap
from tests.support.media import moving, write_video
from tests.support.rlds import write_robot

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.mark.parametrize(
    "page",
    ["README.md", *(f"docs/{n}.md" for n in ("loading", "order", "views", "transforms", "memory"))],
)
def test_python_examples(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["reelfeed", "synth", "pusht.h5", "--episodes=2", "--length=60"], check=True)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert names["batch"]["pixels"].shape[1:] == (4, 3, 224, 224)


@one_engine
@pytest.mark.parametrize("page", ["time", "poses", "computed", "videos"])
def test_examples_of_views(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["reelfeed", "synth", "pusht.h5", "--episodes=2", "--length=60"], check=True)
    (tmp_path / "videos").mkdir()
    write_video(tmp_path / "videos/a.mp4", moving(30))
    (tmp_path / "metadata.csv").write_text("path,caption,score\na.mp4,waves,1")
    exec("\n".join(blocks(f"docs/{page}.md", "python")), names := {})
    assert names["clips"][0]


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_writing_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/writing.md", "python")), {})
    assert rf.open("demos-video").episode_data(2)["task"] == "push"
    assert rf.open("small").episode(0)["pixels"].shape == (17, 3, 224, 224)
    exec("\n".join(blocks("docs/collecting.md", "python")), names := {})
    assert names["batch"]["pixels"].shape == (17, 4, 3, 96, 96)


@one_engine
def test_the_page_file_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/storage.md", "python")[1], {})
    assert (tmp_path / "kv/pages").read_bytes().count(1) == 2 << 16


@one_engine
def test_the_cache_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(
        shlex.split("reelfeed synth pusht-video --format video --episodes 2"), check=True
    )
    subprocess.run(shlex.split(blocks("docs/caches.md", "sh")[0]), check=True)
    exec(blocks("docs/caches.md", "python")[0], names := {})
    names["loader"].close()
    assert rf.DiskCache("frames").used_bytes() > 0


@one_engine
def test_command_examples(tmp_path):
    (tmp_path / "bench.yaml").write_text(blocks("docs/command.md", "yaml")[0])
    lines = "".join(blocks("docs/command.md", "sh")).splitlines()
    for line in [*lines, "reelfeed bench --config bench.yaml"]:
        assert subprocess.run(shlex.split(line), cwd=tmp_path).returncode == 0


def test_the_changelog_begins_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text().startswith(f"# Changelog\n\n## {rf.__version__}\n")


@one_engine
def test_examples_of_scanned_formats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_robot(tmp_path / "bridge/1.0.0")
    shutil.copy(write_mcap(tmp_path / "runs/a.mcap", robot_topics()[0]), "run.mcap")
    for page in ("rlds", "mcap"):
        exec("\n".join(blocks(f"docs/{page}.md", "python")), names := {"rf": rf})
        assert names["clips"][0]
