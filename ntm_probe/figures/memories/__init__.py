"""The figures of `analysis/memories`."""
