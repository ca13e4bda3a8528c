"""Claims about dynamic N-grams (§4.4)."""
