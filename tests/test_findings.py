"""A report's sentences, on results that are made up for the purpose."""

from types import SimpleNamespace

import pandas as pd

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.programs.check import Fault, Scores
from ntm_probe.programs.results import Census, Decompiled
from ntm_probe.reports.abstract import abstract
from ntm_probe.reports.blocks import Code, Fold, Judgement, Section, Table
from ntm_probe.reports.census import census_sentence, programs_section
from ntm_probe.reports.differences import between_models, between_settings, settings_sentence
from ntm_probe.reports.findings import ablation_findings, generalisation_findings, learning_findings
from ntm_probe.reports.formation import formation_sentence
from ntm_probe.reports.results import ModelResults, TaskResults
from ntm_probe.reports.rulings import mechanism_judgements
from ntm_probe.statistics import verdict
from tests.networks import build_network

COPY, SORT = ntm_probe.get_task("copy"), ntm_probe.get_task("sort")


def model(name="a", solved_at=(1000, 3000, None), cost=0.001, attempts=1, locations=128, task=COPY, **found):
    seeds = pd.DataFrame({"solved_at": pd.array(solved_at, "Int64"), "sequences": 9000, "cost": cost})
    seeds = seeds.assign(solved=seeds["solved_at"].notna(), attempts=attempts)
    network = build_network(task, {"units": 4, "locations": locations}, 0)
    members = [SeedModel(seed, network, bool(at), None, at, 9000) for seed, at in enumerate(solved_at)]
    return ModelResults(ModelSet(task, name, members), seeds, **found)


def study(*models, comparison=None):
    """At length 120, the three seeds of `a` get 0%, 2.5% and 50% of their bits wrong, and all others none."""
    models = models or [model()]
    rows = [
        {"recording": one.name, "seed": seed, "length": 120, "wrong_share": share * (one.name == "a")}
        for one in models
        for seed, share in enumerate([0, 0.025, 0.5])
    ]
    compared = None if comparison is None else SimpleNamespace(table=comparison, grids={})
    task = models[0].model_set.task
    return TaskResults(task, 1.0, list(models), SimpleNamespace(table=pd.DataFrame(rows)), compared)


def said(lines):
    return " ".join(f"{line.lead} {line.text} {line.aside}".strip() for line in lines)


def effects(rows, seeds=10, term="pair", **columns):
    table = pd.DataFrame(rows, columns=["a", "b", "measure", "effect", "p", "value_a", "value_b"])
    ends = {"low": table["effect"] - 0.1, "high": table["effect"] + 0.1}
    return study(comparison=table.assign(term=term, grid="ntm-lstm", seeds_a=seeds, seeds_b=seeds, **ends | columns))


def test_findings_count_unsolved_seeds_as_the_slowest():
    assert said(learning_findings(study())) == (
        "a solves the task in 2 of 3 seeds, after a median of 3,000 sequences. Solved means under 1 bit per sequence."
    )
    slow = study(model(solved_at=(1000, None, None), cost=40))
    assert "1 of 3 seeds; its median seed ends at 40 bits" in said(learning_findings(slow))
    assert "length=120, the median seed gets 2.5% of bits wrong in a (1 of 3" in said(generalisation_findings(study()))


def test_findings_state_only_clear_effects_the_right_way_round_and_by_the_tables_own_values():
    rows = [("a", "b", "solved", 0.8, 0.01, 1, 0.2), ("a", "b", "solved_at", 0.3, 0.01, 1000, 4000)]
    rows += [("a", "b", "cost", -9, 0.06, 1, 10), ("a", "b", "cost at length=120", 23, 0.01, 22.2, 0.1)]
    rows += [("a", "c", "cost", -9, 0.3, 1, 10)]
    assert said(between_models(effects(rows))) == (
        "Against b, a solves more often (100% of seeds against 20%), learns faster (a median of 1,000 sequences "
        "against 4,000) and costs more at length=120 (22.2 bits against 0.1). No difference is clear between a and c."
    )
    censored = effects(rows[1:2], low=0.0, high=0.5, value_b=float("inf"))
    assert said(between_models(censored)) == "Against b, a learns faster (at least 2 times)."
    assert said(between_models(effects(rows[-1:], seeds=2))) == "The seeds are too few to decide between a and c."


