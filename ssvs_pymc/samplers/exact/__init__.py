"""Sums over every model, under a Gaussian likelihood."""
