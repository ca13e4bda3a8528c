"""The cells of the study. A cell is one model and recipe on one task, and has tables with a row for each seed."""

import shutil
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from shelf import ROOT, kept

import ntm_probe

PUBLISHED, TRAINED = ROOT / "recordings" / "published", ROOT / "recordings" / "study"
PAPER_TASKS = ("copy", "repeat-copy", "recall", "ngrams", "sort")
STREAMS = ("queue", "stack", "copy-series")
EPISODES = 128  # For each size beyond training.
DECOMPILED = 10  # Programs take long to find, so only the first seeds get one.


@dataclass(frozen=True)
class Cell:
    """Seeds count from 0. Nothing is trained until a table is asked for that results/ does not have."""

    task: str
    model: str = "ntm-lstm"
    recipe: str = "default"
    seeds: int = 10
    changes: dict[str, Any] = field(default_factory=dict)
    label: str = ""  # For changes that are too many to spell out.
    claims: tuple[str, ...] = ()  # By default, all those about the task.

    @property
    def name(self) -> str:
        settings = ({} if self.recipe == "default" else {"recipe": self.recipe}) | self.changes
        parts = [self.label] if self.label else [f"{key}={value}".lower() for key, value in settings.items()]
        return ",".join([self.model, *parts])

    @property
    def budget(self) -> int:
        recipe = ntm_probe.settings(self.task, model=self.model, recipe=self.recipe).set_index("key")["default"]
        return int(self.changes.get("max_sequences", recipe["max_sequences"]))

    @property
    def first_ten(self) -> Cell:
        return replace(self, seeds=min(self.seeds, 10))

    def recording(self) -> ntm_probe.Recording:
        """Starts from the published seeds, if it has any, and trains the rest."""
        published, trained = (folder / self.task / self.name for folder in (PUBLISHED, TRAINED))
        if published.exists() and not trained.exists():
            shutil.copytree(published, trained)
        options = {"recipe": self.recipe, "set": self.changes, "out": TRAINED, "name": self.name, "episodes": 0}
        return ntm_probe.record(self.task, self.model, self.seeds, **options)

    def scores(self) -> pd.DataFrame:
        """`sequences` is when a seed solved, or else how long it trained. `score` is on the test episodes."""
        return kept(f"cells/{self.task}/{self.name}/scores", lambda: _score(self.recording()))

    def findings(self) -> pd.DataFrame:
        """A row for each claim and seed, with the verdict over all the seeds beside it."""
        return kept(f"cells/{self.task}/{self.name}/claims", lambda: _test(self.recording(), self.claims))

    def programs(self) -> pd.DataFrame:
        """Only the solved seeds have a row, since the others have no algorithm to find."""
        return kept(f"cells/{self.task}/{self.name}/programs", lambda: _decompile(self.recording()))


def far_sizes(task: str) -> dict[str, int]:
    """Each size at its largest test value, if that is beyond training."""
    declared = ntm_probe.get_task(task)
    largest = {name: max(values) for name, values in declared.test_sizes.items()}
    return {name: size for name, size in largest.items() if size > declared.training_sizes[name][1]}


def wrong_beyond(scores: pd.DataFrame) -> pd.Series:
    """Each seed's share of wrong bits, as the mean over the sizes beyond training."""
    return scores.filter(like="wrong_share at").mean(axis="columns")


def _score(recording: ntm_probe.Recording) -> pd.DataFrame:
    task, seeds = recording.task, ntm_probe.summary(recording)
    table = seeds[["seed", "solved", "attempts"]].assign(
        sequences=seeds["solved_at"].fillna(seeds["sequences"]), score=seeds[task.score]
    )
    if task.score_baseline:  # Its targets are random, so even the best predictor gets many wrong.
        return table
    for name, size in far_sizes(task.name).items():
        far = ntm_probe.evaluate(recording, at={name: size}, episodes=EPISODES)
        table = table.assign(**{f"{measure} at {name}={size}": far[measure] for measure in ("cost", "wrong_share")})
    return table


def _test(recording: ntm_probe.Recording, claims: tuple[str, ...]) -> pd.DataFrame:
    examined = ntm_probe.examine(recording, claims)
    return examined.table[["claim", "verdict"]].merge(examined.seeds)


def _decompile(recording: ntm_probe.Recording) -> pd.DataFrame:
    solved = ntm_probe.summary(recording).query(f"solved and seed < {DECOMPILED}")["seed"].tolist()
    if not solved:
        return pd.DataFrame(columns=["seed", "algorithm", "faithful", "program"])
    return ntm_probe.decompile(recording, seeds=solved)


#: A cell has thirty seeds unless ten take over five minutes on two older cores. Then it has ten or twenty.
NTM_LSTM = {
    task: Cell(task, seeds=seeds)
    for task, seeds in {"copy": 30, "repeat-copy": 30, "recall": 30, "ngrams": 10, "sort": 20}.items()
} | {task: Cell(task) for task in STREAMS}
NTM_FF = {
    task: Cell(task, "ntm-ff", seeds=seeds)
    for task, seeds in {"copy": 30, "repeat-copy": 30, "recall": 30, "ngrams": 20, "sort": 20}.items()
}
GENERAL = {
    task: Cell(task, recipe="general", seeds=seeds)
    for task, seeds in {"copy": 30, "repeat-copy": 30, "recall": 30, "ngrams": 10, "sort": 10, "queue": 10}.items()
}
PAPER = {
    "copy": Cell("copy", recipe="paper", seeds=30),
    # Its rate is constant, so this is the first tenth of the whole run. The seeds that solve do so well within it.
    "recall": Cell("recall", recipe="paper", seeds=30, changes={"max_sequences": 100_000}),
}
DNC = {task: Cell(task, "dnc-lstm", seeds=5 if task in ("ngrams", "sort") else 10) for task in PAPER_TASKS + STREAMS}

#: Plainer recipes that the defaults improve on. Experiments that change one setting at a time start from these.
GATES_SHUT = {"read_gate_bias": -3, "read_strength_bias": 0, "erase_bias": 0, "forget_bias": -2, "clip": 10}
WHOLE_MEMORY = {
    **{"small_memory": 0, "head_gain": 1, "forget_bias": 0, "sharpness_bias": 0, "erase_bias": 0},
    **{"read_gate_bias": -2, "write_gate_bias": -2, "read_strength_bias": 0},
    **{"learning_rate": 3e-3, "clip": 10, "max_sequences": 100_000, "hold": 0.5, "curriculum": 15_000},
    "confirmations": 0,
}
TWO_HEADS = {
    **{"heads": 2, "units": 100, "number_gain": 6, "write_gate_bias": -3, "write_strength_bias": 0, "erase_bias": 0},
    **{"optimiser": "adam", "learning_rate": 8e-3, "max_sequences": 700_000, "hold": 0.5},
    **{"small_memory": 0, "shrink_size": "none"},
    **{"validation_episodes": 256, "restart_after": 60_000, "restart_above": 60},
}
PLAIN = {
    "copy": Cell("copy", seeds=30, changes=GATES_SHUT, label="gates-shut"),
    "repeat-copy": Cell("repeat-copy", changes=WHOLE_MEMORY, label="whole-memory"),
    "sort": Cell("sort", changes=TWO_HEADS, label="two-heads"),
}
