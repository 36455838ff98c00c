"""The page says that its caches change no batch, and that its shuffles lose no clip."""

from pathlib import Path

import av
import numpy as np

import reelfeed as rf
from tests.support.checks import assert_same


def longest_gop(folder):
    longest = 0
    for path in Path(folder).rglob("*.mp4"):
        with av.open(path) as video:
            is_key = [packet.is_keyframe for packet in video.demux() if packet.size]
        longest = max(longest, *np.diff(np.flatnonzero([*is_key, True])))
    return longest


def check(names):
    assert (longest_gop("long-gop"), longest_gop("short-gop")) == (120, 2)

    clips = names["clips"]
    for cache in ("4MiB", rf.DiskCache("frames")):
        with rf.Loader(clips, 256, frame_cache=cache, with_ids=True) as loader:
            for batch in loader:
                assert_same(batch["pixels"], clips.read(batch["clip_id"])["pixels"])

    for shuffle in (rf.BlockShuffle(size=128), "grouped"):
        with rf.Loader(clips, 16, shuffle=shuffle, with_ids=True) as loader:
            ids = np.concatenate([batch["clip_id"] for batch in loader])
        assert sorted(ids) == list(range(len(clips)))
