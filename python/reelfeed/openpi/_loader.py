from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from .._arrays import Batch
from .._errors import ArgumentError
from .._hooked import HookedLoader, stages_of
from .._launch import find_place
from ._samples import Samples, open_samples


class DataLoader:
    """Delivers `(observation, actions)` batches as openpi's data loader does.

    Get one from `create_data_loader`. It goes on without end, unless `num_batches` was given.

    Attributes:
        loader: The reelfeed loader underneath, which has `state_dict` and `stats`.

    Example:
        >>> from openpi.training.config import get_config  # doctest: +SKIP
        >>> from reelfeed.openpi import create_data_loader
        >>> batches = create_data_loader(get_config("pi0_libero"), shuffle=True)  # doctest: +SKIP
        >>> observation, actions = next(iter(batches))  # doctest: +SKIP
    """

    def __init__(self, config: Any, loader: HookedLoader, batches: int | None) -> None:
        self._config, self.loader, self._batches = config, loader, batches

    def data_config(self) -> Any:
        """Returns openpi's `DataConfig`, which the training config has made."""
        return self._config

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        from openpi.models.model import Observation

        for batch in islice(self.loader, self._batches):
            yield Observation.from_dict(batch), batch["actions"]


class _Converted:
    """A dataset whose indexes are the samples themselves, so that openpi picks the transforms."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    def __getitem__(self, sample: Batch) -> Batch:
        return self._samples.convert(sample)


def _steps_done(config: Any, framework: str) -> int:
    """Its trainers do not restore their loaders, but name each checkpoint after its step."""
    folder = Path(config.checkpoint_dir) if config.resume else None
    names = [path.name for path in folder.iterdir()] if folder and folder.is_dir() else []
    last = max((int(name) for name in names if name.isdecimal()), default=0)
    return last + 1 if last and framework == "jax" else last


def _share(batch_size: int, ranks: int) -> int:
    if batch_size % ranks:
        raise ArgumentError(f"the batch_size, {batch_size}, does not divide among {ranks} ranks")
    return batch_size // ranks


def _for_jax(
    samples: Samples, batch_size: int, sharding: Any, hook: Any, options: dict[str, Any]
) -> HookedLoader:
    from .. import jax

    sharding = jax._over_all_devices() if sharding is None else sharding
    (_, ranks), _ = jax._find_place(sharding)
    size = _share(batch_size, ranks)
    return jax.Loader(samples.clips, size, sharding=sharding, on_sample=hook, **options)


def _for_torch(
    samples: Samples, batch_size: int, hook: Any, options: dict[str, Any]
) -> HookedLoader:
    import jax
    import torch

    rank, ranks = find_place()
    stages = stages_of(hook, None, partial(jax.tree.map, torch.as_tensor))
    options |= {"rank": rank, "world_size": ranks}
    return HookedLoader(samples.clips, _share(batch_size, ranks), stages, **options)


def create_data_loader(
    config: Any,
    *,
    sharding: Any = None,
    shuffle: Any = False,
    num_batches: int | None = None,
    skip_norm_stats: bool = False,
    framework: str = "jax",
    **options: Any,
) -> DataLoader:
    """Makes a `DataLoader`. It replaces openpi's function of the same name.

    Args:
        config: One of openpi's `TrainConfig` objects. With `config.resume`, the loader goes on
            after the step of the last checkpoint.
        sharding: The JAX sharding of a batch. The default divides it among all devices.
        shuffle: True, False, "block", or any other `shuffle` of `reelfeed.Loader`.
        num_batches: The number of batches in a pass. By default a pass has no end.
        skip_norm_stats: If true, the data is not normalised.
        framework: "jax" for JAX arrays, or "pytorch" for tensors.
        **options: More options of `reelfeed.Loader`, such as `memory` and `frame_cache`.
    """
    from openpi.training.data_loader import transform_dataset

    if framework not in ("jax", "pytorch"):
        raise ArgumentError(f'framework must be "jax" or "pytorch", not {framework!r}')
    data = config.data.create(config.assets_dirs, config.model)
    samples = open_samples(data, config.model.action_horizon)
    hook = transform_dataset(_Converted(samples), data, skip_norm_stats=skip_norm_stats).__getitem__
    options = {"shuffle": shuffle, "seed": config.seed} | options
    options |= {"endless": True, "drop_last": True, "with_ids": True}
    if framework == "jax":
        loader = _for_jax(samples, config.batch_size, sharding, hook, options)
    else:
        loader = _for_torch(samples, config.batch_size, hook, options)
    loader.seek(_steps_done(config, framework) * config.batch_size)
    return DataLoader(data, loader, num_batches)
