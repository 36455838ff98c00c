"""The exceptions. Each is also the built-in one that a caller would expect."""

import inspect
import warnings
from typing import NoReturn


class Error(Exception):
    """The base class of all of reelfeed's exceptions.

    Many of them also derive from the built-in exception that a caller would expect.

    Example:
        >>> try:
        ...     rf.open("absent.h5")
        ... except rf.Error as error:
        ...     print(type(error).__name__, isinstance(error, FileNotFoundError))
        NotFoundError True
    """


class ArgumentError(Error, ValueError):
    """An argument is invalid, or several do not fit together. It is also a `ValueError`.

    Example:
        >>> rf.from_arrays({"x": np.arange(4)}).clips(num_steps=0)
        Traceback (most recent call last):
            ...
        reelfeed._errors.ArgumentError: num_steps must be at least 1, not 0
    """


class UnknownOptionError(ArgumentError, TypeError):
    """A call has no such keyword. It is also a `TypeError`.

    Example:
        >>> rf.Loader(rf.from_arrays({"x": np.arange(4)}), batchsize=2)
        Traceback (most recent call last):
            ...
        reelfeed._errors.UnknownOptionError: Loader has no option 'batchsize' (did you mean
        'batch_size'?)
    """


class OutOfMemoryError(Error, MemoryError):
    """The machine cannot provide some memory or a thread. It is also a `MemoryError`.

    A limit that reelfeed sets itself raises `BudgetError` instead. The example asks for a batch of
    800 TB.

    Example:
        >>> ds = rf.from_arrays({"pixels": np.zeros((1, 16, 16, 3), np.uint8)})
        >>> ds.clips(transforms={"pixels": [rf.Resize(16384)]}).read(np.zeros(10**6, int))
        Traceback (most recent call last):
            ...
        reelfeed._errors.OutOfMemoryError: the arrays: the rows need ...
    """


class BudgetError(Error):
    """A loader's `memory` budget is too small. The message says how much is needed.

    Example:
        >>> rf.Loader(rf.from_arrays({"x": np.zeros((64, 1000))}), 64, memory="1KiB")
        Traceback (most recent call last):
            ...
        reelfeed._errors.BudgetError: the memory budget of 1024 bytes is too small: a batch of 64
        needs at least ...
    """


class StorageError(Error, OSError):
    """The storage failed, or a file was changed while in use. It is also an `OSError`.

    Example:
        >>> np.save("actions.npy", np.zeros((4, 2)))
        >>> ds = rf.open("actions.npy")
        >>> np.save("actions.npy", np.ones((4, 3)))
        >>> ds.episode(0)
        Traceback (most recent call last):
            ...
        reelfeed._errors.StorageError: .../actions.npy: column 'arr_0', episode 0, row 0: the file
        was rewritten while in use
    """


class NotFoundError(StorageError, FileNotFoundError):
    """A file, or a chunk of one, does not exist. It is also a `FileNotFoundError`.

    Example:
        >>> rf.open("absent.h5")
        Traceback (most recent call last):
            ...
        reelfeed._errors.NotFoundError: .../absent.h5: No such file or directory
    """


class FormatError(Error):
    """A file or folder is not a dataset that reelfeed recognises.

    Example:
        >>> with open("notes.txt", "w") as file:
        ...     print("These are not episodes.", file=file)
        >>> rf.open("notes.txt")
        Traceback (most recent call last):
            ...
        reelfeed._errors.FormatError: .../notes.txt: not an HDF5 file, a NumPy file, a Parquet file,
        MCAP, a tar or zip file, a video, or anything else that reelfeed reads
    """


class CorruptError(Error):
    """A file is damaged: it contradicts itself or fails a checksum.

    Example:
        >>> from pathlib import Path
        >>> rf.convert(rf.from_arrays({"x": np.full((4, 8), ord("a"), np.uint8)}), "data.h5")
        >>> file = Path("data.h5")
        >>> _ = file.write_bytes(file.read_bytes().replace(b"aaaa", b"abcd"))
        >>> rf.open(file).episode(0)
        Traceback (most recent call last):
            ...
        reelfeed._errors.CorruptError: .../data.h5: column 'x', episode 0, row 0: a chunk is
        damaged: its Fletcher32 checksum is wrong
    """


class TruncatedError(CorruptError):
    """A file ends early, as after an interrupted download.

    Example:
        >>> import os
        >>> np.save("actions.npy", np.zeros((100, 2)))
        >>> os.truncate("actions.npy", 200)
        >>> rf.open("actions.npy").episode(0)
        Traceback (most recent call last):
            ...
        reelfeed._errors.TruncatedError: .../actions.npy: array 'arr_0': the array is truncated: 200
        bytes cannot hold its 100 rows
    """


class UnsupportedError(Error):
    """A valid file uses a feature that reelfeed does not read. The message names the feature.

    Example:
        >>> with open("stats.json", "w") as file:
        ...     print('{"format": "reelfeed.stats", "version": 99}', file=file)
        >>> rf.load_stats("stats.json")
        Traceback (most recent call last):
            ...
        reelfeed._errors.UnsupportedError: stats.json: its version, 99, is not 1
    """


