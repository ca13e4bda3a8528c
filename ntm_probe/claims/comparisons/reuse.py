"""Who can go on when more has been written than the memory has rows, though little of it is still needed?"""

import numpy as np

from ntm_probe import statistics
from ntm_probe.analysis import limits
from ntm_probe.analysis.comparison_scores import ComparisonScores
from ntm_probe.analysis.model_sets import ModelSet, SeedModel
from ntm_probe.analysis.parallel import parallel_map
from ntm_probe.analysis.scores import FEW_WRONG
from ntm_probe.engines.choice import run_tensors
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.stack import Stack, random_moves
from ntm_probe.tasks.streams import Stream

EPISODES = 64
LEAST_ROWS, MOST_ROWS = 4, 256  # The cost of filling a linked memory grows with the cube of its size.
LAPS = 2  # Items for each row.


def overflowing(task: Task, rows: int) -> Episodes:
    """Problems of a training size, one after another. None has more items than half the rows."""
    if not isinstance(task, Stack):
        longest = min(task.largest_sizes["longest"], rows // 2)
        return task.sample(EPISODES, problems=-(-2 * LAPS * rows // (1 + longest)), longest=longest)
    each = min(task.largest_sizes["pushes"], rows // 2)
    problems = -(-LAPS * rows // each)
    moves = random_moves(Stream.ANALYSIS.rng(1), np.full(EPISODES * problems, each))
    return task.sample(EPISODES, pushes=problems * each).changed(moves=moves.reshape(EPISODES, -1))


def wrong_shares(model_set: ModelSet) -> np.ndarray:
    """[seed, 2]: the share of wrong bits while the memory cannot be full, and once it has had more items than rows."""
    rows = model_set.locations
    episodes = overflowing(model_set.task, rows)
    before, after = np.arange(episodes.steps) < rows, episodes.shown.cumsum(1) > rows

    def measure(member: SeedModel) -> list[float]:
        logits = run_tensors(member.model, episodes, keep=["logits"]).traces["logits"].numpy()
        return [((logits > 0) != episodes.target)[episodes.scored & part].mean() for part in (before, after)]

    return np.array(
        parallel_map(measure, model_set.members, limits.check_runs(model_set.model, EPISODES, episodes.steps))
    )


def settle_reuse(measured: ComparisonScores, dnc: ModelSet, ntm: ModelSet) -> tuple[str, str]:
    """Both halves must hold of most seeds. A seed that errs before its memory can be full is no evidence."""
    if not all(LEAST_ROWS <= one.locations <= MOST_ROWS for one in (dnc, ntm)):
        return "inconclusive", f"The test needs memories of {LEAST_ROWS} to {MOST_ROWS} locations."
    verdicts, sentences = [], []
    for one, should_manage in (dnc, True), (ntm, False):
        before, after = wrong_shares(one).T
        manages = after[before < FEW_WRONG] < FEW_WRONG
        verdicts.append(statistics.verdict(int((manages == should_manage).sum()), len(manages)).verdict)
        sentences.append(
            f"{len(manages)} of {len(before)} seeds of {one.name} get under {FEW_WRONG:.0%} of bits wrong before the "
            f"{one.locations} rows are full, and {manages.sum()} of those do so after; "
            f"the median seed gets {np.median(after):.1%} wrong there."
        )
    if "refuted" in verdicts:
        return "refuted", " ".join(sentences)
    return "inconclusive" if "inconclusive" in verdicts else "supported", " ".join(sentences)
