"""`BinaryGibbs`, and the updates that it runs inside `pm.sample`."""
