"""What `decompile` finds, as data."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from ntm_probe.display import with_notes
from ntm_probe.programs.check import BARS, Fault, Scores, Wiring
from ntm_probe.programs.outline import Outline, label_of
from ntm_probe.programs.program import Program

READ_HEAD, WRITE_HEAD, COUNTER = PARTS = ("read head", "write head", "counter")


@dataclass(frozen=True)
class Diagnosis:
    """One network beside its program, at some sizes. Errors are shares of the scored steps."""

    sizes: dict[str, int]
    errors: float  # Where the network does not give the program's vector.
    leaves_at: int | None  # The step at which it first departs, in the median episode of those with an error.
    cause: str | None  # The fewest parts that mend it, such as "write head and counter".
    remaining: dict[str, float]  # The errors with each part in the program's hands, and with each set that was tried.


@dataclass(frozen=True)
class Reach:
    """The share of the targets' vectors that are right, at sizes beyond training."""

    sizes: dict[str, int]
    network: float
    program: float


@dataclass(frozen=True)
class Decompiled:
    """One seed. Its `program` is the network's own only if it is `faithful`; otherwise it is the best attempt."""

    seed: int
    solved: bool | None
    sequences: int | None = None  # For a snapshot.
    program: Program | None = None
    wiring: Wiring | None = None
    scores: Scores | None = None
    fault: Fault | None = None  # Where the program fails, if it does.
    outline: Outline = ()  # Of a faithful program.
    reach: list[Reach] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)

    @property
    def faithful(self) -> bool:
        return self.scores is not None and self.scores.faithful

    @property
    def algorithm(self) -> str | None:
        return label_of(self.outline) if self.faithful else None

    @property
    def name(self) -> str:
        """Such as `seed-003`."""
        return f"seed-{self.seed:03d}" + ("" if self.sequences is None else f"-{self.sequences:09d}")

    def rows(self) -> list[dict[str, Any]]:
        """One, or one for each diagnosis."""
        row: dict[str, Any] = {"seed": self.seed} | ({} if self.sequences is None else {"sequences": self.sequences})
        row |= {"solved": self.solved, "algorithm": self.algorithm}
        row |= asdict(self.scores) if self.scores else dict.fromkeys(BARS, float("nan"))
        row |= {"faithful": self.faithful, "fault": self.fault and str(self.fault)}
        if self.reach:
            row |= {f"{who}_far": min(getattr(one, who) for one in self.reach) for who in ("network", "program")}
        source = {"program": self.program and self.program.source}
        diagnosed = [
            {**one.sizes, "errors": one.errors, "leaves_at": one.leaves_at, "cause": one.cause}
            | {"errors_left": one.remaining.get(one.cause or "", float("nan"))}
            | {f"with_{part.replace(' ', '_')}": one.remaining.get(part, float("nan")) for part in PARTS}
            for one in self.diagnoses
        ]
        return [row | own | source for own in diagnosed or [{}]]


@dataclass(frozen=True)
class Algorithm:
    """The seeds whose faithful programs have the same outline. They may still differ in their details."""

    label: str
    seeds: list[Decompiled]

    @property
    def example(self) -> Decompiled:
        """The seed with the shortest program."""
        return min(self.seeds, key=lambda seed: len(str(seed.program)))

    @property
    def program(self) -> Program:
        """The example's."""
        assert self.example.program is not None
        return self.example.program


@dataclass(frozen=True)
class Census:
    """Every seed of a recording, with its program."""

    name: str
    task: str
    seeds: list[Decompiled]
    notes: list[str]

    @property
    def algorithms(self) -> list[Algorithm]:
        """The commonest first."""
        found: dict[str, Algorithm] = {}
        for seed in self.seeds:
            if label := seed.algorithm:
                found.setdefault(label, Algorithm(label, [])).seeds.append(seed)
        return sorted(found.values(), key=lambda algorithm: -len(algorithm.seeds))

    @property
    def unexplained(self) -> list[Decompiled]:
        """The seeds with no faithful program."""
        return [seed for seed in self.seeds if not seed.faithful]

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame([row for seed in self.seeds for row in seed.rows()])
        table["program"] = table.pop("program")  # Last, since it is long.
        diagnosed = next((seed.diagnoses[0] for seed in self.seeds if seed.diagnoses), None)
        table = table.astype(dict.fromkeys([*diagnosed.sizes, "leaves_at"] if diagnosed else [], "Int64"))
        return with_notes(table, self.notes, name=self.name, task=self.task)
