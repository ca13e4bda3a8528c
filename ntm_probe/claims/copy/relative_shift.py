"""Do long copies need moves relative to the last weighting?"""

import xarray as xr

from ntm_probe.claims.answers import has_identical_rows
from ntm_probe.claims.claim import OTHER
from ntm_probe.claims.copy.removal import HARM, Removal
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task


@register
class RelativeShift(Removal):
    name, task, order = "copy-relative-shift", "copy", 4
    statement = "Without moves relative to the last weighting, long copies fail."
    where = "the NTM paper, §4.1"
    observed = "The error per bit at lengths from 20 to 120."
    intervened = "No shift, and g = 1, in read and write heads apart; and g = 0 in the read heads."
    rivals = {"content-chain": "each read is a look-up by content: g = 1 does no harm, and g = 0 does"}
    rule = (
        "With no read shift, and also with the read gate at 1, the longest copy that the intact model can make has at "
        f"least {HARM} more errors per bit: either that many more again than are added at length 20, or with as much "
        "harm at 20 too."
    )
    sentence = (
        "With no read shift or with the read gate at 1, whichever harms less, {removed_short:.1%} of bits are wrong at "
        "length {short:.0f} and {removed_long:.1%} at {long:.0f}; intact, {intact_short:.1%} and {intact_long:.1%}."
    )
    removed = ("read-shift", "read-previous", "read-content", "write-shift", "write-previous")
    needs = (*removed, "read_shift")

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        error = self.errors(model, task, episodes)
        return self.summarise(error, error.sel(removed=["read-shift", "read-previous"]).min("removed"))

    def if_harmless(self, measured: xr.Dataset) -> str:
        added = (measured.error - measured.error.sel(removed="nothing")).max("length")
        by_content = added.sel(removed="read-previous") < HARM <= added.sel(removed="read-content")
        return "content-chain" if by_content else OTHER

    def decided_in_advance(self, model: Machine) -> str | None:
        if model.shapes["read_shift"][-1] == 1 or not {"read-shift", "read-previous"} <= set(model.mechanisms):
            return "Its read heads were built with no relative moves to remove."
        return None if "read-content" in model.mechanisms else "Its read heads were built with no other way to move."

    def caveat(self, model: Machine) -> str | None:
        if not has_identical_rows(model):
            return None
        return (
            "Unwritten rows are identical, so no write head could find a fresh one without relative moves. "
            "Only the read heads count as evidence; train with initial_memory=random to give write heads a fair trial."
        )
