"""The scripts for n-grams and sort, the probes, the priority fit and the test against Bayes."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.analysis.probe_fits import held_out_score
from ntm_probe.analysis.probe_targets import targets_of
from ntm_probe.analysis.tasks.sort import around, fit_locations
from ntm_probe.claims.ngrams.histories import HISTORIES, SLOT, histories
from ntm_probe.claims.ngrams.transplants import transplant
from ntm_probe.figures.style import to_bytes
from ntm_probe.models.scripted import SCRIPTS, build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.tasks import ngrams
from tests.networks import TASKS, build_network

NGRAMS, SORT = TASKS["ngrams"], TASKS["sort"]


def script(name, seed=0, **changes):
    name = f"scripted-{name}"
    return build_script(name, ScriptSettings(**{**SCRIPTS[name].defaults, **changes}), seed)


def predictions(bits, rule):
    """`rule` of the list of outcomes that have followed each step's context, written out plainly."""
    seen, predicted = {}, []
    for step in range(4, len(bits) - 1):
        outcomes = seen.setdefault(tuple(bits[step - 4 : step + 1]), [])
        predicted.append(rule(outcomes))
        outcomes.append(int(bits[step + 1]))
    return predicted


def bayes(outcomes):
    return (sum(outcomes) + 0.5) / (len(outcomes) + 1)


RULES = {
    "counter": bayes,
    "shared-rows": bayes,
    "held-table": bayes,
    "window": lambda outcomes: bayes(outcomes[-8:]),
    "last-bit": lambda outcomes: 0.2 + 0.6 * outcomes[-1] if outcomes else 0.5,
    "leaky": lambda outcomes: 0.5 + 0.9 * sum(0.3 * 0.7**age * (bit - 0.5) for age, bit in enumerate(outcomes[::-1])),
}


@pytest.mark.parametrize("name", RULES)
def test_an_ngram_script_predicts_by_its_rule(name):
    episodes = NGRAMS.sample(6)
    output = ntm_probe.run(script(name, seed=1), episodes, keep=["output"]).output.values[:, 4:-1, 0]
    assert np.allclose(output, [predictions(bits, RULES[name]) for bits in episodes.truth["bits"]], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "seed"),
    [("linear", 1), ("buckets", 0), ("buckets", 2), ("scattered", 0), ("selection", 1), ("neighbour", 1)],
)
def test_a_sort_script_beats_the_papers_best_and_needs_its_memory(name, seed):
    episodes, model = SORT.sample(32), script(name, seed)
    intact, blind = (
        SORT.measure(episodes, ntm_probe.run(model, episodes, edits, ["logits"]).logits.values)["cost"].mean()
        for edits in ([], [ntm_probe.Without("memory")])
    )
    assert intact < SORT.solved_below and blind == pytest.approx(128)


def test_a_table_needs_a_row_for_each_context():
    with pytest.raises(ntm_probe.ProbeError, match="32 locations or more"):
        script("counter", locations=16)


def test_each_history_has_just_its_visits_and_outcomes():
    for outcomes, episodes in zip(HISTORIES.values(), histories(tuple(HISTORIES.values()), 30), strict=True):
        for number, bits in enumerate(episodes):
            text = "".join(map(str, bits))
            visits = [end for end in range(5, len(text)) if text[end - 5 : end] == text[-5:]]
            assert visits == [SLOT * slot for slot, outcome in enumerate(outcomes, 1) if outcome != "."]
            a, b = "10" if number % 2 else "01"
            assert "".join(text[end] for end in visits) == outcomes.replace(".", "").replace("a", a).replace("b", b)


def test_a_transplant_finds_the_donors_row_in_another_place():
    own, donor, heads = torch.zeros(1, 8, 1), torch.arange(8.0).view(1, 8, 1), np.eye(8)[:, None, None]
    assert transplant(own, heads[2], donor, heads[7]).flatten().tolist() == [0, 0, 7, 0, 0, 0, 0, 0]


