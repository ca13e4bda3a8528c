"""Figures of results and traces."""
