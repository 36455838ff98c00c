"""The exceptions. Each is also the built-in one that a caller would expect."""

import inspect
import warnings
from typing import NoReturn


class Error(Exception):
    """The base of all of reelfeed's exceptions."""


class ArgumentError(Error, ValueError):
    """The call or its options make no sense."""


class UnknownOptionError(ArgumentError, TypeError):
    """There is no such keyword."""


class OutOfMemoryError(Error, MemoryError):
    """The system refused memory or a thread."""


class BudgetError(Error):
    """The memory budget is too small; the message gives the amount."""


class StorageError(Error, OSError):
    """The storage failed, or a file was replaced while in use."""


class NotFoundError(StorageError, FileNotFoundError):
    """There is no such file."""


class FormatError(Error):
    """This is not a dataset that reelfeed recognises."""


class CorruptError(Error):
    """A file contradicts itself or fails a checksum."""


class TruncatedError(CorruptError):
    """A file ends early."""


class UnsupportedError(Error):
    """A valid file uses a feature that reelfeed does not read."""


class UnknownKeyError(Error, KeyError):
    """There is no such column or object."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would quote the whole message


class OutOfRangeError(Error, IndexError):
    """There is no such episode or clip."""


class StateError(Error, RuntimeError):
    """The object cannot be used now: it is closed, or was made before a fork."""


class TimedOutError(Error, TimeoutError, RuntimeError):
    """No batch came within a torch loader's `timeout`. A DataLoader raises RuntimeError."""


class DeniedError(StorageError, PermissionError):
    """The server refuses, or there are no credentials to be had."""


class ExistsError(StorageError, FileExistsError):
    """A writer would replace something that it may not."""


class LossWarning(UserWarning):
    """The format that is written cannot keep something. As an error, it stops the writing."""


class SkipWarning(UserWarning):
    """Bad samples of a batch were replaced by others."""


class OutageWarning(UserWarning):
    """A server does not answer, and is being waited for."""


class DatasetWarning(UserWarning):
    """The dataset opened, but something in it was left out or is amiss."""


# By rf_status in reelfeed/core.h.
_BY_STATUS: dict[int, type[Error]] = {
    -1: ArgumentError,
    -2: OutOfMemoryError,
    -3: BudgetError,
    -4: NotFoundError,
    -5: StorageError,
    -6: FormatError,
    -7: TruncatedError,
    -8: CorruptError,
    -9: UnsupportedError,
    -10: UnknownKeyError,
    -11: OutOfRangeError,
    -12: StateError,
    -13: ExistsError,
    -15: DeniedError,
}


def fail(status: int, message: str) -> NoReturn:
    raise _BY_STATUS.get(status, Error)(message)


def warn(message: str, category: type[Warning]) -> None:
    """In the name of the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("reelfeed."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def announce(message: str) -> None:
    warn(message, LossWarning)


def tell_outage(message: str) -> None:
    warn(message, OutageWarning)
