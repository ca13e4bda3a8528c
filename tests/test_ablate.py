"""`ablate`, on scripts whose dependence on each mechanism is known."""

import json

import numpy as np
import pytest

import ntm_probe
from ntm_probe import ProbeError, get_task
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from tests.networks import build_network

COPY = get_task("copy")
SHORT = {"at": {"length": 4}, "episodes": 8}


def scripts(name, seeds, without=(), **changes):
    settings = ScriptSettings(**{"locations": 48} | changes)
    return [build_script(f"scripted-{name}", settings, seed, without) for seed in range(seeds)]


def network(seed=0, **changes):
    return build_network(COPY, dict(**{"units": 8, "locations": 8} | changes), seed)


@pytest.fixture(scope="module")
def rewinders():
    return ntm_probe.ablate(
        scripts("rewind", 7), ["shift", "sharpen", "content"], "copy", at={"length": 40}, episodes=8
    )


def test_the_rewinder_needs_shift_sharpening_and_content(rewinders):
    assert (rewinders["intact"] < 0.1).all() and (rewinders["wrong_share"] > 0.2).all()
    assert (rewinders["low"] > 100).all() and (rewinders["seeds"] == 7).all()
    assert rewinders["p"].tolist() == pytest.approx([3 * 2 / 2**7] * 3), "a sign test, corrected for three"


def test_the_waiter_needs_no_content():
    table = ntm_probe.ablate(scripts("wait", 2), ["content", "shift"], "copy", at={"length": 40}, episodes=4)
    assert table["wrong_share"][0] == 0 and abs(table["effect"][0]) < 0.01
    assert table["effect"][1] > 100
    assert "at least 7 seeds" in table.attrs["notes"][-1]


def test_without_memory_each_bit_costs_one_bit():
    table = ntm_probe.ablate(scripts("wait", 1), "Memory", "copy", **SHORT)
    assert table["effect"][0] + table["intact"][0] == pytest.approx(4 * 8)


def test_the_effect_is_the_median_of_solved_seeds_and_the_others_stand_apart():
    members = [SeedModel(seed, network(seed, head_gain=8), solved=seed < 3) for seed in range(5)]
    model_set, episodes = ModelSet(COPY, "mixed", members), COPY.sample(8, length=4)

    def cost(member, *interventions):
        logits = member.model(episodes, interventions, keep=["logits"])["logits"].detach().numpy()
        return COPY.measure(episodes, logits)["cost"].mean()

    added = [cost(member, ntm_probe.Set("read_vector", 0)) - cost(member) for member in members]
    table = ntm_probe.ablate(model_set, "memory", **SHORT)
    assert table["effect"][0] == pytest.approx(np.median(added[:3]), abs=1e-3)
    assert table["unsolved_effect"][0] == pytest.approx(np.median(added[3:]), abs=1e-3)
    assert (table["seeds"][0], table["unsolved"][0]) == (3, 2)
    assert "2 of 5 seeds never solved the task (3, 4)" in " ".join(table.attrs["notes"])
    seeds = ntm_probe.ablate(model_set, "memory", per_seed=True, **SHORT)
    assert seeds["effect"].tolist() == pytest.approx(added, abs=1e-3)
    assert seeds["counted"].tolist() == [True] * 3 + [False] * 2
    for result in (table, seeds):
        drawn = {
            x for line in ntm_probe.plot_ablations(result, "cost").axes[0].lines for x in np.ravel(line.get_xdata())
        }
        assert drawn >= set(seeds["effect"])


def test_with_no_solved_seed_it_says_so():
    table = ntm_probe.ablate(ModelSet(COPY, "raw", [SeedModel(0, network(), False)]), "shift", **SHORT)
    assert table["seeds"][0] == 0 and table["p"][0] == 1 and np.isfinite(table["unsolved_effect"][0])
    assert table.attrs["notes"][0].startswith("No seed solved")
    ntm_probe.plot_ablations(table).canvas.draw()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (network(), "shift sharpen content previous location erase memory recurrence"),
        (network(controller="feedforward"), "shift sharpen content previous location erase memory"),
        (network(read_heads=0, write_heads=0), "recurrence"),
        (scripts("wait", 1, ["previous"])[0], "shift sharpen location erase memory recurrence"),
    ],
)
def test_by_default_it_removes_each_mechanism_that_the_model_has(model, expected):
    table = ntm_probe.ablate(ModelSet(COPY, "one", [SeedModel(0, model, True)]), **SHORT)
    assert table["ablation"].tolist() == expected.split()


