"""One writer at a time in a recording, with a lock that a killed writer does not keep."""

import errno
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from ntm_probe.errors import ProbeError

NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP}  # As on some clusters' shared disks.
LEASE_SECONDS = 15.0


@contextmanager
def locked(folder: Path) -> Iterator[Callable[[], None]]:
    """Holds a recording's lock, and gives a function that raises if it has since been lost.

    The system frees its own lock when a process dies. Where it has none, the writer holds a lease: a file that it keeps
    touching, and that another writer takes over once it has seen it untouched for `LEASE_SECONDS`.
    """
    lease = filelock.SoftFileLease(folder / ".lease", lease_duration=LEASE_SECONDS)

    def check_still_held() -> None:
        if lease.compromise:
            raise ProbeError(f"this process lost its lock on {folder}, perhaps to another while it was paused")

    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(_acquire(folder, lease))
        except filelock.Timeout:
            advice = "wait for it, or choose another name"
            raise ProbeError(f"another process is recording into {folder}; {advice}") from None
        yield check_still_held


def _acquire(folder: Path, lease: filelock.SoftFileLease) -> filelock.AcquireReturnProxy:
    try:  # filelock's own fallback is a file that no other host ever removes.
        return filelock.FileLock(folder / ".lock", fallback_to_soft=False).acquire(timeout=0)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
    with suppress(filelock.Timeout):
        return lease.acquire(timeout=0.2)  # Time to see that a holder on this host has died.
    logging.getLogger("ntm_probe").warning("%s is locked; waiting to see whether its writer is still alive", folder)
    return lease.acquire(timeout=1.5 * LEASE_SECONDS)
