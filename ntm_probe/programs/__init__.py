"""Programs: a small language, a search that turns a network into a program, and a check by intervention."""
