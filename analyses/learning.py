"""Do the paper's learning curves and generalisation hold over ten seeds, against a matched LSTM?

Name some contests to run those alone: python analyses/learning.py copy recall-paper
"""

import sys

from study import keep, published, recorded

import ntm_probe


def contestants(name: str) -> list[ntm_probe.Recording]:
    """The matched LSTM comes last."""
    if (task := name.removesuffix("-paper")) != name:
        shortened = {"model": "lstm-matched", "set": {"max_sequences": 400_000}}
        return [recorded(task, recipe="paper"), recorded(task, recipe="paper", **shortened)]
    large = recorded(task, 3 if task == "repeat-copy" else 10, model="lstm")  # There it has 5.3 million parameters.
    return [published(task), recorded(task, model="ntm-ff"), large, recorded(task, model="lstm-matched")]


for name in sys.argv[1:] or ["copy", "repeat-copy", "recall", "ngrams", "sort", "copy-paper", "recall-paper"]:
    recordings = contestants(name)
    contest = ntm_probe.measure_contest(recordings, baseline=recordings[-1])
    effects = ntm_probe.compare(contest)
    keep(f"learning/{name}-seeds", ntm_probe.compare(contest, per_seed=True))
    keep(f"learning/{name}-claims", ntm_probe.compare_claims(contest).loc[:, "claim":"p"])
    keep(f"learning/{name}-effects", effects.loc[:, "a":"value_b"])
    keep(f"learning/{name}-effects", ntm_probe.plot_comparison(effects))
    keep(f"learning/{name}-curves", ntm_probe.plot_curves(recordings))
