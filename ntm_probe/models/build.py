"""From settings and a seed to an untrained model."""

from collections.abc import Collection

import torch
from torch import nn

from ntm_probe.models.network import Network
from ntm_probe.models.ntm import NTM
from ntm_probe.models.settings import NetworkSettings
from ntm_probe.tasks import Task
from ntm_probe.tasks.streams import Stream

CONSTANT_MEMORY = 1e-6


def build_network(
    task: Task, settings: NetworkSettings, seed: int, without: Collection[str] = (), attempt: int = 0
) -> NTM:
    """A network whose initial weights depend on `seed` (and `attempt`) alone, not on PyTorch's global generator."""
    controller = Network(settings, task.inputs, task.outputs, Stream.WEIGHTS.rng(seed, attempt))
    shape = (settings.locations, settings.columns) if settings.read_heads else (0, 0)
    if settings.initial_memory == "constant":
        memory = torch.full(shape, CONSTANT_MEMORY)
    else:
        memory = torch.from_numpy(Stream.MEMORY.rng(seed).normal(0, settings.memory_deviation, shape)).float()
    if settings.initial_memory == "learned":
        memory = nn.Parameter(memory)
    is_bit = torch.arange(task.inputs) < task.data_bits
    gain = torch.where(is_bit, 2.0 if settings.signed_bits else 1.0, settings.number_gain)
    return NTM(controller, memory, without, gain, is_bit * float(settings.signed_bits))
