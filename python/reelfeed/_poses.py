"""Poses in rows of numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _arguments, _native
from ._errors import ArgumentError

Floats = npt.NDArray[np.floating[Any]]
_MATRIX_SHAPES = {"matrix": (3, 3), "homogeneous": (4, 4)}


@dataclass(frozen=True)
class Pose:
    """Says how the poses in a row of numbers are written, and which format to convert them to.

    Use it in a `Window`, in `Dataset.resample`, or alone. The row's other elements, such as a
    gripper's opening, pass through unchanged.

    Args:
        format: The stored format. A rotation is "quat_xyzw", "quat_wxyz", "rotvec", "matrix",
            "rot6d_rows", "rot6d_columns", or Euler angles such as "euler_xyz". As in SciPy, Euler
            axes are in small letters if they are fixed and in capitals if they move. Put `xyz_` in
            front if a position comes first. "homogeneous" is a 4 by 4 matrix.
        to: The format that is delivered. The default is the stored one.
        at: The element at which the pose begins, or a list with one for each arm. By default there
            is one pose, which begins at element 0.

    Example:
        >>> pose = rf.Pose("xyz_rotvec", to="xyz_quat_xyzw")
        >>> pose.apply([1, 2, 3, 0, 0, np.pi / 2]).round(3).tolist()
        [1.0, 2.0, 3.0, 0.0, 0.0, 0.707, 0.707]
    """

    format: str
    to: str | None = None
    _: KW_ONLY
    at: int | Sequence[int] | None = None

    def apply(self, values: npt.ArrayLike) -> Floats:
        """Converts `values`, whose last axis is one row, from `format` to `to`."""
        return convert(pack_pose(self), flatten_matrices(values, self.format))

    def invert(self, values: npt.ArrayLike) -> Floats:
        """Converts `values`, whose last axis is one row, from `to` back to `format`."""
        flat = flatten_matrices(values, self.to or self.format)
        return convert(pack_pose(self), flat, is_delivered=True)


def pack_pose(pose: Pose | None) -> dict[str, object]:
    """Fields of rf_geometry_opts."""
    if pose is None:
        return {}
    if not isinstance(pose, Pose):
        raise ArgumentError(f'pose must be a Pose, such as Pose("xyz_rotvec"), not {pose!r}')
    at = pose.at if pose.at is None or np.ndim(pose.at) else [pose.at]
    return {
        "pose": _arguments.name(pose.format),
        "to": None if pose.to is None else _arguments.name(pose.to),
        "at": _arguments.elements("at", at),  # type: ignore[arg-type]
    }


def flatten_matrices(values: npt.ArrayLike, format: str | None) -> npt.NDArray[Any]:
    array = np.asarray(values)
    if array.shape[-2:] != _MATRIX_SHAPES.get(format or ""):
        return array
    return array.reshape(*array.shape[:-2], array.shape[-1] ** 2)


def convert(
    geometry: Mapping[str, object],
    values: npt.NDArray[Any],
    origins: npt.NDArray[Any] | None = None,
    relative_dims: bytes | None = None,
    is_delivered: bool = False,
) -> Floats:
    """Each of the origins has a row of the values, or a window of rows."""
    if not values.ndim or (origins is not None and not (origins.ndim and origins.shape[-1])):
        raise ArgumentError("give rows of numbers, and not single ones")
    windows = () if origins is None else origins.shape[:-1]
    if origins is not None and windows not in (values.shape[:-1], values.shape[:-2]):
        raise ArgumentError(
            f"rows of the shape {values.shape} cannot be relative to some of {origins.shape}"
        )
    fields = {
        "values": _arguments.numbers("the rows", values).tobytes(),
        "count": math.prod(windows),
        "rows": math.prod(values.shape[len(windows) : -1]),
        "width": values.shape[-1],
        "relative_dims": relative_dims,
        "is_delivered": is_delivered,
    }
    if origins is not None:
        fields["origins"] = _arguments.numbers("the origin", origins).tobytes()
        fields["origin_width"] = origins.shape[-1]
    doubles, width = _native.geometry_convert(geometry, fields)
    result = np.frombuffer(doubles).reshape(*values.shape[:-1], width)
    return result.astype(np.float32) if values.dtype == np.float32 else result
