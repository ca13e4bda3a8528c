"""The claims about copy and repeat copy on trained seeds, and in the corners that the table of cases cannot reach."""

from pathlib import Path

import pytest
import torch

import ntm_probe
from ntm_probe.models.scripted import SCRIPTS
from tests.claim_cases.case import script

pytestmark = pytest.mark.usefixtures("quick_scripts")

#: Seeds that release 0.2.0 trained: two with `--recipe paper`, and two with `--set initial_memory=random`.
TRAINED = Path(__file__).parent / "fixtures" / "copy-0.2.0"


def test_a_copier_that_stops_at_item_130_is_not_limited_by_its_128_locations():
    found = ntm_probe.examine(script("scripted-quit", 0), "copy-capacity", "copy", episodes=8).seeds.iloc[0]
    assert (found.mechanism, found.reach, found.doubled_reach) == ("controller-limit", 115, 128)


def test_seeds_that_fail_at_just_over_half_their_memory_waste_it():
    recording = ntm_probe.load(TRAINED / "paper")
    assert (ntm_probe.evaluate(recording, at={"length": 90})["wrong_share"] > 0.05).all()
    assert ntm_probe.test(recording, "copy-capacity").loc[0, "mechanisms"] == "wastes-rows 2"


def test_distinct_initial_rows_copy_on_in_blank_ones_whichever_way_the_heads_go():
    recording = ntm_probe.load(TRAINED / "random")
    seeds = ntm_probe.examine(recording, "copy-capacity").seeds.set_index("seed")
    assert seeds["mechanism"].to_dict() == {1000: "memory-limit", 1001: "memory-limit"}
    longer = ntm_probe.evaluate(recording, at={"length": 240}, set={"locations": 256}).set_index("seed")
    assert longer.loc[1001, "wrong_share"] < 0.01


def test_added_rows_do_not_match_the_keys_of_a_model_with_distinct_rows():
    model = script("scripted-rewind", 0, locations=32)
    differences = 0.5 * torch.randn(32, 2, generator=torch.Generator().manual_seed(0))
    memory = model.initial_memory.clone()
    memory[:, 8:12] = torch.cat([differences, -differences], 1)  # In the columns of its key, but never along that key.
    table = ntm_probe.test(ntm_probe.NTM(model.controller, memory), "copy-capacity", "copy", episodes=8)
    assert table.loc[0, "mechanism"] == "memory-limit"


def test_a_memory_too_large_to_fill_is_not_cut_down():
    row = ntm_probe.test(script("scripted-rewind", 0, locations=600), "copy-capacity", "copy").iloc[0]
    assert row.mechanism == "untested" and "--set locations=512" in row.reason


def test_a_model_that_makes_no_long_copy_is_no_evidence_on_what_long_copies_need():
    blurs_away = script("scripted-wait", 0, confidence=0.95, sharpness=1.05)
    seeds = ntm_probe.examine(blurs_away, ["copy-sharpening", "copy-relative-shift"], "copy", episodes=8).seeds
    assert (seeds["intact_short"] < 0.15).all() and (seeds["mechanism"] == "fails-task").all()


def test_sharpening_that_only_short_copies_need_does_not_support_a_claim_about_long_ones():
    found = ntm_probe.examine(script("scripted-careless", 0, locations=48), "copy-sharpening", "copy").seeds.iloc[0]
    assert found.removed_short > 0.1 and found.removed_long == 0 and found.mechanism == "other"


def test_the_rewind_turns_on_the_model(published):
    verdicts = {model: ntm_probe.test(published / "copy" / model, "copy-rewind") for model in ("ntm-lstm", "ntm-ff")}
    assert [table.loc[0, "verdict"] for table in verdicts.values()] == ["refuted", "supported"]


def test_seeds_that_need_no_goto_row_support_the_loop_but_not_the_goto(published):
    table = ntm_probe.test(published / "repeat-copy/ntm-lstm", ["repeat-loop", "repeat-goto"])
    assert table["verdict"].tolist() == ["supported", "inconclusive"]
    assert table["mechanisms"].tolist() == ["loop 8", "goto-loop 5, marked-last-item 3"]


def test_a_write_head_that_wraps_round_does_not_decide_the_count(published):
    recording = published / "repeat-copy/ntm-lstm"
    found = ntm_probe.examine(recording, "repeat-count")
    assert found.table.loc[0, ["verdict", "mechanisms"]].tolist() == ["supported", "loses-count 8"]
    solved = found.seeds[found.seeds["solved"]]
    assert solved.loc[solved["content_beyond_unresized"] < 0.7, "seed"].tolist() == [1, 9]
    assert ntm_probe.test(recording, "repeat-count", set={"locations": 512}).loc[0, "mechanisms"] == "loses-count 8"


@pytest.mark.parametrize("name", ["scripted-rewind", "scripted-copies"])
def test_a_dial_that_a_script_lacks_is_refused_before_anything_is_recorded(name, tmp_path):
    with pytest.raises(ntm_probe.ProbeError, match=f"{name} has no dial"):
        ntm_probe.record(SCRIPTS[name].task, model=name, set={"dial": 0.5}, out=tmp_path)
    assert not any(tmp_path.iterdir())
