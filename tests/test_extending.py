"""The page on users' own things, run as it is printed but with a tiny budget."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import ntm_probe
from ntm_probe import registry
from ntm_probe.tasks.recipes import GENERAL
from ntm_probe.training.settings import resolve
from tests.pages import DOCS, blocks, mine_source, run_page, write_mine

TINY = {"max_sequences": 8, "validation_episodes": 8, "units": 8, "locations": 12, "columns": 4}

pytestmark = pytest.mark.usefixtures("own_registry")


def test_the_page_runs_in_python_and_then_on_the_command_line_of_fresh_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # A worker takes longer to start than to train all of these seeds.
    for key, value in TINY.items():
        monkeypatch.setitem(GENERAL, key, value)
    page = run_page("extending.md", tmp_path)
    assert page["seeds"].groupby("model").size().to_dict() == {"ntm-gru": 6, "ntm-lstm": 6, "stack-lstm": 6}
    assert set(page["effects"]["ablation"]) == {"moving", "popping", "memory", "recurrence"}
    assert page["verdicts"]["claim"].tolist() == ["reverse-in-memory"] and len(page["cells"])
    assert "reverse-in-memory" in (tmp_path / "report.html").read_text("utf-8")

    write_mine(tmp_path)
    (tmp_path / "report.html").unlink()
    tiny = f"from ntm_probe.tasks.recipes import GENERAL; GENERAL.update({TINY})\n"
    lines = re.findall(r"^ntm_probe (.*)", (DOCS / "extending.md").read_text("utf-8"), re.MULTILINE)
    script = f"""{tiny}from ntm_probe.cli.main import main
for arguments in {[shlex.split(line) for line in lines]!r}:
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code, arguments
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert len(lines) == 9 and (tmp_path / "report.html").exists() and (tmp_path / "stack.html").exists()
    assert "reverse-in-memory" in done.stdout


@pytest.fixture
def mine():
    names = {"__name__": "__main__"}
    exec(mine_source(), names)
    return names


def test_the_stack_takes_under_60_lines_and_is_a_stack(mine):
    assert len(blocks("extending.md")[2].splitlines()) < 60
    task = ntm_probe.get_task("stack")
    model, episodes = resolve(task, {"model": mine["Stack"], "columns": 8}).build(0), task.sample(5)
    action = np.stack([episodes.during("push"), episodes.during("pop"), ~episodes.valid], -1)
    by_hand = [ntm_probe.Set("action", action), ntm_probe.Set("pushed", episodes.input[..., :8])]
    trace = ntm_probe.run(model, episodes, by_hand)
    assert_allclose(trace["read_vector"].values[episodes.scored][:, 0], episodes.target[episodes.scored], atol=1e-5)
    assert trace["move"].values.tolist() == ["push", "pop", "keep"]
    assert trace["action"].attrs == {
        "meaning": "the shares of push, pop and keep",
        "dims": "move",
        "range": "distribution",
        "carries": 0,
    }
    with pytest.raises(ntm_probe.ProbeError, match="action is no longer a distribution"):
        ntm_probe.run(model, episodes, [ntm_probe.Scale("action", 2)])


def test_a_users_controller_gets_its_weights_from_the_seed_alone(mine):
    settings = resolve("copy", {"model": "ntm-gru", "units": "7"})
    before = torch.get_rng_state()
    first, again, other = (settings.build(seed).controller.layers.weight_hh for seed in (1, 1, 2))
    assert first.shape == (21, 7) and torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())
    assert settings.parameters == sum(parameter.numel() for parameter in settings.build(0).parameters())
    assert settings.recipe == "general" and "forget_bias" not in settings.flat()
    with pytest.raises(ntm_probe.ProbeError, match="unknown ntm-gru setting 'forget_bias'"):
        ntm_probe.record("copy", "ntm-gru", set={"forget_bias": 1})


def test_a_task_may_change_the_general_recipe_and_declare_its_memory(mine):
    class Longer(mine["Reverse"]):
        name, locations = "longer", 12
        recipes = {"default": {"*": {"recipe": "general", "max_sequences": 5}}}

    for model in ("ntm-ff", "stack-gru"):
        defaults = ntm_probe.settings(Longer, model).set_index("key")["default"]
        assert (defaults["max_sequences"], defaults["locations"], defaults["head_gain"]) == (
            5,
            12,
            GENERAL["head_gain"],
        )
    assert "locations" not in ntm_probe.settings(Longer, "lstm")["key"].values
    assert "longer" not in registry.registered("task")
