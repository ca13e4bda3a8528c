"""All contact with a network: running it, and intervening in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ntm_probe.engines.choice import run_tensors
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.interventions.heads import Pin
from ntm_probe.interventions.patching import Patch
from ntm_probe.interventions.rows import SetRows
from ntm_probe.models.machine import Machine
from ntm_probe.programs.experiments import BLURRED, CELL, READ, WRITE, Behaviour, Experiments, Trial, plan_trials
from ntm_probe.programs.program import is_free_name
from ntm_probe.tasks import Episodes, Task
from ntm_probe.tasks.episodes import PADDING

FOCUSED, FAINT = 0.25, 0.04  # Weights on a row.
#: Names that the search gives to its own variables and fields.
TAKEN = re.compile(r"last|left|pending|reading|written|cell|ones|seen|lean|(reader|writer|cell|last|var|key|index)\d+")
BATCH_WEIGHTS = 4_000_000  # Numbers in the weightings of one batch of runs.


def has_memory(model: Machine) -> bool:
    return "memory" in model.hooks


def has_heads(model: Machine) -> bool:
    return {READ, WRITE} <= model.heads.keys()


def channels_of(task: Task) -> tuple[dict[str, int], dict[str, int]]:
    """A program's INPUTS and OUTPUTS for this task."""
    inputs = _widths(task.input_names, task.data_bits, task.inputs)
    names = task.output_names
    return inputs, _widths(names, min(names, default=task.outputs), task.outputs)


