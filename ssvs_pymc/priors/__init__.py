"""Priors on coefficients and on models: plain descriptions, resolved against a design."""
