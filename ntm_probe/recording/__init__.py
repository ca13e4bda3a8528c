"""Recordings on disk: making them, and opening them."""
