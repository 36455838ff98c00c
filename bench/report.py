"""Turns compare.py's rounds into the table and the chart."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from bench import chart
from bench.cases import CASES
from bench.corpora import files_of
from bench.timing import median_rate, memory_cell, rate_cell

DOCS = Path(__file__).parents[1] / "docs"
HEADINGS = ["reelfeed", "Peer", "Times", "Expert", "Times", "Floor", "Share", "MB, and the peer's"]
EPOCH_HEADINGS = ["In memory", "First epoch", "Frames", "Times", "Later epoch", "Frames", "Times"]
EPOCH_HEADINGS.append("MB, and the budget")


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
        if "on_lance" in rounds:
            yield f"{case.title}, the peer on Lance", rounds[""], {"peer": rounds["on_lance"]}


def cells_of(ours, others):
    cells = [rate_cell(ours)]
    for side, style in [("peer", ".1f"), ("expert", ".1f"), ("floor", ".0%")]:
        theirs = others.get(side)
        ratio = theirs and median_rate(ours) / median_rate(theirs)
        cells += [rate_cell(theirs), format(ratio, style)] if theirs else ["", ""]
    return [*cells, " / ".join(map(memory_cell, filter(None, [ours, others.get("peer")])))]


def cached_rows_of(results):
    """Each is a title, reelfeed's rounds, and the peer's if there is one."""
    for name, rounds in results.items():
        for caching in CASES[name].cachings:
            yield f"{CASES[name].title}; {caching}", rounds[caching], rounds.get("peer")


def epoch_cells(ours, peer, epoch):
    rounds = [one[epoch] for one in ours]
    frames = max(one["frames_decoded"] for one in rounds)
    times = f"{median_rate(rounds) / median_rate(peer):.1f}" if peer else ""
    return [rate_cell(rounds), f"{frames:.2f}", times]


def cached_cells_of(ours, peer):
    epochs = [*epoch_cells(ours, peer, "first"), *epoch_cells(ours, peer, "later")]
    memory = f"{memory_cell(ours)} / {ours[0]['budget'] / 1e6:,.0f}"
    return [f"{ours[0]['held']:.0%}", *epochs, memory]


def table(first_heading, headings, rows, cells):
    lines = [f"| {first_heading} | {' | '.join(headings)} |", "|---" + "|--:" * len(headings) + "|"]
    return lines + [f"| {title} | {' | '.join(cells(*sides))} |" for title, *sides in rows]


def tables(results):
    cached = table("With the frame cache", EPOCH_HEADINGS, cached_rows_of(results), cached_cells_of)
    return [*cached, "", *table("With no cache", HEADINGS, rows_of(results), cells_of)]


def remarks(results):
    for title, ours, peer in cached_rows_of(results):
        if "cold" in ours[0]:
            rate, _, times = epoch_cells(ours, peer, "cold")
            yield f"{title}: with a cold page cache, {rate}" + (times and f", or {times} times")
    for name, rounds in results.items():
        case = CASES[name]
        if case.storage != "remote":
            continue
        worst = {key: max(one[key] for one in rounds[""]) for key in rounds[""][0]}
        yield (
            f"{case.title}, with no cache: the first batch takes {worst['first']:.2f} s; a sample "
            f"takes {worst['requests']:.1f} requests and {worst['bytes_read'] / 1e3:,.0f} kB"
        )
        for caching in case.cachings:
            stored = sum(file.stat().st_size for file in files_of(case.make()))
            fetched = max(one["first"]["epoch_bytes"] for one in rounds[caching]) / stored
            yield f"{case.title}; {caching}: the first epoch fetches each byte {fetched:.2f} times"


def describe(results, options):
    lines = [f"Samples/s: the median and range of {options.rounds} rounds.", "", *tables(results)]
    return "\n".join([*lines, "", *(f"- {x}." for x in [*remarks(results), *describe_machine()])])


def write_docs(text, results):
    page, mark = DOCS / "performance.md", "<!-- make compare -->"
    before, _, after = page.read_text().split(mark)
    page.write_text(f"{before}{mark}\n{text}\n{mark}{after}")
    sides = [
        (title, [one["later"] for one in ours], peer)
        for title, ours, peer in cached_rows_of(results)
    ]
    sides += [(f"{t}; no cache", ours, others.get("peer")) for t, ours, others in rows_of(results)]
    bars = [(t, round(median_rate(ours) / median_rate(peer), 1)) for t, ours, peer in sides if peer]
    (DOCS / "speed.svg").write_text(chart.draw(bars))
