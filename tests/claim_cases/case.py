"""The forms of the ground truth, and scripted models that a claim can know only by what they do."""

from typing import NamedTuple

import ntm_probe
from ntm_probe.models.machine import Machine
from ntm_probe.models.scripted import SCRIPTS, build_script
from ntm_probe.models.settings import ScriptSettings


class Case(NamedTuple):
    """The mechanism that a claim must find in a script, with and without noise."""

    claim: str
    model: str
    mechanism: str
    settings: dict = {}  # Where they are not the script's defaults.
    episodes: int = 8


class Flip(NamedTuple):
    """Where a finding changes as a script's dial turns. The docs state the same two settings of the dial."""

    claim: str
    model: str
    findings: dict[float, str]  # By the setting of the dial.
    settings: dict = {}
    episodes: int | None = None  # By default, the claim's own.
    setting: str = "dial"  # The setting that serves as the dial.


class Anonymous(ntm_probe.Controller):
    """A controller with nothing to know it by but what it does."""

    def __init__(self, controller):
        super().__init__()
        for name in ("inputs", "outputs", "read_heads", "write_heads", "max_shift", "recurrent"):
            setattr(self, name, getattr(controller, name))
        for name in ("initial_state", "think", "emit", "answer"):
            setattr(self, name, getattr(controller, name))

    initial_state = think = emit = answer = None


def script(name, seed, without=(), **settings):
    model = build_script(name, ScriptSettings(**{**SCRIPTS[name].defaults, **settings}), seed)
    return Machine(
        Anonymous(model.controller), model.memory, model.initial_memory, without, model.input_gain, model.input_centre
    )


def of_the_ntm(task):
    """The claims that are listed for an NTM."""
    return {name: claim for name, claim in ntm_probe.claims_about(task).items() if claim.memory in ("", "ntm")}
