"""Analyses that make sense for one task alone. Each file has its task's name."""
