"""The one training loop, for every engine and device.

Training goes in rounds that end with a validation. A round's episodes depend on the seed and on how far it has got, so
the result does not depend on where the run is paused, or (but for rounding, on a GPU) on which seeds train beside it.
"""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from ntm_probe.engines.denormals import flushing_denormals
from ntm_probe.engines.learner import Learner
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.streams import Stream
from ntm_probe.training.eigenbases import Eigenbases, own_axes
from ntm_probe.training.helpers import Helpers, Threads
from ntm_probe.training.learners import Learners
from ntm_probe.training.optimiser import MOMENTS, Optimiser
from ntm_probe.training.schedule import TrainingSettings
from ntm_probe.training.scoring import fixed_episodes, passes_mock_tests
from ntm_probe.training.settings import Settings
from ntm_probe.training.state import SeedState


def train(
    settings: Settings,
    states: list[SeedState],
    seconds: float = math.inf,
    checkpoints: int = 0,
    engine: str = "auto",
    device: str = "cpu",
    until_left: int = 0,
) -> list[SeedState]:
    """Advances seeds until all but `until_left` stop, or for about `seconds`. They must have got equally far."""
    task, training, deadline = settings.task, settings.training, time.perf_counter() + seconds
    assert training is not None and len({len(state.curve) for state in states if state.status == "training"}) <= 1
    learners, stack = Learners(settings, [state.seed for state in states], engine, device), states
    with closing(Threads() if device == "cuda" else Helpers()) as helpers:
        while len(active := [state for state in states if state.status == "training"]) > until_left:
            if len(active) < learners.whole.restack_below * len(stack):
                learners, stack = Learners(settings, [state.seed for state in active], engine, device), active
            for state in active:
                if "moments" not in state.arrays:
                    _begin_attempt(state, settings)
            with flushing_denormals(), _lent_to(learners.whole, stack) as lent:
                while all(state.status == "training" and "moments" in state.arrays for state in active):
                    began = time.perf_counter()
                    _round(learners, helpers, lent, task, stack)
                    for state in active:
                        if state.status == "converged" and not _is_confirmed(state, settings, engine):
                            state.doubt(training)
                    spent = time.perf_counter() - began
                    for state in active:
                        state.seconds += spent / len(active)
                        if checkpoints:
                            state.take_snapshot(checkpoints)
                    if time.perf_counter() > deadline:
                        return states
    return states


def _is_confirmed(state: SeedState, settings: Settings, engine: str) -> bool:
    assert settings.training is not None
    if not settings.training.confirmations:
        return True
    model = settings.build(state.seed)
    vector_to_parameters(torch.tensor(state.arrays["best"]), model.parameters())
    return passes_mock_tests(model, settings.task, settings.training.confirmations, engine)


@contextmanager
def _lent_to(learner: Learner, states: list[SeedState]) -> Iterator[dict[str, Tensor]]:
    """Puts the seeds' parameters in the learner, and keeps the optimiser's arrays [seed, ...] beside it."""

    def stacked(name: str) -> Tensor:
        return torch.from_numpy(np.stack([state.arrays[name] for state in states])).to(learner.parameters)

    learner.parameters.copy_(stacked("parameters"))
    lent: dict[str, Tensor] = {name: stacked(name) for name in ("moments", "bases") if name in states[0].arrays}
    yield lent
    for index, state in enumerate(states):
        if "moments" in state.arrays:
            state.arrays |= {name: _copied(array[index]) for name, array in lent.items()}


def _begin_attempt(state: SeedState, settings: Settings) -> None:
    assert settings.training is not None
    model = settings.build(state.seed, state.attempt)
    parameters = parameters_to_vector(model.parameters()).detach().numpy()
    moments = np.zeros((MOMENTS[settings.training.optimiser], len(parameters)), np.float32)
    state.arrays |= {"parameters": parameters, "moments": moments}
    if settings.training.optimiser == "soap":
        state.arrays["bases"] = own_axes(model).numpy()


def _round(learners: Learners, helpers: Helpers, lent: dict[str, Tensor], task: Task, states: list[SeedState]) -> None:
    """The first round only validates. A seed that has stopped may still be in the stack; its results are ignored."""
    training, whole = learners.training, learners.whole
    going = [row for row, state in enumerate(states) if state.status == "training"]
    leader = states[going[0]]
    start, count = leader.sequences, training.round_after(leader.sequences) if leader.curve else 0
    costs = [torch.full((len(states),), math.nan)]
    if count:
        drawn_for = [state if state.status == "training" else leader for state in states]
        now, soon = ([(state.seed, state.attempt_began, at) for state in drawn_for] for at in (start, start + count))
        is_last = not training.round_after(start + count)
        episodes = helpers.draw(lambda key: _draw(task, training, *key), now, [] if is_last else soon)
        steps = whole.parameters.new_tensor([start - state.attempt_began for state in drawn_for]) / training.batch
        bases = Eigenbases(whole.models[0], lent["bases"]) if "bases" in lent else None
        moments = lent["moments"].transpose(0, 1)
        optimiser, costs = Optimiser(training, whole.parameters, whole.gradient, moments, steps, bases), []
        for index, cost in enumerate(learners.gradients(episodes)):
            optimiser.update(training.rate_at(start + index * training.batch))
            costs.append(cost)
        optimiser.end_round()

    validation = fixed_episodes(task, Stream.VALIDATION, training.validation_episodes)
    logits, mean_costs = whole.logits(validation), torch.stack(costs, 1).mean(1).tolist()
    for row, score in zip(going, helpers.map(lambda row: _mean_score(validation, logits[row]), going), strict=True):
        states[row].arrays["parameters"] = _copied(whole.parameters[row])
        states[row].add(mean_costs[row], score, start + count, training)


def _draw(task: Task, training: TrainingSettings, seed: int, attempt_began: int, start: int) -> Episodes:
    sizes = training.sizes_at(task, start - attempt_began)
    return task.generate(Stream.TRAINING.rng(seed, start), training.round_after(start), sizes, training.batch)


def _mean_score(episodes: Episodes, logits: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):  # A seed that has diverged is scored NaN.
        return float(episodes.task.score_logits(episodes, logits)[episodes.task.score].mean())


def _copied(tensor: Tensor) -> np.ndarray:
    return tensor.to("cpu", copy=True).numpy()
