"""Does an NTM learn sooner, end lower and generalise further than an LSTM? What if that trains ten times as long?"""

from dataclasses import replace

from cells import NTM_FF, NTM_LSTM, PAPER, PAPER_TASKS, Cell
from contests import contest
from reach import describe
from shelf import publish


def lstms(task: str) -> list[Cell]:
    """One with as many parameters as `ntm-lstm`, and one of the paper's size, which on repeat-copy has 5.3 million."""
    return [Cell(task, "lstm-matched"), Cell(task, "lstm", seeds=3 if task == "repeat-copy" else 10)]


def longer(matched: Cell) -> Cell:
    return replace(matched, seeds=3, changes={"max_sequences": 10 * matched.budget})


def with_papers_recipe(task: str) -> Cell:
    return Cell(task, "lstm-matched", "paper", changes={"max_sequences": 400_000})


def label(cell: Cell) -> str:
    return f"`{cell.model}`" + (", paper's recipe" if cell.recipe == "paper" else "")


baselines, contests = [], []
for task in PAPER_TASKS:
    matched, large = lstms(task)
    papers = [with_papers_recipe(task)] if task in PAPER else []
    for cell in [matched, *([] if task == "sort" else [longer(matched)]), large, *papers]:
        baselines.append({"Task": task, "Model": label(cell), "Budget": f"{cell.budget:,}"} | describe(cell))

    pairs = [(ntm[task], lstm) for ntm in (NTM_LSTM, NTM_FF) for lstm in (matched, large)]
    pairs += [(PAPER[task], lstm) for lstm in papers]
    for (ntm, lstm), winners in zip(pairs, contest(pairs), strict=True):
        contests.append({"Task": task, "NTM": label(ntm), "LSTM": label(lstm)} | winners)

publish("analyses/README.md", "baselines", baselines)
publish("analyses/README.md", "contests", contests)