def test_a_constant_memory_decides_the_sort_claim_but_the_mechanism_is_named():
    models = [script("selection", seed, locations=24) for seed in range(6)]
    models = [ntm_probe.NTM(model.controller, model.initial_memory[[0] * 24]) for model in models]
    row = ntm_probe.test(models, task="sort", episodes=8).iloc[0]
    assert (row.verdict, row.mechanisms) == ("inconclusive", "selection 6") and "all alike" in row.reason


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(10, 100), st.booleans(), st.floats(0, 128))
def test_a_line_is_recovered_whatever_its_start_direction_and_wrap(size, falls, intercept):
    rng, slope = np.random.default_rng(0), -size if falls else size
    priority = rng.uniform(-1, 1, (16, 20))
    found = fit_locations(priority, (intercept + slope * priority + rng.normal(0, 0.5, (16, 20))) % 128, 128)
    assert found["slope"] == pytest.approx(slope, abs=0.3) and abs(around(found["intercept"] - intercept, 128)) < 0.3
    assert found["line"] > max(0.98, found["monotone"] - 0.002, found["binned"] - 0.002) and found["arrival"] < 0.2


def test_no_fit_explains_noise_or_a_head_that_stays_in_place():
    rng = np.random.default_rng(0)
    priority = rng.uniform(-1, 1, (400, 20))
    for location in (rng.integers(128, size=(400, 20)), np.full((400, 20), 127)):
        found = fit_locations(priority, location, 128)
        assert max(found[name] for name in ("line", "monotone", "binned", "arrival")) < 0.05


def test_the_priority_fit_tells_the_scripts_apart():
    models = [script("linear", 1, locations=128), script("buckets"), script("selection", locations=128)]
    fitted = ntm_probe.fit_priorities(models, "sort", episodes=32)
    r2 = fitted.r2.sel(write_head=0).to_pandas()
    assert fitted.slope[0].item() == pytest.approx(-0.9 * 64, abs=0.5) and fitted.reads_in_order[0] == 1
    assert r2["line"][1] == pytest.approx(1 - 1 / 64, abs=0.005) and r2["binned"][1] > 0.99
    assert r2["arrival"][2] == pytest.approx(1) and r2["line"][2] < 0.05
    assert to_bytes(ntm_probe.plot_priorities(fitted, seed=1), "svg").count(b"Seed 1")


def test_cross_validation_by_episode_does_not_reward_knowing_the_episode():
    rng, episode = np.random.default_rng(0), np.arange(16).repeat(30)
    assert held_out_score(np.eye(16)[episode], rng.normal(size=16)[episode], episode) < 0


def test_a_probe_recovers_a_planted_direction_and_an_edit_moves_its_reading():
    def ones_less_zeros(episodes):
        context = ngrams.contexts(episodes)  # A context that follows itself is read before it is written.
        fresh = episodes.scored & (context != np.roll(context, 1, 1))
        return np.where(fresh, ngrams.counts(episodes) @ [-1, 1], np.nan)

    model, episodes = script("counter"), NGRAMS.sample(8)
    found = ntm_probe.fit_probe(model, episodes, "read_vector", ones_less_zeros)
    assert found.score > 0.999 and found.shuffled < 0.1 and found.gain == pytest.approx(1 - found.baselines, abs=0.01)
    before, after = (
        ntm_probe.run(model, episodes, edits, ["read_vector"]).read_vector.values[:, 50, 0]
        for edits in ([], [found.edit(3, step=50)])
    )
    assert np.allclose((after - before)[:, :2] @ [-1, 1], 3, atol=0.02)


def test_counts_add_to_the_baselines_only_in_a_counter_and_only_used_ones_steer():
    models = [script(name) for name in ("counter", "leaky", "held-table")]
    table = ntm_probe.probe(models, "read_vector", "ones", "ngrams", episodes=16, at={"length": 100})
    assert (table.gain_over_baselines > 0.05).tolist() == [True, False, True]
    assert table.gain_over_shuffled[1] > 0.1  # Shuffled labels alone would flatter the leaky average.
    assert table.edit_slope[0] > 0 and table.edit_slope[2] == 0 == table.edit_cost[2]
    assert table.edit_cost[0] > table.random_cost[0] and table.untrained.isna().all()
    assert b"shuffled labels" in to_bytes(ntm_probe.plot_probe(table), "svg")


