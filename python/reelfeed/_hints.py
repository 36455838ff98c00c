"""Answers a mistyped name with the nearest real one."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

from . import _native
from ._errors import UnknownOptionError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def hint(given: object, choices: Iterable[str]) -> str:
    """To follow the given name in a message. It is empty if no choice is near."""
    names = tuple(choice.encode() for choice in choices)
    nearest = _native.nearest_name(ascii(given).strip("'").encode(), names)
    return f" (did you mean {nearest!r}?)" if nearest else ""


def checks_keywords(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Python gives such hints itself only from 3.13."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for name in keywords.keys() - known.keys():
            owner = function.__qualname__.removesuffix(".__init__")
            raise UnknownOptionError(f"{owner} has no option {name!r}{hint(name, known)}")
        return function(*arguments, **keywords)

    return checked
