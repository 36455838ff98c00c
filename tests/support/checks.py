"""Plain NumPy statements of what reelfeed must return."""

import re
import time

import numpy as np
import pytest

import reelfeed as rf

all_engines = pytest.mark.parametrize(
    "engine", ["usual", "scrambled", "smallest", "scrambled-smallest"], indirect=True
)
one_engine = pytest.mark.parametrize("engine", ["usual"], indirect=True)


def smallest_budget(source, *arguments, **options):
    """That keeps all the threads."""
    with pytest.raises(rf.BudgetError) as refusal:
        rf.Loader(source, *arguments, **{**options, "memory": 1})
    return int(re.findall(r"(\d+) (?:bytes \(|for all)", str(refusal.value))[-1])


def wait_until(has_happened):
    """However long it takes, but for a hang."""
    deadline = time.monotonic() + 300
    while not has_happened():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def noise(shape, dtype="uint8", seed=0):
    """Values that differ from row to row and yet compress."""
    values = np.random.default_rng(seed).integers(0, 256, -(-int(np.prod(shape)) // 5))
    return np.repeat(values, 5)[: int(np.prod(shape))].reshape(shape).astype(dtype)


def as_python(value):
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return value.decode() if isinstance(value, bytes) else value


def are_images(rows):
    """By the rule in docs/layouts.md."""
    if rows.ndim != 4 or rows.shape[-1] not in (1, 3):
        return False
    shorter, longer = sorted(rows.shape[1:3])
    is_unsigned = rows.dtype.kind == "u" and rows.dtype.itemsize <= 2
    return is_unsigned or shorter >= 32 or (shorter >= 8 and longer <= 2 * shorter)


def delivered(rows):
    """Stored rows in the form in which they are delivered."""
    if rows.dtype.kind in "OS":
        return np.vectorize(as_python, otypes=[object])(rows).tolist()
    if are_images(rows):
        rows = rows.transpose(0, 3, 1, 2)
    return rows.astype(rows.dtype.newbyteorder("="))


def assert_same(got, want):
    if isinstance(want, dict):
        assert got.keys() == want.keys()
        for key in want:
            assert_same(got[key], want[key])
    elif isinstance(want, np.ndarray | np.generic):
        np.testing.assert_array_equal(got, want, strict=True)
    else:
        assert got == want


def collate(samples):
    return {
        key: np.stack([sample[key] for sample in samples])
        if isinstance(first, np.ndarray | np.generic)
        else [sample[key] for sample in samples]
        for key, first in samples[0].items()
    }


def episodes_of(lengths, columns):
    ends = np.cumsum(lengths)
    return [
        {name: values[end - length : end] for name, values in columns.items()}
        for length, end in zip(lengths, ends, strict=True)
    ]


def step_clips(lengths, columns, num_steps, frameskip):
    span, clips = num_steps * frameskip, []
    for length, episode in zip(lengths, episodes_of(lengths, columns), strict=True):
        for start in range(length - span + 1):
            clip = {}
            for name, values in episode.items():
                rows = values[start : start + span]
                if rows.dtype.kind in "OS":
                    clip[name] = delivered(rows)[0]
                elif name == "action" or (name == "actions" and frameskip > 1):
                    clip[name] = delivered(rows).reshape(num_steps, -1)
                else:
                    clip[name] = delivered(rows[::frameskip])
            clips.append(clip)
    return clips


def offset_clips(lengths, columns, offsets):
    clips = []
    for length, episode in zip(lengths, episodes_of(lengths, columns), strict=True):
        for row in range(length):
            clip = {name: delivered(values[[row]])[0] for name, values in episode.items()}
            for name, steps in offsets.items():
                wanted = row + np.array(steps)
                clip[name] = delivered(episode[name][wanted.clip(0, length - 1)])
                clip[f"{name}_is_pad"] = (wanted < 0) | (wanted >= length)
            clips.append(clip)
    return clips


def flip_byte(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x55]))
