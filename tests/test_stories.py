"""What a picture or a page says of a run is true: its score, its sentences, its crop and its marks."""

import re
from pathlib import Path

import numpy as np
import pytest

import ntm_probe
from ntm_probe.figures.framing import cropped, frame
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.reports.stories import stories
from ntm_probe.training.settings import resolve
from tests.pages import mine_source

COPY, NGRAMS = map(ntm_probe.get_task, ["copy", "ngrams"])
ORIGIN = re.compile(r"location (\d+) \(.*comes from (a match of its key|its last weighting) at (\d+), (.*?)\.")


def told(trace, episode=None):
    whole = frame(trace, episode, crop=False)
    return stories(whole[""], cropped(whole)[""])


def run(model, episodes, *interventions):
    return ntm_probe.run(model, episodes, interventions, engine="torch")


@pytest.fixture(scope="module")
def copier(published):
    return ntm_probe.load(published / "copy/ntm-lstm").model


def test_ngrams_has_its_own_score_and_its_context_has_a_row(published):
    model, episodes = ntm_probe.load(published / "ngrams/ntm-lstm").model(0), NGRAMS.sample(1)
    intact, blunt = run(model, episodes), run(model, episodes, ntm_probe.Without("sharpen"))
    excess = [NGRAMS.measure(episodes, trace["logits"])["excess_cost"][0] for trace in (intact, blunt)]
    assert excess[1] > excess[0] + 10
    shown = [one.attrs["score"] for one in frame([intact, blunt]).values()]
    assert shown == [f"cost {bits:.2f} bits above Bayes" for bits in excess]

    context = told(intact)["categories"]["task context"]
    bits = "".join(map(str, episodes.truth["bits"][0, 96:101]))
    assert context["values"][100] == bits
    assert f"on location {intact['read_weights'][0, 100, 0].values.argmax()} " in context["places"][bits]


@pytest.mark.parametrize("seed", [0, 3])
def test_each_move_adds_up(copier, seed):
    trace = run(copier(seed), COPY.sample(1, length=10))
    found = 0
    for kind, (sentences,) in told(trace)["heads"].items():
        for step, match in enumerate(map(ORIGIN.search, sentences)):
            if match:
                end, start, shift = int(match[1]), int(match[3]), match[4].replace("−", "-").split()[-1]
                assert end == trace[f"{kind}_weights"][0, step, 0].values.argmax()
                assert (start + (0 if shift == "shift" else int(shift))) % 128 == end
                assert match[2] == "its last weighting" or trace[f"{kind}_content"][0, step, 0, start] > 0.05
                found += 1
    assert found >= 30


def test_a_head_that_stays_and_shifts_is_said_to_have_been_split(copier):
    sentence = told(run(copier(3), COPY.sample(1, length=10)))["heads"]["write"][0][16]
    assert re.search(r"Stays on location 16 .* at 15, shifted by \+1\. That .* split: .* at 15, and .* at 16", sentence)


def test_a_head_that_was_moved_is_not_said_to_have_shifted_and_the_step_is_marked(copier):
    moved = ntm_probe.Roll("read_weights", by=3, step=11, episode=1)
    trace = run(copier(0), COPY.sample(2, length=10), moved)
    story = told(trace.sel(episode=[1]))
    assert story["heads"]["read"][0][11].endswith("Its own addressing did not put it there.")
    assert story["edited"] == [["read_weights"] if step == 11 else [] for step in range(21)]
    assert not any(told(trace, 0)["edited"]) and "shifted by" in told(trace, 0)["heads"]["read"][0][11]


def test_a_crop_keeps_the_blur_and_owns_up_to_what_it_hides(copier):
    episodes = COPY.sample(1, length=30)
    intact, blunt = run(copier(0), episodes), run(copier(0), episodes, ntm_probe.Without("sharpen"))
    assert frame(blunt)[""]["read_weights"][31].sum() > 0.95
    kept = frame(intact)[""]["write_weights"].values[:, 0].sum(-1)
    assert len(frame(intact)[""]["location"]) < 40 and kept.min() < 0.5  # Its idle write head goes flat.
    assert ["lies outside" in text for text in told(intact)["heads"]["write"][0]] == (kept < 0.95).tolist()
    assert any("not shown" in axes.get_title("left") for axes in ntm_probe.plot_episode(intact).axes)


def test_a_blur_that_does_no_harm_does_not_widen_the_crop():
    sorter = ntm_probe.load(Path(__file__).parents[1] / "recordings/published/sort/ntm-lstm").model(0)
    shown = frame(run(sorter, ntm_probe.get_task("sort").sample(1)))[""]
    assert not shown["wrong"].any() and shown.attrs["hidden"]["write_weights"].max() > 0.5
    assert 20 <= len(shown["location"]) < 40


def test_a_memory_with_no_heads_is_drawn_from_its_declarations(own_registry):
    exec(mine_source(), {"__name__": "__main__"})
    model = resolve("reverse", {"model": "stack-ff", "units": 4}).build(0)
    trace = run(model, ntm_probe.get_task("reverse").sample(1))
    panels = {axes.get_title("left").partition(":")[0]: axes for axes in ntm_probe.plot_episode(trace).axes}
    assert list(panels) == ["Inputs", "Targets", "Outputs", "Action", "Pushed", "Reads"]
    assert [label.get_text() for label in panels["Action"].get_yticklabels()] == ["push", "pop", "keep"]
    np.testing.assert_array_equal(panels["Action"].images[0].get_array(), trace["action"][0].T)
    with pytest.raises(ntm_probe.ProbeError, match="no heads"):
        ntm_probe.track_heads(model, "reverse")


@pytest.fixture(scope="module")
def linker():
    return build_script("scripted-links", ScriptSettings(locations=16), 0)


def test_a_dncs_sentences_name_the_route(linker):
    story = told(run(linker, COPY.sample(1, length=4), ntm_probe.Roll("read_weights", by=1, step=8)))["heads"]
    assert story["write"][0][2].endswith("comes from the allocation of a free row.")
    assert story["read"][0][7].endswith("comes from the links, forward.")
    assert story["read"][0][8].endswith("Its own addressing did not put it there.")


def test_the_figure_of_a_dnc_has_its_usage_read_modes_gates_and_links(linker):
    figure = ntm_probe.show(linker, "copy", at={"length": 4}, crop=False)
    panels = {axes.get_title("left").partition(",")[0]: axes.images[0].get_array() for axes in figure.axes}
    trace = ntm_probe.run(linker, COPY.sample(1, length=4), keep=linker.hooks, engine="torch").isel(episode=0)
    np.testing.assert_array_equal(panels["Usage"], trace["usage"].T)
    np.testing.assert_array_equal(panels["Read mix"], trace["read_mix"][:, 0].T)
    np.testing.assert_array_equal(panels["Gates"][1], trace["write_amount"][:, 0])
    first, second = trace["write_weights"].values[:2, 0].argmax(1)
    assert panels["Link"][second, first] > 0.9 > panels["Link"][first, second]
