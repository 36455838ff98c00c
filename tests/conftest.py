import gc
import os

import pytest
from hypothesis import HealthCheck, settings

import reelfeed as rf
from tests.support.checks import smallest_budget
from tests.support.public_files import find_public_data

pytest_plugins = [f"tests.support.{name}" for name in ("remote", "aws", "fake_3fs", "fake_cuda")]

settings.register_profile(
    "reelfeed",
    deadline=None,
    derandomize="CI" in os.environ,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("reelfeed")


def pytest_generate_tests(metafunc):
    """Tests in `testpaths` run again with all reads deferred and reordered in the least memory."""
    config, test = metafunc.config, metafunc.definition
    is_usual = str(test.path.parent.relative_to(config.rootpath)) in config.getini("testpaths")
    if is_usual and all("engine" not in mark.args[0] for mark in test.iter_markers("parametrize")):
        metafunc.parametrize("engine", ["usual", "scrambled-smallest"], indirect=True)


@pytest.fixture(autouse=True)
def engine(request, monkeypatch):
    name = getattr(request, "param", "usual")
    gc.collect()  # the settings are read once no dataset is left open
    gc.freeze()  # or else each collection goes through all modules and all earlier tests' reports
    monkeypatch.setenv("REELFEED_IO", "scrambled" if "scrambled" in name else "auto")
    monkeypatch.delenv("REELFEED_FRAME_CACHE", raising=False)
    monkeypatch.setenv("REELFEED_MEMORY", "1" if "smallest" in name else "")
    return name


@pytest.fixture(scope="session", autouse=True)
def index_cache(tmp_path_factory):
    """Keeps the tests out of the user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REELFEED_INDEX_CACHE", str(tmp_path_factory.mktemp("indexes")))
        yield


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


@pytest.fixture(scope="session")
def costly(tmp_path_factory):
    from tests.support.costly import write_costly  # which torch's environment cannot import

    return write_costly(tmp_path_factory.mktemp("costly"))
