import itertools

import numpy as np
import pytest
import torch

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.engines.choice import make_learner
from ntm_probe.models.network import Dense
from ntm_probe.training.eigenbases import Eigenbases, matrices_of, own_axes
from ntm_probe.training.helpers import Threads
from ntm_probe.training.learners import Learners
from ntm_probe.training.loop import train
from ntm_probe.training.optimiser import MOMENTS, Optimiser
from ntm_probe.training.schedule import TrainingSettings
from ntm_probe.training.scoring import passes_mock_tests
from ntm_probe.training.settings import Settings, changed_keys, resolve
from ntm_probe.training.state import Point, SeedState, surplus
from tests.networks import MODELS, TASKS
from tests.pages import DOCS

QUICK = {"units": 8, "locations": 16, "max_sequences": 200, "validate_every": 40, "validation_episodes": 4}
GRADIENTS = torch.randn(20, 2, 5, generator=torch.Generator().manual_seed(0)) * torch.tensor([[0.1], [30.0]])


def optimised(**changes):
    settings, parameters, gradient = TrainingSettings(**changes), torch.ones(2, 5), torch.zeros(2, 5)
    optimiser = Optimiser(
        settings, parameters, gradient, torch.zeros(MOMENTS[settings.optimiser], 2, 5), torch.zeros(2)
    )
    for values in GRADIENTS:
        gradient.copy_(values)
        optimiser.update(0.01)
    return parameters


@pytest.mark.parametrize("seed", [0, 1])
def test_adam_is_pytorchs_with_each_seed_clipped_alone(seed):
    expected = torch.ones(5, requires_grad=True)
    adam = torch.optim.AdamW([expected], 0.01, (0.9, 0.9), weight_decay=0.1)
    for gradient in GRADIENTS[:, seed]:
        expected.grad = gradient.clone()
        torch.nn.utils.clip_grad_norm_([expected], 60)
        adam.step()
    torch.testing.assert_close(optimised(clip=60, square_decay=0.9, weight_decay=0.1)[seed], expected.detach())


def test_a_gradient_that_overflowed_moves_nothing():
    parameters, gradient = torch.ones(2, 2), torch.tensor([[np.inf, 1], [np.nan, 1]])
    Optimiser(TrainingSettings(), parameters, gradient, torch.zeros(2, 2, 2), torch.zeros(2)).update(0.01)
    assert (parameters == 1).all()


def test_rmsprop_is_that_of_graves():
    weights, n, m, delta = np.ones((2, 5)), 0, 0, 0
    for g in GRADIENTS.double().numpy().clip(-10, 10):
        n, m = 0.95 * n + 0.05 * g**2, 0.95 * m + 0.05 * g
        delta = 0.9 * delta - 0.01 * g / np.sqrt(n - m**2 + 1e-4)
        weights += delta
    np.testing.assert_allclose(optimised(optimiser="rmsprop", clip=10), weights, atol=1e-5)


def test_the_rate_is_held_and_then_falls_to_zero():
    settings = TrainingSettings(learning_rate=1, max_sequences=1000, hold=0.6)
    assert [settings.rate_at(at) for at in (0, 600, 800, 1000)] == pytest.approx([1, 1, 0.5, 0])


@pytest.mark.parametrize("changes", [{}, {"optimiser": "soap", "small_memory": 4}], ids=["adam", "soap"])
def test_pausing_and_checkpoints_change_nothing(changes):
    settings, paused = resolve("copy", QUICK | changes), [SeedState(3)]
    while paused[0].status == "training":
        paused = train(settings, paused, seconds=0, checkpoints=3)
    (straight,) = train(settings, [SeedState(3)])
    np.testing.assert_equal(paused[0].arrays, straight.arrays)
    np.testing.assert_equal(paused[0].curve, straight.curve)
    assert [point.sequences for point in straight.curve] == [0, 40, 80, 120, 160, 200]
    assert len(paused[0].snapshots) == 3 and {0, 200} < paused[0].snapshots.keys()


