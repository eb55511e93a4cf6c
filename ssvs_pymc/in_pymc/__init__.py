"""The PyMC model of a problem, the step `BinaryGibbs`, and `spike_slab`."""
