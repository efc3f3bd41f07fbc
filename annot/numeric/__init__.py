"""Numerical building blocks: JIT decorators, SIMD vectors, random numbers and array aliases."""
