"""`compare`, grids and the claims that compare models, on scores with planted effects and on real recordings."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import ntm_probe
from ntm_probe import ProbeError, get_task
from ntm_probe.analysis.comparison_scores import ComparisonScores, Trial
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.figures.style import to_bytes
from ntm_probe.tasks import ngrams
from tests.networks import build_network

BUDGET, EPISODES = 50_000, 32
LSTM = {"read_heads": 0, "write_heads": 0}
FEEDFORWARD = {"controller": "feedforward"}


def planted(task, *specifications, baseline=None):
    """A contest in which each model's typical `time`, `cost` and `wrong` share beyond training are as specified."""
    task, rng = get_task(task), np.random.default_rng(0)
    size = next(iter(task.training_sizes))
    trials = [Trial(task.score, {}), Trial(f"{task.score} at {size}=400", {size: 400})]
    shared, by_name = rng.normal(0, 3, EPISODES), {}

    def model_set(name, seeds=10, time=5000, cost=20, wrong=0.2, design=(), settings=(), without=(), model=None):
        network = build_network(task, dict(**{"units": 4} | dict(design)), 0, without)
        count = sum(parameter.numel() for parameter in network.parameters())
        flat = {"model": model or name, "max_sequences": BUDGET, **dict(settings)}
        recording = SimpleNamespace(parameters=count, flat_settings=flat)
        times = time * rng.lognormal(0, 0.1, seeds)
        members = [SeedModel(seed, network, at < BUDGET, trained_for=min(at, BUDGET)) for seed, at in enumerate(times)]
        costs = cost + rng.normal(0, 1, (seeds, 1)) + shared - shared.mean()
        scores = dict.fromkeys(["cost", "excess_cost", "late_excess"], costs)
        scores["wrong_share"] = wrong * rng.uniform(0.9, 1.1, (seeds, 1)).repeat(EPISODES, 1)
        by_name[name] = [scores] * len(trials)
        return ModelSet(task, name, members, recording, dict(settings))

    return ComparisonScores(task, [model_set(**one) for one in specifications], trials, by_name, EPISODES, baseline, [])


def verdicts(contest):
    return dict(ntm_probe.compare_claims(contest)[["claim", "verdict"]].to_numpy())


def test_planted_differences_are_found_and_corrected_together():
    contest = planted("copy", {"name": "a", "time": 3000, "cost": 15}, {"name": "b", "time": 12000})
    table = ntm_probe.compare(contest).set_index("measure")
    for measure, truth in {"solved": 0, "solved_at": 0.25, "cost": -5}.items():
        assert table.loc[measure, "low"] <= truth <= table.loc[measure, "high"]
    assert table.loc["cost", "high"] < 0, "the episodes' noise is shared, so pairing removes it"
    raw = stats.mannwhitneyu(*(one[0]["cost"].mean(1) for one in contest.scores.values()), method="exact").pvalue
    assert table.loc["cost", "p"] == pytest.approx(5 * raw)
    assert table.loc["solved", "p"] == 1


def test_wrong_bits_stand_beside_the_cost_beyond_training():
    slips, guesses = {"name": "slips", "cost": 2000, "wrong": 0.1}, {"name": "guesses", "cost": 960, "wrong": 0.5}
    table = ntm_probe.compare(planted("copy", slips, guesses))
    cost, wrong = (table.set_index("measure").loc[f"{score} at length=400"] for score in ("cost", "wrong_share"))
    assert cost["low"] > 0 and wrong["effect"] == pytest.approx(-0.4, rel=0.1) and wrong["p"] < 0.05
    assert ntm_probe.plot_comparison(table).axes[7].get_title("left") == "wrong bits\nat length=400"
    assert not ntm_probe.compare(planted("ngrams", slips, guesses))["measure"].str.contains("wrong").any()


def test_seeds_that_never_solve_are_censored_and_not_dropped():
    table = ntm_probe.compare(planted("copy", {"name": "a"}, {"name": "b", "time": 1e9}))
    solved, time = table.iloc[0], table.iloc[1]
    assert solved["effect"] == 1 and time["seeds_b"] == 10 and time["value_b"] == np.inf
    assert time["low"] == 0 and time["high"] < 0.15 and time["p"] < 0.01
    assert "No seed of b solved" in time["note"]


