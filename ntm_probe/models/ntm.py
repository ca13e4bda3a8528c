"""`NTM`: the short way to wire a controller from elsewhere to the paper's memory."""

from collections.abc import Collection

from torch import Tensor

from ntm_probe.errors import ProbeError
from ntm_probe.models.controller import Controller
from ntm_probe.models.machine import Machine
from ntm_probe.models.memories.ntm import NtmMemory
from ntm_probe.models.memory import Memory, NoMemory


class NTM(Machine):
    """A `Machine` whose memory takes its heads and its shift from the controller, and its size from `initial_memory`.

    A controller with no heads makes a plain network.
    """

    def __init__(
        self,
        controller: Controller,
        initial_memory: Tensor,
        without: Collection[str] = (),
        input_gain: Tensor | None = None,
        input_centre: Tensor | None = None,
        *,
        reads_after_write: bool = False,
    ) -> None:
        if not (isinstance(controller, Controller) and isinstance(initial_memory, Tensor) and initial_memory.ndim == 2):
            raise ProbeError(
                "an NTM is made of a Controller object and its initial memory, a tensor [location, column]"
            )
        memory: Memory | None = controller.memory
        if memory is None:
            sizes = {name: getattr(controller, name) for name in ("read_heads", "write_heads", "max_shift")}
            locations, columns = initial_memory.shape
            memory = (
                NtmMemory().updated(sizes | {"locations": locations, "columns": columns})
                if controller.read_heads
                else NoMemory()
            )
        if reads_after_write:
            memory = memory.updated({"reads_after_write": True})
        super().__init__(controller, memory, initial_memory, without, input_gain, input_centre)
