"""Runs the examples in the docstrings of the public modules, and checks that none is missing."""

import doctest
import functools
import importlib
import inspect
import re

import numpy as np

import reelfeed as rf
from tests.support.manual import ROOT

# By the framework that their examples need. Each has tests in an environment or process of its own.
MODULES = {
    None: ["reelfeed", "reelfeed.gr00t", "reelfeed.openpi"],
    "torch": ["reelfeed.compat", "reelfeed.distributed", "reelfeed.torch"],
    "jax": ["reelfeed.jax"],
}
# They need a server that is down for seconds, and openpi.
_CANNOT_RUN = {"reelfeed.OutageWarning", "reelfeed.openpi.DataLoader"}
_METHOD = (property, functools.cached_property, staticmethod, classmethod, type(lambda: None))


def public_objects(framework):
    modules = map(importlib.import_module, MODULES[framework])
    return {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in m.__all__}


def _methods(value):
    """The public methods and properties of a class, with those that it inherits from reelfeed's."""
    bases = [base for base in getattr(value, "__mro__", ()) if "reelfeed" in base.__module__]
    names = {n for base in bases for n, own in vars(base).items() if isinstance(own, _METHOD)}
    return {name: getattr(value, name) for name in sorted(names) if not name.startswith("_")}


def _parse(name, value):
    text = "\n\n".join(own.__doc__ or "" for own in (value, *_methods(value).values()))
    names = {"np": np, "rf": rf, "__name__": "__main__"}
    return doctest.DocTestParser().get_doctest(text, names, name, None, None)


def run_examples(framework, monkeypatch, tmp_path):
    """Each object's examples run in an empty folder. All of them are quicker than as many tests."""
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    failures = []
    for name, value in public_objects(framework).items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        runner.run(_parse(name, value), out=failures.append)
    assert runner.tries
    assert not failures, "".join(failures)


def _has_prose(value):
    """A dataclass with no docstring has its signature in place of one."""
    text = value.__doc__ if inspect.isclass(value) else inspect.getdoc(value)
    return bool(text) and text.splitlines()[0].endswith(".")


def find_gaps(framework):
    """Says what is missing from the docstrings and from docs/api.md."""
    page = (ROOT / "docs/api.md").read_text()
    listed = re.findall(r"^\.\. auto(?:class|exception|function):: ([\w.]+)", page, re.M)
    gaps = []
    for name, value in public_objects(framework).items():
        described = {name: value} | {f"{name}.{n}": own for n, own in _methods(value).items()}
        gaps += [f"{n} has no docstring" for n, own in described.items() if not _has_prose(own)]
        if name not in listed:
            gaps.append(f"{name} is not in docs/api.md")
        examples = _parse(name, value).examples
        is_run = any(own.want and not own.options.get(doctest.SKIP) for own in examples)
        if inspect.isclass(value) and not (examples if name in _CANNOT_RUN else is_run):
            gaps.append(f"{name} has no example that runs and shows its output")
    return gaps
