"""Models that come close to a claim about recall or n-grams, and what the published seeds are found to do."""

from dataclasses import replace

import pytest
import torch

import ntm_probe
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.models.scripted.counter import estimate
from ntm_probe.models.scripted.held_table import HeldTable
from ntm_probe.models.scripted.lookup import Lookup
from ntm_probe.models.scripted.table import number
from ntm_probe.models.scripted.window import Window
from ntm_probe.models.settings import ScriptSettings
from tests.claim_cases.case import script
from tests.networks import TASKS

pytestmark = pytest.mark.usefixtures("quick_scripts")


class LooksUpEarly(Lookup):
    def heads(self, now):
        reader, writer = super().heads(now)
        return [replace(reader, jump=(now.query_flags == 1) & (now.part == 3)), writer]


class HoldsOneContext(HeldTable):
    def predict(self, notes, now):
        return torch.where(number(now.context)[:, None] == 5, super().predict(notes, now), estimate(notes))


class FavoursBothEnds(Window):
    """Its first and last outcomes count double, so a history and its reverse give the same prediction."""

    def predict(self, notes, now):
        place, seen = torch.arange(self.notes), (notes.abs() > 0.5).sum(-1, keepdim=True)
        weighted = notes * (1 + ((place == 0) | (place == seen - 1)))
        return estimate(torch.stack([(-weighted).relu().sum(-1), weighted.relu().sum(-1)], -1))


@pytest.mark.parametrize(
    ("program", "claim", "mechanism", "supports"),
    [
        (LooksUpEarly, "recall-digest", "digest-before-flag", True),
        (HoldsOneContext, "ngram-table", "other", False),
        (FavoursBothEnds, "ngram-counter", "other", False),
    ],
)
def test_a_near_miss_supports_a_claim_only_if_the_statement_is_true_of_it(program, claim, mechanism, supports):
    model = program.build(ScriptSettings(locations=40, confidence=1, dial=1), 0)
    seed = ntm_probe.examine(model, claim, program.task, episodes=8).seeds.iloc[0]
    assert (seed.mechanism, seed.supports) == (mechanism, supports)


def test_unsolved_seeds_22_bits_above_bayes_refute_that_they_come_close():
    seeds = [SeedModel(seed, script("scripted-counter", seed, dial=0.9), False) for seed in range(6)]
    found = ntm_probe.examine(ModelSet(TASKS["ngrams"], "forgetful", seeds), "ngram-bayes", episodes=32)
    assert found.seeds["excess"].between(20, 24).all()
    assert found.table.loc[0, ["verdict", "mechanisms"]].tolist() == ["refuted", "far-from-bayes 6"]


@pytest.mark.parametrize(
    ("task", "claim", "verdict", "mechanisms"),
    [
        ("recall", "recall-digest", "refuted", "induction 9"),
        ("ngrams", "ngram-bayes", "supported", "close-to-bayes 10"),
    ],
)
def test_the_verdicts_on_the_published_seeds(published, task, claim, verdict, mechanisms):
    row = ntm_probe.test(published / task / "ntm-lstm", claim).iloc[0]
    assert (row.verdict, row.mechanisms) == (verdict, mechanisms)
