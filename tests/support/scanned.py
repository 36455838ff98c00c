"""Small sets in the formats that need a scan, each beside the arrays that it was written from."""

import shutil

import numpy as np

import reelfeed as rf
from tests.support.mcap import joints, ros_topic, write_mcap
from tests.support.media import encode_image, moving
from tests.support.rlds import Feature, write_rlds

LENGTHS = [5, 7]


def write_scanned(root):
    """Pairs of datasets, whose columns are "image" and "state"."""
    images = [moving(length, 12, 16, length) for length in LENGTHS]
    states = [
        np.array([joints(t + length)["position"] for t in range(length)]) for length in LENGTHS
    ]
    for e, (own_images, own_states) in enumerate(zip(images, states, strict=True)):
        files = [encode_image(image, "PNG") for image in own_images]
        topics = {
            "/cam": ros_topic(
                "sensor_msgs/msg/CompressedImage",
                [
                    (t / 10, {"format": "png", "data": np.frombuffer(file, "u1")})
                    for t, file in enumerate(files)
                ],
            ),
            "/arm": ros_topic(
                "sensor_msgs/msg/JointState",
                [(t / 10, joints(t + len(files))) for t in range(len(files))],
            ),
        }
        write_mcap(root / f"mcap/{e}.mcap", topics)
        (folder := root / f"wds/{e}").mkdir(parents=True)
        for t, file in enumerate(files):
            (folder / f"{t}.png").write_bytes(file)
            np.save(folder / f"{t}.npy", own_states[t])
        shutil.make_archive(folder, "tar", folder)
    steps = {
        "image": Feature("image", (12, 16, 3), "uint8", "png"),
        "state": Feature("tensor", (3,), "float64", "bytes"),
    }
    episodes = [{"image": list(a), "state": list(b)} for a, b in zip(images, states, strict=True)]
    datasets = [
        rf.open(write_rlds(root / "rlds", steps, {}, {"train": [episodes]})),
        rf.open(root / "mcap", layout={"columns": {"image": "/cam", "state": "/arm.position"}}),
        rf.open(root / "wds/*.tar", layout="webdataset-steps").rename(
            {"png": "image", "npy": "state"}
        ),
    ]
    arrays = rf.from_arrays(
        {"image": np.concatenate(images), "state": np.concatenate(states)}, LENGTHS
    )
    return [(dataset, arrays) for dataset in datasets]
