"""The search for a program. `stages` is the place to start reading."""