def test_mechanisms_can_be_removed_together():
    table = ntm_probe.ablate(scripts("rewind", 1), ["location", "shift + previous", "shift"], "copy", **SHORT)
    assert table["effect"][0] == table["effect"][1] != table["effect"][2]


@pytest.mark.parametrize(
    ("mechanism", "without", "message"),
    [
        ("shfit", [], "did you mean 'shift'"),
        ("sharpen", ["sharpen"], "no 'sharpen' to remove; choose from: shift"),
        ("content+previous", [], "cannot all be removed"),
        ("content", ["previous"], "cannot all be removed"),
    ],
)
def test_a_mechanism_that_cannot_be_removed_is_named(mechanism, without, message):
    with pytest.raises(ProbeError, match=message):
        ntm_probe.ablate(scripts("wait", 1, without), mechanism, "copy")


def test_memory_comes_to_matter_during_training(trained_copy):
    table = ntm_probe.ablate(trained_copy, "memory", at={"length": 10}, episodes=8, checkpoint="all")
    assert (table["seeds"] == len(trained_copy.seeds)).all()
    assert table["sequences"][0] == 0 and abs(table["effect"][0]) < 2 and table["effect"].iloc[-1] > 30
    assert len(ntm_probe.plot_ablations(table).axes[0].lines) == len(trained_copy.seeds) + 1


def test_the_command_gives_effects_over_seeds_and_per_seed(trained_copy, command, tmp_path):
    arguments = "ablate", trained_copy.path, "shift", "--episodes", "4", "--format", "json"
    code, out, _ = command(*arguments, "-o", tmp_path / "a.svg")
    rows, seeds = json.loads(out), json.loads(command(*arguments, "--per-seed")[1])
    assert not code and (tmp_path / "a.svg").exists() and [row["length"] for row in rows] == [20, 120]
    _, out, error = command("ablate", trained_copy.path, "shift", "--episodes", "2", "--at", "length=3")
    assert "wrong_p" in out and "unsolved" not in out and "at least 6 seeds" in error
    assert rows[0]["effect"] == pytest.approx(np.median([row["effect"] for row in seeds if row["length"] == 20]))


def test_a_seed_that_is_sure_and_wrong_hides_no_harm():
    """Its memory is too small, so guessing lowers its cost, although it gets still more bits wrong."""
    models = scripts("wait", 5) + scripts("wait", 1, locations=16)
    model_set = ModelSet(COPY, "mixed", [SeedModel(seed, model, True) for seed, model in enumerate(models)])
    table = ntm_probe.ablate(model_set, "memory", at={"length": 30}, episodes=2)
    seeds, row = table.attrs["per_seed"], table.iloc[0]
    assert seeds["effect"][5] < 0 < seeds["wrong_effect"][5] and "seed 5 is sure and wrong" in table.attrs["notes"][0]
    assert list(table)[:6] == ["ablation", "length", "wrong_effect", "wrong_low", "wrong_high", "wrong_p"]
    assert list(seeds).index("wrong_effect") < list(seeds).index("effect")
    assert row["p"] > 0.05 and row["wrong_p"] == pytest.approx(2 / 2**6, rel=0.1)
    assert row["wrong_effect"] == pytest.approx(row["wrong_share"]), "the median seed had no wrong bit"
    drawn = {x for line in ntm_probe.plot_ablations(table).axes[0].lines for x in np.ravel(line.get_xdata())}
    assert drawn >= set(seeds["wrong_effect"]) and max(drawn) <= 1


def test_a_task_with_no_right_answer_is_judged_by_cost_alone():
    task = get_task("ngrams")
    model = build_network(task, {"units": 4, "locations": 8}, 0)
    table = ntm_probe.ablate(ModelSet(task, "one", [SeedModel(0, model, True)]), "memory", at={"length": 9}, episodes=2)
    assert "wrong_p" not in table and "added cost" in ntm_probe.plot_ablations(table).axes[0].get_xlabel()
    with pytest.raises(ProbeError, match="choose from: cost"):
        ntm_probe.plot_ablations(table, "wrong_share")
