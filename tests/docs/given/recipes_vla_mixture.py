import numpy as np

import reelfeed as rf


def recorded(joints, fps):
    """The page's actions as (episode, step, joint), from each episode's first state."""
    ds = rf.open({7: "arm", 14: "bimanual"}[joints])
    starts = np.stack(
        [ds.episode(e, ["observation.state"])["observation.state"][0] for e in range(6)]
    )
    speeds, seconds = np.tile([1, -1], 3), np.arange(1, 3 * fps + 1) / fps
    return starts[:, None] + speeds[:, None, None] * seconds[:, None]


def check(names):
    """Each chunk is its own robot's, at 10 Hz, normalised by that robot's actions alone."""
    actions = [recorded(7, 10), recorded(14, 30)]
    with rf.Loader(names["mixed"], 128, with_ids=True) as loader:
        batch = next(iter(loader))
    assert np.bincount(batch["source_id"]).tolist() == [96, 32]
    for i, source in enumerate(batch["source_id"]):
        own, stride = actions[source], [1, 3][source]
        episode, start = divmod((batch["clip_id"][i] - 10**15) % 180, 30)
        steps, joints = start + np.arange(8), own.shape[-1]
        want = (own[episode, np.minimum(steps, 29) * stride] - own.mean((0, 1))) / own.std((0, 1))
        want = np.pad(want, ((0, 0), (0, 14 - joints)))
        np.testing.assert_allclose(batch["action"][i], want, atol=0.01)
        assert batch["action_is_pad"][i].tolist() == (steps > 29).tolist()
        assert batch["action_mask"][i].tolist() == (np.arange(14) < joints).tolist()
        assert batch["wrist_mask"][i] == (source == 0)
        assert batch["task"][i] == names["TASKS"][episode % 2]
    assert abs(names["command"].mean() - 7) < 4  # the arm's joints lie near 7, the other's near 14