class Network:
    """A model, as far as a program can be compared with it."""

    def __init__(self, model: Machine) -> None:
        self.model, self.hooks = model, model.heads
        self.rows = model.shapes[self.hooks[READ]][-1]
        self.heads = {kind: model.shapes[hook][0] for kind, hook in self.hooks.items()}

    def experiment(self, episodes: Episodes, each: int, rng: np.random.Generator) -> Experiments:
        """Runs the episodes intact, and then with `each` interventions of each kind."""
        traces = self._run(episodes)
        is_read = _is_read(traces)
        intact, lengths = _behaviour(traces, is_read), episodes.valid.sum(1)
        trials = sorted(plan_trials(intact, lengths, self.rows, each, rng), key=lambda trial: lengths[trial.episode])
        size = max(BATCH_WEIGHTS // (episodes.steps * self.rows * sum(self.heads.values())), 16)
        parts = [Behaviour(*(part[:0] for part in intact))]
        for start in range(0, len(trials), size):
            batch = trials[start : start + size]
            chosen = _cut(episodes[[trial.episode for trial in batch]])
            changed = _behaviour(self._run(chosen, self._interventions(batch, episodes, chosen.steps, traces)), is_read)
            parts.append(
                Behaviour(*(np.pad(part, [(0, 0), (0, episodes.steps - chosen.steps), (0, 0)]) for part in changed))
            )
        changed = Behaviour(*map(np.concatenate, zip(*parts, strict=True)))
        seen = episodes.input, episodes.shown, episodes.scored, lengths
        return Experiments(
            *channels_of(episodes.task), *seen, self.rows, self.model.hooks.writes_first, intact, trials, changed
        )

    def behaviour(self, episodes: Episodes, interventions: Iterable[Any] = ()) -> Behaviour:
        traces = self._run(episodes, interventions)
        return _behaviour(traces, _is_read(traces))

    def steering(self, kind: str, head: int, rows: np.ndarray) -> list[Any]:
        """The interventions that hold a head on `rows` [episode, step], and leave it free where those are BLURRED."""
        held = rows != BLURRED
        return [Pin(self.hooks[kind], np.maximum(rows, 0), head=head, where=held)] if held.any() else []

    def restoring_controller(self, episodes: Episodes, from_step: np.ndarray, where: np.ndarray) -> list[Any]:
        """The interventions that give the controller, `where` [episode, step], its state of another step."""
        own = [hook for hook in self.model.hooks.state if hook not in self.model.memory.hooks]
        source = run_tensors(self.model, episodes, keep=own).traces
        return [Patch(own, source, from_step=from_step, where=where)] if where.any() else []

    def _run(self, episodes: Episodes, interventions: Iterable[Any] = ()) -> dict[str, np.ndarray]:
        names = {"output": "output", **self.hooks}
        traces = run_tensors(self.model, episodes, interventions, list(names.values())).traces
        return {name: traces[hook].numpy() for name, hook in names.items()}

    def _interventions(
        self, trials: Sequence[Trial], episodes: Episodes, steps: int, intact: Mapping[str, np.ndarray]
    ) -> list[Any]:
        """Up to its step a trial's run is the intact one, so each new value is known beforehand."""
        when = np.arange(steps) == np.array([trial.step for trial in trials])[:, None]
        interventions: list[Any] = []
        for kind, hook in self.hooks.items():
            weights = np.stack([intact[kind][trial.episode, trial.step] for trial in trials])
            for heads, trial in zip(weights, trials, strict=True):
                if trial.kind == kind:
                    # A move changes where a head writes, and not how much.
                    on_cell = (np.arange(self.rows) == trial.row) * (heads[trial.head].sum() if kind == WRITE else 1)
                    heads[trial.head] = np.roll(heads[trial.head], trial.by) if trial.by else on_cell
            if (where := when & np.array([[trial.kind == kind] for trial in trials])).any():
                interventions.append(Set(hook, weights, where=where))
        if swaps := [number for number, trial in enumerate(trials) if trial.kind == CELL]:
            donors = episodes[[trials[number].donor for number in swaps]]
            donors = _cut(donors, np.array([trials[number].donor_step + 1 for number in swaps]))
            memory = run_tensors(self.model, donors, keep=[]).state["memory"].numpy()
            rows = np.array([[trial.row] for trial in trials])
            cells = np.zeros((len(trials), 1, memory.shape[-1]), memory.dtype)
            cells[swaps, 0] = memory[np.arange(len(swaps)), rows[swaps, 0]]
            interventions.append(SetRows(rows, cells, where=when, episode=swaps))
        return interventions


def _is_read(traces: Mapping[str, np.ndarray]) -> np.ndarray:
    """[location]: whether any of these runs reads it."""
    return traces[READ].max((0, 1, 2)) > FOCUSED


def _behaviour(traces: Mapping[str, np.ndarray], is_read: np.ndarray) -> Behaviour:
    """A head's row is the one with most weight. A write may also spill into rows that are never read, to weaken it."""
    reads, writes = traces[READ], traces[WRITE]
    useful = writes * is_read
    writes = np.where(useful.max(-1, keepdims=True) >= FOCUSED, useful, writes)
    return Behaviour(traces["output"], _row(reads), _row(writes))


def _row(weights: np.ndarray) -> np.ndarray:
    """The row with most weight, if that is much, or far more than any other has: sharpening can bring it back."""
    row = weights.argmax(-1)
    peak = np.take_along_axis(weights, row[..., None], -1)
    is_focused = peak[..., 0] >= FOCUSED
    faint = ~is_focused & (peak[..., 0] >= FAINT)
    is_focused[faint] = (weights[faint] > peak[faint] / 2).sum(-1) == 1
    return np.where(is_focused, row, BLURRED).astype(np.int32)


def _cut(episodes: Episodes, lengths: np.ndarray | None = None) -> Episodes:
    """The episodes up to those lengths, with no steps that are padding in all of them."""
    lengths = episodes.valid.sum(1) if lengths is None else lengths
    arrays = {name: getattr(episodes, name)[:, : lengths.max()] for name in ("input", "target", "shown", "scored")}
    inside = np.arange(lengths.max()) < lengths[:, None]
    return replace(episodes, **arrays, phase=np.where(inside, episodes.phase[:, : lengths.max()], PADDING))


def _widths(names: Mapping[int, str], data: int, channels: int) -> dict[str, int]:
    widths = {"data": data} if data else {}
    for channel in range(data, channels):
        name = "_".join("".join(letter if letter.isalnum() else " " for letter in names.get(channel, "")).split())
        name = f"{name}_channel" if TAKEN.fullmatch(name) else name
        widths[name if is_free_name(name) and name not in widths else f"channel_{channel}"] = 1
    return widths
