"""Runs fuzz targets from fresh seeds. Usage: run.py TARGET_FOLDER SECONDS [NAME...]

What a target finds is saved beside it, and `fuzz_NAME FILE` replays it. Unless a small test can
stand for it, it goes into findings/, under a name that begins with the seeds', to be replayed.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.seeds import SEEDS

# For the seeds whose target has another name.
TARGETS = dict.fromkeys(["mcap", "npz", "parquet", "video"], "file")
TARGETS |= dict.fromkeys(["lance", "layout", "lerobot", "zarr"], "folder")
FINDINGS = Path(__file__).with_name("findings")
# The sanitizers make it about three times as slow and as large.
CAPS = ["-timeout=15", "-malloc_limit_mb=1000", "-rss_limit_mb=3000"]
SETTINGS = {"ASAN_OPTIONS": "allocator_may_return_null=1", "REELFEED_INDEX_CACHE": "off"}


def fuzz(folder, seconds, name):
    with tempfile.TemporaryDirectory() as corpus:
        findings = [path.read_bytes() for path in FINDINGS.glob(f"{name}-*")]
        for i, seed in enumerate([*SEEDS[name](), *findings]):
            Path(corpus, str(i)).write_bytes(seed)
        command = [folder / f"fuzz_{TARGETS.get(name, name)}", corpus, *CAPS]
        command += [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/{name}-"]
        command += ["-seed=1"] if "CI" in os.environ else []
        result = subprocess.run(command, env=os.environ | SETTINGS, stderr=subprocess.PIPE)
    log = result.stderr.decode(errors="replace").splitlines()
    print(f"fuzz_{name}:", "\n".join(log[-80:] if result.returncode else log[-1:]), flush=True)
    return result.returncode == 0


def main(folder, seconds, *names):
    os.environ["SVT_LOG"] = "1"  # or the encoder of the seeds fills the log
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda name: fuzz(Path(folder), seconds, name), names or SEEDS)))


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
