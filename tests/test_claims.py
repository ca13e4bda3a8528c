"""Every claim against scripted models, whose mechanism is known, and the verdict over seeds."""

from dataclasses import replace

import numpy as np
import pytest

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.claims.claim import FAILS, NO_EVIDENCE, NO_MEMORY, OTHER, UNTESTED
from ntm_probe.models.scripted import SCRIPTS
from tests.claim_cases import CASES, FLIPS, NOISE
from tests.claim_cases.case import script
from tests.networks import TASKS, build_network
from tests.sampling import always_if

CLAIMS = {name: claim for task in [*TASKS, "copy-series"] for name, claim in ntm_probe.claims_about(task).items()}

pytestmark = pytest.mark.usefixtures("quick_scripts")


def networks(task, count=1, **settings):
    """Untrained networks, as the unsolved seeds that they are."""
    models = [build_network(TASKS[task], dict(**settings), seed) for seed in range(count)]
    return ModelSet(TASKS[task], "untrained", [SeedModel(seed, model, False) for seed, model in enumerate(models)])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.claim}:{case.model}")
def test_the_known_mechanism_is_found(case, pytestconfig):
    """Seeds from 3 up have noise. Six seeds are the fewest that give a verdict."""
    seeds = range(6) if pytestconfig.getoption("thorough") else (3,)
    models = [script(case.model, seed, **{"noise": NOISE * (seed >= 3), **case.settings}) for seed in seeds]
    found, count = ntm_probe.examine(models, case.claim, SCRIPTS[case.model].task, episodes=case.episodes), len(seeds)
    assert found.seeds["mechanism"].tolist() == [case.mechanism] * count
    row, supports = found.table.iloc[0], CLAIMS[case.claim].is_supported_by(case.mechanism)
    assert row.mechanisms == f"{case.mechanism} {count}"
    if case.mechanism in NO_EVIDENCE:
        assert (row.verdict, row.seeds, row.untested) == ("inconclusive", 0, count)
        return
    verdict = "inconclusive" if count < 6 else "supported" if supports else "refuted"
    assert (row.verdict, row.seeds, row.seeds_supporting) == (verdict, count, count * supports)
    assert row.evidence and "nan" not in row.evidence.split()


def is_first_of_its_claim(flip):
    return flip is next(other for other in FLIPS if other.claim == flip.claim)


@pytest.mark.parametrize("flip", always_if(is_first_of_its_claim, FLIPS, lambda flip: f"{flip.claim}:{flip.model}"))
def test_the_finding_flips_where_the_docs_say(flip):
    each = [flip.settings | {flip.setting: value} for value in flip.findings]
    models = [script(flip.model, seed, **settings) for seed, settings in enumerate(each)]
    found = ntm_probe.examine(models, flip.claim, SCRIPTS[flip.model].task, episodes=flip.episodes)
    assert dict(zip(flip.findings, found.seeds["mechanism"], strict=True)) == flip.findings


@pytest.mark.parametrize("name", CLAIMS)
def test_each_claim_has_a_case_for_and_a_named_case_against(name):
    claim, found = CLAIMS[name], {case.mechanism for case in CASES if case.claim == name}
    assert any(map(claim.is_supported_by, found))
    assert found & set(claim.rivals)
    assert found <= {claim.mechanism, *claim.variants, *claim.rivals, OTHER, *NO_EVIDENCE}


@pytest.mark.parametrize("task", TASKS)
def test_a_plain_lstm_is_no_evidence_on_a_claim_about_memory(task):
    names = [name for name, claim in ntm_probe.claims_about(task).items() if claim.needs]
    table = ntm_probe.test(networks(task, 6, read_heads=0, write_heads=0, units=8), names, all_seeds=True)
    assert set(table["verdict"]) == {"inconclusive"} and set(table["mechanism"]) == {NO_MEMORY}
    assert set(table["seeds"]) == {0} and set(table["untested"]) == {6}
    assert table["reason"].str.contains("no memory").all()
    unsolved = ntm_probe.test(networks(task, read_heads=0, write_heads=0, units=8), names)
    assert set(unsolved["verdict"]) == {"inconclusive"} and unsolved["reason"].str.contains("no memory").all()