def test_findings_on_a_grid_start_with_the_setting_that_matters():
    rows = [("heads=2", "heads=1", "cost", 1, 0.9, 2, 1), ("locations=128", "locations=32", "cost", -8, 0.001, 1, 9)]
    assert said(between_settings(effects(rows, term="setting"))) == (
        "locations matters. Against locations=32, locations=128 costs less at the training sizes (1 bits against 9). "
        "No effect is clear for heads=2 (against 1)."
    )
    assert settings_sentence(effects(rows, term="setting")) == "The setting locations clearly matters."


def test_beyond_training_wrong_bits_speak_in_place_of_the_cost():
    rows = [("a", "b", "cost at length=120", 900, 0.01, 950, 50)]
    rows += [("a", "b", "wrong_share at length=120", -0.4, 0.01, 0.1, 0.5)]
    assert said(between_models(effects(rows))) == "Against b, a gets fewer bits wrong at length=120 (10% against 50%)."
    assert said(between_models(effects(rows, p=[0.01, 0.3]))).endswith("(with no clear gap in wrong bits).")


def test_a_tiny_difference_is_no_headline():
    rows = [("heads=2", "heads=1", "cost", -0.0007, 0.001, 0.0001, 0.0008)]
    assert said(between_models(effects(rows))) == "Only tiny differences are clear between heads=2 and heads=1."
    grid = effects(rows, term="setting")
    assert said(between_settings(grid)) == "Only tiny effects are clear for heads=2 (against 1)."
    assert settings_sentence(grid) == "No setting clearly matters."


def test_restarts_a_final_cost_and_a_small_memory_are_not_left_unsaid():
    results = study(model(attempts=[1, 2, 1], cost=0.6, locations=32))
    learning = said(learning_findings(results))
    assert "began again in 1 seed" in learning and "ends at 0.6 bits per sequence" in learning
    assert said(generalisation_findings(results)).endswith("would fill 120 locations, more than there are in a.")


def test_of_many_recordings_the_best_and_the_worst_are_named():
    many = [model(name, solved_at=[time]) for name, time in zip("abcd", (3000, 1000, 4000, 2000), strict=True)]
    best, worst = learning_findings(study(*many))
    assert best.text.startswith("At best, b ") and worst.text.startswith("At worst, c ")


def ablations(*rows, seeds=10):
    table = pd.DataFrame(rows, columns=["ablation", "length", "wrong_effect", "wrong_p"])
    table = table.assign(seeds=seeds, effect=-900, p=1)
    return SimpleNamespace(table=table, per_seed=table.assign(counted=True), sizes=["length"])


def test_findings_name_each_harmful_ablation_at_the_first_size_where_a_test_shows_it():
    def found(*rows, seeds=10):
        return said(ablation_findings(study(model(ablations=ablations(*rows, seeds=seeds)))))

    rows = [("shift", 20, 0.4, 0.01), ("sharpen", 20, 0.002, 0.01), ("erase", 20, 0.3, 0.4)]
    rows += [("shift", 120, 0.4, 0.01), ("sharpen", 120, 0.3, 0.01), ("erase", 120, -0.1, 0.01)]
    assert found(*rows) == "In a, removing shifting or sharpening (at length=120) clearly does harm."
    assert found(*rows, seeds=3) == "In a, the solved seeds (3) are too few for a test."
    assert "too few for a test, though every one of them does worse after removing shifting" in found(*rows, seeds=6)
    assert "no seed solves" in found(*rows, seeds=0) and found(rows[2]) == "In a, none clearly does harm."


def examination(claim, mechanisms, task=COPY):
    claim = ntm_probe.claims_about(task)[claim]
    seeds = pd.DataFrame({"claim": claim.name, "mechanism": mechanisms, "counted": True})
    seeds["supports"] = seeds["mechanism"].map(claim.is_supported_by)
    count = int(seeds["supports"].sum())
    row = {"seeds": len(seeds), "seeds_supporting": count, "verdict": verdict(count, len(seeds)).verdict}
    return SimpleNamespace(table=pd.DataFrame([row]).assign(claim=claim.name), seeds=seeds, claims={claim.name: claim})


def test_a_finding_says_in_words_what_the_seeds_do_instead():
    found = examination("sort-linear", ["selection"] * 9 + ["other"], SORT)
    (judgement,) = mechanism_judgements(study(model(task=SORT, examination=found)), only_contrary=True)
    assert judgement.lines[0].text == (
        "In a, it holds in 0 of 10 seeds. Instead, in 9 seeds, items are stored in order of arrival with their "
        "priorities, and picked out by content. In 1 more, it performs the task, but passes the test of no named "
        "mechanism."
    )
    assert "The settings decide this in advance" in judgement.lines[0].aside


