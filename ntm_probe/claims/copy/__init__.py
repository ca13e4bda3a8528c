"""Claims about copy (§4.1)."""
