"""Claims about repeat copy (§4.2)."""
