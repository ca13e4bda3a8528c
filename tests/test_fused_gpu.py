"""The Triton kernels against the PyTorch definition in float64. With no GPU, Triton's interpreter runs them."""

import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch.nn.functional import binary_cross_entropy_with_logits

from ntm_probe.engines.learner import named_views
from tests.networks import ANY_ARCHITECTURE, ARCHITECTURES, TASK, jittered

pytest.importorskip("triton")
from ntm_probe.engines.fused_gpu import learner as fused_gpu

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SEEDS, LONGEST = (3, 3) if DEVICE == "cuda" else (2, 1)  # The interpreter is slow.
pytestmark = pytest.mark.gpu


def check_against_float64(models, count):
    """Each seed has its own weights, and its own episodes, of other lengths than the next seed's."""
    episodes = [
        TASK.sample(count, seed, length=(1, LONGEST), repeats=(1 + seed, LONGEST + seed)) for seed in range(len(models))
    ]
    exact = [copy.deepcopy(model).double() for model in models]
    learner = fused_gpu.FusedGpuLearner([model.to(DEVICE) for model in models])
    learner.gradient.fill_(math.nan)
    (costs,) = learner.gradients(episodes, count)
    for model, own, cost, gradient in zip(exact, episodes, costs.tolist(), learner.gradient.cpu(), strict=True):
        logits, target = (
            model(own, keep=["logits"])["logits"][own.scored],
            torch.tensor(own.target[own.scored]).double(),
        )
        bits = binary_cross_entropy_with_logits(logits, target, reduction="sum") / math.log(2) / count
        bits.backward()
        assert cost == pytest.approx(bits.item(), rel=1e-5)
        for name, got in named_views(model, gradient).items():
            want = model.get_parameter(name).grad
            want = torch.zeros(got.shape) if want is None else want
            assert (got - want).norm() <= 2e-4 * want.norm() + 1e-6, name


def seeds_of(changes, without=()):
    return [jittered(changes, without, seed) for seed in range(SEEDS)]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_costs_and_gradients(name):
    check_against_float64(seeds_of(ARCHITECTURES[name]), 19 if DEVICE == "cuda" or name == "no memory" else 1)


@pytest.mark.skipif(DEVICE == "cpu", reason="there is no CUDA device")
@given(ANY_ARCHITECTURE)
@settings(derandomize=True, deadline=None, max_examples=5)
def test_any_architecture(changes):
    check_against_float64(seeds_of(changes), 3)


@pytest.mark.parametrize(
    "without",
    [["read-shift", "write-sharpen", "write-content", "read-previous", "erase"], ["memory"], ["recurrence", "location"]]
    + [[name] for name in jittered({}).mechanisms if DEVICE == "cuda"],
    ids="+".join,
)
def test_training_without_a_mechanism(without):
    check_against_float64(seeds_of(ARCHITECTURES["awkward"], without), 2)


def test_training_without_a_scalar_shift():
    check_against_float64(seeds_of(ARCHITECTURES["scalar shift"], ["write-shift"]), 1)


def test_logits_are_the_same_when_episodes_run_in_parts(monkeypatch):
    monkeypatch.setattr(fused_gpu, "VALIDATION_SHARE", 0)
    models, episodes = seeds_of(ARCHITECTURES["scalar shift"]), TASK.sample(2, length=1, repeats=(1, 2))
    expected = np.stack([model(episodes, keep=["logits"])["logits"].detach() for model in models])
    logits = fused_gpu.FusedGpuLearner([model.to(DEVICE) for model in models]).logits(episodes)
    np.testing.assert_allclose(logits[:, episodes.valid], expected[:, episodes.valid], atol=1e-5)


def test_zero_memory_zero_keys_and_extreme_sharpness_give_no_nan():
    model = jittered({"locations": 7, "columns": 3})
    model.initial_memory.zero_()
    model.controller.heads.weight.data.zero_()
    biases = model.controller.split_controls(model.controller.heads.bias.data.zero_())
    biases["read_sharpness"][:] = biases["write_sharpness"][:] = 999
    check_against_float64([model], 1)
