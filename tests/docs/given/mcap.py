import shutil
from pathlib import Path

from tests.support.mcap import robot_topics, write_mcap


def prepare(request):
    shutil.copy(write_mcap(Path("runs/a.mcap"), robot_topics()[0]), "run.mcap")
