"""Linear SVMs: an exact active-set solver, and SIMD coordinate descent over feature subsets."""
