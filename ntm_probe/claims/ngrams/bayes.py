"""Does the model stay above the Bayes estimator's cost, by more than a margin?"""

import numpy as np
import xarray as xr
from scipy import stats

from ntm_probe.analysis.bayes import MARGIN, excess_by_group
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.models.ntm import NTM
from ntm_probe.statistics.estimate import ALPHA
from ntm_probe.tasks import Task, ngrams


class Bayes(Claim):
    name, order = "ngram-bayes", 3
    statement = "It comes close to the cost of the Bayes estimator, but never quite reaches it."
    where = "§4.4, Figure 13"
    observed = "The divergence from the Bayes prediction on the same episodes: overall, by position and by count seen."
    intervened = "Nothing: this is a claim about cost."
    mechanism = "above-bayes"
    rivals = {"reaches-bayes": f"its cost is within {MARGIN} bits a sequence of the Bayes estimator's"}
    rule = f"The 95% interval on its excess cost lies above {MARGIN} bits, and it is nearer to Bayes than to guessing."
    sentence = (
        "It costs {excess:.2f} bits a sequence more than Bayes (95% interval over episodes {low:.2f} to {high:.2f}; "
        f"the margin is {MARGIN}, and guessing costs {{guessing:.0f}} more)."
    )
    episodes, least_episodes = 256, 8
    needs_memory = False

    def measure(self, model: NTM, task: Task, episodes: int) -> xr.Dataset:
        by_group, batch = excess_by_group(model, task, episodes), task.sample(min(episodes, self.episodes))
        excess = by_group.sel(group="overall").values
        reach = stats.t.ppf(1 - ALPHA / 2, episodes - 1) * stats.sem(excess)
        return xr.Dataset(
            {
                "excess": excess.mean(),
                "low": excess.mean() - reach,
                "high": excess.mean() + reach,
                "guessing": ngrams.excess_cost(batch, np.zeros_like(batch.target)).sum(1).mean(),
                "excess_cost": by_group.mean("episode"),
            }
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        score = float(measured.excess / (measured.excess + MARGIN))
        if measured.excess > measured.guessing / 2:
            return Finding(FAILS, 0.0)
        if measured.low > MARGIN:
            return Finding(self.mechanism, score)
        return Finding("reaches-bayes" if measured.high < MARGIN else OTHER, score)


CLAIM = Bayes()
