"""The loader, with JAX's arrays. It needs no torch."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from . import _loader
from ._arrays import IDS, Batch, is_bfloat16
from ._clips import Clips
from ._dataset import Dataset
from ._errors import ArgumentError, UnknownOptionError
from ._hints import hint
from ._hooked import HookedLoader, stages_of
from ._hooks import Stage
from ._launch import Place

__all__ = ["Loader"]

_PASSED_ON = inspect.signature(_loader.Loader).parameters.keys() - {"rank", "world_size"}


def _over_all_devices() -> Any:
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("batch",))
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("batch"))


def _rows_by_process(sharding: Any) -> dict[int, tuple[int, ...]]:
    """Where the parts of a batch begin that each process has."""
    count = len(sharding.device_set)
    shape = (count,) * max(len(getattr(sharding, "spec", ())), 1)
    starts = defaultdict(set)
    for device, index in sharding.devices_indices_map(shape).items():
        starts[device.process_index].add(index[0].start or 0)
    return {process: tuple(sorted(own)) for process, own in starts.items()}


def _find_place(sharding: Any) -> tuple[Place, int]:
    """Processes that hold the same rows are one rank. Also gives the parts of a rank's batch."""
    if sharding.is_fully_addressable:
        parts = len(_rows_by_process(sharding)[jax.process_index()])
        return (jax.process_index(), jax.process_count()), parts
    rows = _rows_by_process(sharding)
    ranks, own = sorted(set(rows.values())), rows[jax.process_index()]
    return (ranks.index(own), len(ranks)), len(own)


def _put(sharding: Any, value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSU":
        return value
    if isinstance(value, np.ndarray) and is_bfloat16(value):
        value = value.view(jax.numpy.bfloat16)
    if not value.ndim:
        return jax.numpy.asarray(value)
    narrow = jax.dtypes.canonicalize_dtype(value.dtype)
    if value.dtype.kind in "iu" and narrow != value.dtype and (value.astype(narrow) != value).any():
        raise ArgumentError(
            f"a key has integers that do not fit {narrow}: leave it out, or set jax_enable_x64"
        )
    return jax.make_array_from_process_local_data(sharding, value)


def _put_batch(sharding: Any, batch: Any) -> Any:
    """The ids are for the program, and a mix's do not fit JAX's usual integers."""
    ids = {key: batch[key] for key in IDS if key in batch} if isinstance(batch, dict) else {}
    rest = {key: own for key, own in batch.items() if key not in ids} if ids else batch
    arrays = jax.tree.map(partial(_put, sharding), rest, is_leaf=lambda own: isinstance(own, list))
    return arrays | ids if ids else arrays


class Loader(HookedLoader):
    """A `reelfeed.Loader` that delivers JAX arrays, and puts them on the devices ahead of time.

    It has the methods of `reelfeed.Loader`. Lists, such as those of strings, and the ids that
    `with_ids` adds stay on the host, and cover only this process's samples. The hooks `on_sample`,
    `collate_fn` and `on_batch` get NumPy arrays.

    Args:
        source: The `Clips` to load, or a `Dataset`, each of whose rows is then a sample.
        batch_size: The number of samples for this process. The delivered arrays have the samples of
            all ranks along their first axis.
        sharding: How a batch is laid out on the devices. The default divides the first axis among
            all of them. Processes to which it gives the same rows get the same samples, and any
            others share the clips.
        drop_last: If true, a short last batch is left out. That is the default, since such a batch
            would be compiled anew or would not divide among the devices.
        on_sample: A function that takes a sample and returns the changed one.
        collate_fn: A function that makes a batch of a list of samples. The default stacks them.
        on_batch: A function that takes a batch, after the other hooks, and returns the changed one.
        hook_threads: The number of threads that run the hooks ahead. The default is as many as
            decode, unless the hooks use a global random generator. With 0, `next` runs them.
        **options: The other options of `reelfeed.Loader`, except `rank` and `world_size`, which
            come from JAX.

    Example:
        >>> import jax
        >>> from reelfeed.jax import Loader
        >>> clips = rf.from_arrays({"state": np.zeros((20, 7), np.float32)}).clips(num_steps=3)
        >>> with Loader(clips, batch_size=8) as loader:
        ...     batch = next(iter(loader))
        >>> isinstance(batch["state"], jax.Array), batch["state"].shape
        (True, (8, 3, 7))
    """

    def __init__(
        self,
        source: Clips | Dataset,
        batch_size: int = 1,
        *,
        sharding: Any = None,
        drop_last: bool = True,
        on_sample: Callable[[Batch], Any] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        on_batch: Callable[[Any], Any] | None = None,
        hook_threads: int | None = None,
        **options: Any,
    ) -> None:
        for name in options.keys() - _PASSED_ON:
            advice = (
                hint(name, _PASSED_ON) if name not in ("rank", "world_size") else ": JAX gives it"
            )
            raise UnknownOptionError(f"Loader has no option {name!r}{advice}")
        self.sharding = _over_all_devices() if sharding is None else sharding
        (rank, world_size), parts = _find_place(self.sharding)
        stages = stages_of(on_sample, collate_fn, on_batch)
        stages.append(Stage("Copying to the devices", partial(_put_batch, self.sharding)))
        options |= {"rank": rank, "world_size": world_size, "drop_last": drop_last}
        super().__init__(source, batch_size, stages, hook_threads, **options)
        if batch_size % parts:
            raise ArgumentError(
                f"a batch of {batch_size} does not divide into the sharding's {parts} parts"
            )
