"""Shuffled batches of clips from recorded episodes, read in place."""

from . import _native
from ._clips import Clips, mix
from ._dataset import Column, Dataset, open
from ._errors import (
    ArgumentError,
    BudgetError,
    CorruptError,
    DatasetWarning,
    DeniedError,
    Error,
    ExistsError,
    FormatError,
    LossWarning,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    StateError,
    StorageError,
    TruncatedError,
    UnknownKeyError,
    UnsupportedError,
)
from ._loader import Loader, RankReport
from ._order import Adaptive, Contiguous, Custom, Grouped, Hash, Range, RoundRobin, Stratified
from ._page_file import PageFile
from ._views import concat, from_arrays, merge
from ._windows import Goals, Window
from ._writer import Writer, convert

__version__: str = _native.version()

__all__ = [
    "Adaptive",
    "ArgumentError",
    "BudgetError",
    "Clips",
    "Column",
    "Contiguous",
    "CorruptError",
    "Custom",
    "Dataset",
    "DatasetWarning",
    "DeniedError",
    "Error",
    "ExistsError",
    "FormatError",
    "Goals",
    "Grouped",
    "Hash",
    "Loader",
    "LossWarning",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "PageFile",
    "Range",
    "RankReport",
    "RoundRobin",
    "StateError",
    "StorageError",
    "Stratified",
    "TruncatedError",
    "UnknownKeyError",
    "UnsupportedError",
    "Window",
    "Writer",
    "concat",
    "convert",
    "from_arrays",
    "merge",
    "mix",
    "open",
]
