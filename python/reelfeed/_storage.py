"""Storage options, and keeping their secrets out of what is saved."""

from collections.abc import Mapping
from multiprocessing.context import get_spawning_popen
from urllib.parse import urlsplit

Options = tuple[tuple[str, str], ...]


def pack(options: Mapping[str, object]) -> Options:
    pairs: list[tuple[str, str]] = []
    for name, value in options.items():
        if name == "client_kwargs" and isinstance(value, Mapping):  # as fsspec nests some
            pairs += pack(value)
        elif value is not None:
            pairs.append((name, str(value)))
    return tuple(pairs)


def without_secrets(path: bytes) -> bytes:
    """A URL loses its login and its query."""
    if not path.startswith((b"http://", b"https://")):
        return path
    parts = urlsplit(path)
    return parts._replace(netloc=parts.netloc.rpartition(b"@")[2], query=b"").geturl()


def for_pickle(path: bytes, given_path: bytes, options: Options) -> tuple[bytes, Options]:
    """Secrets go along only to a worker process that is being started, never into a file."""
    if get_spawning_popen() is not None:
        return given_path if given_path.startswith((b"http://", b"https://")) else path, options
    words = ("key", "secret", "token")
    return path, tuple(pair for pair in options if not any(word in pair[0] for word in words))
