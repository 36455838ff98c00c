"""Columns that the user's function computes, an episode at a time."""

from ._results import Mapper
from ._run import compute_column

__all__ = ["Mapper", "compute_column"]
