"""The PyTorch engine for training: the one definition, mapped over a leading dimension of seeds with `torch.func`.

On a GPU the step is compiled, and a whole batch, forward and backward, is replayed as one CUDA graph. Where
Triton cannot run, the step is not compiled.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from ntm_probe.engines.compilers import triton_fault
from ntm_probe.engines.cuda_graphs import Graphs
from ntm_probe.engines.learner import named_views
from ntm_probe.engines.staging import STEP_MULTIPLE, StagedLearner, mean_bits
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine

MEMORY_SHARE = 0.5  # Of a GPU's free memory, for the values that the backward pass needs.


class _OneSeed(nn.Module):
    """A model as functions of tensors alone, which `functional_call` can reach."""

    def __init__(self, model: Machine) -> None:
        super().__init__()
        self.model = model
        held = model.held(model.without)
        self.held = {hook: value.to(model.initial_memory) for hook, value in held.items()}

    def forward(self, state: Values, seen: Tensor) -> tuple[Values, Tensor]:
        """Runs `seen` [episode, step, input_channel] from `state`, or from the start if that is empty."""
        state, values, logits = state or self.model.initial_state(len(seen)), {}, []

        def hook(name: str, value: Tensor) -> Tensor:
            values[name] = self.held[name].expand_as(value) if name in self.held else value
            return values[name]

        for one_step in seen.unbind(1):
            logits.append(self.model.step(one_step, state, hook))
            state = {name: values[name] for name in state}
        return state, torch.stack(logits, 1)


class StackedLearner(StagedLearner):
    """Takes all its seeds in one pass. `compiled` is by default true on a GPU that Triton can compile for."""

    restack_below = 0.0  # It would compile again.

    def __init__(self, models: Sequence[Machine], compiled: bool | None = None) -> None:
        super().__init__(models)
        self.one_seed = _OneSeed(models[0])
        self.leaves = {name: view.requires_grad_() for name, view in named_views(models[0], self.parameters).items()}
        buffers = {name: torch.stack([m.get_buffer(name) for m in models]) for name, _ in models[0].named_buffers()}
        self.tensors = {f"model.{name}": tensor for name, tensor in (self.leaves | buffers).items()}
        self.advance = (vmap if len(models) > 1 else _unstacked)(partial(_call, self.one_seed))
        on_gpu = self.parameters.is_cuda
        use_compiler = can_compile_for(self.parameters.device) if compiled is None else compiled
        self.compiled_step = _compiled(self.advance) if use_compiler else None
        self.graphs = Graphs(warm_ups=3) if on_gpu and use_compiler else None

    def forward(self, seen: Tensor) -> Tensor:
        return self.advance(self.tensors, {}, seen)[1]

    def backward(self, seen: Tensor, target: Tensor, scored: Tensor) -> Tensor:
        if self.compiled_step is None:
            logits = self.forward(seen)
        else:
            state, pieces = {}, []  # type: ignore[var-annotated]
            for one_step in seen.split(1, dim=2):
                state, piece = self.compiled_step(
                    self.tensors, state, one_step.clone(memory_format=torch.contiguous_format)
                )
                pieces.append(piece)
            logits = torch.cat(pieces, 2)
        costs = mean_bits(logits, target, scored)
        gradients = torch.autograd.grad(costs.sum(), list(self.leaves.values()), materialize_grads=True)
        torch.cat([gradient.flatten(1) for gradient in gradients], 1, out=self.gradient)
        return costs.detach()


def can_compile_for(device: torch.device) -> bool:
    """`torch.compile` writes a GPU's kernels in Triton, which needs compute capability 7.0."""
    return device.type == "cuda" and not triton_fault() and torch.cuda.get_device_capability(device) >= (7, 0)


def _compiled(step: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch stops compiling a function after 8 variants, or 256 in all, and each architecture adds two of them."""
    compiled = torch.compile(step, dynamic=False)

    def without_limit(*arguments: Any) -> Any:
        with torch._dynamo.config.patch(recompile_limit=sys.maxsize, accumulated_recompile_limit=sys.maxsize):
            return compiled(*arguments)

    return without_limit


def _call(one_seed: _OneSeed, tensors: Values, state: Values, seen: Tensor) -> tuple[Values, Tensor]:
    return functional_call(one_seed, tensors, (state, seen))


def _unstacked(function: Callable[..., Any]) -> Callable[..., Any]:
    """`vmap` over one seed, without its cost for each operation."""

    def call(tensors: Values, state: Values, seen: Tensor) -> tuple[Values, Tensor]:
        first = [{name: value.squeeze(0) for name, value in values.items()} for values in (tensors, state)]
        state, logits = function(*first, seen[0])
        return {name: value[None] for name, value in state.items()}, logits[None]

    return call


def seeds_that_fit(model: Machine, batch: int, steps: int, validation_episodes: int, free_bytes: int) -> int:
    """How many seeds of this model one pass can hold."""
    footprint = model.footprint
    autograd = 3 * footprint.tape_bytes(batch, steps + STEP_MULTIPLE)  # It keeps each operation's own inputs.
    validation = 3 * footprint.tape_bytes(validation_episodes, 2)  # One step and the last.
    return max(1, int(MEMORY_SHARE * free_bytes) // (autograd + validation + 8 * footprint.bytes))
