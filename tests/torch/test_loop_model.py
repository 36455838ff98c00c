"""Whatever a loop does with a torch loader, against a model that only counts epochs and steps."""

import json
import pickle
from functools import cache

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import reelfeed as rf
from reelfeed.torch import Loader

CLIPS = rf.from_arrays({"x": np.arange(22)}).clips(offsets={})
SIZE, STEPS = 4, 6
HOOKS = {
    "none": {},
    "ahead": {"on_batch": dict},
    "far ahead": {"on_sample": dict, "hook_threads": 4},
    "in next": {"on_batch": dict, "hook_threads": 0},
}


@cache
def order_of(epoch):
    loader = rf.Loader(CLIPS, len(CLIPS), threads=0)
    loader.set_epoch(epoch)
    return next(iter(loader))["x"].tolist()


class Model:
    def __init__(self, is_endless):
        self.is_endless, self.delivered = is_endless, 0
        self.place(0, 0)

    def place(self, epoch, step):
        self.epoch, self.step, self.is_placed = epoch, step, True
        self.chosen, self.has_moved = None, False

    def choose(self, epoch):
        self.chosen, self.has_moved = epoch, False

    def begin(self):
        goes_on = self.step < STEPS if self.chosen is None else self.chosen == self.epoch
        if not (self.is_placed and goes_on):
            self.epoch, self.step = self.epoch + 1 if self.chosen is None else self.chosen, 0
        self.is_placed, self.chosen = False, None

    def next(self):
        if self.is_placed:
            self.begin()
        if self.is_endless and self.step == STEPS:
            self.begin()
        if self.step == STEPS:
            return None
        self.step, self.delivered, self.has_moved = self.step + 1, self.delivered + 1, True
        return order_of(self.epoch)[SIZE * (self.step - 1) : SIZE * self.step]

    def saved(self):
        keeps_place = self.is_placed and self.chosen == self.epoch
        if self.chosen is None or self.has_moved or keeps_place:
            return self.epoch, self.step
        return self.chosen, 0


class Loop(RuleBasedStateMachine):
    def __init__(self, hooks):
        super().__init__()
        self.hooks, self.states, self.stale = hooks, [], None
        self.loader = self.batches = None

    @initialize(threads=st.integers(0, 2), is_endless=st.booleans())
    def make(self, threads, is_endless):
        self.options = {"threads": threads, "endless": is_endless, **self.hooks}
        self.loader, self.model = Loader(CLIPS, SIZE, **self.options), Model(is_endless)

    def teardown(self):
        if self.loader is not None:
            self.loader.close()

    def take(self, count):
        for _ in range(count):
            batch = next(self.batches, None)
            assert (batch and batch["x"].tolist()) == self.model.next()
            if batch is None:
                self.batches = None
                break

    @rule(count=st.integers(1, STEPS + 2), keeps_old=st.booleans())
    def begin(self, count, keeps_old):
        self.stale, self.batches = self.batches if keeps_old else None, iter(self.loader)
        self.model.begin()
        self.take(count)

    @precondition(lambda self: self.batches)
    @rule(count=st.integers(1, STEPS))
    def go_on(self, count):
        self.take(count)

    @rule()
    def leave(self):
        self.batches = None

    @rule()
    def make_an_iterator_and_never_use_it(self):
        iter(self.loader)

    @precondition(lambda self: self.stale)
    @rule()
    def touch_an_older_pass(self):
        with pytest.raises(rf.StateError, match="newer pass"):
            next(self.stale)

    @rule(epoch=st.integers(0, 3))
    def set_epoch(self, epoch):
        self.loader.set_epoch(epoch)
        self.model.choose(epoch)

    @rule()
    def save(self):
        self.states.append((json.dumps(self.loader.state_dict()), self.model.saved()))

    @precondition(lambda self: self.states)
    @rule(data=st.data())
    def restore(self, data):
        state, place = self.states[data.draw(st.integers(0, 99)) % len(self.states)]
        self.loader.load_state_dict(json.loads(state))
        self.model.place(*place)

    @rule()
    def reset(self):
        self.loader.reset()
        self.model.place(self.model.epoch, 0)

    @rule(epoch=st.integers(0, 3), step=st.integers(0, STEPS - 1))
    def seek(self, epoch, step):
        self.loader.seek(epoch * len(CLIPS) + step * SIZE)
        self.model.place(epoch, step)

    @rule(by_pickle=st.booleans())
    def close_and_go_on_in_another(self, by_pickle):
        old, place = self.loader, self.model.saved()
        self.loader = (
            pickle.loads(pickle.dumps(old)) if by_pickle else Loader(CLIPS, SIZE, **self.options)
        )
        if not by_pickle:
            self.loader.load_state_dict(old.state_dict())
        old.close()
        with pytest.raises(rf.StateError, match="closed"):
            next(self.batches or iter(old))
        chosen = self.model.chosen if by_pickle and not self.model.has_moved else None
        self.batches, self.stale, self.model = None, None, Model(self.model.is_endless)
        self.model.place(*place)
        if chosen is not None:
            self.model.choose(chosen)

    @invariant()
    def it_knows_what_was_delivered(self):
        state, (epoch, step) = self.loader.state_dict(), self.model.saved()
        assert (state["epoch"], state["position"]) == (epoch, min(SIZE * step, len(CLIPS)))
        assert self.loader.stats()["batches"] == self.model.delivered


@pytest.mark.parametrize("hooks", HOOKS.values(), ids=HOOKS)
def test_no_batch_is_lost_or_repeated(hooks):
    options = settings(max_examples=60, stateful_step_count=30, deadline=None, derandomize=True)
    run_state_machine_as_test(lambda: Loop(hooks), settings=options)
