"""The API reference of what needs torch is complete, and its examples print what they show."""

from tests.support.docstrings import find_gaps, run_examples


def test_the_examples_run(monkeypatch, tmp_path):
    run_examples("torch", monkeypatch, tmp_path)


def test_nothing_is_missing():
    assert find_gaps("torch") == []