def test_a_probe_takes_categories_hook_points_and_lags():
    model, episodes = script("counter"), NGRAMS.sample(8, length=60)
    now, next_step = (ntm_probe.fit_probe(model, episodes, "write_weights", "context", lag=lag) for lag in (0, 1))
    assert next_step.measure == "accuracy" and next_step.score > 0.95 > now.score
    assert ntm_probe.fit_probe(model, episodes, "write_key", "read_key", lag=1).score > 0.999
    assert ntm_probe.fit_probe(model, episodes, "memory", "step").score > 0.5


def test_an_untrained_network_gains_nothing_over_itself():
    model = build_network(SORT, {"units": 16, "locations": 8}, 3)
    model_set = ModelSet(SORT, "untrained", [SeedModel(3, model, False)])
    row = ntm_probe.probe(model_set, "controller", "priority", phase="input", episodes=8).iloc[0]
    assert row.score > 0.5 and row.gain_over_untrained == 0 and row.baselines > 0.99


def test_named_targets_have_their_worked_values():
    episodes = SORT.sample(1, items=3, top=2)
    given = episodes.truth["priorities"][0].tolist()
    expected = [*given, np.nan, *sorted(given)[:0:-1]]
    np.testing.assert_array_equal(targets_of(SORT)["priority"](episodes)[0], expected)
    episodes = TASKS["repeat-copy"].sample(1, length=2, repeats=2)
    np.testing.assert_array_equal(targets_of(episodes.task)["repeats_left"](episodes)[0, 3:7], [1, 1, 0, 0])


def test_the_bayes_tests_separate_a_counter_from_a_leaky_average():
    counter, leaky = (
        ntm_probe.compare_to_bayes([script(name, seed) for seed in range(6)], "ngrams", episodes=8, length=60)
        for name in ("counter", "leaky")
    )
    overall = counter.sel(group="overall")
    assert (overall.effect, overall.p, overall.finding) == (0, 1, "within the margin") and overall.p_within < 0.05
    overall = leaky.sel(group="overall")
    assert overall.finding == "beyond the margin" and overall.p_beyond < 0.05 and overall.p_within == 1

    divergences = [
        p * np.log2(p / q) + (1 - p) * np.log2((1 - p) / (1 - q))
        for bits in NGRAMS.sample(8, length=60).truth["bits"]
        for p, q in zip(predictions(bits, bayes), predictions(bits, RULES["leaky"]), strict=True)
    ]
    assert overall.effect == pytest.approx(sum(divergences) / 8, abs=1e-3)
    assert leaky.effect.sel(group="count 0") == 0  # Both say ½.
    parts = (leaky.effect * leaky.share_of_steps).groupby("by").sum()
    assert np.allclose(parts, overall.effect, atol=1e-4)
    assert b"within the margin" in to_bytes(ntm_probe.plot_bayes(leaky), "svg")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: ntm_probe.probe(model, "reads", "ratio", "ngrams"), "unknown hook point"),
        (lambda model: ntm_probe.probe(model, "controller", "ration", "ngrams"), "did you mean 'ratio'"),
        (lambda model: ntm_probe.probe(model, "controller", "length", "ngrams"), "does not vary"),
        (lambda model: ntm_probe.probe(model, "controller", "ratio", "ngrams", phase="end"), "no value"),
        (lambda model: ntm_probe.probe(model, "controller", "ratio", "ngrams", episodes=2), "4 or more"),
        (lambda model: ntm_probe.probe(model, "controller", lambda episodes: np.ones(3), "ngrams"), "episode, step"),
        (lambda model: ntm_probe.compare_to_bayes(model, "ngrams", margin=0), "margin"),
        (lambda model: ntm_probe.compare_to_bayes(script("selection"), "sort"), "only ngrams"),
        (lambda model: ntm_probe.fit_priorities(model, "ngrams"), "only sort"),
        (lambda model: ntm_probe.fit_priorities(script("selection"), "sort", episodes=2), "4 episodes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ntm_probe.ProbeError, match=message):
        call(script("counter"))
