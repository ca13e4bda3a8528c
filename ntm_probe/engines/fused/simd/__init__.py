"""A small vector language that is added to Numba: vectors, grids, elementary functions and matrix products."""
