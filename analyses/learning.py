"""Do the paper's learning curves and generalisation hold over ten seeds, against a matched LSTM?

Name some contests to run those alone: python analyses/learning.py copy recall-paper
"""

import sys

from study import keep, published, recorded

import ntm_probe

MODELS = ["ntm-lstm", "ntm-ff", "lstm-matched", "lstm"]
CONTESTS = {task: (task, "default", MODELS) for task in ("copy", "repeat-copy", "recall", "ngrams", "sort")} | {
    f"{task}-paper": (task, "paper", ["ntm-lstm", "lstm-matched"]) for task in ("copy", "recall")
}

for name in sys.argv[1:] or CONTESTS:
    task, recipe, models = CONTESTS[name]
    recordings = {
        model: published(task)
        if (model, recipe) == ("ntm-lstm", "default")
        else recorded(task, model=model, recipe=recipe)
        for model in models
    }
    contest = ntm_probe.measure_contest(list(recordings.values()), baseline=recordings["lstm-matched"])
    effects = ntm_probe.compare(contest)
    keep(f"learning/{name}-seeds", ntm_probe.compare(contest, per_seed=True))
    keep(f"learning/{name}-claims", ntm_probe.compare_claims(contest))
    keep(f"learning/{name}-effects", effects.loc[:, "a":"value_b"])
    keep(f"learning/{name}-effects", ntm_probe.plot_comparison(effects))
    keep(f"learning/{name}-curves", ntm_probe.plot_curves(list(recordings.values())))
