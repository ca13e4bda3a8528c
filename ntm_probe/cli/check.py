"""ntm_probe check"""

import ntm_probe
from ntm_probe.cli import options
from ntm_probe.errors import ProbeError
lazy from ntm_probe import registry


def check(
    import_: options.Import = None,
) -> None:
    """Test each task, controller, memory and claim that --import registers for the usual mistakes."""
    own = [
        (kind, name, thing)
        for kind in ("task", "controller", "memory", "claim")
        for name, thing in registry.registered(kind).items()
        if not registry.is_built_in(thing)
    ]
    if not own:
        raise ProbeError(f"no task, controller, memory or claim of your own is registered; {registry.HOW_TO_IMPORT}")
    for kind, name, thing in own:
        ntm_probe.check(thing)
        print(f"The {kind} {name} passes.")