def test_with_no_solved_seed_at_all_it_says_so():
    table = ntm_probe.compare(planted("copy", {"name": "a", "time": 1e9}, {"name": "b", "time": 1e9}))
    assert any("No seed of either group solved" in note for note in table.attrs["notes"])
    ntm_probe.plot_comparison(table).canvas.draw()


def test_too_few_seeds_are_said_to_be_so_and_enough_give_a_detectable_effect():
    few = ntm_probe.compare(planted("copy", {"name": "a", "seeds": 3, "cost": 900}, {"name": "b", "seeds": 3}))
    assert (few["p"] > 0.05).all() and any("Too few seeds to decide" in note for note in few.attrs["notes"])
    alike = ntm_probe.compare(planted("copy", {"name": "a"}, {"name": "b"}))
    assert 1 < alike["detectable"][2] < 3, "a t test at this level detects 1.6 standard deviations"


def test_a_baseline_replaces_every_pair():
    models = [{"name": name} for name in "abc"]
    pairs = lambda **options: {*(ntm_probe.compare(planted("copy", *models, **options))[["a", "b"]].sum(axis=1))}  # noqa: E731
    assert pairs() == {"ab", "ac", "bc"} and pairs(baseline="b") == {"ab", "cb"}


def test_bayes_is_a_model_on_ngrams():
    task = get_task("ngrams")
    models = [build_network(task, dict(units=2, **LSTM), seed) for seed in range(2)]
    for model in models:
        model.controller.output.weight.data.zero_()  # Now it always says a half.
    model_set = ModelSet(task, "coin", [SeedModel(seed, model, False) for seed, model in enumerate(models)])
    table = ntm_probe.compare(model_set, at={"length": 30}, episodes=8)
    episodes = task.sample(8, length=30)
    entropy = stats.bernoulli(ngrams.bayes(episodes)[episodes.scored]).entropy().sum() / np.log(2) / 8
    assert table["b"].tolist() == ["bayes"] * 2 and table["effect"][1] == pytest.approx(25 - entropy)


def cells(effect, **more):
    return [
        {"name": f"{locations}-{shift}", "model": "ntm-lstm", "seeds": 8, **effect(locations, shift), **more}
        | {"settings": {"locations": locations, "max_shift": shift}}
        for locations in (128, 32)
        for shift in (1, 2)
    ]


def test_a_grid_finds_the_setting_that_matters():
    grid = cells(lambda locations, shift: {"cost": 20 + 10 * (locations == 32), "time": 4000 * shift})
    table = ntm_probe.compare(planted("copy", *grid))
    found = table[table["p"] < 0.05].set_index("measure")
    assert found["a"].to_dict() == {
        "solved_at": "max_shift=2",
        "cost": "locations=32",
        "cost at length=400": "locations=32",
    }
    assert found["effect"].tolist() == pytest.approx([2, 10, 10], rel=0.1)
    assert set(table["term"]) == {"setting", "interaction"}
    turned = ntm_probe.compare(planted("copy", *grid, baseline="32-1")).query("measure == 'cost'").iloc[0]
    assert (turned["a"], turned["b"], turned["effect"]) == ("locations=128", "locations=32", -found["effect"]["cost"])


def test_a_grid_shows_an_interaction():
    grid = cells(lambda locations, shift: {"cost": 20 + 10 * (locations == 32) * (shift == 2)})
    row = ntm_probe.compare(planted("copy", *grid)).query("measure == 'cost' and term == 'interaction'").iloc[0]
    assert row["low"] < 10 < row["high"] and row["p"] < 0.05
    assert (row["a"], row["b"]) == ("locations=32 at max_shift=2", "locations=32 at max_shift=1")


def test_a_shorter_budget_does_not_look_like_faster_learning():
    contest = planted("copy", *cells(lambda locations, shift: {"time": 9000}))
    for one in contest.model_sets[:2]:
        one.members[:] = [replace(member, solved=False, trained_for=3000) for member in one.members]
    times = ntm_probe.compare(contest).query("measure == 'solved_at'")
    assert (times["effect"] == 1).all() and times["note"].str.contains("Times stop at 3,000").all()


