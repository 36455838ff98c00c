"""The figure of the shuffles shows the batches that the loader gives."""

import re

import reelfeed as rf
from tests.support.manual import ROOT

BATCHES_SHOWN = [*range(10), *range(64, 68)]


def check(names):
    delivered = []
    for shuffle in names["shuffles"].values():
        with rf.Loader(names["six"], 4, shuffle=shuffle, with_ids=True) as loader:
            batches = list(loader)
        for number in BATCHES_SHOWN:
            delivered += zip(batches[number]["episode_id"], batches[number]["row_id"], strict=True)
    drawn = re.findall(r">(\d+:\d+)<", (ROOT / "docs/figures/shuffles.svg").read_text())
    assert drawn == [f"{episode}:{step}" for episode, step in delivered]
