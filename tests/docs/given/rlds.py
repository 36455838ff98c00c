from pathlib import Path

from tests.support.rlds import write_robot


def prepare(request):
    write_robot(Path("bridge/1.0.0"))


def check(names):
    assert names["clips"][0]["observation/image"].shape == (2, 3, 12, 16)
