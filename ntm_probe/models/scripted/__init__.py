"""Scripted models: programs that perform a task through the real memory equations, as ground truth for the tests.

`scripted-NAME` is the module NAME of this folder, which has a function `build(settings, seed) -> NTM`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ntm_probe.models.ntm import NTM
    from ntm_probe.models.settings import ScriptSettings


class Script(NamedTuple):
    task: str
    defaults: Mapping[str, Any] = {}  # Where they are not those of ScriptSettings.


SCRIPTS: dict[str, Script] = {
    # copy
    "scripted-rewind": Script("copy"),
    "scripted-wait": Script("copy"),
    # repeat-copy
    # recall
    # ngrams
    # sort
}


def build_script(name: str, settings: ScriptSettings, seed: int, without: Collection[str] = ()) -> NTM:
    """The scripted model of that name. The seed chooses where its heads start, and which way they run."""
    module = import_module(f"{__name__}.{name.removeprefix('scripted-').replace('-', '_')}")
    model = module.build(settings, seed)
    return type(model)(model.controller, model.initial_memory, without, model.input_gain, model.input_centre)
