from itertools import islice

import pytest

import reelfeed as rf
import reelfeed.torch
from tests.collecting.episodes import episode, tags_in


def as_arrays(batch):
    return {name: values.numpy() for name, values in batch.items()}


@pytest.mark.parametrize("on_batch", [None, dict])
def test_it_follows_a_buffer_also_with_hooks_that_run_ahead(on_batch):
    with rf.ReplayBuffer(capacity=18, codec="png") as buffer:
        buffer.write_episode(episode(0))
        options = {"follow": True, "prefetch": 3, "on_batch": on_batch, "hook_threads": 2}
        loader = rf.torch.Loader(buffer.clips(2), 2, endless=True, **options)
        batches = iter(loader)
        for tag in range(1, 6):
            buffer.write_episode(episode(tag))
            seen = [tags_in(as_arrays(batch)) for batch in islice(batches, 24)]
            assert set().union(*seen[7:]) == set(range(max(tag - 2, 0), tag + 1))
            assert len(loader.clips) == len(buffer.clips(2))

        by_pass = rf.torch.Loader(buffer.clips(2), 1, **options)
        assert len([buffer.write_episode(episode(9)) for _ in by_pass]) == 15
        resumed = rf.torch.Loader(buffer.clips(2), 2, endless=True, **options)
        list(islice(batches, 9))
        resumed.load_state_dict(loader.state_dict())
        assert next(iter(resumed))["step"].tolist() == next(batches)["step"].tolist()
