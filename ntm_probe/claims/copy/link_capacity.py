"""Is the size of the memory all that limits a DNC's copy, or do its links blur first?"""

import numpy as np
import xarray as xr

from ntm_probe.claims.answers import HOLDS, agreement, answers, state_after
from ntm_probe.claims.claim import Finding
from ntm_probe.claims.copy.capacity import NEARLY_FULL, Capacity
from ntm_probe.claims.copy.layout import locations
from ntm_probe.interventions.arithmetic import Set
from ntm_probe.models.machine import Machine
from ntm_probe.registry import register
from ntm_probe.tasks import Task

BLUR = "links-blur"


@register
class LinkCapacity(Capacity):
    name, memory, order = "dnc-capacity", "dnc", 7
    replaces = Capacity.name
    statement = "Only the number of rows limits a DNC's copy, whatever number it was trained with."
    where = "the DNC paper, Extended Data Figure 2"
    intervened = (
        f"{Capacity.intervened} In the first copy that fails, the links are made sharp at the delimiter, and kept so."
    )
    rivals = {
        **Capacity.rivals,
        BLUR: "the links blur first: with rows to spare the copy fails, and sharp links mend it",
    }
    sentence = Capacity.sentence + " With sharp links, the worst of {tried:.0f} items agrees by {sharpened:z.2f}."
    needs = ("link",)

    def measure(self, model: Machine, task: Task, episodes: int) -> xr.Dataset:
        measured = super().measure(model, task, episodes)
        if measured.intact.isnull():
            return measured.assign(sharpened=np.nan, tried=np.nan)
        tried = measured.worst_item.sel(fill=slice(NEARLY_FULL)).to_series()
        factor, fill = next(iter(tried.index[tried < HOLDS]), (1, NEARLY_FULL))
        rows = int(factor) * locations(model)
        resized, batch = model.resized(rows), task.sample(episodes, length=int(rows * fill))
        sharp = _sharpened(state_after(resized, batch, int(rows * fill))["link"])
        given = answers(resized, batch, Set("link", sharp, phase="output"))
        worst = agreement(given, batch.truth["vectors"], (0, 2)).min()
        return measured.assign(sharpened=worst, tried=int(rows * fill))

    def judge(self, measured: xr.Dataset) -> Finding:
        finding = super().judge(measured)
        is_mended = finding.mechanism in self.rivals and measured.sharpened >= HOLDS
        return Finding(BLUR, finding.score) if is_mended else finding


def _sharpened(link: np.ndarray) -> np.ndarray:
    """1 for each link that is the strongest both of its row and of its source, and 0 for all others."""
    places = np.arange(link.shape[-1])
    is_strongest = (link.argmax(2)[:, :, None] == places) & (link.argmax(1)[:, None] == places[:, None])
    return (is_strongest & (link > 0)).astype(np.float32)
