import gc
import os

import pytest
from hypothesis import HealthCheck, settings

import reelfeed as rf
from aws_support import bucket  # noqa: F401
from fake_3fs import fake_3fs_library, mount  # noqa: F401
from public_files import find_public_data
from remote_support import datasets, minio, no_outside_settings, proxy, serve  # noqa: F401
from support import smallest_budget

settings.register_profile(
    "reelfeed",
    deadline=None,
    derandomize="CI" in os.environ,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("reelfeed")


def pytest_collection_finish():
    gc.freeze()  # or else the collection before each test goes through every imported module


@pytest.fixture(autouse=True, params=["usual", "scrambled-smallest"])
def engine(request, monkeypatch):
    """Runs every test as usual, and with all reads deferred and reordered in the least memory."""
    gc.collect()  # the settings are read once no dataset is left open
    monkeypatch.setenv("REELFEED_IO", "scrambled" if "scrambled" in request.param else "auto")
    monkeypatch.setenv("REELFEED_MEMORY", "1" if "smallest" in request.param else "")
    return request.param


@pytest.fixture
def make_loader(engine):
    """rf.Loader, but in the smallest runs with a budget that is given, and so cannot grow."""

    def make(source, *arguments, **options):
        if "smallest" in engine:
            options.setdefault("memory", smallest_budget(source, *arguments, **options))
        return rf.Loader(source, *arguments, **options)

    return make


@pytest.fixture(scope="session")
def public_data():
    return find_public_data()
