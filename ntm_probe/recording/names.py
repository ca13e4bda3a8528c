"""What a recording's folder is called."""

from collections.abc import Collection

from ntm_probe.errors import ProbeError
from ntm_probe.recording.format import MANIFEST
from ntm_probe.training.settings import Settings, changed_keys

MAX_NAME_BYTES = 255


def default_name(settings: Settings) -> str:
    """The model's name, and every setting that is not its recipe's.

    >>> from ntm_probe.training.settings import resolve
    >>> default_name(resolve("copy", {"heads": 2, "without": "shift"}))
    'ntm-lstm,without=shift,heads=2'
    """
    return name_with(settings, changed_keys(settings))


def name_with(settings: Settings, keys: Collection[str]) -> str:
    """The model's name, and these settings."""
    name = ",".join(name_parts(settings, keys))
    if len(name) > 200:
        raise ProbeError(f"{len(keys)} changed settings are too many for a folder's name; give the recording a name")
    return name


def name_parts(settings: Settings, keys: Collection[str]) -> list[str]:
    values = settings.flat()
    shown = {key: value for key, value in values.items() if key in keys and key not in ("task", "model")}
    if values.get("read_heads") == values.get("write_heads", -1) and shown.keys() & {"read_heads", "write_heads"}:
        shown = {key: value for key, value in shown.items() if "_heads" not in key} | {"heads": values["read_heads"]}
    return [settings.model, *(f"{key}={str(value).lower().removesuffix('.0')}" for key, value in shown.items())]


def check_name(name: str) -> str:
    """A name is one folder, directly under the task's."""
    name = name.strip().rstrip("/\\")
    if not name or name.startswith(".") or any(mark in name for mark in "/\\:") or not name.isprintable():
        raise ProbeError(f"the name {name!r} must be one folder's name: no slash or colon, and no dot at its start")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ProbeError(f"the name takes {len(name.encode())} bytes, and a folder's may take {MAX_NAME_BYTES}")
    if name.lower() == MANIFEST:
        raise ProbeError(f"{MANIFEST} is the name of a recording's own file. Choose another name")
    return name
