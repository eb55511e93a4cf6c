"""The posteriors under a Gaussian likelihood, and their chains."""
