"""The posterior under any other built-in likelihood, and its chains."""
