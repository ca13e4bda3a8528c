"""Settings from a TOML file."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from ntm_probe.errors import ProbeError
from ntm_probe.training.settings import normal_key, split_heads

OPTIONS = ("seeds", "first_seed", "out", "name", "vary", "checkpoints", "episodes", "device", "engine", "workers")


def read_config(path: Path) -> dict[str, Any]:
    """Settings from a TOML file. Tables only group them."""
    content = _read_toml(path)
    values: dict[str, Any] = {}
    for name, entry in content.items():
        for key, value in entry.items() if isinstance(entry, dict) else [(name, entry)]:
            if normal_key(key) in OPTIONS:
                raise ProbeError(f"{path} sets {key}, which is an option of record and not a setting; pass it as one")
            if values.setdefault(normal_key(key), value) != value:
                raise ProbeError(f"{path} sets {key} twice, to {values[normal_key(key)]!r} and to {value!r}")
    return split_heads(values)  # Here, so that an argument can then override either kind.


def _read_toml(path: Path) -> dict[str, Any]:
    """PowerShell saves UTF-16, and older editors a local encoding, which can only matter in comments.

    Text that is pasted from a web page may have no-break spaces.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ProbeError(f"cannot read {path}: {error.strerror}") from None
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").replace("\xa0", " ").splitlines()
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = f", in {lines[int(place[1]) - 1][:80]!r}" if place else ""
        example = 'model = "ntm-ff", stop_early = false'
        raise ProbeError(f"cannot read {path} as TOML: {error}{line}; values are written as in: {example}") from None
