import pytest

pytest.register_assert_rewrite("tests.support")  # so that its failures show their values
