"""Whether this machine can compile the kernels. Each answer is a reason why not, or None."""

import os
import shutil
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ntm_probe.models.architecture import Architecture, Encoding, LstmSettings
from ntm_probe.models.memory import Memory
from ntm_probe.tasks import Task
from ntm_probe.tasks.episodes import Phase
from ntm_probe.tasks.task import Arrays
lazy from ntm_probe.engines.fused.learner import FusedLearner


class _OneStep(Task):
    name, phases, training_sizes = "one-step", ("output",), {"steps": (1, 1)}
    inputs = outputs = data_bits = 1

    def draw(self, rng: np.random.Generator, steps: np.ndarray) -> Arrays:
        return {}

    def lay_out(self, steps: np.ndarray) -> list[Phase]:
        return [Phase("output", steps, target=np.ones((1, 1, 1)))]


@cache
def numba_fault(memory: type[Memory], training: bool) -> str | None:
    """Tries the CPU kernel on a tiny network. The real run then needs no compiling of its own."""
    task = _OneStep()
    model, episodes = (
        Architecture(LstmSettings(units=2), memory(locations=4), Encoding()).build(task, 0),
        task.sample(1),
    )
    try:
        learner = FusedLearner([model])
        if training:  # It comes first, since another worker may compile the other pass meanwhile.
            next(learner.gradients([episodes], 1))
        learner.logits(episodes)
    except Exception as error:  # The kernel uses Numba's internals, and another release may fail in any way.
        cause = str(error).strip().partition("\n")[0]
        return f"Numba cannot compile it ({type(error).__name__}: {cause})"
    return None


def triton_fault() -> str | None:
    """Triton builds a small C extension before it can launch a kernel. These are the places where it looks."""
    if not find_spec("triton"):
        return "Triton is not installed"
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return f"Triton finds no C compiler ({' or '.join(compilers)})"
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton finds no Python.h, which is in the package python3-dev"
    return None
