"""Posteriors, and the chains that sample them. `choice` says which."""
