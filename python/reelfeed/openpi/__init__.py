"""openpi's data loader and its statistics, from LeRobot of any version and from DROID's RLDS."""

from ._loader import DataLoader, create_data_loader
from ._stats import compute_norm_stats

__all__ = ["DataLoader", "compute_norm_stats", "create_data_loader"]
