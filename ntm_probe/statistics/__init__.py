"""Estimates, intervals and tests, with the seed as the unit."""
