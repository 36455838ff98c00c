from pathlib import Path

from tests.docs.given.remote import serve_pusht


def prepare(request):
    serve_pusht(request)


def check(names):
    assert Path("kv/pages").read_bytes().count(1) == 2 << 16
