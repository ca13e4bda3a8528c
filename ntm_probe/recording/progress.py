"""What `record` shows while it works, all on standard error."""

import time
from pathlib import Path
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
lazy from IPython.display import display

from ntm_probe.recording.cells import Cell
from ntm_probe.training.state import SeedState

MOST_BARS = 20  # With more runs than this, a finished seed gives up its line.
REDRAW_SECONDS = 0.25


class Display:
    """A bar for each seed on a terminal, or in a notebook, and a line for each finished seed in a log."""

    def __init__(self, runs: int, is_grid: bool, quiet: bool) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        text = [TextColumn(f"{{task.fields[{name}]}}", markup=False) for name in ("label", "news")]
        self.notebook: Any = None  # The output that shows the bars. Rich's own would need ipywidgets.
        self.quiet, self.drawn_at = quiet, 0.0
        self.bars = Progress(
            text[0],
            BarColumn(),
            TimeElapsedColumn(),
            text[1],
            console=self.console,
            transient=True,
            disable=quiet or self.console.is_jupyter or not self.console.is_terminal,
        )
        self.runs, self.is_grid, self.done = runs, is_grid, 0
        self.by_seed: dict[tuple[Path, int], TaskID] = {}
        self.overall = self.bars.add_task("", total=runs, label="all seeds", news="")

    def __enter__(self) -> Self:
        if self.console.is_jupyter and not self.quiet:
            self.notebook = display(self._picture(), raw=True, display_id=True)
        self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bars.disable:
            self.bars.stop()
        if self.notebook:
            self.notebook.update({"text/plain": ""}, raw=True)

    def say(self, sentence: str) -> None:
        self.console.print(sentence)

    def update(self, cell: Cell, state: SeedState) -> None:
        key, budget = (cell.path, state.seed), cell.settings.training.max_sequences if cell.settings.training else 0
        if key not in self.by_seed:
            self.by_seed[key] = self.bars.add_task("", total=budget, label=self._label(cell, state.seed), news="")
        news = f"{state.sequences:,} sequences, {state.curve[-1].validation:.3g} bits" if state.curve else ""
        self.bars.update(
            self.by_seed[key], completed=state.sequences if state.status == "training" else budget, news=news
        )
        self._redraw()

    def finish(self, cell: Cell, seed: int, outcome: str) -> None:
        self.done += 1
        self.bars.update(self.overall, completed=self.done, news=f"{self.done} of {self.runs}")
        if self.runs > MOST_BARS and (cell.path, seed) in self.by_seed:
            self.bars.remove_task(self.by_seed.pop((cell.path, seed)))
        self._redraw()
        if self.bars.disable and not self.notebook:
            self.say(f"[{self.done}/{self.runs}] {self._label(cell, seed)}: {outcome}")

    def _redraw(self) -> None:
        if self.notebook and time.monotonic() > self.drawn_at + REDRAW_SECONDS:
            self.drawn_at = time.monotonic()
            self.notebook.update(self._picture(), raw=True)

    def _picture(self) -> dict[str, str]:
        return self.bars.make_tasks_table(self.bars.tasks)._repr_mimebundle_([], [])

    def _label(self, cell: Cell, seed: int) -> str:
        return f"{cell.path.name} seed {seed}" if self.is_grid else f"seed {seed}"
