"""From a model in memory back to its architecture, so that it can be stored, compared, or built again untrained."""

from torch import nn

from ntm_probe.errors import ProbeError
from ntm_probe.models.architecture import PLAIN, Architecture, ControllerSettings, Encoding, settings_class
from ntm_probe.models.controller import Controller
from ntm_probe.models.layers import Feedforward, Lstm
from ntm_probe.models.machine import Machine
from ntm_probe.models.network import Network
from ntm_probe.registry import signature_of
from ntm_probe.tasks import Task


def architecture_of(model: Machine, task: Task) -> Architecture:
    rows = model.initial_memory
    kind = "constant" if (rows == rows[:1]).all() else "random"
    memory = model.memory.updated({"initial_memory": "learned" if isinstance(rows, nn.Parameter) else kind})
    number_gain = float(f"{model.input_gain[-1]:.7g}") if task.data_bits < task.inputs else 1.0  # It was a float32.
    encoding = Encoding(signed_bits=bool(model.input_centre.any()), number_gain=number_gain)
    return Architecture(_settings_of(model.controller), memory, encoding)


def untrained_twin(model: Machine, task: Task, seed: int) -> Machine | None:
    """A network of the same settings and seed, before training. A script or a bare `Controller` has none."""
    if not isinstance(model.controller, Network):
        return None
    return architecture_of(model, task).build(task, seed, model.without).to(model.initial_memory)


def _settings_of(controller: Controller) -> ControllerSettings:
    if type(controller) is Lstm or type(controller) is Feedforward:
        return controller.settings
    settings, (arguments, keywords) = settings_class(type(controller)), controller.arguments
    given = signature_of(type(controller).__init__).bind(controller, *arguments, **keywords).arguments
    values = {key: value for key, value in given.items() if key in settings.model_fields}
    for key, value in values.items():
        if not isinstance(value, PLAIN) and not hasattr(value, "dtype"):
            raise ProbeError(
                f"a setting is a number, text or a boolean, but the argument {key} of {type(controller).__name__} "
                f"is a {type(value).__name__}; make it inside the constructor"
            )
    return settings.of(values)
