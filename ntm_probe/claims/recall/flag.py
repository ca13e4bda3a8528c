"""Is the digest written at the flag after the item, and only there?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import BREAKS, HOLDS, agreement, answers, traces
from ntm_probe.claims.claim import FAILS, OTHER, Claim, Finding
from ntm_probe.claims.panels import Dots
from ntm_probe.claims.recall.digest import Digest
from ntm_probe.claims.recall.layout import (
    EARLY,
    ITEMS,
    LATE,
    LOOKING_UP,
    SPAN,
    answer_to,
    asking_early_or_late,
    exchanged,
    looked_up,
    memory_of,
)
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.recall import BITS, PARTS

DIGEST = Digest()
WRITING = ("write_weights", "write_erase", "write_add")


@register
class Flag(Claim):
    name, task, order = "recall-flag", "recall", 3
    statement = "It writes a digest of the whole item at the flag after that item."
    where = "the NTM paper, §4.3, Figure 12"
    observed = "Whether a row that was written within an item is looked up by its own last three vectors."
    intervened = (
        "From a twin in which two items have changed places, only the writes at the flags after them are patched in, "
        "or only those at their vectors. Besides, all that recall-digest does."
    )
    mechanism = "written-at-flag"
    rivals = {
        "no-digest": "it does not pass recall-digest, so there is no digest to be written",
        "running-digest": "rows within an item hold a digest too, each of its own last three vectors",
    }
    rule = (
        "It passes recall-digest. The writes at the flags alone move the answer, and a row within an item gains under "
        f"{BREAKS} of a look-up by its own last three vectors."
    )
    sentence = (
        "The writes at the flags alone move the answer by {by_flags:z.2f}, and those within the items by "
        "{by_vectors:z.2f}; a row within an item gains {serves_as_key:z.2f} of a look-up by its last three vectors; "
        "one look-up at the closing flag holds against the worst decoy by {at_flag:z.2f}."
    )
    episodes, least_episodes = DIGEST.episodes, DIGEST.least_episodes
    needs = (*DIGEST.needs, *LOOKING_UP, *WRITING)
    cost = DIGEST.cost
    figure = (
        Dots(
            {
                "at_flag": "one look-up at the closing flag beats every decoy",
                "by_flags": "the writes at the flags move the answer",
                "by_vectors": "the writes within the items move it",
                "serves_as_key": "a row within an item serves as a key (weight)",
            }
        ),
    )

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        batch = asking_early_or_late(task, episodes)
        twin = exchanged(batch)
        own, twins = (traces(model, each, *WRITING) for each in (batch, twin))

        def moved_by(*since_flag: int) -> np.ndarray:
            steps = [item * SPAN + step for item in (EARLY, LATE) for step in since_flag]
            writes = {hook: value.copy() for hook, value in own.items()}
            for hook, value in writes.items():
                value[:, steps] = twins[hook][:, steps]
            patches = [Set(hook, value, phase="input") for hook, value in writes.items()]
            return agreement(answers(model, batch, *patches), answer_to(twin))

        return DIGEST.measure(model, task, episodes).assign(
            by_flags=moved_by(SPAN),
            by_vectors=moved_by(*range(1, SPAN)),
            serves_as_key=max(_serves_as_key(model, batch, part) for part in range(PARTS - 1)),
        )

    def judge(self, measured: xr.Dataset) -> Finding:
        digest = DIGEST.judge(measured)
        score = digest.score * float(measured.by_flags.clip(0) * (1 - measured.serves_as_key.clip(0)))
        if digest.mechanism == FAILS:
            return Finding(FAILS, score)
        if not DIGEST.is_supported_by(digest.mechanism):
            return Finding("no-digest", score)
        if measured.serves_as_key >= BREAKS:
            return Finding("running-digest", score)
        return Finding(self.mechanism if measured.by_flags >= HOLDS else OTHER, score)

    def decided_in_advance(self, model: Machine) -> str | None:
        return DIGEST.decided_in_advance(model)


def _serves_as_key(model: Machine, batch: Episodes, part: int) -> float:
    """The look-up's weight on the row written at this part of an item, when the query is that row's last three vectors.

    A row that holds only its own vector may match too, so the weight on another row with that vector is taken off.
    So is all that is left when nothing is written at that step, since a head may only be resting on an older row.
    """
    vectors, every = batch.truth["vectors"].copy(), np.arange(len(batch))[:, None]
    vectors[:, EARLY, part] = vectors[:, LATE, part]
    stored, end = batch.changed(vectors=vectors), LATE * PARTS + part + 1
    # A query must be one of its episode's items, so it is asked in another episode, which is given this one's memory.
    with_query = vectors.copy()
    with_query[:, ITEMS - 2] = vectors.reshape(len(batch), -1, BITS)[:, end - PARTS : end]
    asking = batch.changed(vectors=with_query, query=np.full(len(batch), ITEMS - 2))
    steps = [item * SPAN + 1 + part for item in (LATE, EARLY)]
    rows = traces(model, stored, "write_weights")["write_weights"].argmax(-1)

    def gain(*interventions: Set) -> np.ndarray:
        weight = looked_up(model, asking, memory_of(model, stored, *interventions)).max((1, 2))
        own, control = (weight[every, rows[:, step]] for step in steps)
        return (own - control).mean(0)

    return float((gain() - gain(Set("write_add", 0, step=steps), Set("write_erase", 0, step=steps))).max())
