"""What the kernel is compiled for. The two variables let tests compile it as for another processor, or with checks."""

import os

from llvmlite import binding
from numba import config

from ntm_probe.errors import choose


def _has_avx512() -> bool:
    """Numba compiles for this processor, unless NUMBA_CPU_FEATURES names other features."""
    features = config.CPU_FEATURES  # type: ignore[attr-defined]
    return "+avx512f" in (binding.get_host_cpu_features().flatten() if features is None else features)


#: AVX-512 has room for wide vectors, and masks them for free. With AVX2 a masked store is slow, and ARM has no masks.
IS_WIDE = _has_avx512()
if _asked := os.environ.get("NTM_PROBE_VECTORS"):
    IS_WIDE = choose("NTM_PROBE_VECTORS", _asked, ["wide", "narrow"]) == "wide"
CHECKS_BOUNDS = os.environ.get("NTM_PROBE_CHECK_BOUNDS") == "1"
