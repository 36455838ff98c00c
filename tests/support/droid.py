"""A small set with DROID's names, as RLDS."""

import json

import numpy as np

from tests.support.rlds import Feature, draw, write_rlds

CAMERAS = ["exterior_image_1_left", "exterior_image_2_left", "wrist_image_left"]
INSTRUCTIONS = [f"language_instruction{end}" for end in ("", "_2", "_3")]
WIDTHS = {"joint_position": 7, "gripper_position": 1}
STEPS = {
    "action": Feature("tensor", (7,), "float64"),
    "action_dict/joint_velocity": Feature("tensor", (7,), "float64"),
    **{
        f"{part}/{name}": Feature("tensor", (width,), "float64")
        for part in ("action_dict", "observation")
        for name, width in WIDTHS.items()
    },
    **{f"observation/{name}": Feature("image", (12, 16, 3), "uint8") for name in CAMERAS},
    **{name: Feature("text") for name in INSTRUCTIONS},
}
FOLDER, FILE = "episode_metadata/recording_folderpath", "episode_metadata/file_path"
RANGES = {
    "run 0--success/0": [[0, 2], [5, 9]],
    "run 1--failure/1": [[0, 7]],
    "run 3--success/3": [[2, 6]],
}


def write_droid(data_dir):
    """Gives the episodes by the names that its file of ranges, ranges.json, has for them."""
    data, episodes = {FOLDER: Feature("text"), FILE: Feature("text")}, {}
    rng = np.random.default_rng(0)
    for e, length in enumerate([9, 7, 5, 6]):
        own = {FOLDER: f"run {e}", FILE: f"{'failure' if e == 1 else 'success'}/{e}"}
        own |= {name: [f"do {e} as {name}"] * length for name in INSTRUCTIONS}
        episodes[f"{own[FOLDER]}--{own[FILE]}"] = {
            name: [draw(f, rng) for _ in range(length)] for name, f in STEPS.items()
        } | own
    write_rlds(data_dir / "robot/1.0.0", STEPS, data, {"train": [list(episodes.values())]})
    (data_dir / "ranges.json").write_text(json.dumps(RANGES))
    return episodes
