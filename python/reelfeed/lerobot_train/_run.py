"""LeRobot's trainer, with four of its functions wrapped. Accelerate still prepares its DataLoaders
and moves their batches, and only their iteration is reelfeed's."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from lerobot.scripts import lerobot_train as trainer

from .._arrays import Batch
from .._errors import ArgumentError
from .._sources import Joined
from ..torch import Loader
from . import _options, _stock
from ._datasets import MixedDatasets, as_list, for_own_order, open_part
from ._options import Options

Feed = Callable[[Any], Iterator[Batch]]
"""Gets the DataLoader that it stands in for, and gives a pass."""


class _Fed(torch.utils.data.DataLoader):  # type: ignore[misc]
    def __init__(self, stock: Any, feed: Feed) -> None:
        self.__dict__.update(vars(stock), _feed=partial(feed, stock))

    def __iter__(self) -> Iterator[Batch]:
        batches: Iterator[Batch] = self._feed()
        return batches


class _OneEpoch(list[int]):
    """The sampler of an endless pass, which the trainer asks where it stands."""

    def state_dict(self) -> dict[str, int]:
        return {"epoch": 0}


class Run:
    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags = flags
        self._feeds: dict[Any, Feed] = {}
        self._saved_samples: int | None = None

    def main(self) -> None:
        if trainer._remote_target_in_argv():
            raise ArgumentError("a remote job would run lerobot-train itself, without reelfeed")
        with patch.multiple(
            trainer,
            make_accelerator=partial(self._make_accelerator, trainer.make_accelerator),
            make_train_eval_datasets=self._make_datasets,
            make_dataloaders=partial(self._make_dataloaders, trainer.make_dataloaders),
            save_checkpoint=partial(self._save_checkpoint, trainer.save_checkpoint),
        ):
            trainer.main()

    def _settle_options(self, cfg: Any) -> None:
        saved, self._saved_samples = (
            _options.load(cfg.checkpoint_path) if cfg.resume else ({}, None)
        )
        # Everything is read where it lies anyway, and the block shuffle does what streaming does.
        streaming: dict[str, Any] = {"shuffle": "block"} if cfg.dataset.streaming else {}
        cfg.dataset.streaming = False
        self._options = Options(**streaming | saved | self._flags)
        if self._options.datasets and cfg.sample_weighting:
            raise ArgumentError("sample_weighting goes by one dataset's scores, so it takes no mix")

    def _make_accelerator(self, make: Callable[[Any], Any], cfg: Any) -> Any:
        self._settle_options(cfg)
        accelerator = make(cfg)
        accelerator.prepare_data_loader = partial(self._prepare, accelerator.prepare_data_loader)
        return accelerator

    def _prepare(self, prepare: Callable[..., Any], loader: Any, **options: Any) -> Any:
        prepared = prepare(loader, **options)
        prepared.base_dataloader = _Fed(prepared.base_dataloader, self._feeds[loader])
        return prepared

    def _make_datasets(self, cfg: Any) -> tuple[Any, Any]:
        options = self._options
        self._parts = [open_part(cfg, source, options) for source in [None, *options.datasets]]
        if options.has_stock_order:
            return self._parts[0]
        own = [for_own_order(training, cfg, options) for training, _ in self._parts]
        return MixedDatasets(own, options.weights) if options.datasets else own[0], None

    def _training_options(self, cfg: Any) -> dict[str, Any]:
        keys = {key for training, _ in self._parts for key in training._colour_keys}
        listed = self._options.transforms
        transforms = {key: as_list(listed) for key in sorted(keys)} if listed else None
        return self._options.for_loader() | {"seed": cfg.seed or 0, "transforms": transforms}

    def _make_dataloaders(
        self, make: Callable[..., Any], cfg: Any, dataset: Any, _: Any, step: int, dims: Any
    ) -> tuple[Any, Any]:
        self._first_step, self._step_samples = step, cfg.batch_size * dims.dp_world_size
        self._first_samples = self._saved_samples or step * self._step_samples
        is_stock = self._options.has_stock_order
        # With a step of 0, it says nothing of resuming an order that is not used.
        made = [make(cfg, *part, step if is_stock else 0, dims) for part in self._parts]
        training, held_out = made[0]
        if is_stock:
            self._feeds[training] = _stock.Training(training.sampler, self._training_options(cfg))
        else:
            training = torch.utils.data.DataLoader(dataset, sampler=_OneEpoch([0]))
            self._feeds[training] = partial(self._load_endlessly, cfg, dims)
        if held_out is not None and len(made) > 1:
            joined = Joined([own.dataset for _, own in made])
            held_out = torch.utils.data.DataLoader(
                joined, cfg.batch_size, pin_memory=held_out.pin_memory
            )
        if held_out is not None:
            self._feeds[held_out] = partial(_stock.evaluate, options=self._options.for_loader())
        logging.info("reelfeed loads the data, in %s order", "LeRobot's" if is_stock else "its own")
        return training, held_out

    def _load_endlessly(self, cfg: Any, dims: Any, stock: Any) -> Iterator[Batch]:
        loader = Loader(
            stock.dataset,
            cfg.batch_size,
            shuffle="block" if self._options.shuffle == "block" else True,
            rank=dims.dp_rank,
            world_size=dims.dp_world_size,
            drop_last=True,
            endless=True,
            pin_memory=dims.device_type == "cuda",
            **self._training_options(cfg),
        )
        loader.seek(self._first_samples)
        return iter(loader)

    def _save_checkpoint(self, save: Callable[..., None], **arguments: Any) -> None:
        save(**arguments)
        if trainer.is_main_process():
            since = (arguments["step"] - self._first_step) * self._step_samples
            _options.save(arguments["checkpoint_dir"], self._options, self._first_samples + since)
