"""Learning the default spike, slab and noise from the data. docs/priors.md states the hierarchy.

Expectation propagation gives each term a normal estimate, by standing a normal "site" in for the
prior of every other term. The scales then follow from those estimates. It draws no random numbers
and updates all terms at once, so neither a seed nor the order of the columns has a say. Only the
scales are kept: the posterior under them is sampled exactly.

Columns here have about unit length, so that one alone would have the standard error sigma.
"""
