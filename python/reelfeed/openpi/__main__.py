from __future__ import annotations

import argparse
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

from . import compute_norm_stats, create_data_loader


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m reelfeed.openpi")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="runs one of openpi's scripts on reelfeed's loader")
    run.add_argument("script", help="such as scripts/train.py")
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    stats = commands.add_parser("stats", help="writes a config's norm_stats.json")
    stats.add_argument("--config-name", required=True)
    stats.add_argument("--max-frames", type=int, help="takes only so many samples, at random")
    return parser.parse_args()


def main() -> None:
    given = _parse()
    if given.command == "stats":
        from openpi.training.config import get_config

        print(compute_norm_stats(get_config(given.config_name), given.max_frames))
        return
    sys.argv = [given.script, *given.arguments]
    sys.path.insert(0, str(Path(given.script).resolve().parent))  # as Python does for a script
    with patch("openpi.training.data_loader.create_data_loader", create_data_loader):
        runpy.run_path(given.script, run_name="__main__")


if __name__ == "__main__":
    main()
