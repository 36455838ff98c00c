import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))

from public_files import find_public_data


@pytest.fixture
def public_data():
    return find_public_data()
