"""The GPU engine for training: Triton kernels that take one time step of every seed and episode at once.

Read `memory` and `controller` for the equations, `dense` for the matrix products, then `tape` for the loops over steps.
`layout` says where each value lies. A kernel is a function that runs once for each point of a grid, on blocks whose
sides are powers of two; masks cut the blocks down to the true sizes. Triton checks its types as it compiles.
"""
