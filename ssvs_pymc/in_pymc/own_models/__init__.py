"""Variable selection as one line of a user's own PyMC model."""
