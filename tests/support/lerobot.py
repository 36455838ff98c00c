"""Writes LeRobot's layouts with pyarrow and PyAV. `make agree-lerobot` uses LeRobot itself."""

import json
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FPS = 30
TASKS = ["push the block", "öffne die Tür"]
LENGTHS = [7, 12, 5, 9, 8]
# How many episodes each camera puts in one file.
CAMERAS = {"observation.images.top": 2, "observation.images.wrist": 3}


def frames_of(rows, camera=0):
    """Each spells its row in black and white stripes, which no codec blurs away."""
    bits = (np.asarray(rows)[:, None] * 2 + camera) >> np.arange(16) & 1
    return np.broadcast_to(
        (bits.repeat(4, 1) * 255)[:, None, :, None], (len(bits), 16, 64, 3)
    ).astype("u1")


def rows_in(frames):
    """Of (..., C, H, W)."""
    return ((frames[..., 0, 8, 2::4] > 127) << np.arange(16)).sum(-1) // 2


def write_frames(path, frames, times=None, codec="libx264", format="yuv420p", options=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, FPS, options or {"g": "4", "preset": "veryfast"})
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], format
        stream.time_base = stream.codec_context.time_base = Fraction(1, 90000)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else format)
            frame.time_base = stream.time_base
            frame.pts = round((number / FPS if times is None else times[number]) * 90000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def write_table(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, **options)


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def change_info(root, **changes):
    path = root / "meta/info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def table_of(lengths):
    rows, episodes = np.arange(sum(lengths)), np.repeat(np.arange(len(lengths)), lengths)
    steps = rows - np.cumsum([0, *lengths])[episodes]
    actions = (rows[:, None] + np.arange(3) / 4).astype("f4")
    columns = {"action": pa.FixedSizeListArray.from_arrays(actions.ravel(), 3)}
    columns |= {"timestamp": (steps / FPS).astype("f4"), "frame_index": steps, "index": rows}
    return pa.table(columns | {"episode_index": episodes, "task_index": episodes % 2})


def write_info(root, version, lengths, cameras, **more):
    features = {"action": {"dtype": "float32", "shape": [3]}, "timestamp": {"dtype": "float32"}}
    features |= {name: {"dtype": "video", "shape": [16, 64, 3]} for name in cameras}
    info = {"codebase_version": version, "fps": FPS, "features": features, "chunks_size": 2}
    info |= {"total_episodes": len(lengths), "total_frames": sum(lengths)}
    (root / "meta").mkdir(parents=True, exist_ok=True)
    (root / "meta/info.json").write_text(json.dumps(info | {"splits": {"val": "3:9"}} | more))


def write_v2(root, lengths=LENGTHS, cameras=CAMERAS):
    data = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    video = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    write_info(root, "v2.1", lengths, cameras, data_path=data, video_path=video)
    write_lines(root / "meta/tasks.jsonl", [{"task_index": n, "task": TASKS[n]} for n in (1, 0)])
    episodes = [
        {"episode_index": e, "length": n, "tasks": [TASKS[e % 2]]} for e, n in enumerate(lengths)
    ]
    write_lines(root / "meta/episodes.jsonl", episodes[::-1])
    table, starts = table_of(lengths), np.cumsum([0, *lengths])
    for e, length in enumerate(lengths):
        place = {"episode_chunk": e // 2, "episode_index": e}
        write_table(root / data.format(**place), table.slice(starts[e], length))
        for number, name in enumerate(cameras):
            frames = frames_of(range(starts[e], starts[e + 1]), number)
            write_frames(root / video.format(video_key=name, **place), frames)
    return root


def write_v3(root, lengths=LENGTHS, cameras=CAMERAS, per_file=4):
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    video = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    write_info(root, "v3.0", lengths, cameras, data_path=data, video_path=video)
    write_table(root / "meta/tasks.parquet", {"task_index": [0, 1], "__index_level_0__": TASKS})
    table, starts, numbers = table_of(lengths), np.cumsum([0, *lengths]), np.arange(len(lengths))
    episodes = {
        "episode_index": numbers,
        "length": lengths,
        "tasks": [[TASKS[e % 2]] for e in numbers],
    }
    episodes |= {"dataset_from_index": starts[:-1], "dataset_to_index": starts[1:]}

    def files(prefix, count):
        episodes[f"{prefix}/chunk_index"], episodes[f"{prefix}/file_index"] = divmod(
            numbers // count, 2
        )
        for file, e in enumerate(numbers[::count]):
            rows = range(starts[e], starts[min(e + count, len(lengths))])
            yield {"chunk_index": file // 2, "file_index": file % 2}, rows

    for place, rows in files("data", per_file):
        write_table(
            root / data.format(**place),
            table.slice(rows[0], len(rows)),
            row_group_size=max(lengths),
        )
    for number, (name, count) in enumerate(cameras.items()):
        for place, rows in files(f"videos/{name}", count):
            write_frames(root / video.format(video_key=name, **place), frames_of(rows, number))
        before = starts[numbers // count * count]
        episodes[f"videos/{name}/from_timestamp"] = (starts[:-1] - before) / FPS
        episodes[f"videos/{name}/to_timestamp"] = (starts[1:] - before) / FPS
    half = (len(lengths) + 1) // 2
    for chunk in range(-(-len(lengths) // half)):
        part = pa.table(episodes).slice(chunk * half, half)
        write_table(root / f"meta/episodes/chunk-{chunk:03d}/file-000.parquet", part)
    return root
