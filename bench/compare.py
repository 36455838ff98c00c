"""Times reelfeed, its rivals and the floor in turns, on the same files, once their samples agree.

Run it with `make compare`, which installs the rivals. Options go in COMPARE_ARGS.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench import report
from bench.cases import CASES
from bench.corpora import chill, warm
from bench.floor import Floor, fio
from bench.serving import served
from bench.timing import note

HERE = Path(__file__).parent


def time_reelfeed(*arguments):
    command = [sys.executable, HERE / "measure.py", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


@contextmanager
def rival(name, place, side, seconds):
    python = os.environ["LEROBOT_PYTHON"] if CASES[name].kind == "lerobot" else sys.executable
    command = [python, "-Wignore", HERE / "rivals.py", name, place, side, str(seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:

        def wait():
            line = next((line for line in process.stdout if line.startswith(b"{")), None)
            if line is None:
                sys.exit(f"{name}: {side} has failed")
            os.waitpid(process.pid, os.WUNTRACED)
            return json.loads(line)

        def one_round():
            os.killpg(process.pid, signal.SIGCONT)
            return wait()

        try:
            wait()
            yield one_round
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def compare(name, options):
    """Gives the rounds of each side. reelfeed's go by the names of its cachings."""
    case, seconds = CASES[name], options.seconds
    warm(path := case.make())
    with ExitStack() as stack:
        place = stack.enter_context(served(path)) if case.storage == "remote" else path
        sides = {v: partial(time_reelfeed, name, place, v, seconds) for v in ["", *case.cachings]}
        if case.storage == "cold":
            sides["floor"] = partial(fio, path, seconds)
        elif case.storage == "warm" and case.shuffle and name != "lerobot-full":
            sides["floor"] = partial(Floor(case, path), seconds)
        for side in [] if options.alone else case.rivals:
            sides[side] = stack.enter_context(rival(name, place, side, seconds))
        rounds = {side: [] for side in sides}
        for _ in range(options.rounds):
            for side, one_round in sides.items():
                if case.storage == "cold":
                    chill(path)
                rounds[side].append(one_round())
    note("\n".join(report.tables({name: rounds})))
    return rounds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="of each round")
    parser.add_argument("--alone", action="store_true", help="beside the floor, with no rivals")
    parser.add_argument("--docs", action="store_true", help="put the table and chart into docs/")
    parser.add_argument("--journal", type=Path, help="a file of the cases done, to go on from")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.docs and (options.cases or options.alone):
        parser.error("--docs needs all cases and all sides")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

    names, journal = options.cases or CASES, options.journal
    done = json.loads(journal.read_text()) if journal and journal.exists() else {}
    for name in (name for name in names if name not in done):
        done[name] = compare(name, options)
        if journal:
            journal.write_text(json.dumps(done))
    results = {name: done[name] for name in names}
    print(text := report.describe(results, options))
    if options.docs:
        report.write_docs(text, results)


if __name__ == "__main__":
    main()
