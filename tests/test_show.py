import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ntm_probe
from ntm_probe import ProbeError
from ntm_probe.figures.framing import frame, window
from ntm_probe.figures.style import to_bytes
from tests.networks import build_network

COPY = ntm_probe.get_task("copy")


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    out = tmp_path_factory.mktemp("script")
    return ntm_probe.record("copy", "scripted-wait", out=out, name="<b>a&b $x$", episodes=0, workers=1, quiet=True)


def network(task, **settings):
    return build_network(task, dict(units=8, **settings), 0)


def panels(figure, title):
    return [axes for axes in figure.axes if axes.get_title("left").startswith(title)]


def image(axes):
    return axes.images[0].get_array()


def page_data(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


@settings(derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 63), min_size=1, max_size=6))
def test_the_window_is_the_shortest_arc_that_holds_every_used_location(used):
    shown = window(np.isin(np.arange(64), list(used)))
    shortest = min(max((place - start) % 64 for place in used) + 1 for start in used)
    assert used <= set(shown) and (np.diff(shown) % 64 == 1).all()
    assert len(shown) == (shortest + 2 if shortest < 56 else 64)


def test_the_figure_draws_the_trace_and_labels_locations_across_the_wrap(script):
    trace = ntm_probe.run(script.model(0), COPY.sample(1, length=12))
    trace = trace.roll(location=122 - int(trace["write_weights"][0, 6, 0].values.argmax()) + 6)
    figure, run = ntm_probe.plot_episode(trace), trace.isel(episode=0)
    shown = frame(trace)[""]["location"].values
    assert {127, 0} <= set(shown) and len(shown) <= 16
    (reading,) = panels(figure, "Read weighting")
    np.testing.assert_array_equal(image(reading), run["read_weights"].values[:, 0, shown].T)
    assert image(reading).sum(0).min() > 0.99
    assert [int(label.get_text()) for label in reading.get_yticklabels()] == list(shown[reading.get_yticks()])
    np.testing.assert_array_equal(image(*panels(figure, "Adds")), run["write_add"].values[:, 0].T)
    np.testing.assert_array_equal(image(*panels(figure, "Inputs")), run["input"].values.T)


def test_padding_is_left_out_and_wrong_bits_are_those_of_the_task():
    episodes = COPY.sample(4, length=(1, 9))
    trace, shortest = ntm_probe.run(network(COPY), episodes, engine="torch"), episodes.sizes["length"].argmin()
    (outputs,) = panels(ntm_probe.plot_episode(trace, shortest), "Outputs")
    wrong = COPY.measure(episodes, trace["logits"].values)["wrong_bits"][shortest]
    assert image(outputs).shape[1] == 2 * episodes.sizes["length"].min() + 1 < episodes.steps
    assert len(outputs.lines[-1].get_xdata()) == wrong > 0
    assert outputs.get_title("left").startswith(f"Outputs: {wrong:.0f} of")


@pytest.mark.parametrize(
    ("task", "reads", "writes"), [("repeat-copy", 2, 3), ("recall", 4, 1), ("ngrams", 1, 1), ("sort", 0, 0)]
)
def test_any_task_and_any_heads(task, reads, writes):
    task = ntm_probe.get_task(task)
    trace = ntm_probe.run(network(task, read_heads=reads, write_heads=writes), task.sample(1), engine="torch")
    figure = ntm_probe.plot_episode(trace)
    assert [len(panels(figure, f"{kind} weighting")) for kind in ("Read", "Write")] == [reads, writes]
    assert len(panels(figure, "Controller")) == (reads == 0)
    assert to_bytes(figure, "png", dpi=30)


def test_a_stored_trace_can_be_drawn_once_a_seed_is_chosen(trained_copy):
    with pytest.raises(ProbeError, match=r"\.sel\(seed=1001\)"):
        ntm_probe.plot_episode(trained_copy.traces)
    assert len(panels(ntm_probe.plot_episode(trained_copy.traces.sel(seed=1002), episode=3), "Reads")) == 1


