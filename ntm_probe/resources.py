"""The memory and disk that are free, and the refusal of work that would not fit in them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from ntm_probe.errors import ProbeError

TRIFLE = 50e6  # Bytes. To ask what is free would take longer than a small run does.


def free_memory() -> float:
    """In bytes. A container, a batch scheduler or `ulimit -v` may allow less than the machine has."""
    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(most - process.memory_info().vms)
        room += room_in_control_groups(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return max(min(room), 0)


def room_in_control_groups(membership: Path, root: Path) -> list[int]:
    """For each Linux control group above this process that limits memory, the limit less what cannot be dropped."""
    versions = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}  # 2 and 1.
    room = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in [own, *own.parents] if controller in versions else []:
            (limit, used), folder = versions[controller], root / controller / group
            with suppress(OSError, ValueError, KeyError):  # A group with no limit has no such file, or "max" in it.
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                room.append(int((folder / limit).read_text()) - int(statistics[used]))
    return room


def check_memory(needed: float, what: str, advice: str) -> None:
    if needed > TRIFLE and needed > (free := free_memory()):
        raise ProbeError(f"{what} needs about {in_bytes(needed)} of memory, but {in_bytes(free)} is free; {advice}")


def check_disk(folder: Path, needed: float, advice: str) -> None:
    """Refuses a folder, which need not exist yet, that cannot take `needed` more bytes."""
    nearest = next(one for one in (folder.resolve(), *folder.resolve().parents) if one.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        fault = "cannot be written to" if nearest.is_dir() else "is not a folder"
        raise ProbeError(f"cannot write in {str(folder)!r}: {str(nearest)!r} {fault}")
    free = shutil.disk_usage(nearest).free
    if needed > free:
        raise ProbeError(f"this needs up to {in_bytes(needed)} of disk, but {in_bytes(free)} is free; {advice}")


def in_bytes(count: float) -> str:
    """
    >>> in_bytes(2e4), in_bytes(3e8), in_bytes(1.25e12)
    ('20 kB', '300 MB', '1,250.0 GB')
    """
    if count < 1e6:
        return f"{count / 1e3:.0f} kB"
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def in_seconds(seconds: float) -> str:
    """
    >>> in_seconds(45.2), in_seconds(400), in_seconds(9000)
    ('45 s', '7 min', '2.5 h')
    """
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
