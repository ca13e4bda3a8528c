"""Do long copies need sharpening?"""

import xarray as xr

from ntm_probe.claims.copy.removal import HARM, Removal
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task


@register
class Sharpening(Removal):
    name, task, order = "copy-sharpening", "copy", 3
    statement = "A trained model relies on sharpening for long copies."
    where = "the NTM paper, §4.1"
    observed = "The error per bit at lengths from 20 to 120."
    intervened = "γ = 1 in the read heads, in the write heads, and in both."
    rivals = {"sharp-enough": "the weightings stay sharp enough alone: γ = 1 does no harm at any length"}
    rule = (
        f"With γ = 1 in both, the longest copy that the intact model can make has at least {HARM} more errors per bit: "
        "either that many more again than are added at length 20, or with as much harm at 20 too."
    )
    sentence = (
        "With γ = 1, {removed_short:.1%} of bits are wrong at length {short:.0f} and {removed_long:.1%} at {long:.0f}; "
        "intact, {intact_short:.1%} and {intact_long:.1%}."
    )
    removed = ("read-sharpen", "write-sharpen", "sharpen")
    needs = removed

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        error = self.errors(model, task, episodes)
        return self.summarise(error, error.sel(removed="sharpen"))

    def if_harmless(self, measured: xr.Dataset) -> str:
        return "sharp-enough"

    def decided_in_advance(self, model: Machine) -> str | None:
        return None if "sharpen" in model.mechanisms else "It was built with no sharpening to remove."
