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
HEADINGS = ["reelfeed", "Peer", "Speed-up", "Expert", "Speed-up", "Floor", "Share of the floor"]
HEADINGS.append("MB: reelfeed / peer")
EPOCH_HEADINGS = ["Frames in memory", "First epoch", "Decoded", "Speed-up"]
EPOCH_HEADINGS += ["Later epoch", "Decoded", "Speed-up", "MB: peak / budget"]
OTHER_HEADINGS = ["Its rate", "Speed-up, no cache", "Speed-up, later epoch", "Its MB"]
OTHERS = {
    "streaming": "LeRobot's streaming reader",
    "on_lance": "LeRobot on Lance",
    "spdl": "SPDL",
}


def versions(python, *names):
    script = "import sys; from importlib.metadata import version as v; "
    script += "print(*(f'{n} {v(n)}' for n in sys.argv[1:]), sep=', ')"
    return subprocess.check_output([python, "-c", script, *names], text=True).strip()


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ["libavcodec", "libjpeg"]
    numbers = subprocess.check_output(["pkg-config", "--modversion", *libraries], text=True).split()
    peers = ["stable-worldmodel", "torch", "torchcodec", "h5py", "pylance", "decord", "spdl"]
    return [
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}; "
        + ", ".join(map(" ".join, zip(libraries, numbers, strict=True))),
        versions(sys.executable, *peers),
        versions(os.environ["LEROBOT_PYTHON"], "lerobot", "torch", "torchcodec", "lancedb"),
    ]


def rows_of(results):
    """Each is a title, reelfeed's rounds, and the other sides' that it is compared with."""
    for name, rounds in results.items():
        yield CASES[name].title, rounds[""], rounds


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


def first_cached(case, rounds):
    """reelfeed's rounds with the case's first way of caching."""
    return rounds[next(iter(case.cachings))]


def other_rows_of(results):
    """Each is a title, the rival's rounds, and reelfeed's with no cache and with the first one."""
    for name, rounds in results.items():
        case = CASES[name]
        for side in (side for side in OTHERS if side in rounds):
            later = [one["later"] for one in first_cached(case, rounds)]
            yield f"{case.title}: {OTHERS[side]}", rounds[side], rounds[""], later


def other_cells_of(theirs, *ours):
    gains = [f"{median_rate(rounds) / median_rate(theirs):.1f}" for rounds in ours]
    return [rate_cell(theirs), *gains, memory_cell(theirs)]


def table(first_heading, headings, rows, cells):
    lines = [f"| {first_heading} | {' | '.join(headings)} |", "|---" + "|--:" * len(headings) + "|"]
    return lines + [f"| {title} | {' | '.join(cells(*sides))} |" for title, *sides in rows]


def tables(results):
    cached = table("With the frame cache", EPOCH_HEADINGS, cached_rows_of(results), cached_cells_of)
    uncached = table("With no cache", HEADINGS, rows_of(results), cells_of)
    others = table("Other rivals", OTHER_HEADINGS, other_rows_of(results), other_cells_of)
    return [*cached, "", *uncached, "", *others]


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
    lines = [f"Rates are samples a second: the median and the range of {options.rounds} rounds."]
    lines += ["", *tables(results)]
    return "\n".join([*lines, "", *(f"- {x}." for x in [*remarks(results), *describe_machine()])])


def bars_of(results):
    """Real footage from the local disk: with no cache, and with the first way of caching."""
    for name, rounds in results.items():
        case = CASES[name]
        if case.is_headline:
            cached = first_cached(case, rounds)
            sides = [rounds[""], *([one[epoch] for one in cached] for epoch in ("first", "later"))]
            gains = [median_rate(side) / median_rate(rounds["peer"]) for side in sides]
            peer = "LeRobot" if case.kind == "lerobot" else "stable-worldmodel"
            yield case.title.removeprefix("Filmed: "), peer, gains


def write_docs(text, results):
    page, mark = DOCS / "performance.md", "<!-- make compare -->"
    before, _, after = page.read_text().split(mark)
    page.write_text(f"{before}{mark}\n{text}\n{mark}{after}")
    (DOCS / "speed.svg").write_text(chart.draw(list(bars_of(results))))
