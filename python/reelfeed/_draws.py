"""Random numbers for hooks, which run ahead of the training step and beside it. Hooks that use a
global generator cannot overlap with anything, and a probe finds out whether they do."""

from __future__ import annotations

import pickle
import random
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np


def global_states() -> bytes:
    """Python's and NumPy's."""
    return pickle.dumps((random.getstate(), np.random.get_state()))


class _Probe:
    uses_globals = False

    def __enter__(self) -> None:
        self._found = global_states()

    def __exit__(self, *exception: object) -> None:
        self.uses_globals = global_states() != self._found


class Draws:
    """Makes the context in which one batch's hooks run."""

    def overlapping(self, batch_seed: int) -> AbstractContextManager[Any]:
        return nullcontext()

    def probing(self, batch_seed: int) -> Any:
        """Afterwards, its `uses_globals` says what it found."""
        return _Probe()
