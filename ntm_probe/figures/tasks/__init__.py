"""The figures of `analysis/tasks`."""
