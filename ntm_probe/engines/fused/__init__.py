"""The CPU engine: whole episodes, forward and backward, in compiled code.

Read `memory` and `controller` for the equations, then `passes` for the loops over steps. They are written in a small
vector language, which `vectors` and `grids` add to Numba. Every size is a run-time value, so one compilation serves
every model. Numba checks that language's types as it compiles; mypy cannot, so it skips those files.
"""
