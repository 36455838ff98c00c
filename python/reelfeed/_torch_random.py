"""Torch's random numbers for hooks and samplers, which run ahead of the training step.

Torch's global generator would hand its numbers out in whatever order the threads asked. So while a
batch's hooks run, torch's random functions are given a generator of that batch's own, on that
thread alone. Hooks that reach a global generator in another way cannot overlap with anything, and
`Probe` finds out whether they do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ._arguments import UINT64_MAX
from ._draws import Draws, global_states

_TAKING_A_GENERATOR = {
    getattr(owner, name)
    for owner, names in [
        (torch, "rand randn randint randperm normal bernoulli binomial multinomial poisson"),
        (torch, "_standard_gamma _sample_dirichlet"),
        (torch.Tensor, "bernoulli multinomial bernoulli_ cauchy_ exponential_ geometric_"),
        (torch.Tensor, "log_normal_ normal_ random_ uniform_"),
    ]
    for name in names.split()
}
# These take none in most versions of torch.
_FILLERS = {torch.rand_like: "uniform_", torch.randn_like: "normal_", torch.randint_like: "random_"}


def _filling(function: Callable[..., Any]) -> Callable[..., Any]:
    def fill(input: Any, *bounds: int, generator: Any = None, **options: Any) -> Any:
        bounds += tuple(options.pop(name) for name in ("low", "high") if name in options)
        needs_grad = options.pop("requires_grad", False)
        filler = getattr(torch.empty_like(input, **options), _FILLERS[function])
        return filler(*bounds, generator=generator).requires_grad_(needs_grad)

    return fill


def _device_of(arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if options.get("device") is not None:
        return torch.device(options["device"])
    tensors = (own for own in (*arguments, *options.values()) if isinstance(own, torch.Tensor))
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


class OwnGenerator(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Inside it, this thread draws from a generator with this seed."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed
        self._generators: dict[Any, Any] = {}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        options = kwargs or {}
        is_random = func in _TAKING_A_GENERATOR or func in _FILLERS
        if not is_random or options.get("generator") is not None:
            return func(*args, **options)
        return self._draw(_filling(func) if func in _FILLERS else func, args, options)

    def _generator(self, device: Any) -> Any:
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self._seed)
        return self._generators[device]

    def _draw(
        self, draw: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        return draw(*args, **options | {"generator": self._generator(_device_of(args, options))})


class Probe(OwnGenerator):
    """Gives the same numbers, but through the global generator, so nothing else may run meanwhile.

    A hook that seeds or restores that generator, to change two images alike, then works as it
    should, and shows itself. The state that it found stands for the batch's seed.
    """

    uses_globals = False

    def __enter__(self) -> Any:
        self._found = self._left = torch.get_rng_state()
        self._others = global_states()
        return super().__enter__()

    def _draw(
        self, draw: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        device = _device_of(args, options)
        if device.type != "cpu":
            return super()._draw(draw, args, options)
        state = torch.get_rng_state()
        self.uses_globals |= not torch.equal(state, self._left)
        if torch.equal(state, self._found):
            torch.set_rng_state(self._generator(device).get_state())
        try:
            return draw(*args, **options)
        finally:
            self._left = torch.get_rng_state()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.uses_globals |= not torch.equal(torch.get_rng_state(), self._left)
        self.uses_globals |= global_states() != self._others
        if not self.uses_globals and self._left is not self._found:
            torch.set_rng_state(self._found)


class TorchDraws(Draws):
    def __init__(self) -> None:
        self._seed = torch.initial_seed()

    def overlapping(self, batch_seed: int) -> OwnGenerator:
        return OwnGenerator((batch_seed + self._seed) & UINT64_MAX)

    def probing(self, batch_seed: int) -> Probe:
        return Probe((batch_seed + self._seed) & UINT64_MAX)
