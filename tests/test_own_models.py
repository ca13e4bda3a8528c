"""The code of the pages on interventions and on users' own models, run as it is printed."""

import re
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import ntm_probe
from tests.pages import DOCS, blocks, isolate_registry, run_page, write_mine


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = write_mine(tmp_path_factory.mktemp("own")).parent
    with pytest.MonkeyPatch.context() as patches:
        isolate_registry(patches)
        patches.syspath_prepend(folder)
        patches.delitem(sys.modules, "mine", raising=False)
        return run_page("own-models.md", folder)


def their_code(weights, inputs):
    """The foreign model's own forward pass over one episode, in float64, with nothing of ntm_probe's."""

    def layer(name, *parts):
        return weights[f"{name}.weight"] @ np.concatenate(parts) + weights[f"{name}.bias"]

    def locate(raw, last):
        key, strength, sharpness = raw[:6].clip(0), max(raw[6], 0), 1 + max(raw[11], 0)
        cosine = memory @ key / np.sqrt(((memory**2).sum(1) + 1e-8) * (key @ key + 1e-8))
        gated = expit(raw[7]) * softmax(strength * cosine) + expit(-raw[7]) * last
        powered = (softmax(raw[8:11]) @ [np.roll(gated, offset) for offset in (-1, 0, 1)]) ** sharpness
        return powered / powered.sum()

    memory, (read,), (reader, writer) = (weights[f"first_{name}"] for name in ("memory", "read", "weights"))
    for seen in inputs:
        hidden = layer("hidden", seen, read).clip(0)
        raw = layer("writer", hidden)
        reader, writer = locate(layer("reader", hidden), reader), locate(raw, writer)
        read = reader @ memory
        memory = memory * (1 - np.outer(writer, expit(raw[12:18]))) + np.outer(writer, raw[18:].clip(0))
        yield layer("out", hidden, read)


def test_the_new_task_takes_under_40_lines_and_reverses(page):
    assert len(blocks("extending.md")[0].splitlines()) < 40
    episodes = page["task"].sample(16)
    for index, length in enumerate(episodes.sizes["length"]):
        assert_array_equal(episodes.target[index, length : 2 * length], episodes.input[index, :length, :6][::-1])


def test_the_wrapper_matches_the_foreign_code_on_any_weights(page):
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, value.shape) for name, value in page["checkpoint"].items()}
    weights["first_weights"] = softmax(weights["first_weights"], 1)
    tensors, controller = {name: torch.tensor(value).float() for name, value in weights.items()}, page["Theirs"]()
    model = ntm_probe.NTM(controller, tensors.pop("first_memory"))
    controller.load_state_dict(tensors)
    episodes = page["task"].sample(2, length=4)
    expected = [list(their_code(weights, inputs)) for inputs in episodes.input]
    assert_allclose(ntm_probe.run(model, episodes).logits, expected, atol=1e-4)


def test_the_analyses_find_what_the_page_says(page):
    trace, effects, cells = page["trace"], page["effects"].set_index("ablation").effect, page["cells"]
    assert ((trace.output > 0.5) == trace.target).where(trace.scored, True).all()
    assert page["seeds"][["seed", "solved"]].values.tolist() == [[7, True]]
    assert page["scores"].wrong_bits.tolist() == [0, 0]
    assert effects["shift"] > 20 and abs(effects["content"]) < 0.01
    assert set(cells.query("hook == 'memory' and restored > 0.5").step) == set(range(4, 11))


def test_the_page_on_interventions_runs_and_lists_every_intervention_and_hook_point(tmp_path):
    names, text = run_page("interventions.md", tmp_path), (DOCS / "interventions.md").read_text("utf-8")
    assert names["push"].grad[:8].all()
    assert all(
        f"`{re.sub('^(read|write)_', 'H_', hook)}`" in text or f"`{hook}`" in text for hook in names["model"].shapes
    )
    public = [getattr(ntm_probe, name) for name in dir(ntm_probe) if name[0].isupper() and name != "Intervention"]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, ntm_probe.Intervention)]
    assert kinds and all(f"`{kind.__name__}(" in text for kind in kinds)
