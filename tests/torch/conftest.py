import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))


@pytest.fixture
def public_data():
    folder = os.environ.get("REELFEED_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("REELFEED_TEST_DATA does not name the folder of public test files")
    return Path(folder)