def after(scores, **changes):
    state, settings = SeedState(0), TrainingSettings(max_sequences=6000, **changes)
    for index, score in enumerate(scores):
        assert state.status == "training"
        state.arrays |= {"parameters": np.array([index]), "moments": None}
        state.add(0, score, 1000 * index, settings)
    return state


def test_the_best_checkpoint_survives_a_relapse_or_a_divergence():
    relapsed, diverged = after([80, 9, 0.5, 70, 60, 50, 40]), after([80, 9, np.nan])
    assert (relapsed.status, relapsed.arrays["best"]) == ("exhausted", [2])
    assert (diverged.status, diverged.arrays["best"]) == ("diverged", [1])


def test_a_seed_stops_only_after_it_stays_converged():
    scores = [80, 0, 0, 5, 0, 0, 0]
    assert after(scores, patience=3).status == "converged"
    assert after(scores, patience=3, stop_early=False).status == "exhausted"


def test_only_a_stuck_attempt_restarts_and_every_attempt_counts():
    state = after([80, 70, 60, 80, 4, 90, 90], restart_after=2000, restart_above=5)
    assert [point.attempt for point in state.curve] == [0, 0, 0, 1, 1, 1, 1]
    assert state.sequences == 6000
    (real,) = train(resolve("copy", QUICK | {"restart_after": 80, "restart_above": 0}), [SeedState(0)], checkpoints=9)
    assert real.attempt == 2 and len(real.snapshots) == 6


def test_an_attempt_that_learns_and_then_collapses_restarts_and_its_best_weights_are_kept():
    state = after([80, 4, 90, 90, 90, 80, 70], restart_after=2000, restart_above=5)
    assert [point.attempt for point in state.curve] == [0, 0, 0, 0, 0, 1, 1]
    assert state.arrays["best"] == [1]


def test_drawing_ahead_in_a_stack_changes_nothing_although_seeds_restart_and_stop(monkeypatch):
    """The way that a GPU trains. A restart takes the curriculum back, so what was drawn ahead is then of no use."""
    changes = {"restart_after": 40, "restart_above": 0, "curriculum": 200, "converged_below": 1e9, "patience": 2}
    settings = resolve("copy", QUICK | changes)

    def begun(seed):
        (state,) = train(settings, [SeedState(seed)], seconds=0)
        state.curve[0] = state.curve[0]._replace(validation=2e9 * seed)  # So only seed 0 converges before a restart.
        return state

    alone = [train(settings, [begun(seed)])[0] for seed in range(3)]
    monkeypatch.setattr("ntm_probe.training.loop.Helpers", Threads)
    monkeypatch.setattr("ntm_probe.engines.learner.Learner.restack_below", 0.5)
    for state, expected in zip(train(settings, [begun(seed) for seed in range(3)]), alone, strict=True):
        assert state.curve[1:] == expected.curve[1:]
    assert [state.attempt for state in alone] == [0, 4, 4]  # After each of the five rounds but the last.


def test_a_stretch_can_end_when_most_seeds_have_stopped():
    settings = resolve("copy", QUICK | {"converged_below": 1e9, "patience": 2})
    states = train(settings, [SeedState(0), SeedState(1)], seconds=0)
    states[1].curve[0] = states[1].curve[0]._replace(validation=2e9)
    assert [state.status for state in train(settings, states, until_left=1)] == ["converged", "training"]


def test_snapshots_gather_where_validation_falls():
    curve = [Point(at, 0, 80 / (1 + np.exp((at - 30) / 2)), 0) for at in range(101)]
    kept = sorted(set(range(101)) - set(surplus(list(range(101)), curve, 12)))
    assert (len(kept), kept[0], kept[-1]) == (12, 0, 100)
    assert sum(22 <= at <= 38 for at in kept) >= 7


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_recipes_keep_the_memory_and_never_pass_the_training_sizes(task, model):
    settings = resolve(task.name, {"model": model})
    assert (settings.memory.locations, settings.memory.columns) == (128, 20)
    assert Settings.from_flat(settings.flat()) == settings
    for sequences in range(0, settings.training.curriculum + 1000, 1000):
        for name, (low, high) in settings.training.sizes_at(task, sequences).items():
            assert low <= high <= task.training_sizes[name][1]


