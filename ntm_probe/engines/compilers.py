"""Whether this machine can compile the kernels. Each answer is a reason why not, or None."""

import os
import shutil
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ntm_probe.models.build import build_network
from ntm_probe.models.settings import NetworkSettings
from ntm_probe.tasks import get_task


@cache
def numba_fault(training: bool) -> str | None:
    """Tries the CPU kernel on a tiny network. One compilation serves every model, so the real run then needs none."""
    task = get_task("copy")
    model, episodes = build_network(task, NetworkSettings(units=2, locations=4), 0), task.sample(1, length=1)
    try:
        from ntm_probe.engines.fused.learner import FusedLearner

        learner = FusedLearner([model])
        learner.logits(episodes)
        if training:
            next(learner.gradients([episodes], 1))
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
