"""Separate streams of random numbers, so that no analysis meets an episode that training or validation saw."""

from enum import IntEnum

import numpy as np

from ntm_probe.errors import ProbeError


class Stream(IntEnum):
    """What random numbers are drawn for. The values are part of what a seed means: never renumber them."""

    ANALYSIS = 0
    TRAINING = 1
    VALIDATION = 2
    TEST = 3
    WEIGHTS = 4
    MEMORY = 5
    CORRUPTION = 6
    NOISE = 7
    SCRIPT = 8

    def rng(self, seed: int, *part: int) -> np.random.Generator:
        """A generator that depends on this stream, `seed` and `part` alone."""
        if seed < 0:
            raise ProbeError(f"a seed must be 0 or more, not {seed}")
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(self), *part)))
