"""Scripted models really perform their tasks, through the memory equations, and their noise is pure."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ntm_probe import get_task
from ntm_probe.engines.choice import run_tensors
from ntm_probe.models.edits import is_distribution
from ntm_probe.models.scripted import SCRIPTS, build_script
from ntm_probe.models.settings import ScriptSettings
from tests.claim_cases import NOISE

EXACT = [name for name, script in SCRIPTS.items() if script.task in ("copy", "copy-series", "repeat-copy", "recall")]
EXACT.remove("scripted-third-vector")  # It errs when two items end alike.


def script(name, seed, without=(), **changes):
    return build_script(name, ScriptSettings(**{**SCRIPTS[name].defaults, **changes}), seed, without)


def scores(model, episodes):
    return episodes.task.measure(episodes, run_tensors(model, episodes, keep=["logits"]).traces["logits"].numpy())


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize(("seed", "noise"), [(0, 0), (1, NOISE)])
def test_a_script_solves_its_task_at_the_training_sizes(name, seed, noise):
    task, model = get_task(SCRIPTS[name].task), script(name, seed, noise=noise)
    smallest = {size: low for size, (low, _) in task.training_sizes.items()}
    for episodes in (task.sample(32), task.sample(4, **smallest)):
        assert scores(model, episodes)["cost"].mean() < 0.1


@pytest.mark.parametrize(
    ("name", "mechanism", "survives"),
    [("scripted-rewind", mechanism, False) for mechanism in ("shift", "sharpen", "content")]
    + [("scripted-wait", "content", True)],
)
def test_which_mechanisms_a_copy_needs(name, mechanism, survives):
    exact = scores(script(name, 0, [mechanism]), get_task("copy").sample(4, length=40))["exact"]
    assert (exact == survives).all()


def test_seeds_start_in_different_places_and_run_both_ways():
    episodes = get_task("copy").sample(1, length=2)
    traces = [run_tensors(script("scripted-rewind", seed), episodes).traces for seed in range(4)]
    first, second = torch.stack([trace["write_weights"][0, :2, 0].argmax(-1) for trace in traces]).T
    assert len(first.unique()) == 4 and set(((second - first) % 128).tolist()) == {1, 127}


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 1000), st.floats(0.01, 3))
def test_noise_is_valid_and_depends_only_on_the_episode(seed, noise):
    model, episodes = script("scripted-rewind", seed, noise=noise), get_task("copy").sample(3, seed, length=3)
    together, alone = run_tensors(model, episodes).traces, run_tensors(model, episodes[2]).traces
    for head in ("read", "write"):
        gate, shift = together[f"{head}_gate"], together[f"{head}_shift"]
        assert is_distribution(shift).all() and is_distribution(together[f"{head}_weights"]).all()
        assert ((gate >= 0) & (gate <= 1)).all() and (together[f"{head}_sharpness"] >= 1).all()
        assert torch.allclose(shift[2], alone[f"{head}_shift"][0]) and len(shift[0, :, 0, 0].unique()) == episodes.steps
