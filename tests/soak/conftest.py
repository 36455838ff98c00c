import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python"))
from remote_support import datasets, minio, no_outside_settings, serve  # noqa: F401
