"""The README's table says what `test` finds in the published recordings. `analyses/verdicts.py` rewrites it."""

import re
from pathlib import Path

import pytest

import ntm_probe
from tests.claim_cases.case import of_the_ntm
from tests.networks import TASKS

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "recordings" / "published"


@pytest.fixture(scope="module")
def table():
    """{claim: {column: cell}}"""
    text = re.search(r"\| Claim \|.*?\n\n", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[0]
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in text.strip().splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def test_every_claim_is_listed_with_its_statement(table):
    statements = {name: claim.statement for task in TASKS for name, claim in of_the_ntm(task).items()}
    assert {name: row["The paper says"] for name, row in table.items()} == statements


@pytest.mark.parametrize("model", ["ntm-lstm", "ntm-ff"])
@pytest.mark.parametrize("task", TASKS)
def test_each_verdict_is_that_of_the_published_seeds(table, task, model):
    found = dict.fromkeys(of_the_ntm(task), "–")
    if (PUBLISHED / task / model).exists():
        rows = ntm_probe.test(PUBLISHED / task / model).itertuples()
        found = {row.claim: f"**{row.verdict}**: {row.mechanisms}" for row in rows}
    assert {claim: table[claim][model] for claim in found} == found
