"""A user's interventions and metric on every seed, against the built-in mechanisms and against runs by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ntm_probe
from ntm_probe import Add, Apply, Mean, Patch, ProbeError, Roll, Scale, Set, ablate, evaluate, patch
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.figures.style import to_bytes
from tests.networks import build_network
from tests.pages import blocks

COPY, AT = ntm_probe.get_task("copy"), {"length": 3}
SMALL = {"locations": 7, "columns": 5, "units": 6, "initial_memory": "random", "weight_gain": 2}
MODELS = ModelSet(COPY, "small", [SeedModel(seed, build_network(COPY, SMALL, seed), True) for seed in range(7)])
ONE = ModelSet(COPY, "small", MODELS.members[:1])
HALF = [Scale("read_vector", 0.5)]


def first_logit(episodes, logits):
    return logits[:, -1, 0]


def test_a_users_intervention_gets_the_statistics_of_the_mechanism_that_it_restates():
    gates = ["read_gate", "write_gate"]
    own = ablate(MODELS, {"content": lambda model, episodes: Set(gates, 0), "shift": "shift"}, at=AT, episodes=300)
    pd.testing.assert_frame_equal(own, ablate(MODELS, ["content", "shift"], at=AT, episodes=300))


def test_evaluate_matches_a_run_by_hand():
    def read(episodes, logits, read_vector):
        return read_vector[:, -1, 0, 0]

    table = evaluate(MODELS, at=AT, episodes=5, interventions=HALF, metric=read)
    episodes = COPY.sample(5, **AT)
    traces = [ntm_probe.run(member.model, episodes, HALF) for member in MODELS.members]
    assert_allclose(table["read"], [trace.read_vector[:, -1, 0, 0].mean() for trace in traces], rtol=1e-5)
    assert_allclose(table["cost"], [COPY.measure(episodes, trace.logits)["cost"].mean() for trace in traces])
    assert b"under Scale(" in to_bytes(ntm_probe.plot_evaluation(table), "svg")


def test_each_seed_gets_its_own_and_the_metric_stands_in_for_the_cost():
    by_seed = {seed: Add("logits", seed + 1.0) for seed in range(7)}
    table = ablate(MODELS, {"<b>$x$": by_seed}, at=AT, metric=first_logit)
    assert_allclose(table.attrs["per_seed"]["effect"], range(1, 8), atol=1e-5)
    assert table.effect[0] == pytest.approx(4) and table.p[0] == pytest.approx(2 / 2**7)
    drawn = to_bytes(ntm_probe.plot_ablations(table), "svg")
    assert b"change in first_logit" in drawn and b"&lt;b&gt;$x$" in drawn


def test_a_selector_counts_over_all_the_episodes_however_many():
    table = ablate(ONE, Add("logits", 600.0, episode=[0, 299]), at=AT, episodes=600, metric=first_logit, per_seed=True)
    assert table.effect[0] == pytest.approx(2, abs=1e-4)


def test_a_metric_cannot_overwrite_a_column():
    def cost(episodes, logits):
        return np.ones(len(episodes))

    table = evaluate(ONE, at=AT, metric=cost)
    assert table.metric[0] == 1 and table.cost[0] == evaluate(ONE, at=AT).cost[0]


def test_patch_between_runs_under_a_users_interventions():
    noise = [
        Add("controller", np.random.default_rng(0).normal(size=(4, 7, 6)), phase="input"),
        Mean("read_key", step=4),
    ]
    both = [Roll("read_weights", np.arange(4), step=5), Apply("candidate", lambda value, step: value * step / 3)]
    table = patch(ONE, "memory", corrupt=noise, interventions=both, at=AT, episodes=4, by="column")
    model, episodes = ONE.model, COPY.sample(4, **AT)
    runs = [(edits, ntm_probe.run(model, episodes, edits, with_memory=True)) for edits in (noise + both, both)]
    for row in table[table.column == 1].itertuples():
        (edits, own), (_, donor) = runs if row.direction == "clean-into-corrupted" else runs[::-1]
        patched = ntm_probe.run(model, episodes, [*edits, Patch("memory", donor, step=row.step, column=1)])
        weight = (donor.output - own.output).where(own.scored)
        expected = (weight * (patched.logits - own.logits)).sum() / (weight * (donor.logits - own.logits)).sum()
        assert row.restored == pytest.approx(float(expected), abs=1e-4)
    assert table.restored.abs().max() > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"metric": lambda episodes, logits: logits},
            r"one number for each of the 64 episodes, not shape \(64, 7, 8\)",
        ),
        ({"metric": lambda episodes, logits: logits.mean()}, "not a single value"),
        ({"metric": lambda episodes, logits: None}, "not a NoneType"),
        ({"metric": lambda episodes, logits: np.full(64, np.nan)}, "NaN or infinity for episode 0"),
        ({"metric": lambda episodes, logits: 1 / 0}, "ZeroDivisionError.*test_own_experiments.py"),
        ({"metric": lambda logits: 0}, "must take the episodes, the logits"),
        ({"interventions": "shift"}, "a name is not an intervention"),
        ({"interventions": Scale}, "a kind of intervention"),
        ({"interventions": lambda model: HALF}, "must take the model and the episodes"),
        ({"interventions": lambda model, episodes: None}, "for seed 0: a NoneType is not an intervention"),
        ({"interventions": {3: HALF}}, "seed 0 has none"),
        ({"interventions": {"half": HALF}}, "seeds as its keys"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ProbeError, match=message):
        evaluate(ONE, at=AT, **options)


def test_the_commands_take_names_from_the_imported_file(command, published, tmp_path):
    mine, recording = tmp_path / "mine.py", published / "copy" / "ntm-lstm"
    mine.write_text(blocks("evaluate-and-ablate.md")[0])

    def rows(name, line):
        shared = "--at", "length=4", "--episodes", "4", "--format", "json", "--import", mine
        return pd.DataFrame(json.loads(command(name, recording, *line.split(), *shared)[1]))

    intact, halved = (rows("evaluate", f"--metric confidence {more}") for more in ("", "--intervene half"))
    assert (halved.confidence < intact.confidence).all()
    effects = rows("ablate", "content --intervene half,stuck").set_index("ablation").wrong_effect
    assert effects.index.tolist() == ["content", "half", "stuck"] and effects["stuck"] > 0.2 > effects["content"]
    cells = rows("patch", "read_vector --corrupt stuck --intervene half --step 6")
    assert set(cells.corrupt) == {"stuck"} and cells.restored.min() > 0.1
    assert "did you mean 'half'" in command("evaluate", recording, "--import", mine, "--intervene", "halve")[2]
    assert "--import FILE" in command("evaluate", recording, "--intervene", "half")[2]


def test_show_runs_the_episode_among_others_beside_the_intact_one(monkeypatch):
    monkeypatch.setattr("ntm_probe.reports.show.plot_episode", lambda traces, **_: traces)
    traces = ntm_probe.show(ONE.model, "copy", at=AT, interventions={"half": {0: HALF}, "mean": Mean("input")})
    assert list(traces) == ["intact", "half", "mean"]
    assert_allclose(traces["half"].logits, ntm_probe.run(ONE.model, COPY.sample(1, **AT), HALF).logits, atol=1e-5)
    assert abs(traces["mean"].input[0, 0, :8] - 0.5).max() < 0.25


def test_a_report_has_a_section_for_them_and_names_the_model_that_they_do_not_fit():
    models = {"ntm": ONE, "plain": ModelSet(COPY, "", [SeedModel(0, build_network(COPY, {"read_heads": 0}, 0), True)])}
    html = ntm_probe.report(models, task="copy", at=AT, episodes=8, programs=0, interventions={"<i>half": HALF}).html
    assert "Your interventions" in html and "&lt;i&gt;half" in html and "<i>half" not in html
    assert "They could not be run on plain: unknown hook point" in html
    with pytest.raises(ProbeError, match="did you mean 'read_vector'"):
        ntm_probe.report(models, task="copy", interventions=Scale("read_vectr", 0))
