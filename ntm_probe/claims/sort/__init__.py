"""Claims about priority sort (§4.5)."""
