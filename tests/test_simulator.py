"""The search's compiled simulator must count what the interpreter and the check count, for any draft."""

import numpy as np
import pytest

import ntm_probe
from ntm_probe import Program
from ntm_probe.models.scripted import SCRIPTS, build_script
from ntm_probe.models.settings import ScriptSettings
from ntm_probe.programs.check import Comparison
from ntm_probe.programs.experiments import KINDS
from ntm_probe.programs.network import Network
from ntm_probe.programs.search.moves import MoveFitter
from ntm_probe.programs.search.stages import Search

SIZES = {
    "free": {"problems": 2},
    "loop": {"length": (1, 3), "repeats": (1, 3)},
    "lookup": {"items": (2, 3)},
    "selection": {"items": 5, "top": 4},
    "counter": {"length": 40},
}


@pytest.mark.parametrize("name", SIZES)
def test_the_simulator_counts_as_the_check_does_after_any_edits(name):
    script, rng = SCRIPTS[f"scripted-{name}"], np.random.default_rng(0)
    model = build_script(f"scripted-{name}", ScriptSettings(**{"locations": 16} | script.defaults), 0)
    experiments = Network(model).experiment(ntm_probe.get_task(script.task).sample(8, 0, **SIZES[name]), 2, rng)
    search = Search(experiments)
    fitter = MoveFitter(search.runner, next(search.pinned_drafts()))
    search.editor.evidence, kinds = fitter.evidence, np.array([trial.kind for trial in experiments.trials])
    for turn in range(30):
        if turn % 3 == 0:
            judged = search.final.judge(list(fitter.drafts())[-1]._replace(holds=turn % 2 == 0))
        edits = [*search.editor.likely(judged)] if turn % 3 else [*search.editor.any(judged)]
        judged = search.final.judge(edits[rng.integers(len(edits))](judged.draft))

        source, wiring = search.printer.source(judged.draft)
        comparison = Comparison(Program(source), experiments, wiring)
        counts = comparison.counts(range(len(kinds)))
        wrong = (~comparison.agrees(range(8)) & experiments.scored).sum()
        totals = judged.tallies.sum(0)
        assert totals[:18].tolist() == np.concatenate([counts[kinds == kind].sum(0) for kind in KINDS]).tolist(), source
        assert totals[18:].sum() == wrong, source
