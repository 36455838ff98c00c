"""stable-worldmodel's and LeRobot's dataset classes, read by reelfeed. They need torch."""

from ._lerobot import LeRobotDataset
from ._lerobot_meta import LeRobotDatasetMetadata
from ._worldmodel import FolderDataset, HDF5Dataset, LanceDataset, VideoDataset, load_dataset

__all__ = [
    "FolderDataset",
    "HDF5Dataset",
    "LanceDataset",
    "LeRobotDataset",
    "LeRobotDatasetMetadata",
    "VideoDataset",
    "load_dataset",
]
