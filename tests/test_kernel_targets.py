"""The kernel as it is compiled for the other kind of processor, with every index checked."""

import os
import subprocess
import sys
from pathlib import Path

from ntm_probe.engines.fused.simd.target import IS_WIDE

ROOT = Path(__file__).parents[1]
CHECKED = {"NTM_PROBE_CHECK_BOUNDS": "1", "NTM_PROBE_VECTORS": "narrow" if IS_WIDE else "wide"}
PAST_THE_END = """
import numpy as np
from numba import njit
from ntm_probe.engines.fused.simd.functions import put
from ntm_probe.engines.fused.simd.grids import line

numbers = np.zeros(64, np.float32)
copy = njit(lambda address, start: put(line(address, 20), start, line(address + 128, 5)))
print(copy(numbers.ctypes.data, 15))
copy(numbers.ctypes.data, 16)
"""


def python(*arguments, cache):
    environment = os.environ | CHECKED | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)


def test_the_other_width_matches_float64_and_stays_in_bounds(cache):
    chosen = "test_traces_state_and_gradients or test_any_size or test_any_architecture or too_large or alike"
    files = ["tests/test_fused.py", "tests/test_fused_dnc.py", "tests/test_transcript.py"]
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *files, "-k", chosen, cache=cache.mkdir("kernel"))
    assert done.returncode == 0, done.stdout[-3000:]


def test_a_write_past_the_end_is_caught(tmp_path):
    done = python("-c", PAST_THE_END, cache=tmp_path)
    assert done.stdout == "20\n" and "IndexError" in done.stderr
