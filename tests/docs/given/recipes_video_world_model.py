import numpy as np


def check(names):
    """The split shares no episode, and a clip's actions are those that move its spot."""
    parts = [names[part].source_episodes.tolist() for part in ("train_episodes", "valid_episodes")]
    assert sorted(parts[0] + parts[1]) == list(range(10))

    batch, stats = names["valid"].read(range(70)), names["stats"]
    actions = batch["action"].reshape(70, 3, 2, 2) * stats["std"] + stats["mean"]
    stored = np.load("spots/action.npz")["arr_0"].reshape(10, 40, 2)
    want = [stored[e, start : start + 6] for e in parts[1] for start in range(35)]
    np.testing.assert_allclose(actions.reshape(70, 6, 2), want, atol=1e-5)

    light, places = (batch["pixels"][:, :, 0] + 1) ** 4, np.arange(16) * 3
    centres = np.stack([light.sum(axis) @ places / light.sum((2, 3)) for axis in (2, 3)], -1)
    assert abs(np.diff(centres, axis=1) - actions[:, :2].sum(2)).mean() < 0.2
