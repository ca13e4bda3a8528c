"""Scripted models: programs that perform a task through the real memory equations, as ground truth for the tests.

`scripted-NAME` is the module NAME of this folder, which has a function `build(settings, seed) -> Machine`.
"""

from collections.abc import Collection, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from ntm_probe.errors import ProbeError
lazy from ntm_probe.models.machine import Machine  # It imports PyTorch, which listing the scripts does not need.
lazy from ntm_probe.models.settings import ScriptSettings


class Script(NamedTuple):
    task: str
    defaults: Mapping[str, Any] = {}  # Where they are not those of ScriptSettings.
    dial: float | None = None  # Where its dial stands by default, if it has one. Its docstring says what that turns.
    memory: str = "ntm"

    @property
    def unused(self) -> tuple[str, ...]:
        """The settings that mean nothing in its memory."""
        return () if self.memory == "ntm" else ("confidence", "sharpness")


TABLE = {"locations": 40, "confidence": 1.0}  # The defaults of the scripts for ngrams.
SERIES = {"locations": 10}  # And of those for copy-series.

SCRIPTS: dict[str, Script] = {
    # copy
    "scripted-rewind": Script("copy"),
    "scripted-wait": Script("copy", dial=1.0),
    "scripted-anchor": Script("copy"),
    "scripted-hold": Script("copy", dial=1.0),
    "scripted-chain": Script("copy", dial=1.0),
    "scripted-buffer": Script("copy", dial=1.0),
    "scripted-split": Script("copy", dial=0.5),
    "scripted-stride": Script("copy", dial=1.0),
    "scripted-scratch": Script("copy", dial=1.0),
    "scripted-careless": Script("copy"),
    "scripted-quit": Script("copy", dial=1.0),
    "scripted-links": Script("copy", memory="dnc"),
    "scripted-keys": Script("copy", dial=1.0, memory="dnc"),
    "scripted-held-copy": Script("copy", dial=1.0, memory="dnc"),
    "scripted-blur": Script("copy", dial=1.0, memory="dnc"),
    # copy-series
    "scripted-ring": Script("copy-series", SERIES, dial=0.0),
    "scripted-free": Script("copy-series", SERIES, dial=0.0, memory="dnc"),
    "scripted-overwrite": Script("copy-series", SERIES, dial=1.0, memory="dnc"),
    "scripted-held-series": Script("copy-series", SERIES, dial=1.0, memory="dnc"),
    # repeat-copy
    "scripted-loop": Script("repeat-copy", dial=0.0),
    "scripted-cache": Script("repeat-copy", dial=1.0),
    "scripted-end-mark": Script("repeat-copy", dial=1.0),
    "scripted-timed-loop": Script("repeat-copy", dial=1.0),
    "scripted-copies": Script("repeat-copy"),
    "scripted-last-mark": Script("repeat-copy"),
    "scripted-timer": Script("repeat-copy", dial=1.0),
    "scripted-rotated": Script("repeat-copy"),
    "scripted-dormant": Script("repeat-copy", dial=1.0),
    # recall
    "scripted-lookup": Script("recall", dial=0),
    "scripted-pairs": Script("recall", dial=1),
    "scripted-running-digest": Script("recall", dial=1),
    "scripted-third-vector": Script("recall", dial=1),
    "scripted-induction": Script("recall", dial=1),
    "scripted-votes": Script("recall", {"confidence": 1.0, "sharpness": 1.0}, dial=1),
    "scripted-index": Script("recall", dial=1),
    "scripted-held-items": Script("recall", dial=1),
    # ngrams
    "scripted-counter": Script("ngrams", TABLE, dial=0),
    "scripted-leaky": Script("ngrams", TABLE),
    "scripted-last-bit": Script("ngrams", TABLE),
    "scripted-clock": Script("ngrams", TABLE),
    "scripted-window": Script("ngrams", TABLE, dial=0.75),
    "scripted-difference": Script("ngrams", TABLE, dial=1),
    "scripted-late-write": Script("ngrams", TABLE, dial=1),
    "scripted-shared-rows": Script("ngrams", TABLE, dial=1),
    "scripted-held-table": Script("ngrams", TABLE, dial=1),
    # sort
    "scripted-linear": Script("sort", {"locations": 512, "confidence": 1.0}, dial=0),
    "scripted-scattered": Script("sort", {"locations": 512, "confidence": 1.0}, dial=1),
    "scripted-buckets": Script("sort", {"confidence": 1.0}, dial=1),
    "scripted-selection": Script("sort", {"locations": 64, "confidence": 1.0}),
    "scripted-neighbour": Script("sort", {"locations": 64, "confidence": 1.0}),
}


def dial_of(name: str, settings: ScriptSettings) -> float | None:
    """Where the script's dial stands: as the settings have it, or else at its default. None if it has no dial."""
    default = SCRIPTS[name].dial
    if default is None and settings.dial is not None:
        others = [other for other, script in SCRIPTS.items() if script.dial is not None]
        raise ProbeError(f"{name} has no dial; these have one: {', '.join(others)}")
    return default if settings.dial is None else settings.dial


def build_script(name: str, settings: ScriptSettings, seed: int, without: Collection[str] = ()) -> Machine:
    """The scripted model of that name. The seed chooses where its heads start, and which way they run."""
    module = import_module(f"{__name__}.{name.removeprefix('scripted-').replace('-', '_')}")
    model = module.build(settings.model_copy(update={"dial": dial_of(name, settings)}), seed)
    return Machine(model.controller, model.memory, model.initial_memory, without, model.input_gain, model.input_centre)
