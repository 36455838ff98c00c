"""Relative poses: what they cost a loader with one camera, and their rate beside SciPy's."""

import time
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

import reelfeed as rf
from bench.corpora import filmed, kept, warm
from bench.timing import rate, skip

STEPS, ROUNDS = 16, 15
RELATIVE = rf.Window(
    range(STEPS), relative_to="eef", pose=rf.Pose("xyz_quat_xyzw", to="xyz_rotvec")
)


def random_poses(rows):
    rng = np.random.default_rng(0)
    columns = [
        rng.normal(size=(rows, 3)),
        Rotation.random(rows, rng).as_quat(),
        rng.random((rows, 1)),
    ]
    return np.hstack(columns).astype("f4")


def write_set(path, **options):
    frames = rf.open(filmed(), columns=["pixels"])
    poses = rf.from_arrays({"eef": random_poses(frames.lengths.sum())}, frames.lengths)
    rf.convert(rf.merge([frames, poses]), path, **options)


def loader_rate(clips, **options):
    with rf.Loader(clips, 64, endless=True, frame_cache=False, **options) as loader:
        skip(batches := iter(loader), 10)
        return rate(batches, 1)


def with_scipy(poses, row):
    """Of one sample, as a dataset's __getitem__ would."""
    chunk = poses[row : row + STEPS]
    back = Rotation.from_quat(chunk[0, 3:7]).inv()
    turns = (back * Rotation.from_quat(chunk[:, 3:7])).as_rotvec()
    return np.hstack([back.apply(chunk[:, :3] - chunk[0, :3]), turns, chunk[:, 7:]])


def beside_scipy():
    poses = random_poses(200_000)
    clips = rf.from_arrays({"eef": poses}).clips(offsets={"eef": RELATIVE}, drop_last=STEPS)
    rows = np.random.default_rng(0).integers(0, len(clips), 5000)
    np.testing.assert_allclose(
        clips.read(rows)["eef"], [with_scipy(poses, r) for r in rows], atol=1e-5
    )
    rates = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for row in rows:
            with_scipy(poses, row)
        rates.append([len(rows) / (time.perf_counter() - start), loader_rate(clips, threads=0)])
    scipy, ours = np.median(rates, axis=0)
    print(f"One thread: {ours:,.0f} samples/s, SciPy {scipy:,.0f}: {ours / scipy:.0f} times")


def beside_a_camera(title, path):
    warm(path)
    both = [rf.open(path).clips(offsets={"eef": window}) for window in (range(STEPS), RELATIVE)]
    rates = np.array([[loader_rate(clips) for clips in both] for _ in range(ROUNDS)])
    plain, relative = np.median(rates, axis=0)
    cost = 1 - np.median(rates[:, 1] / rates[:, 0])
    print(f"{title}: {plain:,.0f} samples/s as stored, {relative:,.0f} relative: {cost:.1%} less")


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.LossWarning)
    beside_scipy()
    for title, name, options in [
        ("H.264, GOP 2", "poses-video", {"format": "video", "gop": 2}),
        ("Lance, JPEG", "poses.lance", {}),
        ("HDF5, not compressed", "poses.h5", {"codec": "none", "checksums": False}),
    ]:
        beside_a_camera(title, kept(name, lambda path, own=options: write_set(path, **own)))
