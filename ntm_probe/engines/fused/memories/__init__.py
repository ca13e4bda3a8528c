"""Each memory's part of the kernel: the module that has the memory's name.

Such a module has `forward` and `backward` for one step of one episode, from the controls before their activation to the
reads and the new state. Its `FIELDS` say what that step keeps in a frame, and `field_shapes` gives their sizes.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from ntm_probe.models.memories.dnc import DncMemory
from ntm_probe.models.memories.ntm import NtmMemory
from ntm_probe.models.memory import Memory, NoMemory

#: Whether the kernel runs a memory with these settings. A subclass may have other equations, so it is not run.
_RUNS: dict[type[Memory], Callable[[Any], bool]] = {
    NoMemory: lambda memory: True,
    DncMemory: lambda memory: True,
    NtmMemory: lambda memory: not memory.reads_after_write and max(memory.max_shift, 1) <= memory.locations,
}


def has_kernel(memory: Memory) -> bool:
    return type(memory) in _RUNS and _RUNS[type(memory)](memory)


def reach_of(memory: Memory) -> int | None:
    """How much further from the start one step can make rows differ. None if it may single out any row."""
    return memory.max_shift if isinstance(memory, NtmMemory) else None


def kernel_of(memory: Memory) -> ModuleType:
    """A plain network skips the memory's step, so it can share the NTM's compiled code."""
    return import_module(f"{__name__}.{memory.name if memory.hooks else NtmMemory.name}")
