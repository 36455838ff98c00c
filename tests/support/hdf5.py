"""Files written with h5py, and its reading of them."""

import h5py
import numpy as np

import reelfeed as rf
from tests.support.checks import assert_same, delivered, noise


def write_episodes(path, lengths, columns, libver="latest", **storage):
    """stable-worldmodel's layout. `storage` gives create_dataset's options by column."""
    with h5py.File(path, "w", libver=libver) as file:
        file["ep_len"] = np.array(lengths, np.int32)
        file["ep_offset"] = np.cumsum([0, *lengths])[:-1]
        for name, values in columns.items():
            file.create_dataset(name, data=values, **storage.get(name, {}))
    return path


def robot_columns(rows, side=12):
    return {
        "pixels": noise((rows, side, side + 4, 3)),
        "action": np.arange(rows * 2, dtype=np.float32).reshape(rows, 2),
        "step": np.arange(rows),
        "task": np.array([f"task é {row}" for row in range(rows)], h5py.string_dtype()),
    }


def stored(array):
    """h5py's reading of a dataset, as rows."""
    if array.shape is None:
        return np.empty(0, array.dtype)
    return array[()] if array.shape else np.array([array[()]], array.dtype)


def assert_reads_as_h5py(path, name, make_loader=rf.Loader):
    """Whole, and then scattered, which takes other ways through indexes and blocks."""
    with h5py.File(path) as file:
        rows = stored(file[name])
    dataset = rf.open(path, layout="arrays", columns=[name])
    assert_same(dataset.episode(0)[name], delivered(rows))
    if len(rows):
        loader = make_loader(dataset, 1 + len(rows) // 9, with_ids=True)
        for _, batch in zip(range(3), loader, strict=False):
            assert_same(batch[name], delivered(rows[batch["row_id"]]))
