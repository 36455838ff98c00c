from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Batch, samples_of
from .._loader import Loader
from ._samples import Samples, open_samples

_KEYS = ("state", "actions")
_BATCH_SIZE = 4096
_FRAMES_BATCH_SIZE = 32


def _numbers(samples: Samples, transform: Callable[[Batch], Batch], batch: Batch) -> Batch:
    changed = [transform(samples.convert(sample)) for sample in samples_of(batch)]
    return {key: np.array([own[key] for own in changed], np.float64) for key in _KEYS}


def _first_numbers(samples: Samples, transform: Callable[[Batch], Batch]) -> Batch:
    with Loader(samples.clips, shuffle=False, world_size=1, with_ids=True, threads=0) as loader:
        return _numbers(samples, transform, next(iter(loader)))


def compute_norm_stats(config: Any, max_frames: int | None = None) -> Path:
    """Computes and writes openpi's norm_stats.json, and returns its path.

    No frame is decoded, unless the config's transforms make the numbers depend on the frames.

    Args:
        config: One of openpi's `TrainConfig` objects.
        max_frames: If given, only this many samples are read, chosen at random.
    """
    from openpi import transforms
    from openpi.shared import normalize

    data, horizon = (
        config.data.create(config.assets_dirs, config.model),
        config.model.action_horizon,
    )
    transform = transforms.compose([*data.repack_transforms.inputs, *data.data_transforms.inputs])
    whole, blind = (open_samples(data, horizon, has_frames) for has_frames in (True, False))
    seen, unseen = (_first_numbers(samples, transform) for samples in (whole, blind))
    needs_frames = not all(np.array_equal(seen[key], unseen[key], equal_nan=True) for key in _KEYS)
    samples, size = (whole, _FRAMES_BATCH_SIZE) if needs_frames else (blind, _BATCH_SIZE)
    stats = {key: normalize.RunningStats() for key in _KEYS}
    left = max_frames or len(samples.clips)
    # Shuffled, its histograms have nearly their whole range at once, and are seldom binned anew.
    with Loader(samples.clips, size, world_size=1, with_ids=True) as loader:
        for batch in loader:
            taken = {key: values[:left] for key, values in batch.items()}
            for key, values in _numbers(samples, transform, taken).items():
                stats[key].update(values)
            if (left := left - size) <= 0:
                break
    folder = Path(config.assets_dirs / data.repo_id)
    normalize.save(folder, {key: own.get_statistics() for key, own in stats.items()})
    return folder / "norm_stats.json"
