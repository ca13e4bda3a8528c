"""Which engine runs a model, and on which device."""

from collections.abc import Callable, Collection, Iterable, Sequence

import torch
from torch import nn

from ntm_probe.engines import DEVICES, ENGINES
from ntm_probe.engines.learner import Learner
from ntm_probe.errors import ProbeError, choose
from ntm_probe.models import rollout
from ntm_probe.models.controller import Values
from ntm_probe.models.edits import Intervenes
from ntm_probe.models.network import Dense, Network
from ntm_probe.models.ntm import NTM
from ntm_probe.models.rollout import Rollout, Stretch
from ntm_probe.tasks import Episodes


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the CPU: no GPU has been measured to beat it."""
    name = choose("device", name, DEVICES)
    if name == "cuda" and not torch.cuda.is_available():
        raise ProbeError(f"device 'cuda' was asked for, but PyTorch {torch.__version__} finds no GPU; use device 'cpu'")
    return torch.device("cuda" if name == "cuda" else "cpu")


def choose_engine(name: str, model: NTM) -> str:
    """`auto` is `fused` for a built-in network in float32 on the CPU, and `torch` for all else."""
    name, like = choose("engine", name, ENGINES), model.initial_memory
    fits = like.dtype == torch.float32 and like.device.type == "cpu" and _is_as_built(model)
    if name == "fused" and not fits:
        raise ProbeError(
            "engine 'fused' runs only the built-in networks, unaltered and in float32 on the CPU; use engine 'torch'"
        )
    return "fused" if fits and name != "torch" else "torch"


def _is_as_built(model: NTM) -> bool:
    """The kernel reads only the weights, and checks no bounds. So their values may change, but nothing else may."""
    network = model.controller
    if type(model) is not NTM or type(network) is not Network or not all(map(_is_plain, network.modules())):
        return False
    settings = network.settings.model_copy(update={"initial_memory": "constant"})  # Its rows are not the network's.
    count = sum(parameter.numel() for parameter in network.parameters())
    locations, columns = model.initial_memory.shape
    memory_fits = not model.has_memory or (columns == settings.columns and locations >= max(network.max_shift, 1))
    return memory_fits and count == settings.parameter_count(network.inputs, network.outputs)


def _is_plain(module: nn.Module) -> bool:
    """It has no PyTorch hook and no replaced method, and was not swapped or pruned."""
    if module._forward_hooks or module._forward_pre_hooks or any(map(callable, vars(module).values())):
        return False
    if type(module) is Dense:
        return list(module._parameters) == ["weight", "bias"]
    return type(module) in (Network, nn.ModuleList, nn.ParameterDict)


def run_tensors(
    model: NTM,
    episodes: Episodes,
    interventions: Iterable[Intervenes] = (),
    keep: Collection[str] | None = None,
    *,
    steps: range | None = None,
    state: Values | None = None,
    engine: str = "auto",
) -> Rollout:
    """Runs `steps` from `state`, where the model is, with no gradients. Traces and state come back on the CPU."""
    unroll: Callable[[NTM, Stretch], Rollout] = rollout.unroll
    if choose_engine(engine, model) == "fused":
        from ntm_probe.engines.fused.runner import unroll  # Numba is slow to import.
    with torch.no_grad():
        state = state and {name: value.to(model.initial_memory) for name, value in state.items()}
        result = rollout.roll_out(model, episodes, interventions, keep, steps, state, unroll)
    return Rollout(*({name: value.cpu() for name, value in values.items()} for values in result))


def make_learner(models: Sequence[NTM], engine: str = "auto") -> Learner:
    """The source of gradients for these models, where they are."""
    if choose_engine(engine, models[0]) == "fused":
        from ntm_probe.engines.fused.learner import FusedLearner

        return FusedLearner(models)
    from ntm_probe.engines.stacked import StackedLearner

    return StackedLearner(models)
