"""Does the model come close to the Bayes estimator's cost, without reaching it?"""

import xarray as xr
from scipy import stats

from ntm_probe.analysis.limits import BATCH_EPISODES
from ntm_probe.analysis.tasks.ngrams import excess_by_group
from ntm_probe.claims.claim import OTHER, Claim, Cost, Finding
from ntm_probe.claims.panels import Dots
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.statistics.estimate import ALPHA
from ntm_probe.tasks import Task
from ntm_probe.tasks.streams import Stream
from ntm_probe.training.scoring import TEST_EPISODES, fixed_episodes

REACHES = 0.01  # In bits a sequence. An exact counter passes under it.
CLOSE = 3.0  # Between the paper's NTMs, at 1.8 and 1.9, and its LSTM, at 4.1.


@register
class Bayes(Claim):
    name, task, order = "ngram-bayes", "ngrams", 3
    statement = "It comes close to the cost of the Bayes estimator, but never quite reaches it."
    where = "the NTM paper, §4.4, Figure 13"
    observed = "The divergence from the Bayes prediction on the test episodes: overall, by position and by count seen."
    intervened = "Nothing: this is a claim about cost."
    mechanism = "close-to-bayes"
    rivals = {
        "reaches-bayes": f"its cost is within {REACHES} bits a sequence of the Bayes estimator's",
        "far-from-bayes": f"its cost is more than {CLOSE:g} bits a sequence above the Bayes estimator's",
    }
    rule = f"The 95% interval on its excess cost lies above {REACHES} bits, and below {CLOSE:g}."
    sentence = (
        "It costs {excess:.2f} bits a sequence more than Bayes (95% interval over episodes {low:.2f} to {high:.2f})."
    )
    episodes, least_episodes = 256, 8
    every_seed_counts = scores_final = True
    cost = Cost(at_once=BATCH_EPISODES)
    needs = ()
    figure = (Dots({"excess_cost": "{}"}, "cost above Bayes (bits; the bar is close)", expected={"overall": CLOSE}),)

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        test = fixed_episodes(task, Stream.TEST, max(episodes, TEST_EPISODES))[:episodes]
        parts = (test[start : start + BATCH_EPISODES] for start in range(0, episodes, BATCH_EPISODES))
        by_group = excess_by_group(model, task, parts, {})
        excess = by_group.sel(group="overall").values
        reach = stats.t.ppf(1 - ALPHA / 2, episodes - 1) * stats.sem(excess)
        return xr.Dataset(
            {
                "excess": excess.mean(),
                "low": excess.mean() - reach,
                "high": excess.mean() + reach,
                "excess_cost": by_group.mean("episode"),
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float((measured.excess / REACHES).clip(max=1) * (CLOSE / measured.excess.clip(CLOSE)))
        if measured.high < REACHES:
            return Finding("reaches-bayes", score)
        if measured.low > CLOSE:
            return Finding("far-from-bayes", score)
        return Finding(self.mechanism if measured.low > REACHES and measured.high < CLOSE else OTHER, score)
