"""The pages of the manual that use torch run as they are written."""

import pytest

from tests.support.manual import pages_for, run_page


@pytest.mark.parametrize("page", pages_for("torch"))
def test_a_page_runs(page, request):
    run_page(page, request)
