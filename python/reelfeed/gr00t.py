"""The steps that GR00T's processor takes, from a mix of datasets and embodiments."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Batch
from ._clips import Clips, mix
from ._dataset import Dataset
from ._errors import ArgumentError, UnknownKeyError
from ._windows import Window

__all__ = ["Steps"]

_MODALITIES = ("video", "state", "action", "language")


class _Source:
    """One dataset's clips. Keys are named by their place and shape, and not by their meaning, so
    that embodiments share those that are alike, and the mix has little to fill with zeros."""

    def __init__(self, dataset: Dataset, tag: str, configs: Mapping[str, Any]) -> None:
        for modality in configs.keys() - _MODALITIES:
            raise ArgumentError(f"the modality {modality!r} is not read")
        self.dataset, self.tag = dataset, tag
        self.keys: dict[str, dict[str, str]] = defaultdict(dict)
        windows = {}
        for modality, config in configs.items():
            for place, name in enumerate(config.modality_keys):
                column = name if name == "task" else f"{modality}.{name}"
                if column not in dataset.columns:
                    reason = dataset.skipped.get(column, "meta/modality.json does not name it")
                    raise UnknownKeyError(f"{dataset.path} has no {column!r}: {reason}")
                shape = (len(config.delta_indices), *dataset.columns[column].shape)
                key = self.keys[modality][name] = f"{modality} {place} {shape}"
                windows[key] = Window(config.delta_indices, column=column, mask=None)
        steps = configs["action"].delta_indices
        last = max(steps) - min(steps)
        self.clips = dataset.clips(offsets=windows, keys_to_load=[], drop_last=last)


class Steps:
    """Mixes LeRobot datasets of several embodiments into the steps that GR00T's processor takes.

    Give `clips` to a loader, and pass each sample through `messages` to the processor. Only
    `messages` and `statistics` need GR00T to be installed.

    Args:
        datasets: Pairs of a dataset and its embodiment's tag. Each dataset needs the names that
            GR00T's meta/modality.json gives, such as "state.arm".
        modality_configs: GR00T's modality configs, by the tags' values. A processor has them as
            `modality_configs`.
        weights: Each dataset's share of the samples. The default is the datasets' sizes.

    Attributes:
        clips: The mix of all the datasets' samples.

    Example:
        >>> from types import SimpleNamespace as Config  # stands in for GR00T's ModalityConfig
        >>> from reelfeed.gr00t import Steps
        >>> ds = rf.from_arrays({"action.arm": np.zeros((20, 7)), "task": ["wave"] * 20})
        >>> configs = {
        ...     "action": Config(modality_keys=["arm"], delta_indices=range(16)),
        ...     "language": Config(modality_keys=["task"], delta_indices=[0]),
        ... }
        >>> steps = Steps([(ds, "new_embodiment")], {"new_embodiment": configs})
        >>> len(steps.clips)  # the steps that have 16 actions ahead of them
        5
    """

    clips: Clips

    def __init__(
        self,
        datasets: Iterable[tuple[Dataset, Any]],
        modality_configs: Mapping[str, Mapping[str, Any]],
        weights: Sequence[float] | None = None,
    ) -> None:
        tagged = [(dataset, getattr(tag, "value", tag)) for dataset, tag in datasets]
        self._sources = [_Source(dataset, tag, modality_configs[tag]) for dataset, tag in tagged]
        self.clips = mix([source.clips for source in self._sources], weights)
        self._weights = [len(own.clips) for own in self._sources] if weights is None else weights

    def messages(self, sample: Batch) -> list[dict[str, Any]]:
        """Turns a `sample` of `clips`, with arrays or tensors, into the processor's input."""
        from gr00t.data.types import EmbodimentTag, MessageType, VLAStepData

        source = self._sources[int(sample["source_id"])]

        def numbers(modality: str) -> dict[str, Any]:
            keys = source.keys[modality].items()
            return {name: np.array(np.asarray(sample[key]), np.float32) for name, key in keys}

        def frames(key: str) -> list[Any]:
            planar = np.asarray(sample[key])  # LeRobot's single frames have no axis for time
            return list(np.moveaxis(planar.reshape(-1, *planar.shape[-3:]), 1, -1))

        (language,) = source.keys["language"].values()
        text = sample[language]
        step = VLAStepData(
            images={name: frames(key) for name, key in source.keys["video"].items()},
            states=numbers("state"),
            actions=numbers("action"),
            text=text if isinstance(text, str) else text[0],
            embodiment=EmbodimentTag(source.tag),
        )
        return [{"type": MessageType.EPISODE_STEP.value, "content": step}]

    def statistics(self) -> dict[str, Any]:
        """Returns the datasets' statistics for the processor's `set_statistics`.

        The stored statistics are merged for each embodiment. Those that are missing are computed.
        """
        from gr00t.data.dataset.sharded_mixture_dataset import merge_statistics

        by_tag = defaultdict(list)
        for source, weight in zip(self._sources, self._weights, strict=True):
            by_tag[source.tag].append((_statistics_of(source), weight))
        merged: dict[str, Any] = {}
        for tag, pairs in by_tag.items():
            stats, weights = zip(*pairs, strict=True)
            merged[tag] = {
                kind: merge_statistics(
                    [own[kind] for own in stats], weights, kind == "relative_action"
                )
                for kind in stats[0]
            }
        return merged


def _statistics_of(source: _Source) -> dict[str, Any]:
    stats: dict[str, Any] = {}
    for modality in ("state", "action"):
        columns = {name: f"{modality}.{name}" for name in source.keys[modality]}
        stored = source.dataset.stats
        lacking = [own for own in columns.values() if "q01" not in stored.get(own, ())]
        known = stored | (source.dataset.compute_stats(lacking) if lacking else {})
        stats[modality] = {name: known[column] for name, column in columns.items()}
    relative = Path(source.dataset.path, "meta/relative_stats.json")
    if relative.exists():
        own = json.loads(relative.read_bytes())
        stats["relative_action"] = {
            name: own[name] for name in source.keys["action"] if name in own
        }
    return stats