def test_a_folder_may_hold_a_grid_a_repeated_cell_and_another_model():
    grid = cells(lambda locations, shift: {})
    others = (
        grid[0] | {"name": "again"},
        {"name": "=1+1 $x$", "design": LSTM, "settings": dict.fromkeys(grid[0]["settings"])},
    )
    table = ntm_probe.compare(planted("copy", *grid, *others))
    assert set(table.query("term == 'setting'")["seeds_a"]) == {16}
    assert table.query("term == 'pair'")[["a", "b"]].drop_duplicates().to_numpy().tolist() == [["128-1", "=1+1 $x$"]]
    assert b"=1+1 $x$" in to_bytes(ntm_probe.plot_comparison(table), "svg")


@pytest.mark.parametrize(
    ("lstm", "expected"),
    [
        ({"time": 1e9, "cost": 30, "wrong": 0.5}, "supported"),
        ({"time": 1000, "cost": 10, "wrong": 0.01}, "refuted"),
        ({}, "inconclusive"),
        ({"time": 1e9, "cost": 30, "wrong": 0.5, "seeds": 1}, "inconclusive"),
    ],
)
@pytest.mark.parametrize("task", ["copy", "ngrams"])
def test_claims_about_an_ntm_and_an_lstm(task, lstm, expected):
    found = verdicts(planted(task, {"name": "lstm", "design": LSTM, **lstm}, {"name": "ntm"}))
    assert list(found.values()) == [expected] * 3


@pytest.mark.parametrize("task", ["copy", "ngrams"])
@pytest.mark.parametrize(("winner", "verdict"), [("ntm", "supported"), ("lstm", "refuted")])
@pytest.mark.parametrize("factor", [4, 0.5])
def test_a_winner_with_the_larger_budget_decides_nothing(task, winner, verdict, factor):
    models = {"ntm": {"name": "ntm"}, "lstm": {"name": "lstm", "design": LSTM}}
    for name, model in models.items():
        model["settings"] = {"max_sequences": int(BUDGET * factor) if name == winner else BUDGET}
    models[winner] |= {"time": 1000, "cost": 10, "wrong": 0.01}
    claims = ntm_probe.compare_claims(planted(task, *models.values()))
    assert claims["verdict"].tolist() == ["inconclusive" if factor > 1 else verdict] * 3
    assert (claims["reason"].str.startswith(f"{winner} does better, but had the larger budget") == (factor > 1)).all()


def test_a_grid_gives_only_a_bound_where_a_setting_never_solves():
    table = ntm_probe.compare(planted("copy", *cells(lambda locations, shift: {"time": 1e9} if shift == 2 else {})))
    row = table.query("measure == 'solved_at' and a == 'max_shift=2'").iloc[0]
    assert 5 < row["low"] < 10 and row["high"] == np.inf and row["p"] < 0.05


def test_two_perfect_models_do_not_differ_in_how_low_they_end():
    contest = planted("copy", {"name": "lstm", "design": LSTM, "cost": 40}, {"name": "ntm"})
    assert verdicts(contest)["ntm-ends-lower"] == "supported"
    for in_training, _ in contest.scores.values():
        in_training["cost"] *= 1e-5
    assert verdicts(contest)["ntm-ends-lower"] == "inconclusive"


def test_a_verdict_against_an_unfinished_model_says_so():
    claims = ntm_probe.compare_claims(planted("copy", {"name": "lstm", "design": LSTM, "time": 1e9}, {"name": "ntm"}))
    assert claims["reason"].str.endswith("lstm had not solved the task in 50,000 sequences, and might with more.").all()


@pytest.mark.parametrize(("design", "expected"), [({}, "supported"), ({"read_heads": 4}, "inconclusive")])
def test_a_claim_about_a_part_needs_the_other_parts_to_agree(design, expected):
    contest = planted("recall", {"name": "ff", "design": FEEDFORWARD | design, "time": 1000}, {"name": "lstm"})
    assert verdicts(contest) == {"feedforward-learns-faster": expected}