def test_without_puts_the_ablated_run_beside_the_intact_one(script, command, tmp_path):
    assert command("show", script.path, "--without", "Sharpen", "--at", "length=15", "-o", tmp_path / "a.svg")[0] == 0
    texts = [text.text for text in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert {"<b>a&b $x$ on copy, seed 0, length 15", "intact", "without sharpen"} <= set(texts)
    intact, ablated = (int(text.split()[1]) for text in texts if text.startswith("Outputs"))
    assert intact == 0 < ablated


def test_vary_gives_a_slider_over_runs(script, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("show", script.path, "--vary", "sharpness=1,2,3")[:2] == (0, "Wrote trace.html\n")
    data = page_data((tmp_path / "trace.html").read_text("utf-8"))
    assert data["stops"] == [{"label": f"sharpness {value}", "runs": [value - 1]} for value in (1, 2, 3)]
    assert [run["score"].startswith("0 of") for run in data["runs"]][::2] == [False, True]


def test_each_stop_pairs_an_ablation_with_its_intact_run(script):
    page = ntm_probe.show(
        script, at={"length": [2, 3]}, without=["shift", "erase+content"], interactive=True, program=False
    )
    data = page_data(page.html)
    names = [[data["runs"][place]["name"] for place in stop["runs"]] for stop in data["stops"]]
    assert len(names) == 4 and names[-1] == ["length 3, intact", "length 3, without erase and content"]


def test_checkpoints_go_from_untrained_to_solved(trained_copy):
    figure = ntm_probe.show(trained_copy, seed=1002, checkpoint="all", at={"length": 8}, set={"locations": 32})
    wrong = [int(axes.get_title("left").split()[1]) for axes in panels(figure, "Outputs")]
    assert len(wrong) == len(trained_copy.checkpoints(1002)) and wrong[0] > 16 and wrong[-1] == 0
    assert figure.get_suptitle() == "ntm-lstm on copy, seed 1002, length 8, locations 32"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--seed", "7"], "choose from: 1001"),
        (["--without", "sharpn"], "did you mean 'sharpen'"),
        (["--at", "items=3"], "choose from: length"),
        (["--vary", "units=1,2"], "without retraining"),
        (["--vary", "locations=8,9", "--set", "locations=8"], "both set and varied"),
        (["--checkpoint", "1"], "choose from: all, 0, "),
        (["-o", "a.gif"], ".png, .svg, .pdf, .html"),
    ],
)
def test_bad_requests_get_one_line_and_write_nothing(trained_copy, command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    code, _, error = command("show", trained_copy.path, *arguments)
    assert code == 2 and cause in error and error.count("\n") == 1 and not list(tmp_path.iterdir())


def test_show_imports_no_slow_library_that_it_does_not_need(trained_copy, tmp_path):
    program = "import sys, ntm_probe; ntm_probe.show(sys.argv[1], output=sys.argv[2]); print(*sys.modules)"
    arguments = [sys.executable, "-c", program, trained_copy.path, tmp_path / "a.png"]
    modules = set(subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.split())
    assert "seaborn" in modules and not modules & {"statsmodels.stats", "numba", "sklearn"}


def test_a_notebook_shows_a_recording_and_a_results_notes(script):
    html = script._repr_html_()
    assert "&lt;b&gt;a&amp;b $x$" in html and "<b>a&b" not in html
    assert "1 of 1 seeds solved" in html and "<td>sharpness</td>" in html
    ablations = ntm_probe.ablate(script, "shift", at={"length": 3}, episodes=2)
    assert "Holm" not in ablations.to_html() and ablations.attrs["notes"][-1][:30] in ablations._repr_html_()
    assert ntm_probe.show(script, at={"length": 2})._repr_png_().startswith(b"\x89PNG")
