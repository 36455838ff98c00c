import numpy as np

import reelfeed as rf


def check(names):
    """Each stored transition obeys the environment."""
    steps = rf.open("replay").clips(offsets={}).read(range(1000))
    now, later = (
        np.argwhere(steps[key][:, 0, ::4, ::4])[:, 1:] for key in ("pixels", "next_pixels")
    )
    np.testing.assert_array_equal(later, np.clip(now + names["MOVES"][steps["action"]], 0, 3))
    np.testing.assert_array_equal(steps["reward"], (later == 3).all(1))
