"""A report's first screen, on results that are made up for the purpose."""

from types import SimpleNamespace

import pandas as pd

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.claims.claim import claims_about
from ntm_probe.reports.findings import findings
from ntm_probe.reports.results import ModelResults, TaskResults
from tests.networks import build_network

COPY = ntm_probe.get_task("copy")


def results(name="a", solved_at=(1000, 3000, None), cost=0.001, attempts=1, locations=128, **found):
    seeds = pd.DataFrame({"solved_at": pd.array(solved_at, "Int64"), "sequences": 9000, "cost": cost})
    seeds = seeds.assign(solved=seeds["solved_at"].notna(), attempts=attempts)
    model = build_network(COPY, {"units": 4, "locations": locations}, 0)
    members = [SeedModel(seed, model, bool(at), None, at, 9000) for seed, at in enumerate(solved_at)]
    return ModelResults(ModelSet(COPY, name, members), seeds, **found)


def sentences(comparison=None, models=(), **first):
    """The findings by topic."""
    evaluation = pd.DataFrame({"length": [20] * 3 + [120] * 3, "wrong_share": [0, 0, 0, 0, 0.025, 0.5]})
    compared = None if comparison is None else SimpleNamespace(table=comparison, grids={})
    study = TaskResults(COPY, 1.0, list(models) or [results(**first)], SimpleNamespace(table=evaluation), compared)
    return {
        one.topic: " ".join(f"{line.lead} {line.text} {line.aside}".strip() for line in one.lines)
        for one in findings(study)
    }


def effects(rows, seeds=10, term="pair"):
    table = pd.DataFrame(rows, columns=["a", "b", "measure", "effect", "p"])
    ends = {"low": table["effect"] - 0.1, "high": table["effect"] + 0.1}
    return table.assign(term=term, grid="ntm-lstm", seeds_a=seeds, seeds_b=seeds, value_a=1.0, value_b=0.2, **ends)


def test_findings_count_unsolved_seeds_as_the_slowest():
    assert sentences()["Learning"] == (
        "a solves the task in 2 of 3 seeds, after a median of 3,000 sequences. Solved means under 1 bit per sequence."
    )
    assert (
        "1 of 3 seeds; its median seed ends at 40 bits" in sentences(solved_at=(1000, None, None), cost=40)["Learning"]
    )
    assert "length=120" in sentences()["Generalisation"] and "2.5% in a (1 of 3 seeds" in sentences()["Generalisation"]


def test_findings_state_only_clear_effects_and_the_right_way_round():
    rows = [("a", "b", "solved", 0.8, 0.01), ("a", "b", "solved_at", 0.25, 0.01), ("a", "b", "cost", -9, 0.06)]
    rows += [("a", "b", "cost at length=120", 30, 0.01), ("a", "c", "cost", -9, 0.3)]
    assert sentences(effects(rows))["Comparison"] == (
        "Against b, a solves more often (100% of seeds against 20%), learns faster (4 times) and costs 30 bits more "
        "at length=120. No difference is clear between a and c."
    )
    censored = effects(rows[1:2]).assign(low=0.0, high=0.5)
    assert sentences(censored)["Comparison"] == "Against b, a learns faster (at least 2 times)."
    assert sentences(effects(rows[-1:], seeds=2))["Comparison"] == "The seeds are too few to decide between a and c."


def test_findings_on_a_grid_start_with_the_setting_that_matters():
    rows = [
        ("heads=2", "heads=1", "cost", 1, 0.9),
        ("locations=128", "locations=32", "cost at length=120", -900, 0.001),
    ]
    assert next(iter(sentences(effects(rows, term="setting")).items())) == (
        "Settings",
        "locations matters. Against locations=32, locations=128 costs 900 bits less at length=120. "
        "No effect is clear for heads=2 (against 1).",
    )


def test_beyond_training_wrong_bits_speak_in_place_of_the_cost():
    rows = [("a", "b", "cost at length=120", 900, 0.01), ("a", "b", "wrong_share at length=120", -0.4, 0.01)]
    table = effects(rows).assign(value_a=0.1, value_b=0.5)
    assert sentences(table)["Comparison"] == "Against b, a gets fewer bits wrong at length=120 (10% against 50%)."
    assert sentences(table.assign(p=[0.01, 0.3]))["Comparison"].endswith("(with no clear gap in wrong bits).")


def test_a_tiny_difference_is_no_headline():
    rows = [("heads=2", "heads=1", "cost", -0.0007, 0.001)]
    assert sentences(effects(rows))["Comparison"] == "Only tiny differences are clear between heads=2 and heads=1."
    assert (
        sentences(effects(rows, term="setting"))["Settings"] == "Only tiny effects are clear for heads=2 (against 1)."
    )


def test_restarts_a_final_cost_and_a_small_memory_are_not_left_unsaid():
    found = sentences(attempts=[1, 2, 1], cost=0.6, locations=32)
    assert "began again in 1 seed" in found["Learning"] and "ends at 0.6 bits per sequence" in found["Learning"]
    assert found["Generalisation"].endswith("would fill 120 locations, more than there are in a.")


def test_many_recordings_that_all_solve_the_task_get_one_sentence():
    many = [results(name, solved_at=[time]) for name, time in zip("abcd", (3000, 1000, 4000, 2000), strict=True)]
    found = sentences(models=many)["Learning"]
    assert "4 of 4 seeds solve" in found and "from 1,000 in b to 4,000 in c." in found


def ablations(*rows, seeds=10):
    table = pd.DataFrame(rows, columns=["ablation", "length", "wrong_effect", "wrong_p"])
    return SimpleNamespace(table=table.assign(seeds=seeds, effect=-900, p=1), sizes=["length"])


def test_findings_name_each_harmful_ablation_at_the_first_size_where_it_shows():
    rows = [("shift", 20, 0.4, 0.01), ("sharpen", 20, 0.002, 0.01), ("erase", 20, 0.3, 0.4)]
    rows += [("shift", 120, 0.4, 0.01), ("sharpen", 120, 0.3, 0.01), ("erase", 120, -0.1, 0.01)]
    expected = "In a, it does harm to remove shifting or sharpening (at length=120)."
    assert sentences(ablations=ablations(*rows))["Ablations"] == expected
    assert "Too few seeds are solved for a test" in sentences(ablations=ablations(*rows, seeds=3))["Ablations"]
    assert "no seed solves" in sentences(ablations=ablations(*rows, seeds=0))["Ablations"]
    assert sentences(ablations=ablations(rows[2]))["Ablations"] == "In a, no single removal clearly does harm."


def test_what_all_recordings_rely_on_is_said_once():
    shift, content = ("shift", 20, 0.4, 0.01), ("content", 20, 0.4, 0.01)
    both = [results("a", ablations=ablations(shift)), results("b", ablations=ablations(shift, content))]
    assert sentences(models=both)["Ablations"] == (
        "In a and b, it does harm to remove shifting. In b, it also does harm to remove content look-up."
    )


def test_a_claim_that_every_seed_supports_says_why_it_is_inconclusive():
    table = pd.DataFrame([{"claim": "copy-array", "verdict": "inconclusive", "seeds": 5, "seeds_supporting": 5}])
    examination = SimpleNamespace(table=table, claims={"copy-array": claims_about("copy")["copy-array"]})
    found = sentences(models=[results(name, examination=examination) for name in "ab"])["The paper's claims"]
    assert found.endswith("For a and b (holds in 5 of 5 seeds each, but a verdict takes 6 in one recording).")
