"""Times the wheel and a build from source in turns, on the uncached rows of `make compare`.

Run it with `make compare-wheel`. Its arguments are the folders in which the two are installed.
"""

import os
import sys
from contextlib import nullcontext
from statistics import median
from unittest.mock import patch

from bench.cases import CASES
from bench.compare import HERE, time_reelfeed
from bench.corpora import chill, warm
from bench.serving import served
from bench.timing import range_cell

ROUNDS, SECONDS = 3, 1.5


def compare(name, sites):
    case, rates = CASES[name], {site: [] for site in sites}
    warm(path := case.make())
    with served(path) if case.storage == "remote" else nullcontext(path) as place:
        for site in sites * ROUNDS:
            if case.storage == "cold":
                chill(path)
            with patch.dict(os.environ, PYTHONPATH=f"{site}:{HERE.parent}"):
                rates[site].append(time_reelfeed(name, place, "", SECONDS)["rate"])
    source, wheel = rates.values()
    ratio = median(wheel) / median(source)
    return f"| {case.title} | {range_cell(source)} | {range_cell(wheel)} | {ratio:.2f} |"


if __name__ == "__main__":
    print("| Samples a second | Source | Wheel | Ratio |\n|---|---|---|---|")
    for name in CASES:
        print(compare(name, sys.argv[1:]), flush=True)
