"""Which engine runs a model, and on which device."""

import logging
from collections.abc import Collection, Iterable, Sequence
from functools import cache

import numpy as np
import torch
from torch import nn

from ntm_probe.engines import DEVICES, ENGINES
from ntm_probe.engines.compilers import numba_fault, triton_fault
from ntm_probe.engines.fused.memories import has_kernel
from ntm_probe.engines.fused.transcript import NotTranscribable, transcript_of
from ntm_probe.engines.fused_gpu.layout import MAX_BLOCK, has_gpu_kernel, memory_fits
from ntm_probe.engines.learner import Learner
from ntm_probe.errors import ProbeError, choose
from ntm_probe.models import rollout
from ntm_probe.models.architecture import Wiring
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.hooks import Values
from ntm_probe.models.layers import Feedforward, Layers, Lstm
from ntm_probe.models.machine import Machine
from ntm_probe.models.network import Dense, Network
from ntm_probe.models.ntm import NTM
from ntm_probe.models.rollout import Rollout
from ntm_probe.tasks import Episodes
lazy from ntm_probe.engines.fused import runner  # An engine's compiler is slow to import, or may be missing.
lazy from ntm_probe.engines.fused.learner import FusedLearner
lazy from ntm_probe.engines.fused_gpu.learner import FusedGpuLearner
lazy from ntm_probe.engines.stacked import StackedLearner


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the CPU, where a trained model runs faster. `record` decides for itself where to train."""
    name = choose("device", name, DEVICES)
    if name == "cuda" and not torch.cuda.is_available():
        raise ProbeError(f"device 'cuda' was asked for, but PyTorch {torch.__version__} finds no GPU; use device 'cpu'")
    return torch.device("cuda" if name == "cuda" else "cpu")


def choose_engine(name: str, model: Machine, training: bool = False) -> str:
    """`auto` is `fused` wherever that can do the job, and `torch` for all else. It warns if a compiler fails."""
    name, device = choose("engine", name, ENGINES), model.initial_memory.device
    if name == "torch":
        return "torch"
    obstacle = fused_obstacle(model, device, training)
    if name == "fused" and obstacle:
        raise ProbeError(f"engine 'fused' {obstacle}; use engine 'torch'")
    if obstacle and not _misfit(model, device, training):
        _warn_once(f"warning: engine 'fused' {obstacle}; using engine 'torch', which is slower")
    return "torch" if obstacle else "fused"


def fused_obstacle(model: Machine, device: torch.device, training: bool) -> str | None:
    """Why the kernels cannot take this model on that device, if they cannot."""
    if misfit := _misfit(model, device, training):
        return misfit
    fault = numba_fault(type(model.memory), training) if device.type == "cpu" else triton_fault()
    return f"cannot run here: {fault}" if fault else None


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("ntm_probe").warning(message)


def _misfit(model: Machine, device: torch.device, training: bool) -> str | None:
    """Why the kernels, even if they compile, are not made for this job."""
    if model.initial_memory.dtype != torch.float32 or not _is_as_built(model):
        return "runs only a built-in network, or a Network that brings just its `think`, unaltered and in float32"
    if nn.modules.module._has_any_global_hook():  # type: ignore[no-untyped-call]
        return "would skip the PyTorch hooks that are registered for all modules"
    if not has_kernel(model.memory):
        return f"has no kernel for the memory {model.memory.name!r} with these settings"
    if not isinstance(model.controller, Layers):
        return _untranscribable(model) if device.type == "cpu" else "has no kernel for a user's controller on a GPU"
    if device.type == "cpu":
        return None
    if not has_gpu_kernel(model.memory):
        return f"has no kernel for the memory {model.memory.name!r} on a GPU"
    if device.type != "cuda" or not training:
        return "runs a model only on the CPU, though it also trains one on a GPU"
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return "needs an NVIDIA GPU of compute capability 8.0 or more"
    if not memory_fits(model):
        return f"takes on a GPU a memory of up to {MAX_BLOCK:,} numbers, with each side rounded up to a power of two"
    return None


def _untranscribable(model: Machine) -> str | None:
    try:
        transcript_of(model)
    except NotTranscribable as error:
        return f"cannot follow this controller's `think`, which uses {error}"
    return None


def _is_as_built(model: Machine) -> bool:
    """The kernel reads only the weights, and checks no bounds. So their values may change, but nothing else may."""
    network = model.controller
    if type(model) not in (Machine, NTM) or not isinstance(network, Network) or _has_replaced_method(model):
        return False
    if any(map(_has_hooks, network.modules())):
        return False
    wiring = Wiring(network.inputs, network.outputs, model.memory, np.random.default_rng(0))
    if not isinstance(network, Layers):
        return _brings_only_think(network, wiring)
    built = network.settings.footprint(wiring).parameters
    return all(map(_is_plain, network.modules())) and built == sum(value.numel() for value in network.parameters())


def _brings_only_think(network: Network, wiring: Wiring) -> bool:
    inherited = ("step", "emit", "answer", "initial_state", "split_controls", "emits_from", "hooks")
    if any(name in vars(network) or getattr(type(network), name) != getattr(Network, name) for name in inherited):
        return False
    maps = {
        network.heads: (network.units, wiring.controls),
        network.output: (network.units + wiring.reads, wiring.outputs),
    }
    return (
        network.state_names[0] == "controller"
        and all(type(dense) is Dense and _is_plain(dense) and dense.weight.shape == maps[dense] for dense in maps)
        and all(value.dtype == torch.float32 for value in network.parameters())
        and {*network.initial} <= {*network.state_names, "read_vector"}
    )


def _has_hooks(module: nn.Module) -> bool:
    return any((module._forward_hooks, module._forward_pre_hooks, module._backward_hooks, module._backward_pre_hooks))


def _is_plain(module: nn.Module) -> bool:
    """It has no replaced method, and was not swapped or pruned."""
    if _has_replaced_method(module):
        return False
    if type(module) is Dense:
        return list(module._parameters) == ["weight", "bias"]
    return type(module) in (Lstm, Feedforward, nn.ModuleList, nn.ParameterDict)


def _has_replaced_method(module: nn.Module) -> bool:
    return any(map(callable, vars(module).values()))


def run_tensors(
    model: Machine,
    episodes: Episodes,
    interventions: Iterable[Intervenes] = (),
    keep: Collection[str] | None = None,
    *,
    steps: range | None = None,
    state: Values | None = None,
    engine: str = "auto",
) -> Rollout:
    """Runs `steps` from `state`, where the model is, with no gradients. Traces and state come back on the CPU."""
    unroll = runner.unroll if choose_engine(engine, model) == "fused" else rollout.unroll
    with torch.no_grad():
        state = state and {name: value.to(model.initial_memory) for name, value in state.items()}
        result = rollout.roll_out(model, episodes, interventions, keep, steps, state, unroll)
    return Rollout(*({name: value.cpu() for name, value in values.items()} for values in result))


def make_learner(models: Sequence[Machine], engine: str = "auto") -> Learner:
    """The source of gradients for these models, where they are."""
    if choose_engine(engine, models[0], training=True) == "torch":
        return StackedLearner(models)
    if models[0].initial_memory.is_cuda:
        return FusedGpuLearner(models)
    return FusedLearner(models)
