"""The same episodes, saved in ways that each take another part of the layouts to put together."""

import h5py
import numpy as np

from tests.support.checks import noise
from tests.support.lerobot import frames_of
from tests.support.saving import actions_of, ranges_of, save, save_recording

LENGTHS = [4, 3, 6]
ROWS = ranges_of(LENGTHS)
HANDS = noise((13, 2, 5, 3), "f4")
IDS = np.repeat(range(3), LENGTHS)


def arrays_of(rows):
    return {"action": np.asfortranarray(actions_of(rows)), "hands": HANDS[rows]}


def videos_beside_files(root):
    for e, rows in enumerate(ROWS):
        save(root / f"episode_{e}.npz", arrays_of(rows))
        save_recording(root, f"episode_{e}_top.mp4", rows)
    return root


def frames_beside_one_file(root):
    save(root / "table.zarr", arrays_of(list(range(13))) | {"episode_id": IDS})
    for e, rows in enumerate(ROWS):
        save_recording(root, f"images/{e}/top/{{}}.png", rows)
    return root


def scattered_parts(root):
    for part, rows in enumerate(np.split(np.random.default_rng(0).permutation(13), [5])):
        marks = {"episode_index": IDS[rows], "step": rows, "top": frames_of(rows)}
        save(root / f"part-{part}.h5", arrays_of(rows) | marks)
    return root


def linked_groups(root):
    with h5py.File(root / "all.h5", "w") as file:
        for e, rows in enumerate(ROWS):
            save(root / f"{e}.h5", arrays_of(rows) | {"top": frames_of([*rows, 99])})
            file[f"demo_{e}"] = h5py.ExternalLink(f"{e}.h5", "/")
    return root / "all.h5"


FOUND = [videos_beside_files, frames_beside_one_file, scattered_parts, linked_groups]
