"""Measurements on models. Results are data: nothing here draws."""
