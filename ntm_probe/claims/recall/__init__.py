"""Claims about associative recall (§4.3)."""
