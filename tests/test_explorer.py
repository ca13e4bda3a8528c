"""The trace explorer, in a browser."""

import numpy as np
import pytest

import ntm_probe
from ntm_probe.models.scripted import build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.training.settings import resolve
from tests import chromium
from tests.chromium import LAPTOP, LAYOUT_FAULTS, NARROW
from tests.networks import build_network
from tests.pages import mine_source

pytestmark = pytest.mark.browser
browser, visit = chromium.browser, chromium.visit

PLAIN = {"interactive": True, "program": False}
AWKWARD = ["<b>a&b $x$", "</script><img src=x onerror=alert(1)> =1+1"]


def trace_of(model, episodes, *interventions):
    return ntm_probe.run(model, episodes, interventions, with_memory=model.has_memory, engine="torch")


def network(task, **settings):
    lively = {"initial_memory": "random", "head_gain": 8, "units": 16}
    return build_network(ntm_probe.get_task(task), dict(**lively | settings), 0)


@pytest.fixture(scope="module")
def trace():
    """Every value differs from its neighbours, so that a slip of one step, head or cell shows."""
    model = network("copy", read_heads=2, write_heads=3, locations=7, columns=3)
    return trace_of(model, ntm_probe.get_task("copy").sample(1, length=4))


@pytest.fixture(scope="module")
def pair():
    model, episodes = (
        build_script("scripted-rewind", ScriptSettings(), 1),
        ntm_probe.get_task("copy").sample(1, length=9),
    )
    return [trace_of(model, episodes), trace_of(model, episodes, ntm_probe.Without("sharpen"))]


def number(text):
    return float(text.replace("−", "-"))


def point_at(tab, chart, cell, shape):
    """The value in the tooltip at a cell (column, row) of a chart of that shape."""
    canvas = tab.locator(chart)
    box, (across, up) = canvas.bounding_box(), (np.array(cell) + 0.5) / shape
    canvas.hover(position={"x": across * box["width"], "y": (1 - up) * box["height"]}, force=True)
    return number(tab.inner_text("#tooltip b"))


def colour_at(tab, chart, cell, shape):
    pixel = """(canvas, [across, up]) =>
        [...canvas.getContext("2d").getImageData(across * canvas.width, (1 - up) * canvas.height, 1, 1).data]"""
    return tab.locator(chart).evaluate(pixel, ((np.array(cell) + 0.5) / shape).tolist())[:3]


@pytest.mark.parametrize("step", [0, 6])
def test_heads_show_the_traces_values(visit, trace, step):
    tab, now = visit(ntm_probe.explore(trace)), trace.isel(episode=0, step=step)
    tab.fill("#step", str(step))
    for kind, head, vectors in [("read", 1, ["vector"]), ("write", 2, ["erase", "add"])]:
        card = f"[data-head='{kind} {head}']"
        for name in ("strength", "gate", "sharpness"):
            shown = number(tab.inner_text(f"{card} [data-name={kind}_{name}]"))
            assert shown == pytest.approx(now[f"{kind}_{name}"].values[head], abs=0.0051)
        for name in ("key", "shift", "content", "gated", "shifted", "weights", *vectors):
            values = now[f"{kind}_{name}"].values[head]
            place = int(values.argmax())
            shown = point_at(tab, f"{card} [data-name={kind}_{name}]", (place, 0), (len(values), 1))
            assert shown == pytest.approx(values[place], abs=6e-5), name
        shown = point_at(tab, f"[data-name={kind}_heads]", (1, head), (7, trace.sizes[f"{kind}_head"]))
        assert shown == pytest.approx(now[f"{kind}_weights"].values[head, 1], abs=6e-5)


def test_reads_see_the_memory_before_the_write(visit, trace):
    tab, memory = visit(ntm_probe.explore(trace)), [trace["initial_memory"].values, *trace["memory"].values[0]]
    for step in (0, 5):
        tab.fill("#step", str(step))
        cell = np.unravel_index(np.abs(memory[step + 1] - memory[step]).argmax(), (7, 3))
        assert abs(memory[step + 1][cell] - memory[step][cell]) > 0.01
        assert point_at(tab, "[data-name=memory_before]", cell, (7, 3)) == pytest.approx(memory[step][cell], abs=6e-5)
        assert point_at(tab, "[data-name=memory_after]", cell, (7, 3)) == pytest.approx(
            memory[step + 1][cell], abs=6e-5
        )
    tab.keyboard.press("ArrowRight")  # The pointer has not moved, and its value follows the step.
    assert number(tab.inner_text("#tooltip b")) == pytest.approx(memory[7][cell], abs=6e-5)


