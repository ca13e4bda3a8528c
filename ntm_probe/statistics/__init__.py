"""Estimates, intervals and tests, with the seed as the unit."""

lazy from ntm_probe.statistics.effects import detectable_effect as detectable_effect
lazy from ntm_probe.statistics.effects import equivalence as equivalence
lazy from ntm_probe.statistics.effects import paired as paired
lazy from ntm_probe.statistics.effects import unpaired as unpaired
lazy from ntm_probe.statistics.estimate import ALPHA as ALPHA
lazy from ntm_probe.statistics.estimate import Estimate as Estimate
lazy from ntm_probe.statistics.families import holm as holm
lazy from ntm_probe.statistics.families import seeds_needed as seeds_needed
lazy from ntm_probe.statistics.families import smallest_p as smallest_p
lazy from ntm_probe.statistics.families import too_few_seeds as too_few_seeds
lazy from ntm_probe.statistics.grid import grid_effects as grid_effects
lazy from ntm_probe.statistics.shares import Verdict as Verdict
lazy from ntm_probe.statistics.shares import share as share
lazy from ntm_probe.statistics.shares import share_difference as share_difference
lazy from ntm_probe.statistics.shares import verdict as verdict
lazy from ntm_probe.statistics.survival import median_time as median_time
lazy from ntm_probe.statistics.survival import time_ratio as time_ratio
