"""Every format, from disk and from an S3 that fails, for SOAK_SECONDS.

One consumer runs throughout, and has its memory and descriptors watched. Another is killed at
random. Both must deliver what a third does from disk alone, undisturbed.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

from tests.support.checks import noise
from tests.support.lerobot import write_v2, write_v3
from tests.support.remote import KEYS, NAMES
from tests.support.servers import Reply, proxy_to, s3_error

SECONDS = float(os.environ.get("SOAK_SECONDS", 1200))
TIMEOUT = 2
FAULT_SHARE = 0.03


def add_other_formats(root, client):
    before = set(root.rglob("*"))
    write_v2(root / "v2")
    write_v3(root / "v3")
    table = {"x": [[row, row / 2] for row in range(60)], "text": [f"é{row}" for row in range(60)]}
    pq.write_table(pa.table(table), root / "a.parquet", row_group_size=16)
    group = zarr.open_group(root / "a.zarr")
    group.create_array("meta/episode_ends", data=np.array([20, 50]))
    group.create_array("data/img", data=noise((50, 24, 24, 3)), chunks=(4, 24, 24, 3))
    shutil.make_archive(root / "a.zarr", "zip", root / "a.zarr")
    for path in filter(Path.is_file, set(root.rglob("*")) - before):
        client.put_object(Bucket="data", Key=str(path.relative_to(root)), Body=path.read_bytes())
    return ["v2", "v3", "a.parquet", "a.zarr", "a.zarr.zip"]


def with_faults(respond, counts):
    def faulty(request):
        kinds = ["503", "500", "reset", "short", "stall"]
        kind = random.choices(kinds, [6, 4, 4, 4, 1])[0] if random.random() < FAULT_SHARE else None
        counts[kind] += 1
        if kind in ("503", "500"):
            return s3_error(int(kind), "SlowDown" if kind == "503" else "InternalError")
        if kind in ("reset", "stall"):
            time.sleep(1.5 * TIMEOUT if kind == "stall" else 0)
            return Reply(0, fault="reset")
        reply = respond(request)
        reply.fault = kind or ""
        return reply

    return faulty


def start(plan, folder, *rounds):
    folder.mkdir(exist_ok=True)
    script = Path(__file__).with_name("consumer.py")
    return subprocess.Popen([sys.executable, script, json.dumps(plan), folder, *rounds])


def stop(process):
    has_ended = process.poll() is not None
    process.kill()
    process.wait()
    assert not has_ended


def held_by(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    megabytes = int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1000
    return megabytes, len(os.listdir(f"/proc/{process.pid}/fd"))


def log_of(folder):
    lines = re.findall(r"^(\d+) (\w{40})$", (folder / "log").read_text(), re.M)
    return [(int(number), digest) for number, digest in lines]


def test_soak(datasets, minio, serve, tmp_path):
    names, counts = NAMES + add_other_formats(datasets, minio.client()), Counter()
    server = serve(with_faults(proxy_to(minio.url), counts))
    options = KEYS | {"endpoint_url": server.url, "timeout": TIMEOUT, "connections": 4}
    cache = {"cache_dir": str(tmp_path / "cache"), "cache_size": "8MiB"}
    local = [(str(datasets / name), {}) for name in names]
    plan = local + [(f"s3://data/{name}", options) for name in names]
    plan += [(f"s3://data/{name}", options | cache) for name in names[:3]]

    steady, end, samples, kills = start(plan, tmp_path / "steady"), time.time() + SECONDS, [], 0
    try:
        while time.time() < end:
            victim = start(plan, tmp_path / "killed")
            time.sleep(random.uniform(0.5, 25))
            stop(victim)
            kills += 1
            samples.append(held_by(steady))
            server.requests.clear()
    finally:
        stop(steady)

    logs = {name: log_of(tmp_path / name) for name in ("steady", "killed")}
    rounds = {name: max(log)[0] + 1 for name, log in logs.items()}
    calm = start([*local, *local, *local[:3]], tmp_path / "calm", str(max(rounds.values())))
    assert calm.wait() == 0
    want = dict(log_of(tmp_path / "calm"))
    _, second, _, last = (np.median(part, axis=0) for part in np.array_split(samples, 4))
    print(f"\nrounds of {len(plan)} batches: {rounds}; {kills} kills; replies: {dict(counts)}")
    print(f"MB and descriptors: {second} in the second quarter, {last} in the last")
    for name, log in logs.items():
        assert [line for line in log if line[1] != want[line[0]]] == []
        assert len(dict(log)) == rounds[name] > 10
    assert len(counts) == 6
    assert (last <= 1.05 * second).all()