def test_the_papers_recipe():
    values = resolve("sort", {"recipe": "paper"}).flat()
    keys = "read_heads", "write_heads", "layers", "units", "learning_rate", "optimiser", "clip", "read_gate_bias"
    assert [values[key] for key in keys] == [5, 5, 2, 100, 3e-5, "rmsprop", 10, 0]


def test_settings_as_people_type_them():
    typed = {
        "Model": "NTM_FF",
        "Learning-Rate": " 1E-3",
        "max_sequences": "2e4",
        "stop_early": "False",
        "without": "Shift",
    }
    clean = {
        "model": "ntm-ff",
        "learning_rate": 0.001,
        "max_sequences": 20000,
        "stop_early": False,
        "without": ["shift"],
    }
    assert resolve("Repeat_Copy", typed) == resolve("repeat-copy", clean)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"locatoins": 5}, "did you mean 'locations'"),
        ({"units": "many"}, "bad value 'many' for units"),
        ({"units": True}, "bad value True for units"),
        ({"learning_rate": "nan"}, "learning_rate"),
        ({"initial_memory": "zeros"}, "'constant', 'random' or 'learned'"),
        ({"heads": 0}, "at least 1 head"),
        ({"model": "lstm", "locations": 64}, "unknown lstm setting 'locations'"),
        ({"model": "scripted-counter"}, "unknown copy model"),
        ({"model": "ntm-ff", "without": "recurrence"}, "has no 'recurrence'"),
        ({"without": "content+previous"}, "cannot all be removed"),
        ({"curriculum_size": "items"}, "all, length"),
    ],
)
def test_bad_settings(changes, message):
    with pytest.raises(ProbeError, match=message):
        resolve("copy", changes)


def test_the_docs_list_every_initial_bias():
    text = (DOCS / "recipes.md").read_text("utf-8")
    for task, model in itertools.product(TASKS, ["ntm-lstm", "ntm-ff"]):
        values = resolve(task, {"model": model}).flat()
        biases = sorted((key for key in values if key.endswith("_bias")), key=lambda key: key == "forget_bias")
        cells = [
            task,
            model,
            *(f"{values[key]:g}" for key in biases),
            f"{values['read_heads']}, {values['write_heads']}",
        ]
        assert f"| {' | '.join(cells)} | {values['initial_memory']} |" in text and not values["bias_deviation"]


def trained(**changes):
    return train(resolve("copy", QUICK | changes), [SeedState(0)])[0]


def test_a_small_memory_trains_as_a_model_of_that_size_and_validates_with_the_whole():
    small, mixed = trained(locations=4), trained(small_memory=4, whole_memory_every=0)
    np.testing.assert_array_equal(mixed.arrays["parameters"], small.arrays["parameters"])
    assert mixed.curve[-1].validation != small.curve[-1].validation


def test_some_batches_have_the_whole_memory():
    training = TrainingSettings(small_memory=4, whole_memory_every=3)
    assert training.turns_of_whole_memory(7) == [False, False, True] * 2 + [False]
    always = trained(small_memory=4, whole_memory_every=1)
    np.testing.assert_array_equal(always.arrays["parameters"], trained().arrays["parameters"])


def test_each_batch_of_a_mixed_round_has_the_gradient_of_its_own_memory():
    settings = resolve("copy", QUICK | {"small_memory": 4, "whole_memory_every": 2})
    episodes, learners = settings.task.sample(8), Learners(settings, [0], "auto", "cpu")
    learners.small.parameters.zero_()
    mixed, small = (
        [learners.whole.gradient.clone() for _ in learners.gradients([episodes])],
        settings.build(0).resized(4),
    )
    for gradient, model, batch in zip(mixed, (small, settings.build(0)), (episodes[4:], episodes[:4]), strict=True):
        alone = make_learner([model], "torch")
        next(alone.gradients([batch], 4))
        torch.testing.assert_close(gradient, alone.gradient, rtol=1e-3, atol=1e-4)


def test_a_learned_memory_cannot_be_made_small():
    with pytest.raises(ProbeError, match="small_memory must be 0"):
        resolve("ngrams", {"small_memory": 32})


