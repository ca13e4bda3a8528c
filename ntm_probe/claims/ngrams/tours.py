"""Episodes that end in a tour, which shows each context once, and so reads out the whole table."""

import numpy as np
import torch
import xarray as xr
from scipy.signal import max_len_seq

from ntm_probe.claims.ngrams.transplants import advance, episodes_of, overlap, rows_read, transplant
from ntm_probe.models.hooks import Values
from ntm_probe.models.machine import Machine
from ntm_probe.tasks import Task, ngrams
from ntm_probe.tasks.ngrams import CONTEXTS, ORDER

LEARNING = 96  # Steps before the tour's first five bits.

#: The contexts at either end of a tour were met just before the transplant, or come just after it, and a controller may
#: hold what it read for them. So only the middle half is tested, and a second tour starts half way round.
TESTED = range(CONTEXTS // 4, 3 * CONTEXTS // 4)
TURNS = (0, CONTEXTS // 2)


def replace_each_row(model: Machine, task: Task, episodes: int) -> xr.Dataset:
    """What happens when each context's row in turn is replaced by a donor's. The donor is another of the episodes.

    Most variables are [replaced, episode, context]. `gap` is how far the donor's prediction is from the episode's own,
    and `with_row`, `with_unused_row` and `with_controller` are how far the prediction moves.
    """
    halves = [_on_tour(model, task, episodes, turn).sortby("context") for turn in TURNS]
    return xr.concat(halves, "replaced", data_vars="all").sortby("replaced").transpose("replaced", ...)


def _on_tour(model: Machine, task: Task, episodes: int, turn: int) -> xr.Dataset:
    learned = task.sample(episodes, length=LEARNING).truth["bits"]
    batch = episodes_of(task, np.hstack([learned, np.tile(_tour(turn), (episodes, 1))]))
    steps, every = range(LEARNING + ORDER, batch.steps - 1), np.arange(episodes)
    paused = advance(model, batch, range(steps.start))[1]
    donor = {name: value.roll(1, 0) for name, value in paused.items()}
    intact = advance(model, batch, steps, paused, ["read_weights", "write_weights", "write_add"])[0]
    reads, contexts = intact["read_weights"], ngrams.contexts(batch)[0, steps]

    def moved(changes: list[Values]) -> np.ndarray:
        """[change, episode, context]. All the changes run as one batch."""
        state = {name: torch.cat([(paused | change)[name] for change in changes]) for name in paused}
        output = advance(model, batch[np.tile(every, len(changes))], steps, state)[0]["output"]
        return output.reshape(len(changes), episodes, -1) - intact["output"]

    least_read = torch.from_numpy(reads.sum((1, 2)).argmin(-1))
    with_row, with_unused_row = [], []
    for place in TESTED:
        memory = transplant(paused["memory"], reads[:, place], donor["memory"], np.roll(reads[:, place], 1, 0))
        control = paused["memory"].clone()
        control[every, least_read] += (memory - paused["memory"]).sum(1)
        with_row.append({"memory": memory})
        with_unused_row.append({"memory": control})
    controller = {name: value for name, value in donor.items() if name not in model.memory.hooks}

    gap, bayes_gap = (np.roll(one, 1, 0) - one for one in (intact["output"], ngrams.bayes(batch)[:, steps]))
    dims = ("replaced", "episode", "context")
    return xr.Dataset(
        {
            "gap": (dims[1:], gap),
            "bayes_gap": (dims[1:], bayes_gap),
            "with_controller": (dims[1:], moved([controller])[0]),
            "with_row": (dims, moved(with_row)),
            "with_unused_row": (dims, moved(with_unused_row)),
            "reads_row": (dims, np.einsum("echl,erl->rech", reads, rows_read(reads[:, TESTED])).max(-1)),
            "read_weights": (("replaced", "location"), reads[0, TESTED].mean(1)),
            "written_next": _written_next(reads, intact["write_weights"], intact["write_add"]),
        },
        {"replaced": contexts[TESTED], "context": contexts, "location": range(reads.shape[-1])},
    )


def _written_next(reads: np.ndarray, writes: np.ndarray, adds: np.ndarray) -> float:
    """How much of all that is added goes where the best read head was a step before. Each is [episode, step, head, …].

    Only the rows that the read head ever uses count, since weight that a write spills on the others changes nothing.
    """
    ever_read = rows_read(reads[..., None, :]).max(1)
    written = (writes * np.linalg.norm(adds, axis=-1, keepdims=True)).sum(2)
    in_table = written[:, 1:, None] * ever_read[:, None]
    next_writes = in_table / (in_table.sum(-1, keepdims=True) + 1e-9)
    return float(overlap(reads[:, :-1], next_writes).mean((0, 1)).max())


def _tour(turn: int) -> np.ndarray:
    """Five bits, and then 32 that each complete another context: a de Bruijn cycle.

    >>> bits = "".join(map(str, _tour(0)))
    >>> len(bits), len({bits[start : start + 5] for start in range(1, 33)})
    (37, 32)
    """
    # A shift register visits every context but 00000. This one starts with 00001, and so it needs one more 0.
    cycle = np.append(0, max_len_seq(ORDER, state=[0, 0, 0, 0, 1])[0])
    return np.resize(np.roll(cycle, turn), ORDER + CONTEXTS)