@pytest.mark.parametrize("task", TASKS)
def test_an_untrained_network_supports_no_claim(task):
    table = ntm_probe.test(networks(task, locations=32, units=16), all_seeds=True, episodes=8)
    about_memory = table[[bool(CLAIMS[name].needs) for name in table["claim"]]]
    assert set(table["seeds_supporting"]) == {0} and set(about_memory["mechanism"]) == {FAILS}
    assert about_memory["reason"].str.contains("does not perform the task|in advance").all()


def test_unsolved_seeds_are_shown_but_are_no_evidence():
    model_set = networks("copy", 3, locations=32, units=16)
    scripts = [SeedModel(seed, script("scripted-rewind", seed, locations=32), True) for seed in range(3, 9)]
    mixed = replace(model_set, members=model_set.members + scripts)
    found = ntm_probe.examine(mixed, "Copy_Array", episodes=8)
    assert found.table.loc[0, ["verdict", "seeds", "unsolved"]].tolist() == ["supported", 6, 3]
    assert "seeds 0, 1, 2" in found.table.attrs["notes"][0]
    assert np.allclose(found.seeds["score"], [0] * 3 + [1] * 6, atol=0.15)

    row = ntm_probe.test(mixed, "copy-array", all_seeds=True, episodes=8).iloc[0]
    assert (row.verdict, row.seeds, row.untested, row.mechanisms) == ("supported", 6, 3, "array 6, fails-task 3")
    assert "3 more could not be tested" in row.reason

    row = ntm_probe.test(model_set, "copy-array", episodes=8).iloc[0]
    assert (row.verdict, row.seeds) == ("inconclusive", 0) and "No seed solved" in row.reason


def test_a_memory_too_small_for_the_task_refutes_nothing(published):
    row = ntm_probe.test(published / "recall/ntm-lstm", "recall-lookup", set={"locations": 16}, episodes=8).iloc[0]
    assert (row.verdict, row.seeds, row.untested, row.mechanisms) == ("inconclusive", 0, 9, "fails-task 9")
    assert "No seed could be tested" in row.reason


def test_too_few_seeds_give_no_verdict():
    row = ntm_probe.test(script("scripted-rewind", 0, confidence=1), "copy-sharpening", "copy", episodes=1).iloc[0]
    assert (row.verdict, row.mechanism) == ("inconclusive", "sharp-enough") and "at least 6 seeds" in row.reason


def test_settings_that_decide_a_claim_give_no_verdict():
    models = [script("scripted-wait", seed, ["content"], locations=16) for seed in range(6)]
    row = ntm_probe.test(models, "copy-rewind", "copy", episodes=8).iloc[0]
    assert (row.verdict, row.mechanisms) == ("inconclusive", "waits 6") and "no content addressing" in row.reason

    row = ntm_probe.test(
        networks("copy", initial_memory="learned", locations=16), "copy-capacity", all_seeds=True
    ).iloc[0]
    assert (row.verdict, row.mechanism) == ("inconclusive", UNTESTED) and "cannot be enlarged" in row.reason


def test_the_symmetry_of_a_constant_memory_is_pointed_out():
    for name, noted in {"scripted-rewind": True, "scripted-chain": False}.items():
        notes = ntm_probe.test(script(name, 0, locations=16), "copy-relative-shift", "copy", episodes=8).attrs["notes"]
        assert any("rows are identical" in note for note in notes) == noted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"claims": "recall-lookup"}, "unknown copy claim.*copy-array"), ({"episodes": 0}, "number of episodes")],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ntm_probe.ProbeError, match=message):
        ntm_probe.test(script("scripted-wait", 0), task="copy", **arguments)
