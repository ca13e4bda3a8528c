"""`auto` takes the kernel only where it would do what PyTorch does, and where it can be compiled."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.modules import module

import ntm_probe
from ntm_probe.engines import compilers
from ntm_probe.engines.choice import choose_engine, fused_obstacle
from ntm_probe.engines.stacked import StackedLearner, can_compile_for
from ntm_probe.training.settings import resolve
from tests.networks import TASKS

EPISODES = TASKS["copy"].sample(2, length=1)
GPU = torch.device("cuda")


def network(**changes):
    return resolve("copy", {"units": 4, "locations": 4} | changes).build(0)


@pytest.mark.parametrize(
    "register, hook",
    [
        (module.register_module_forward_hook, lambda layer, inputs, output: 0 * output),
        (module.register_module_forward_pre_hook, lambda layer, inputs: tuple(0 * part for part in inputs)),
    ],
)
def test_a_global_hook_is_obeyed(register, hook):
    model = network()
    assert ntm_probe.run(model, EPISODES)["logits"].any()
    with register(hook):
        assert not ntm_probe.run(model, EPISODES)["logits"].any()
        with pytest.raises(ntm_probe.ProbeError, match="hooks that are registered for all modules"):
            choose_engine("fused", model)
    assert choose_engine("auto", model) == "fused"


def test_a_backward_hook_keeps_training_out_of_the_kernel():
    model = network()
    model.controller.heads.register_full_backward_hook(lambda *arguments: None)
    assert choose_engine("auto", model, training=True) == "torch"


def test_a_replaced_step_is_obeyed():
    model, step = network(), ntm_probe.NTM.step
    model.step = lambda seen, state, hook: step(model, 0 * seen, state, hook)
    np.testing.assert_allclose(ntm_probe.run(model, EPISODES)["logits"], model(EPISODES)["logits"].detach(), atol=1e-6)


def test_auto_falls_back_once_and_says_so_if_numba_has_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    program = """
import ntm_probe
from numba.core import codegen
from ntm_probe.training.settings import resolve

del codegen.JITCodeLibrary
model, episodes = resolve("copy").build(0), ntm_probe.get_task("copy").sample(1, length=1)
assert ntm_probe.run(model, episodes).equals(ntm_probe.run(model, episodes, engine="torch"))
ntm_probe.run(model, episodes)
ntm_probe.run(model, episodes, engine="fused")
"""
    lines = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr.splitlines()
    (warning,) = [line for line in lines if line.startswith("warning")]
    assert "Numba cannot compile" in warning and "using engine 'torch'" in warning
    assert "ProbeError: engine 'fused' cannot run here" in lines[-1]


@pytest.mark.parametrize("lacking", [None, "Triton is not installed", "no C compiler", "no Python.h"])
def test_a_gpu_compiles_only_with_all_that_triton_needs(lacking, monkeypatch, tmp_path):
    if lacking != "no Python.h":
        (tmp_path / "Python.h").touch()
    monkeypatch.setattr(compilers.sysconfig, "get_path", lambda *names: tmp_path)
    monkeypatch.setattr(compilers, "find_spec", lambda name: lacking != "Triton is not installed")
    monkeypatch.setenv("CC", str(tmp_path / "absent") if lacking == "no C compiler" else sys.executable)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    obstacle = fused_obstacle(network(), GPU, training=True)
    assert lacking in obstacle if lacking else obstacle is None
    assert can_compile_for(GPU) == (lacking is None)


@pytest.mark.filterwarnings("default")
def test_compiling_goes_on_past_pytorch_s_limit(monkeypatch):
    """The limits are lowered to what one architecture needs, so that two show what five would."""
    graphs, counts, compile = [], [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda step, **options: compile(step, backend=backend, **options))
    torch.compiler.reset()
    with torch._dynamo.config.patch(recompile_limit=2, accumulated_recompile_limit=2):
        for units in 2, 3:
            next(
                StackedLearner(
                    [resolve("copy", {"model": "lstm", "units": units, "layers": 1}).build(0)], compiled=True
                ).gradients([EPISODES], 2)
            )
            counts.append(len(graphs))
    assert counts[1] == 2 * counts[0] > 0
