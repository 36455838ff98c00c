"""DROID's samples against openpi's own TensorFlow pipeline: `make agree-openpi`."""

from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow_datasets as tfds
from openpi.training.droid_rlds_dataset import DroidActionSpace, DroidRldsDataset, RLDSDataset

import reelfeed as rf
from reelfeed._arrays import samples_of
from reelfeed.openpi._samples import open_samples
from tests.support.droid import write_droid

tfds.core.utils.gcs_utils._is_gcs_disabled = True


def variants(samples):
    """For each step and key, all the values that came."""
    found = {}
    for sample in samples:
        for key, value in (sample.pop("observation") | sample).items():
            array = np.asarray(value)
            own = found.setdefault((sample["step_id"], key), set())
            own.add((array.dtype, array.shape, array.tobytes()))
    return found


@pytest.mark.parametrize(
    ("space", "ranges"),
    [(DroidActionSpace.JOINT_POSITION, "ranges.json"), (DroidActionSpace.JOINT_VELOCITY, None)],
)
def test_the_same_steps_come_with_the_same_choices(tmp_path, space, ranges):
    write_droid(tmp_path)
    sources = [RLDSDataset("robot", "1.0.0", 1.0, ranges and str(tmp_path / ranges))]
    stock = DroidRldsDataset(
        str(tmp_path), 1, sources, action_chunk_size=4, action_space=space, shuffle_buffer_size=1
    )
    theirs = (
        {"observation": {key: own[0] for key, own in batch.pop("observation").items()}}
        | {key: own[0] for key, own in batch.items()}
        for batch in islice(stock, 1500)
    )
    config = SimpleNamespace(rlds_data_dir=tmp_path, action_space=space, datasets=sources)
    samples = open_samples(config, 4)
    batches = islice(rf.Loader(samples.clips, 10, endless=True, with_ids=True), 150)
    ours = variants(samples.convert(sample) for batch in batches for sample in samples_of(batch))
    assert ours == variants(theirs)
    assert len(ours) == 7 * (10 if ranges else 20)