@pytest.mark.parametrize(
    ("memory", "wrong", "expected"),
    [("random", 0.5, "supported"), ("constant", 0.5, "inconclusive"), ("random", 0.005, "refuted")],
)
def test_the_claim_that_location_addressing_is_essential(memory, wrong, expected):
    design = {"initial_memory": memory}
    without = {"name": "without", "design": design, "without": ["shift", "previous"], "wrong": wrong}
    contest = planted("copy", {"name": "with", "design": design, "wrong": 0.001}, without)
    assert verdicts(contest) == {"location-essential": expected}


@pytest.mark.parametrize(
    ("few_time", "many_time", "expected"),
    [(1e9, 5000, "supported"), (5000, 5000, "refuted"), (1e9, 1e9, "inconclusive")],
)
def test_the_claim_that_sorting_needs_many_heads(few_time, many_time, expected):
    many = {"name": "many", "design": FEEDFORWARD | {"read_heads": 8, "write_heads": 8}, "cost": 10, "time": many_time}
    contest = planted("sort", many, {"name": "few", "design": FEEDFORWARD, "time": few_time})
    assert verdicts(contest) == {"feedforward-needs-heads": expected}


@pytest.mark.parametrize(("memory", "expected"), [("constant", "supported"), ("learned", "refuted")])
def test_the_claim_about_parameters(memory, expected):
    models = [{"name": str(size), "design": {"locations": size, "initial_memory": memory}} for size in (16, 64)]
    assert verdicts(planted("copy", *models)) == {"parameters-ignore-locations": expected}


@pytest.fixture(scope="module")
def scripted_grid(tmp_path_factory):
    """Too little memory for length 30 in half the cells, and a confidence that makes no difference to that."""
    vary = {"locations": [24, 40], "confidence": [0.9, 1.0]}
    recordings = ntm_probe.record(
        "copy", model="scripted-wait", seeds=2, vary=vary, episodes=0, out=tmp_path_factory.mktemp("grid")
    )
    return recordings[0].path.parent


def test_a_folder_gives_its_settings_as_columns_and_panels(scripted_grid):
    table = ntm_probe.evaluate(scripted_grid, at={"length": [5, 30]}, episodes=2)
    assert (table["exact"] == (table["length"] <= table["locations"])).all() and len(table) == 4 * 2 * 2
    assert [panel.get_title("left") for panel in ntm_probe.plot_evaluation(table).axes] == [
        "confidence=0.9",
        "confidence=1",
    ]


def test_the_command_on_a_grid(scripted_grid, command, tmp_path):
    options = "--at", "length=30", "--episodes", "2", "--baseline", "locations=40"
    code, out, _ = command("compare", scripted_grid, *options, "--format", "json", "-o", tmp_path / "grid.png")
    effects = {row["a"]: row["effect"] for row in json.loads(out) if row["measure"] == "cost at length=30"}
    assert not code and (tmp_path / "grid.png").exists()
    assert effects["locations=24"] > 100 > abs(effects["confidence=1"])


def test_the_command_on_a_trained_model_and_a_script(trained_copy, scripted_grid, command):
    script = next(path for path in scripted_grid.iterdir() if path.is_dir())
    code, out, error = command("compare", trained_copy.path, script, "--episodes", "2", "--at", "length=22")
    assert not code and f"{trained_copy.parameters:,}" in out and "cost at length=22" in out
    assert "Too few seeds" in error and max(map(len, out.splitlines())) < 160


def test_bad_requests_are_named(trained_copy, scripted_grid, tmp_path):
    with pytest.raises(ProbeError, match="two or more recordings"):
        ntm_probe.compare(trained_copy)
    with pytest.raises(ProbeError, match=r"unknown baseline 'lstm'.*choose from"):
        ntm_probe.compare(scripted_grid, baseline="lstm")
    with pytest.raises(ProbeError, match="holds 4 recordings"):
        ntm_probe.ablate(scripted_grid)
    recall = ModelSet(get_task("recall"), "other", [])
    with pytest.raises(ProbeError, match="mine is of copy; other is of recall"):
        ntm_probe.compare([ModelSet(get_task("copy"), "mine", []), recall])


def test_settings_changed_one_at_a_time_give_effects_and_no_interactions():
    table = ntm_probe.compare(planted("copy", *cells(lambda locations, shift: {})[:3]))
    assert set(table["a"]) == {"locations=32", "max_shift=2"} and set(table["seeds_b"]) == {8}