def test_a_claim_that_one_model_refutes_stands_out_and_too_few_seeds_is_another_matter():
    found = {"a": ["rewind"] * 10, "b": ["waits"] * 10, "c": ["rewind"] * 5}
    results = study(*(model(name, examination=examination("copy-rewind", own)) for name, own in found.items()))
    (judgement,) = mechanism_judgements(results)
    assert [line.verdict for line in judgement.lines] == ["refuted", "too few seeds", "supported"]
    paragraph, contrary, _ = abstract([results])
    assert paragraph.text.endswith("The one claim about the mechanism is refuted.")
    assert isinstance(contrary, Judgement) and contrary.lines == judgement.lines[:1]


def test_a_mechanism_forms_at_its_last_change():
    paths = [["fails-task", "array", "other", "array"], ["fails-task", "fails-task", "array", "array"], ["other"] * 4]
    rows = [
        {"claim": "copy-array", "seed": seed, "sequences": 1000 * place, "mechanism": mechanism}
        for seed, path in enumerate(paths)
        for place, mechanism in enumerate(path)
    ]
    formation = SimpleNamespace(seeds=pd.DataFrame(rows), claims=ntm_probe.claims_about("copy"))
    expected = "The median seed's mechanism forms between 1,500 and 2,500 sequences in a."
    assert formation_sentence(study(model(formation=formation))) == expected


def census(*answers):
    """A seed for each answer. Where that is `m.latest`, the program is not faithful."""
    seeds = []
    for seed, answer in enumerate(answers):
        program = ntm_probe.Program(f'INPUTS = OUTPUTS = {{"data": 8}}\ndef step(m):\n    return {answer}\n')
        scores, fault = (Scores(1, 0.2, 1, 1), Fault("moves")) if answer == "m.latest" else (Scores(1, 1, 1, 1), None)
        seeds.append(Decompiled(seed, True, program=program, scores=scores, fault=fault, outline=(answer,)))
    return Census("", "copy", seeds, [])


def test_the_census_pools_recordings_and_never_passes_off_a_failed_attempt():
    results = study(model(census=census("None", "m.data", "m.latest")), model("b", census=census("m.data")))
    blocks = programs_section(results)
    commonest, rarer = (block for block in blocks if isinstance(block, Section))
    assert commonest.blocks[0].text == (
        "It is run by seed 1 of a; and by seed 0 of b. "
        "Each has its own faithful program, and this is that of seed 1 of a."
    )
    assert rarer.blocks[0].text == "It is faithful to seed 0 of a."
    assert "m.data" in commonest.blocks[1].source and "None" in rarer.blocks[1].source
    rows = next(block for block in blocks if isinstance(block, Table)).rows
    assert rows[0][1:] == ["a", "1", "1", "2.5% of bits wrong"]
    assert rows[-1] == ["none found", "a", "1", "2", "50% of bits wrong"]
    attempt = next(block for block in blocks if isinstance(block, Fold))
    (code,) = (block for block in attempt.blocks if isinstance(block, Code))
    assert attempt.verdict == "not faithful" and code.source.startswith("# NOT faithful") and "m.latest" in code.source
    none = study(model(census=census("m.latest")))
    assert census_sentence(none) == "No faithful program was found for the one seed decompiled."
    assert not any(isinstance(block, Section | Code) for block in programs_section(none))


def test_the_abstract_gives_the_answer_and_one_small_table():
    plain = model("c", solved_at=[None] * 3, cost=22.2)
    paragraph, table = abstract([study(model(census=census("m.data", "m.data")), model("b", [500] * 3), plain)])
    assert paragraph.text == (
        "b solves copy in 3 of 3 seeds, a in 2 of 3 and c in 0 of 3. A short program, checked by intervention, "
        "explains each of the 2 seeds decompiled. They all run the same algorithm. Beyond training, at length=120, the "
        "median seed keeps under 1% of bits wrong in b, but not in a."
    )
    assert table.rows[0] == ["a", "2 of 3", "2 of 2", "3,000", "0.001", "2.5% of bits wrong"]
    assert table.rows[2][:5] == ["c", "0 of 3", "–", "∞", "22.2"]