@pytest.mark.parametrize("changes", [{"initial_memory": "learned"}, {"max_shift": 40}, {"locations": 24}])
def test_a_recipes_small_memory_gives_way_to_a_users_settings(changes):
    assert (resolve("sort").small_memory, resolve("sort", changes).small_memory) == (32, 0)
    assert changed_keys(resolve("sort", changes)) == list(changes)


def test_a_size_can_be_drawn_from_below_its_training_range():
    settings = resolve("sort", {"shrink_size": "items", "curriculum": 0})
    shares = (0, 0.5, 1)
    ranges = [
        settings.training.sizes_at(settings.task, int(share * settings.training.max_sequences)) for share in shares
    ]
    assert [sizes["items"] for sizes in ranges] == [(1, 20), (10, 20), (20, 20)]
    sizes = settings.task.generate(np.random.default_rng(0), 200, settings.training.sizes_at(settings.task, 0)).sizes
    assert {*sizes["items"]} == {*range(1, 21)} and (sizes["top"] == np.minimum(sizes["items"], 16)).all()


def test_a_seed_that_fails_a_mock_test_has_not_converged():
    """Every validation is calm here, but the model has learned nothing."""
    calm = {"converged_below": 1e6, "patience": 2}
    assert (trained(**calm).status, trained(**calm).sequences) == ("converged", 40)
    doubted = trained(**calm, confirmations=1)
    assert (doubted.status, doubted.sequences) == ("exhausted", 200) and doubted.best.sequences >= 160


@pytest.mark.parametrize(("seed", "passes"), [(0, False), (5, False), (1, True)])
def test_mock_tests_catch_the_released_seeds_that_converged_and_then_failed(published, seed, passes):
    recording = ntm_probe.load(published / "repeat-copy" / "ntm-lstm")
    count = resolve("repeat-copy").training.confirmations
    assert passes_mock_tests(recording.model(seed), recording.task, count) == passes


def test_soap_takes_adams_steps_along_the_eigenvectors_of_the_last_round():
    """Two seeds of a 3 × 3 matrix, bias included. Only one is past `soap_after`, so the other stays with Adam."""
    layer, rng = Dense(2, 3, np.random.default_rng(0)), np.random.default_rng(1)
    settings = TrainingSettings(optimiser="soap", soap_after=100, batch=1, clip=1e6, square_decay=0.9, weight_decay=0.1)
    gradients, ages = rng.normal(size=(2, 8, 2, 3, 3)), [100, 0]
    parameters, gradient, moments = torch.ones(2, 9), torch.zeros(2, 9), torch.zeros(2, 2, 9)
    steps, bases = torch.tensor(ages).float(), own_axes(layer).repeat(2, 1)
    for one_round in gradients:
        optimiser = Optimiser(settings, parameters, gradient, moments, steps, Eigenbases(layer, bases))
        for values in one_round:
            gradient.copy_(torch.tensor(values).flatten(1))
            optimiser.update(0.01)
        optimiser.end_round()

    for seed, step in enumerate(ages):
        weights, (mean, square), (left, right) = np.ones((3, 3)), np.zeros((2, 3, 3)), [np.eye(3)] * 2
        for one_round in gradients[:, :, seed]:
            for g in one_round:
                step, turned = step + 1, left.T @ g @ right
                mean, square = 0.9 * mean + 0.1 * turned, 0.9 * square + 0.1 * turned**2
                weights = 0.999 * weights - 0.01 * left @ (mean / np.sqrt(square * (1 - 0.9**step))) @ right.T
            if step >= 100:
                left = np.linalg.eigh(sum(g @ g.T for g in one_round[::4])).eigenvectors
                right = np.linalg.eigh(sum(g.T @ g for g in one_round[::4])).eigenvectors
                mean, square = left.T @ mean @ right, left.T**2 @ square @ right**2
        np.testing.assert_allclose(parameters[seed].view(3, 3), weights, atol=1e-5)


def test_soap_finds_the_matrices_of_a_users_layers():
    assert matrices_of(torch.nn.GRUCell(2, 4)) == [(0, 12, 2), (24, 12, 4)]
    assert matrices_of(torch.nn.Linear(2, 2000)) == []
