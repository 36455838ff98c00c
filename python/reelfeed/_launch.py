"""Where this process stands in a distributed run."""

from __future__ import annotations

import os
from typing import Any

import torch
import torch.distributed as dist

# Of torchrun, Open MPI, and Slurm's srun. A batch script alone has no step, and is one process.
_VARIABLES = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]
_LOCAL_VARIABLES = ["LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_NTASKS_PER_NODE"]


def find_rank(process_group: Any = None) -> tuple[int, int]:
    """The rank, and the world size."""
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank(process_group), dist.get_world_size(process_group)
    for rank, world_size in _VARIABLES:
        if rank in os.environ and world_size in os.environ:
            return int(os.environ[rank]), int(os.environ[world_size])
    return 0, 1


def guess_local_ranks() -> int | None:
    """None if the launcher says. Otherwise there is one for each GPU, or all are here."""
    if any(name in os.environ for name in _LOCAL_VARIABLES):
        return None
    world_size = find_rank()[1]
    return (
        world_size if world_size == 1 else min(world_size, torch.cuda.device_count() or world_size)
    )
