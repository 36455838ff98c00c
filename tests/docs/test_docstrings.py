"""The API reference is complete, and its examples print what they show."""

import dataclasses
import pkgutil

import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.docstrings import MODULES, find_gaps, run_examples

pytestmark = one_engine


def test_the_examples_run(monkeypatch, tmp_path):
    run_examples(None, monkeypatch, tmp_path)


def test_nothing_is_missing():
    assert find_gaps(None) == []


def test_every_public_module_is_checked():
    found = {own.name for own in pkgutil.iter_modules(rf.__path__) if not own.name.startswith("_")}
    found.remove("lerobot_train")  # a command, which exports nothing
    checked = {name for names in MODULES.values() for name in names}
    assert checked == {"reelfeed", *(f"reelfeed.{name}" for name in found)}


def export_only(monkeypatch, value):
    monkeypatch.setattr(rf, "New", value, raising=False)
    monkeypatch.setattr(rf, "__all__", ["New"])


def test_a_new_class_must_be_documented(monkeypatch):
    export_only(monkeypatch, dataclasses.make_dataclass("New", ["size"]))
    assert find_gaps(None) == [
        "reelfeed.New has no docstring",
        "reelfeed.New is not in docs/api.md",
        "reelfeed.New has no example that runs and shows its output",
    ]


def test_a_wrong_output_fails(monkeypatch, tmp_path):
    export_only(monkeypatch, type("New", (), {"__doc__": ">>> 1 + 1\n3"}))
    with pytest.raises(AssertionError, match=r"Failed example:\s+1 \+ 1"):
        run_examples(None, monkeypatch, tmp_path)