class UnknownKeyError(Error, KeyError):
    """There is no column or object of that name. It is also a `KeyError`.

    Example:
        >>> rf.from_arrays({"action": np.arange(4)}).episode(0, keys=["actoin"])
        Traceback (most recent call last):
            ...
        reelfeed._errors.UnknownKeyError: the arrays: no column 'actoin' (did you mean 'action'?);
        the choices are: action
    """

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would quote the whole message


class OutOfRangeError(Error, IndexError):
    """There is no episode or clip with that index. It is also an `IndexError`.

    Example:
        >>> rf.from_arrays({"x": np.arange(4)}, lengths=[2, 2]).episode(5)
        Traceback (most recent call last):
            ...
        reelfeed._errors.OutOfRangeError: no episode 5; there are 2
    """


class StateError(Error, RuntimeError):
    """An object cannot be used now, for example because it is closed or was made before a fork.

    It is also a `RuntimeError`.

    Example:
        >>> loader = rf.Loader(rf.from_arrays({"x": np.arange(4)}))
        >>> loader.close()
        >>> iter(loader)
        Traceback (most recent call last):
            ...
        reelfeed._errors.StateError: the loader is closed
    """


class TimedOutError(Error, TimeoutError, RuntimeError):
    """The `timeout` of a torch loader or of `ReplayBuffer.wait` has passed.

    It is also a `TimeoutError`, and a `RuntimeError`, which is what a torch DataLoader raises.

    Example:
        >>> with rf.ReplayBuffer(capacity=100) as buffer:
        ...     buffer.wait(rows=10, timeout=0.01)
        Traceback (most recent call last):
            ...
        reelfeed._errors.TimedOutError: the buffer has 0 rows after 0.01 seconds
    """


class DeniedError(StorageError, PermissionError):
    """A server refuses access, or no credentials can be had. It is also a `PermissionError`.

    Example:
        >>> import http.server, threading
        >>> class Forbidden(http.server.BaseHTTPRequestHandler):
        ...     def do_GET(self):
        ...         self.send_error(403)
        >>> server = http.server.HTTPServer(("127.0.0.1", 0), Forbidden)
        >>> threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        >>> rf.open(f"http://127.0.0.1:{server.server_port}/data.h5")
        Traceback (most recent call last):
            ...
        reelfeed._errors.DeniedError: http://127.0.0.1:.../data.h5: HTTP 403
        >>> server.shutdown()
        >>> server.server_close()
    """


class ExistsError(StorageError, FileExistsError):
    """A writer would replace something that it may not. It is also a `FileExistsError`.

    Example:
        >>> ds = rf.from_arrays({"x": np.arange(4)})
        >>> rf.convert(ds, "data.h5")
        >>> rf.convert(ds, "data.h5")
        Traceback (most recent call last):
            ...
        reelfeed._errors.ExistsError: .../data.h5 exists: choose to append to it or to overwrite it
    """


class LossWarning(UserWarning):
    """The format that is being written cannot keep something exactly.

    If you turn this warning into an error, it stops the writer before anything is lost.

    Example:
        >>> import warnings
        >>> ds = rf.from_arrays({"pixels": np.zeros((4, 16, 16, 3), np.uint8)})
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("error", rf.LossWarning)
        ...     rf.convert(ds, "data.lance", codec="jpeg")
        Traceback (most recent call last):
            ...
        reelfeed._errors.LossWarning: 'pixels' is encoded as jpeg at quality 95, which loses detail
    """


class SkipWarning(UserWarning):
    """A loader with `on_error="skip"` has replaced damaged or missing samples of a batch.

    Example:
        >>> import os, warnings
        >>> with rf.Writer("frames", "folder", codec="png") as writer:
        ...     writer.write_episode({"pixels": np.zeros((8, 16, 16, 3), np.uint8)})
        >>> os.remove("frames/pixels/ep_0_step_5.png")
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     batches = list(rf.Loader(rf.open("frames"), 8, on_error=rf.Skip(0.25)))
        >>> print(caught[0].message)
        1 of a batch replaced: .../frames: column 'pixels', episode 0, row 5:
        pixels/ep_0_step_5.png: No such file or directory
    """


class OutageWarning(UserWarning):
    """The server of an open dataset does not answer, and reelfeed is waiting for it.

    The warning comes after a few seconds and then once a minute. If the server is not back within
    the storage option `max_outage`, a `StorageError` is raised.

    Example:
        >>> url = "https://example.org/demo.h5"
        >>> ds = rf.open(url, storage_options={"max_outage": 3600})  # doctest: +SKIP
        >>> ds.episode(0)  # warns and waits if the server has gone down meanwhile  # doctest: +SKIP
    """


class DatasetWarning(UserWarning):
    """A dataset was opened or made, but something in it was left out or looks wrong.

    Example:
        >>> import warnings
        >>> first = rf.from_arrays({"action": [0, 1], "reward": [0, 1]})
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     both = rf.concat([first, rf.from_arrays({"action": [2, 3]})])
        >>> print(caught[0].message)
        the arrays and 1 more: left out 'reward' (the arrays does not have it)
    """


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
