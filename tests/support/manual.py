"""The examples in the manual, for tests to run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code_in(page, heading=None):
    """The Python blocks of the page, or of one of its sections."""
    text = (ROOT / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S))
