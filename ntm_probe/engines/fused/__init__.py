"""The CPU engine: whole episodes, forward and backward, in compiled code.

Read `memories/ntm.py` and `controller.py` for the equations, then `passes.py` for the loops over steps. They are
written in the small vector language of `simd/`. Every size is a run-time value, so one compilation serves every model
with the same kind of memory. Numba checks that language's types as it compiles; mypy cannot, so it skips those files.
"""
