"""Where this process stands in a distributed run."""

from __future__ import annotations

import os
import sys
from typing import Any

from ._errors import ArgumentError

Place = tuple[int, int]
"""A rank, and the world size."""

# Of torchrun and Open MPI. Slurm's say nothing, since the tasks of a sweep have them too.
_VARIABLES = [("RANK", "WORLD_SIZE"), ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")]


def find_place(process_group: Any = None) -> Place:
    dist = sys.modules.get("torch.distributed")
    if dist and dist.is_available() and dist.is_initialized():
        return dist.get_rank(process_group), dist.get_world_size(process_group)
    for names in _VARIABLES:
        rank, world_size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and world_size.isdecimal():
            return int(rank), int(world_size)
    return 0, 1


def complete_place(rank: int | None, world_size: int | None, found: Place) -> Place:
    """What is given wins, and the rest is as it was found."""
    world_size = found[1] if world_size is None else world_size
    if rank is not None:
        return rank, world_size
    if world_size == found[1]:
        return found
    if 1 in (world_size, found[1]):
        return 0, world_size
    raise ArgumentError(
        f"give rank too: world_size is {world_size}, but this process is one of {found[1]}"
    )
