"""Stacks of seeds: in PyTorch on either device, and in the fused engine on a GPU."""

from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

import ntm_probe
from ntm_probe.engines.choice import make_learner
from ntm_probe.engines.cuda_graphs import Graphs
from ntm_probe.engines.stacked import StackedLearner, seeds_that_fit
from ntm_probe.tasks import get_task
from ntm_probe.tasks.streams import Stream
from ntm_probe.training.loop import train
from ntm_probe.training.optimiser import Optimiser
from ntm_probe.training.settings import resolve
from ntm_probe.training.state import SeedState

TASK, SEEDS = get_task("copy"), (0, 1, 2)
SMALL = {"units": 8, "batch": 2, "max_sequences": 8, "validate_every": 4, "validation_episodes": 2, "curriculum": 40}
MODELS = [
    {"locations": 7, "columns": 3, "initial_memory": "random", "heads": 2, "without": "read-sharpen"},
    {"model": "ntm-ff", "locations": 7, "initial_memory": "learned", "shift_form": "scalar", "optimiser": "rmsprop"},
    {"model": "lstm"},
]
gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]
ON_GPU = [
    pytest.param("cuda", name, marks=[*gpu, pytest.mark.filterwarnings("default")]) for name in ("fused", "torch")
]
STACKS = [("cpu", "torch"), *ON_GPU]


def own_episodes(seed):
    return TASK.generate(Stream.TRAINING.rng(seed), 6, {"length": (1, 4)})


def gradients(learner, seeds):
    batches = learner.gradients([own_episodes(seed) for seed in seeds], 2)
    return [(cost.cpu(), learner.gradient.cpu().clone()) for cost in batches]


@pytest.mark.parametrize("device, engine", STACKS)
@pytest.mark.parametrize("changes", MODELS)
def test_each_seed_gets_the_gradients_that_it_gets_alone(changes, device, engine):
    settings = resolve("copy", SMALL | changes)
    stacked = gradients(make_learner([settings.build(seed).to(device) for seed in SEEDS], engine), SEEDS)
    for seed, other in zip(SEEDS, ["torch", "fused", "fused"], strict=True):
        for together, alone in zip(
            stacked, gradients(make_learner([settings.build(seed)], other), [seed]), strict=True
        ):
            torch.testing.assert_close(
                [part[seed] for part in together], [part[0] for part in alone], atol=1e-4, rtol=1e-4
            )


@pytest.mark.parametrize("device, engine", STACKS)
@pytest.mark.parametrize("changes", MODELS)
def test_each_seed_gets_the_updates_that_it_gets_alone(changes, device, engine):
    settings = resolve("copy", SMALL | changes | {"clip": 1.5})
    for state in train(settings, [SeedState(seed) for seed in SEEDS], engine=engine, device=device):
        (alone,) = train(settings, [SeedState(state.seed)], engine="torch")
        np.testing.assert_allclose(state.arrays["parameters"], alone.arrays["parameters"], atol=1e-4)
        np.testing.assert_allclose(state.curve, alone.curve, rtol=1e-4)


@pytest.mark.parametrize("device, engine", STACKS)
def test_one_seeds_nan_leaves_the_others_untouched(device, engine):
    settings = resolve("copy", SMALL | MODELS[0])

    def trained(poison):
        states = train(settings, [SeedState(seed) for seed in SEEDS], seconds=0, engine=engine, device=device)
        states[1].arrays["parameters"] = states[1].arrays["parameters"] * poison
        return train(settings, states, engine=engine, device=device)

    healthy, poisoned = trained(1), trained(np.nan)
    assert [state.status for state in poisoned] == ["exhausted", "diverged", "exhausted"]
    assert np.isfinite(poisoned[1].arrays["best"]).all()
    for seed in 0, 2:
        assert np.array_equal(poisoned[seed].arrays["parameters"], healthy[seed].arrays["parameters"])


@pytest.mark.parametrize("changes", MODELS)
def test_no_tensor_is_made_on_the_wrong_device_and_none_is_read_back(changes):
    """The meta device refuses to mix with CPU tensors, and has no values to read."""
    settings = resolve("copy", SMALL | changes)
    models = [settings.build(seed).to("meta") for seed in SEEDS]
    assert {trace.device.type for trace in models[0](own_episodes(0)).values()} == {"meta"}
    learner = StackedLearner(models)
    moments = learner.parameters.new_zeros(3 if "optimiser" in changes else 2, *learner.parameters.shape)
    optimiser = Optimiser(settings.training, learner.parameters, learner.gradient, moments, moments.new_zeros(3))
    for cost in learner.gradients([own_episodes(seed) for seed in SEEDS], 2):
        optimiser.update(1e-3)
        assert cost.is_meta and cost.shape == (3,)


@pytest.mark.filterwarnings("default")
def test_the_step_compiles_whole_and_gives_the_same_gradients(monkeypatch):
    """The path that a GPU takes, traced as it is there but without generating code."""
    compile = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda f, **options: compile(f, backend="aot_eager", fullgraph=True, **options)
    )
    settings = resolve("copy", SMALL | MODELS[0])
    compiled, eager = (StackedLearner([settings.build(seed) for seed in SEEDS], flag) for flag in (True, False))
    torch.testing.assert_close(gradients(compiled, SEEDS), gradients(eager, SEEDS))


def test_each_shape_is_captured_once_and_all_in_one_pool_on_one_stream(monkeypatch):
    monkeypatch.setattr(torch, "cuda", cuda := MagicMock())
    cuda.Stream.side_effect = cuda.graph_pool_handle.side_effect = MagicMock
    graphs = Graphs(warm_ups=1)
    for size in 1, 2, 1:
        graphs.replay(torch.neg, torch.ones(size))
    first, second = cuda.graph.call_args_list
    assert first.kwargs == second.kwargs and first.kwargs.keys() == {"pool", "stream"}


def test_seeds_that_do_not_fit_run_in_groups():
    model = resolve("copy").build(0)
    assert seeds_that_fit(model, 8, 41, 64, free_bytes=1000) == 1
    assert 8 * 41 * 128 * 20 * 4 < 8e9 / seeds_that_fit(model, 8, 41, 64, free_bytes=int(8e9)) < 8e9 / 50


@pytest.mark.parametrize("device, engine", ON_GPU)
def test_a_recording_made_on_a_gpu_runs_on_both_devices(device, engine, tmp_path):
    recording = ntm_probe.record("copy", seeds=2, out=tmp_path, set=SMALL, device=device, engine=engine, episodes=2)
    assert recording.provenance[["device", "engine"]].values.tolist() == [[device, engine]] * 2
    roll = [ntm_probe.Roll("read_weights", by=1, step=1), ntm_probe.Without("sharpen")]
    on_cpu, on_gpu = (ntm_probe.run(recording.model(1).to(place), own_episodes(0), roll) for place in ("cpu", device))
    np.testing.assert_allclose(on_gpu["output"], on_cpu["output"], atol=1e-4)
