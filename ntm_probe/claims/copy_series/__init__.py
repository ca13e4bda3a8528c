"""The claims about a series of copies."""
