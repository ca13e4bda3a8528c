"""Do the rows count a context's zeros and ones?"""

from dataclasses import replace

import numpy as np
import xarray as xr

from ntm_probe.analysis.probes import edit_effects, fit_probe
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Cost, Finding
from ntm_probe.claims.ngrams.histories import BAYES, HISTORIES, LONG_HISTORIES, SLOT, histories
from ntm_probe.claims.ngrams.transplants import advance, episodes_of, share_of, transplant
from ntm_probe.claims.panels import Dots
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task

STAYS = 1 / 16  # Of `recency` and `centrality`: order may move the prediction as far as half of one outcome in eight.
STAYS_LONG = 0.15  # Of `long_recency`. An average with a half-life of 22 outcomes is at this bar, and at STAYS.
ONLY_LAST = 0.85  # Of `recency`: `scripted-leaky` has 0.6, and the last outcome 1.
FADES = 0.7  # Of `fading` and `ageing`: 0.4 where writes fade as they should, and 1 where they do not.
CARRIED, NOT_CARRIED = 0.7, 0.3
STEERS = 0.1  # Of `edit_slope`, which is 1 for a linear read-out, and 0 for one that ignores the probe's direction.
KNOWS = 0.3  # How far eight ones and eight zeros must set the predictions apart. For Bayes it is 0.89.
ORDER, OUTCOMES = ("ones last", "zeros last"), ("all ones", "all zeros")  # Pairs of histories to compare.
PROBED, PROBED_LENGTH = ("zeros", "ones", "log_count", "ratio"), 100


