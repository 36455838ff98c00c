"""Arrays, frames and videos, saved as ordinary programs save them."""

import h5py
import lance
import numpy as np
import pandas as pd
import pyarrow as pa
import zarr

import reelfeed as rf
from tests.support.lerobot import frames_of, rows_in, write_frames
from tests.support.media import encode_image

CONTAINERS = [".h5", ".npz", ".zarr", ".parquet", ".lance"]


def actions_of(rows):
    """Each spells its row."""
    return np.stack([rows, np.negative(rows)], 1).astype("f4")


def save(path, arrays):
    """With the library that the suffix calls for."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".h5", ".hdf5"):
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    elif path.suffix == ".zarr":
        group = zarr.open_group(path, mode="w")
        for name, values in arrays.items():
            group.create_array(name, data=np.asarray(values))
    elif path.suffix == ".parquet":
        pd.DataFrame({name: list(values) for name, values in arrays.items()}).to_parquet(path)
    else:
        lance.write_dataset(pa.table({name: list(v) for name, v in arrays.items()}), path)
    return path


def ranges_of(lengths):
    ends = np.cumsum(lengths)
    return [list(range(end - length, end)) for length, end in zip(lengths, ends, strict=True)]


def save_episodes(root, names, lengths):
    """A file each. Returns each one's rows."""
    for name, rows in zip(names, ranges_of(lengths), strict=True):
        save(root / name, {"action": actions_of(rows)})
    return ranges_of(lengths)


def save_frames(root, pattern, rows, camera=0):
    for number, pixels in enumerate(frames_of(rows, camera)):
        path = root / pattern.format(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_image(pixels, "PNG" if path.suffix == ".png" else "JPEG"))


def save_recording(root, name, rows, camera=0):
    """A video, or images if the name has a field for their number."""
    if "{" in name:
        save_frames(root, name, rows, camera)
    else:
        write_frames(root / name, frames_of(rows, camera))


def rows_of(dataset, key="action"):
    """What each episode's actions or frames spell, read through a shuffle."""
    episodes = [[None] * length for length in dataset.lengths]
    for batch in rf.Loader(dataset.clips(offsets={}, keys_to_load=[key]), 7, with_ids=True):
        spelt = rows_in(batch[key]) if dataset.columns[key].kind == "image" else batch[key][:, 0]
        for e, row, value in zip(batch["episode_id"], batch["row_id"], spelt, strict=True):
            episodes[e][row] = int(value)
    return episodes
