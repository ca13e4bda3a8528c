"""What the claims about recall share: the steps of an episode, twins with two items exchanged, and look-ups."""

import numpy as np

from ntm_probe.analysis.memories import ntm
from ntm_probe.claims.answers import agreement, answers
from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.base import Intervention
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.recall import PARTS

ITEMS = 6
SPAN = PARTS + 1  # The steps of one item, with its flag.
QUERY = ITEMS * SPAN  # The step of the first query flag.
CLOSING_FLAG = QUERY + SPAN
LOOKING_UP = [f"read_{name}" for name in ntm.PARTS]  # The hook points that `looked_up` reads.

#: Two items with successors of their own. Some models never store the first item, and a controller may hold the last.
EARLY, LATE = 1, 3


def asking_early_or_late(task: Task, episodes: int) -> Episodes:
    """Episodes whose query is, by turns, the item EARLY and the item LATE."""
    return task.sample(episodes, items=ITEMS).changed(query=np.resize([EARLY, LATE], episodes))


def answer_to(batch: Episodes, query: np.ndarray | None = None) -> np.ndarray:
    """[episode, part, bit]: the successor of the item `query`, which by default is the episode's own."""
    return batch.truth["vectors"][np.arange(len(batch)), (batch.truth["query"] if query is None else query) + 1]


def exchanged(batch: Episodes) -> Episodes:
    """Twins in which the items EARLY and LATE have changed places. The same item is asked for, in its new place."""
    vectors = batch.truth["vectors"].copy()
    vectors[:, [EARLY, LATE]] = vectors[:, [LATE, EARLY]]
    return batch.changed(vectors=vectors, query=EARLY + LATE - batch.truth["query"])


def memory_of(model: Machine, batch: Episodes, *interventions: Intervention) -> Set:
    """Puts in the memory that these episodes have when their query begins."""
    state = run_tensors(model, batch, interventions, ["logits"], steps=range(QUERY + 1)).state
    return Set("memory", state["memory"].numpy(), step=QUERY)


def follows_moved_item(model: Machine, task: Task, episodes: int) -> np.ndarray:
    """Agreement with the successor of the query's new place, when the item is moved in the memory alone."""
    batch = asking_early_or_late(task, episodes)
    twin = exchanged(batch)
    return agreement(answers(model, batch, memory_of(model, twin)), answer_to(twin))


def looked_up(model: Machine, batch: Episodes, *interventions: Intervention) -> np.ndarray:
    """[episode, step, read_head, location]: the content weight that reaches the final weighting, from the query on."""
    trace = run_tensors(model, batch, interventions, LOOKING_UP).traces
    return ntm.content_sources(*(trace[name][:, QUERY:] for name in LOOKING_UP)).numpy()
