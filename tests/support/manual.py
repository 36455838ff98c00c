"""Finds the code blocks of the manual, and runs those of a page in order, as a reader would.

A comment on the line before a block says that it is not simply run:

    <!-- file: NAME -->     the block is saved under that name
    <!-- output -->         the block is what the one before it printed; `...` matches anything
    <!-- run by: PATH -->   the block needs other software, and that file runs it

Where a page speaks of the reader's own files, `tests/docs/given/<page>.py` makes them in
`prepare(request)`. Its `check(names)` may then look at the page's variables.
"""

import contextlib
import dataclasses
import doctest
import importlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(str(p.relative_to(ROOT)) for p in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
MARKER = re.compile(r"<!-- (file|output|run by)(?:: (\S+))? -->\s*$")


@dataclasses.dataclass
class Block:
    page: str
    line: int
    language: str
    code: str
    marker: str | None
    argument: str | None


def blocks_of(page):
    blocks, before = [], ""
    for token in MarkdownIt().parse((ROOT / page).read_text()):
        is_directive = token.info.startswith("{")  # for the site's generator, and no example
        if token.type in ("fence", "code_block") and not is_directive:
            marker = MARKER.search(before)
            marking = marker.groups() if marker else (None, None)
            blocks.append(Block(page, token.map[0] + 1, token.info, token.content, *marking))
        before = token.content if token.type == "html_block" else ""
    return blocks


def code_in(page, language="python"):
    """The page's blocks in that language, for a test that runs them itself."""
    found = [block.code for block in blocks_of(page) if block.language == language]
    assert found, f"{page} has no {language} block"
    return found


def framework_of(page):
    """`torch`, `jax` or None. Each has tests in an environment or a process of its own."""
    code = "\n".join(block.code for block in blocks_of(page) if block.marker != "run by")
    if re.search(r"^\s*(import|from) .*\b(torch|lightning|compat)\b|\btorchrun\b", code, re.M):
        return "torch"
    return "jax" if re.search(r"^\s*(import|from) .*\bjax\b", code, re.M) else None


def pages_for(framework):
    return [page for page in PAGES if blocks_of(page) and framework_of(page) == framework]


def _given(page):
    name = re.sub(r"\W", "_", page.removeprefix("docs/").removesuffix(".md")).lower()
    exists = (ROOT / f"tests/docs/given/{name}.py").exists()
    return importlib.import_module(f"tests.docs.given.{name}") if exists else None


def _run(block, names):
    """Returns what the block printed."""
    where = f"{block.page}:{block.line}"
    if block.language == "python":
        source = "\n" * block.line + block.code  # so that a traceback has the page's line numbers
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(source, ROOT / block.page, "exec"), names)
        return printed.getvalue()
    assert block.language == "sh", f"{where}: a block in {block.language!r} needs a marker"
    shell = ["bash", "-e", "-o", "pipefail", "-c", block.code]
    done = subprocess.run(shell, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, f"{where}:\n{done.stdout}{done.stderr}"
    return done.stdout


def run_page(page, request):
    """Runs the page in an empty folder, and returns its Python variables."""
    monkeypatch = request.getfixturevalue("monkeypatch")
    monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    given = _given(page)
    if hasattr(given, "prepare"):
        given.prepare(request)

    names, printed = {"__name__": "__main__"}, ""
    for block in blocks_of(page):
        if block.marker == "file":
            Path(block.argument).parent.mkdir(parents=True, exist_ok=True)
            Path(block.argument).write_text(block.code)
        elif block.marker == "output":
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            is_same = doctest.OutputChecker().check_output(block.code, printed, flags)
            assert is_same, f"{page}:{block.line}: the output was\n{printed}"
        elif block.marker == "run by":
            runner = (ROOT / block.argument).read_text()
            assert page in runner, f"{page}:{block.line}: {block.argument} does not name the page"
        else:
            printed = _run(block, names)

    if hasattr(given, "check"):
        given.check(names)
    return names
