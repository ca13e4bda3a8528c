"""The parts of `commands.py`: which cases there are, what each calls, how it is measured, and the tables."""