@register
class Counter(Claim):
    name, task, order = "ngram-counter", "ngrams", 2
    statement = "The rows count each context's zeros and ones."
    where = "the NTM paper, §4.4, Figure 15"
    observed = "Probes from the reads to the two counts and their ratio, and what they add to baselines with no counts."
    intervened = (
        "A context's outcomes are reordered, and one is added after (1, 1) or after (4, 4), early or late. Each "
        "history's row is then moved into one other episode. The reads are edited along the probe for the ratio."
    )
    mechanism = "counter"
    rivals = {
        "last-outcome": "a row keeps only its context's last outcome",
        "leaky-average": "a row is an average that favours recent outcomes",
        "window": "a row counts a few outcomes, but among twenty it favours the recent ones",
        "clock": "writes fade with the time in the episode, and not with the context's count",
        "controller": "the outcomes act through the controller's state, and not through the row",
    }
    rule = (
        f"Through a transplanted row, the order of 8 outcomes has under {STAYS} of their own effect, and that of 20 "
        f"under {STAYS_LONG}. One more outcome has under {FADES} of its effect at (1, 1) when at (4, 4). The row "
        f"carries {CARRIED} of the whole effect, and an edit along the probe moves the prediction by {STEERS} or more "
        "for each unit."
    )
    sentence = (
        "A transplanted row carries {carried:.2f} of its outcomes' effect; their order has {recency:z.2f} of that "
        "effect among 8 and {long_recency:z.2f} among 20 (Bayes 0), and one more outcome after (4, 4) has {fading:.2f} "
        "of its effect after (1, 1) (Bayes 0.40)."
    )
    episodes, least_episodes = 32, 8
    needs = ("read_weights",)
    cost = Cost(steps=5 * SLOT, copies=len(HISTORIES))
    figure = (
        Dots({"prediction": "{}"}, "chance of a 1 (bars: Bayes)", "After a history", BAYES),
        Dots({"prediction_by_row": "{}"}, "chance of a 1 (bars: Bayes)", "Through its row alone", BAYES),
        Dots(
            {
                "carried": "effect carried by the row",
                "recency": "effect of order among 8 (Bayes 0)",
                "centrality": "… inside against outside",
                "long_recency": "… among 20",
                "fading": "step at (4, 4) ÷ at (1, 1) (Bayes 0.4)",
                "ageing": "step late ÷ early (Bayes 1)",
            },
            "ratio",
        ),
        Dots(
            {"probe_score": "probe for {}", "probe_gain": "gain for {}", "edit_slope": "slope of an edit"},
            "R², or slope",
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        direct, by_row, by_controller = _predictions(model, task, HISTORIES, episodes)
        long_by_row = _predictions(model, task, LONG_HISTORIES, episodes)[1]

        def carried(by: xr.DataArray) -> float:
            return share_of((by - by.mean("history")).values, (direct - direct.mean("history")).values)

        batch = task.sample(episodes, length=PROBED_LENGTH)
        probes = [fit_probe(model, batch, "read_vector", target) for target in PROBED]
        return xr.Dataset(
            {
                "knows": _difference(direct, *OUTCOMES),
                "carried": carried(by_row),
                "carried_by_controller": carried(by_controller),
                **_effects(by_row),
                "long_recency": _ratio(long_by_row, ORDER, OUTCOMES),
                **{f"direct_{name}": value for name, value in _effects(direct).items()},
                "edit_slope": edit_effects(model, batch, replace(probes[-1], direction=probes[-1].shortest))[
                    "step_slope"
                ],
                "probe_score": ("probed", [found.score for found in probes]),
                "probe_gain": ("probed", [found.gain for found in probes]),
                "prediction": direct.mean("episode"),
                "prediction_by_row": by_row.mean("episode"),
            },
            {"probed": list(PROBED)},
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        if measured.knows < KNOWS:
            return Finding(FAILS, 0.0)
        order = max(abs(measured.recency), abs(measured.centrality), abs(measured.long_recency))
        score = float(np.clip([measured.carried, 1 - order, (1 - measured.fading) / (1 - 0.4)], 0, 1).prod())
        if measured.carried < CARRIED:
            in_controller = measured.carried < NOT_CARRIED and measured.carried_by_controller >= CARRIED
            return Finding("controller" if in_controller else OTHER, score)
        if measured.fading >= FADES > measured.ageing:
            return Finding("clock", score)
        if measured.recency >= STAYS:
            return Finding("last-outcome" if measured.recency >= ONLY_LAST else "leaky-average", score)
        if measured.long_recency >= STAYS_LONG:
            return Finding("window", score)
        stays = max(abs(measured.recency), abs(measured.centrality)) < STAYS and measured.long_recency > -STAYS_LONG
        counts = stays and measured.fading < FADES and measured.edit_slope >= STEERS
        return Finding(self.mechanism if counts else OTHER, score)


def _predictions(model: Machine, task: Task, series: dict[str, str], count: int) -> list[xr.DataArray]:
    """Each [history, episode]: after the history; in the host's episode with its row; and with the host's memory."""
    bits = np.concatenate(histories(tuple(series.values()), count))
    batch, steps = episodes_of(task, bits), range(bits.shape[1] - SLOT, bits.shape[1])
    paused = advance(model, batch, range(steps.start))[1]
    direct = advance(model, batch, steps, paused, ["read_weights"])[0]
    hosts = np.tile(np.arange(len(batch))[-count:], len(series))
    host, reads = {name: value[hosts] for name, value in paused.items()}, direct["read_weights"][:, -1]
    with_row = host | {"memory": transplant(host["memory"], reads[hosts], paused["memory"], reads)}
    by_row = advance(model, batch[hosts], steps, with_row)[0]
    by_controller = advance(model, batch, steps, paused | {"memory": host["memory"]})[0]
    last = (run["output"][:, -1].reshape(-1, count) for run in (direct, by_row, by_controller))
    return [xr.DataArray(one, {"history": list(series)}, ("history", "episode")) for one in last]


def _effects(prediction: xr.DataArray) -> dict[str, float]:
    return {
        "recency": _ratio(prediction, ORDER, OUTCOMES),
        "centrality": _ratio(prediction, ("ones inside", "zeros inside"), OUTCOMES),
        "fading": _ratio(prediction, ("(4, 4) + 1", "(4, 4) + 0"), ("(1, 1) + 1", "(1, 1) + 0")),
        "ageing": _ratio(prediction, ("(1, 1) + 1", "(1, 1) + 0"), ("early (1, 1) + 1", "early (1, 1) + 0")),
    }


def _ratio(prediction: xr.DataArray, above: tuple[str, str], below: tuple[str, str]) -> float:
    return _difference(prediction, *above) / max(_difference(prediction, *below), 1e-3)


def _difference(prediction: xr.DataArray, first: str, second: str) -> float:
    return float((prediction.sel(history=first) - prediction.sel(history=second)).mean())
