"""Koller and Sahami's backward elimination by approximate Markov blankets."""
