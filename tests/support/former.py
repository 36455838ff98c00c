"""Datasets that version 0.1.0 read otherwise. Run with that version, it saves their states."""

import json
import tempfile
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import reelfeed as rf
from tests.support.checks import noise
from tests.support.lerobot import write_table, write_v2
from tests.support.media import encode_image, ffmpeg, moving
from tests.support.saving import actions_of, save, save_recording

STATES = Path(__file__).parents[1] / "loader/former_states.json"
ACTION = {"action": actions_of(range(12))}


def flags(root):
    return save(root / "a.npz", ACTION | {"dones": np.arange(12) == 5})


def ids_beside_flags(root):
    marks = {"terminals": np.arange(12) == 5, "episode_index": np.arange(12) // 4}
    return save(root / "a.h5", ACTION | marks)


def ids_in_lance(root):
    return save(root / "a.lance", ACTION | {"episode_index": np.arange(12) // 4})


def moved_rows(root):
    marks = {"episode_idx": np.zeros(12, "i4"), "step_idx": np.arange(12), "r": np.zeros(12)}
    lance.dataset(save(root / "a.lance", ACTION | marks)).update({"r": "1.0"}, where="step_idx = 3")
    return root / "a.lance"


def numbered_groups(root):
    return save(root / "a.h5", {f"run_{e}/action": ACTION["action"] + e for e in range(2)})


def keypoints(root):
    return save(root / "a.h5", {"hands": noise((12, 2, 21, 3), "f4")})


def tensors(root):
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(noise((12, 4, 4), "f4"))
    pq.write_table(pa.table({"x": column}), root / "a.parquet")
    return root / "a.parquet"


def alohas_names(root):
    images = np.array([encode_image(frame) for frame in moving(12, 16, 16)])
    return save(root / "a.h5", ACTION | {"observations/qpos": np.zeros(12), "top": images})


def videos_beside_hdf5(root):
    save(root / "episode_0.h5", ACTION)
    save_recording(root, "episode_0.mp4", range(12))
    return root


def videos_beside_npz(root):
    save(root / "episode_0.npz", ACTION)
    save_recording(root, "episode_0.mp4", range(12))
    return root


def videos_of_two_cameras(root):
    for camera in ("top", "wrist"):
        save_recording(root, f"episode_0_{camera}.mp4", range(12))
    return root


def deep_grey(root):
    source = ["-f", "lavfi", "-i", "testsrc=32x32", "-frames:v", 12]
    ffmpeg(*source, "-pix_fmt", "gray16le", "-c:v", "ffv1", root / "a.mkv")
    return root / "a.mkv"


def tasks_with_no_index(root):
    for path in write_v2(root, cameras={}).glob("data/*/*"):
        write_table(path, pq.read_table(path).drop_columns("task_index"))
    return root


FORMER = [flags, ids_beside_flags, ids_in_lance, moved_rows, numbered_groups, keypoints, tensors]
FORMER += [alohas_names, videos_beside_hdf5, videos_beside_npz, videos_of_two_cameras, deep_grey]
FORMER += [tasks_with_no_index]


def loader_of(dataset):
    return rf.Loader(dataset.clips(2), 2, seed=3, with_ids=True)


def saved_by(write):
    with tempfile.TemporaryDirectory() as root:
        loader = loader_of(rf.open(write(Path(root))))
        batches = iter(loader)
        next(batches)
        state, batch = loader.state_dict(), next(batches)
    shapes = {key: np.shape(values) for key, values in batch.items()}
    return {"state": state, "next_clips": batch["clip_id"].tolist(), "shapes": shapes}


if __name__ == "__main__":
    lines = [f'"{write.__name__}": {json.dumps(saved_by(write))}' for write in FORMER]
    STATES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