def test_bits_are_drawn_and_wrong_ones_marked(visit, trace):
    tab, run = visit(ntm_probe.explore(trace)), trace.isel(episode=0, step=6)
    wrong = ((run["output"] > 0.5) != run["target"]).values
    assert 0 < wrong.sum() < 8
    tab.fill("#step", "6")
    assert tab.inner_text("[data-name=wrong]") == f"{wrong.sum()} wrong"
    for channel in range(8):
        red, green, _ = colour_at(tab, "[data-name=output]", (6, channel), (9, 8))
        assert (red > green + 50) == wrong[channel]
        assert (colour_at(tab, "[data-name=target]", (6, channel), (9, 8))[0] < 128) == run["target"].values[channel]
    assert point_at(tab, "[data-name=output]", (6, 3), (9, 8)) == pytest.approx(run["output"].values[3], abs=6e-5)
    assert point_at(tab, "[data-name=input_delimiter]", (4, 0), (9, 1)) == 1


def test_keys_clicks_and_play_move_the_step(visit, trace):
    tab = visit(ntm_probe.explore(trace))
    for key, step in [("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowRight", 2), ("End", 8), ("ArrowRight", 8)]:
        tab.keyboard.press(key)
        assert tab.input_value("#step") == str(step)
    tab.click("[data-name=input]")
    assert tab.inner_text("#step-label") == "step 4 of 8 · delimiter"
    tab.press("#step", "ArrowRight")  # Once, although the slider has the focus.
    assert tab.input_value("#step") == "5"
    tab.click("#play")
    tab.wait_for_selector("#step-label:has-text('step 8')")
    assert tab.inner_text("#play") == "Play"


