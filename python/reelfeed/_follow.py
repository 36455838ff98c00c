"""Makes a loader's clips anew of later snapshots, and moves the loader on to them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from . import _native
from ._clips import Clips
from ._dataset import Dataset
from ._errors import ArgumentError, Error
from ._snapshots import Growing, can_grow

# By rf_loader_progress in reelfeed/loader.h.
_READY_TO_MOVE, _PASS_IS_OVER = 1, 2

Node = Clips | Dataset


def _parts_of(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Dataset):
        return node._parts
    source = node._recipe[1]
    return source if isinstance(source, tuple) else (source,)


def _names_its_members(node: Node) -> bool:
    """Such a view is of the episodes or the clips that there were."""
    if isinstance(node, Dataset):
        return bool(node._parts) and node._remake is None
    maker, _, *options = node._recipe
    return maker in ("select", "weight") or (maker == "create" and "ranges" in options[0])


class Follower:
    def __init__(self, clips: Clips) -> None:
        self.clips = self._given = clips
        self._growing: dict[int, Growing] = {}
        self._find_growing(clips, is_fixed=False)
        if not self._growing:
            raise ArgumentError(
                "follow=True needs a buffer or a local dataset, with no view that names its "
                "episodes or clips"
            )
        self._made: dict[int, tuple[tuple[Node, ...], Node]] = {}
        self._is_held, self.length = False, 0

    def _find_growing(self, node: Node, is_fixed: bool) -> None:
        if isinstance(node, Dataset) and can_grow(node):
            if is_fixed and node.format == "log":
                raise ArgumentError(
                    "a buffer cannot be followed through select, split, weighted, map or ranges, "
                    "which name the episodes that it had: use filter, where or mix"
                )
            if not is_fixed and id(node) not in self._growing:
                self._growing[id(node)] = Growing(node)
        for part in _parts_of(node):
            self._find_growing(part, is_fixed or _names_its_members(node))

    def _remake(self, node: Node) -> Node:
        """What has not changed stays the same object, and so keeps all that is cached of it."""
        if growing := self._growing.get(id(node)):
            return growing.snapshot
        if _names_its_members(node):
            return node
        parts = tuple(map(self._remake, _parts_of(node)))
        before, made = self._made.get(id(node), (_parts_of(node), node))
        if all(part is old for part, old in zip(parts, before, strict=True)):
            return made
        if isinstance(node, Clips):
            maker, source, *options = node._recipe
            made = Clips(maker, parts if isinstance(source, tuple) else parts[0], *options)
        elif node._remake:
            made = node._remake(*parts)
        self._made[id(node)] = parts, made
        return made

    def _move(self, loader: object, keeps_episodes: bool) -> None:
        clips = self._remake(self._given)
        assert isinstance(clips, Clips)
        label = json.dumps([growing.describe() for growing in self._growing.values()])
        self.length = _native.loader_move(loader, clips._handle, label, keeps_episodes)
        self.clips, self._is_held = clips, False

    def begin(self, loader: object) -> None:
        """So that a state says which snapshot it is of from the first."""
        self._move(loader, True)

    def _find_changed(self) -> list[Growing]:
        return [growing for growing in self._growing.values() if growing.has_changed()]

    def move_now(self, loader: object) -> None:
        """To the newest, if there is a newer. What was made ahead is dropped."""
        changed = self._find_changed()
        if changed or self._is_held:
            _native.loader_rewind(loader)
            kept = [growing.refresh() for growing in changed]
            self._move(loader, all(kept))

    def look(self, loader: object) -> bool:
        """Whether there is a newer snapshot. If so, the loader makes no more batches ahead."""
        if not self._is_held and self._find_changed():
            _native.loader_hold(loader)
            self._is_held = True
        return self._is_held

    def move_if_ready(self, loader: object) -> bool:
        is_ready = self._is_held and _native.loader_progress(loader) == _READY_TO_MOVE
        if is_ready:
            self.move_now(loader)
        return is_ready

    @staticmethod
    def is_pass_over(loader: object) -> bool:
        return _native.loader_progress(loader) == _PASS_IS_OVER

    def go_back(self, loader: object, state: Mapping[str, Any]) -> bool:
        """To the snapshot of a state. If that has gone, to the newest, and it says False."""
        if "follow" not in state:
            return True
        try:
            spans = [list(map(int, span)) for span in json.loads(state["follow"]["snapshot"])]
            pairs = list(zip(self._growing.values(), spans, strict=True))
            found = [growing.go_back(*span) for growing, span in pairs]
        except (KeyError, TypeError, ValueError) as error:
            if isinstance(error, Error):
                raise
            raise ArgumentError("the state is of a loader that followed other data") from None
        for growing in () if all(found) else self._growing.values():
            growing.refresh()
        _native.loader_rewind(loader)
        self._move(loader, False)
        return all(found)
