"""The check of the folders' order can fail."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check-layers"
TABLE = "| Folder | Job |\n|---|---|\n" + "".join(
    f"| `{folder}` | |\n" for folder in ["io", "format", "dataset"]
)


@pytest.mark.parametrize(
    ("name", "header", "fault"),
    [
        ("dataset/a.c", "format/format.h", ""),
        ("io/a.c", "format/format.h", "src/io/a.c may not include format/format.h"),
        ("dataset/a.h", "format/hdf5/hdf5.h", "src/dataset/a.h may not include format/hdf5/hdf5.h"),
        ("io/http/a.c", "io/store/web.h", "src/io/http/a.c may not include io/store/web.h"),
        ("new/a.c", "io/io.h", "src/new/a.c: docs/architecture.md does not list new"),
    ],
)
def test_an_include(tmp_path, name, header, fault):
    for path, text in [("docs/architecture.md", TABLE), (f"src/{name}", f'#include "{header}"\n')]:
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    result = subprocess.run([SCRIPT, tmp_path], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.strip()) == (bool(fault), fault)
