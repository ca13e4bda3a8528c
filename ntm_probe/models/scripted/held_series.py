"""`scripted-held-copy` on a series of copies. It never frees a row, and its controller has no need of them."""

from ntm_probe.models.scripted.held_copy import HeldCopy
from ntm_probe.tasks.copy_series import CopySeries


class HeldSeries(HeldCopy):
    task = CopySeries()


build = HeldSeries.build