def test_two_traces_stand_side_by_side_and_names_stay_text(visit, pair):
    tab = visit(ntm_probe.explore(dict(zip(AWKWARD, pair, strict=True)), title=AWKWARD[1]))
    tab.fill("#step", "12")
    left, right = (run.bounding_box() for run in tab.locator(".run").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    assert tab.locator("[data-name=read_sharpness]").all_inner_texts() == ["3.00", "1.00"]
    assert all(map(str.startswith, tab.locator("h2").all_inner_texts(), AWKWARD, strict=True))
    assert tab.inner_text("h1") == tab.title() == AWKWARD[1] and tab.locator("img, h2 b").count() == 0
    before, now = pair[0]["read_weights"].values[0, 11:13, 0].argmax(1)  # Locations keep their numbers when cropped.
    assert tab.locator(".story").first.inner_text().startswith(f"Moves from {before} to location {now} ")


def test_a_second_slider_goes_over_runs_and_keeps_the_step(visit):
    episodes = ntm_probe.get_task("copy").sample(1, length=3)
    models = {value: build_script("scripted-rewind", ScriptSettings(sharpness=value), 0) for value in (1, 2, 3)}
    tab = visit(ntm_probe.explore({f"γ {value}": trace_of(model, episodes) for value, model in models.items()}))
    tab.fill("#step", "5")
    tab.fill("#run", "2")
    assert tab.inner_text("[data-name=write_sharpness]") == "3.00"
    tab.keyboard.press("[")
    assert [tab.inner_text(part) for part in ("#run-label", "[data-name=write_sharpness]")] == ["γ 2", "2.00"]
    assert tab.input_value("#step") == "5"


def test_unlike_and_partial_traces_can_be_explored(visit, trace):
    plain = trace_of(network("sort", read_heads=0, write_heads=0), ntm_probe.get_task("sort").sample(1))
    partial = trace.drop_vars(["memory", "input", "read_gate", "read_key", "write_weights"])
    tab = visit(ntm_probe.explore({"plain": plain, "partial": partial}))
    assert "no memory" in tab.inner_text(".run >> nth=0") and "with_memory=True" in tab.inner_text(".run >> nth=1")
    tab.keyboard.press("End")
    assert "ended at step 8" in tab.inner_text("h2 >> nth=1")


def test_nothing_overlaps_with_eight_heads_and_200_steps(visit, pair):
    model = network("sort", read_heads=8, write_heads=8, columns=4)
    crowded = trace_of(model, ntm_probe.get_task("sort").sample(1, items=183))
    tab = visit(ntm_probe.explore({"crowded": crowded, AWKWARD[1]: pair[1]}))
    for width in (LAPTOP, 700, NARROW):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.fill("#step", "15")
        assert tab.evaluate(LAYOUT_FAULTS) == []
    assert tab.locator(".run >> nth=0").locator(".head").count() == 16 and tab.get_attribute("#step", "max") == "199"
    tab.evaluate("document.querySelector('.story').style.marginBottom = '-70px'")
    assert tab.evaluate(LAYOUT_FAULTS) != []  # The check can fail.


def test_two_explorers_in_a_notebook_keep_apart(visit, trace):
    cell = ntm_probe.explore(trace)._repr_html_()
    tab = visit(ntm_probe.Page("notebook", f"<!doctype html><meta charset=utf-8>{cell}{cell}"), 700, "iframe")
    first, second = tab.frames[1:]
    for frame in (first, second):
        frame.wait_for_selector("body[data-ready]")
    first.press("#step", "End")
    assert (first.input_value("#step"), second.input_value("#step")) == ("8", "0")


def test_ngrams_shows_its_context_and_every_cell_can_be_pointed_at(visit, published):
    tab = visit(ntm_probe.show(published / "ngrams/ntm-lstm", **PLAIN), 700)
    tab.fill("#step", "100")
    bits = "".join(map(str, ntm_probe.get_task("ngrams").sample(1).truth["bits"][0, 96:101]))
    assert tab.inner_text("[data-name=context_now]") == bits and "above Bayes" in tab.inner_text("h2")
    assert f"The context is {bits}." in tab.inner_text("[data-name=context_story]")
    pointed = """canvas => {
      const box = canvas.getBoundingClientRect(), names = new Set();
      for (let clientY = Math.floor(box.top); clientY < box.bottom; clientY++) {
        canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + 5, clientY }));
        names.add(document.querySelector("#tooltip span").textContent);
      }
      return names.size;
    }"""
    assert tab.locator("[data-name=paths]").evaluate(pointed) == 128
    for _ in range(3):
        tab.keyboard.press("+")
    cursor = tab.locator(".cursor").first.bounding_box()
    assert cursor["width"] > 20 and 100 < cursor["x"] < 680  # A bit is wide, and the current one is in sight.


def test_an_intervention_is_marked_and_both_runs_share_their_colours(visit):
    model, episodes = network("copy", locations=7, columns=3), ntm_probe.get_task("copy").sample(1, length=4)
    louder = trace_of(model, episodes, ntm_probe.Set("write_add", 9, step=2))
    tab = visit(ntm_probe.explore([trace_of(model, episodes), louder]))
    for step, marked in [(1, 0), (2, 1)]:
        tab.fill("#step", str(step))
        assert tab.locator(".row.edited").count() == marked
    assert tab.locator(".note.edited").all_inner_texts() == ["", "An intervention acts on write_add at this step."]
    before = [colour_at(tab, f"[data-name=memory_before] >> nth={run}", (0, 0), (7, 3)) for run in (0, 1)]
    assert before[0] == before[1] != [255, 255, 255]
    ends = [number(end) for end in tab.locator(".memory .swatches > :last-child").all_inner_texts()]
    assert ends[0] == ends[1] >= max(9, abs(louder["memory"]).max()) - 0.05


def test_a_blur_can_be_seen(visit, published):
    tab = visit(ntm_probe.show(published / "copy/ntm-lstm", without="sharpen", at={"length": 30}, **PLAIN))
    tab.fill("#step", "31")
    intact, blurred = (colour_at(tab, f"[data-name=read_heads] >> nth={run}", (60, 0), (128, 1)) for run in (0, 1))
    assert intact[0] > 250 and blurred[0] < 235


def test_sort_names_its_channels_and_heads_and_explains_its_colours(visit):
    episodes = ntm_probe.get_task("sort").sample(1, items=4)
    tab = visit(ntm_probe.explore(trace_of(network("sort", read_heads=2, write_heads=2, locations=7), episodes)))
    shown = point_at(tab, "[data-name=input_priority]", (1, 0), (9, 1))
    assert shown == pytest.approx(episodes.truth["priorities"][0, 1], abs=6e-5)
    assert tab.inner_text("#tooltip span") == "input, step 1, priority"
    assert "read head 1" in tab.inner_text(".memory")
    assert "Colours of priority: −1" in tab.inner_text(".episode .legend")
    is_painted = """canvas => canvas.getContext("2d").getImageData(2, 2, 1, 1).data[3] > 0"""
    assert not tab.locator(".hatched [data-name=output]").evaluate(is_painted)  # No colour stands for "not scored".


def test_each_size_has_its_own_steps_and_crop_and_the_address_keeps_the_view(visit):
    model = build_script("scripted-rewind", ScriptSettings(), 0)
    tab = visit(ntm_probe.show(model, "copy", at={"length": [2, 20]}, **PLAIN))
    tab.click("#play")
    tab.wait_for_selector("#play:has-text('Play')")
    assert tab.inner_text("#step-label").startswith("step 4 of 4") and tab.locator(".head").first.is_visible()
    assert number(tab.inner_text(".memory h3 span").split()[0]) < 10
    for key in ("]", "End", "ArrowLeft"):
        tab.keyboard.press(key)
    assert number(tab.inner_text(".memory h3 span").split()[0]) > 20
    tab.reload()
    tab.wait_for_selector("body[data-ready]")
    assert (tab.inner_text("#run-label"), tab.inner_text("#step-label")) == ("length 20", "step 39 of 40 · output")
    tab.goto(tab.url.partition("#")[0] + "#step=999&run=x&zoom=-3")
    tab.wait_for_selector("#step-label:has-text('step 4 of 4')")


def test_the_keys_do_the_same_whichever_control_has_the_focus(visit, trace):
    tab = visit(ntm_probe.explore([trace] * 3))
    tab.click("#run")
    tab.keyboard.press("ArrowRight")
    assert (tab.input_value("#step"), tab.input_value("#run")) == ("1", "1")
    tab.click("#back")
    tab.keyboard.press(" ")
    tab.wait_for_selector("#step-label:has-text('step 8')")  # It plays, and does not go back.


def test_a_listing_follows_the_step(visit, trace):
    listing = ntm_probe.Listing(AWKWARD[0], ["store", AWKWARD[1]], [[0]] * 5 + [[1]] * 4)
    tab = visit(ntm_probe.explore({"network": trace}, listings={"network": listing}))
    for step, line in [(4, "store"), (5, AWKWARD[1])]:
        tab.fill("#step", str(step))
        assert tab.locator(".listing .active").all_inner_texts() == [line]


def test_a_memory_with_no_heads_can_be_explored(visit, own_registry):
    exec(mine_source(), {"__name__": "__main__"})
    model = resolve("reverse", {"model": "stack-ff", "units": 4}).build(0)
    trace = trace_of(model, ntm_probe.get_task("reverse").sample(1, length=3))
    tab = visit(ntm_probe.explore(trace), 700)
    tab.fill("#step", "2")
    assert point_at(tab, "[data-name=action]", (1, 0), (3, 1)) == pytest.approx(
        trace["action"].values[0, 2, 1], abs=6e-5
    )
    assert tab.inner_text("#tooltip span") == "action, move pop"
    assert tab.locator(".head").count() == 0 and tab.locator("[data-name=memory_after]").count() == 1


def test_a_dnc_reads_after_its_write_and_its_links_are_cropped_both_ways(visit):
    model = resolve("copy", {"model": "dnc-ff", "units": 4, "locations": 32}).build(0)
    held = {"allocation_gate": 1, "write_amount": 1, "free_gate": 0, "read_weights": np.eye(32)[1]}
    episodes, edits = ntm_probe.get_task("copy").sample(1, length=2), [ntm_probe.Set(*one) for one in held.items()]
    tab = visit(ntm_probe.explore(ntm_probe.run(model, episodes, edits, model.hooks, engine="torch")))
    tab.fill("#step", "3")
    order = tab.locator(".memory canvas").evaluate_all("charts => charts.map((chart) => chart.dataset.name)")
    assert order[:5] == ["memory_before", "write_heads", "memory_after", "read_heads", "usage"]
    assert point_at(tab, "[data-name=link]", (3, 2), (7, 7)) == 1  # The crop starts with location 31.
    assert tab.inner_text("#tooltip span") == "link, location 2, source 1"
    assert point_at(tab, "[data-name=allocation_gate_history]", (2, 0), (5, 1)) == 1
    assert tab.inner_text("[data-name=free_gate]") == "0.00" and tab.locator("[data-name=read_mix]").count() == 1
