"""How a check fails: with one line that names the thing, the mistake and, for a crash, the line of code."""

from contextlib import AbstractContextManager

from ntm_probe.errors import ProbeError
from ntm_probe.registry import faults_of


def require(holds: object, mistake: str) -> None:
    if not holds:
        raise ProbeError(mistake)


def checking(what: str) -> AbstractContextManager[None]:
    return faults_of(f"{what} fails its check")
