"""Every code block of the manual runs as it is written."""

import pytest

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.manual import ROOT, pages_for, run_page


@one_engine
@pytest.mark.parametrize("page", pages_for(None))
def test_a_page_runs(page, request):
    run_page(page, request)


@one_engine
def test_the_changelog_begins_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text().startswith(f"# Changelog\n\n## {rf.__version__}\n")
