"""Turns compare.py's rounds into the table and the chart."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from bench import chart
from bench.cases import CASES
from bench.timing import median_rate, memory_cell, rate_cell

DOCS = Path(__file__).parents[1] / "docs"
HEADINGS = ["reelfeed", "Peer", "Times", "Expert", "Times", "Floor", "Share", "MB, and the peer's"]


def versions(python, *names):
    script = "import sys; from importlib.metadata import version as v; "
    script += "print(*(f'{n} {v(n)}' for n in sys.argv[1:]), sep=', ')"
    return subprocess.check_output([python, "-c", script, *names], text=True).strip()


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ["libavcodec", "libjpeg"]
    numbers = subprocess.check_output(["pkg-config", "--modversion", *libraries], text=True).split()
    peers = ["stable-worldmodel", "torch", "torchcodec", "h5py", "pylance", "decord"]
    return [
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}; "
        + ", ".join(map(" ".join, zip(libraries, numbers, strict=True))),
        versions(sys.executable, *peers),
        versions(os.environ["LEROBOT_PYTHON"], "lerobot", "torch", "torchcodec", "lancedb"),
    ]


def rows_of(results):
    """Each is a title, reelfeed's rounds, and the other sides' that it is compared with."""
    for name, rounds in results.items():
        case = CASES[name]
        yield case.title, rounds[""], rounds
        for variant in case.variants:
            others = {side: rounds[side] for side in rounds.keys() & case.rivals}
            yield f"{case.title}, {variant}", rounds[variant], others
        if "on_lance" in rounds:
            yield f"{case.title}, the peer on Lance", rounds[""], {"peer": rounds["on_lance"]}


def cells_of(ours, others):
    cells = [rate_cell(ours)]
    for side, style in [("peer", ".1f"), ("expert", ".1f"), ("floor", ".0%")]:
        theirs = others.get(side)
        ratio = theirs and median_rate(ours) / median_rate(theirs)
        cells += [rate_cell(theirs), format(ratio, style)] if theirs else ["", ""]
    return [*cells, " / ".join(map(memory_cell, filter(None, [ours, others.get("peer")])))]


def describe(results, options):
    lines = [
        f"Samples/s: the median and range of {options.rounds} rounds of {options.seconds:g} s.",
        "",
    ]
    lines += [f"| Data | {' | '.join(HEADINGS)} |", "|---" + "|--:" * len(HEADINGS) + "|"]
    lines += [f"| {title} | {' | '.join(cells_of(*sides))} |" for title, *sides in rows_of(results)]
    lines += ["", *(f"- {line}." for line in describe_machine())]
    for name, rounds in results.items():
        if CASES[name].storage == "remote":
            worst = {key: max(one[key] for one in rounds[""]) for key in rounds[""][0]}
            lines.append(
                f"- {CASES[name].title}: the first batch takes {worst['first']:.2f} s; a sample "
                f"takes {worst['requests']:.1f} requests and {worst['bytes_read'] / 1e3:,.0f} kB."
            )
    return "\n".join(lines)


def write_docs(text, results):
    page, mark = DOCS / "performance.md", "<!-- make compare -->"
    before, _, after = page.read_text().split(mark)
    page.write_text(f"{before}{mark}\n{text}\n{mark}{after}")
    bars = [
        (title, round(median_rate(ours) / median_rate(others["peer"]), 1))
        for title, ours, others in rows_of(results)
    ]
    (DOCS / "speed.svg").write_text(chart.draw(bars))
