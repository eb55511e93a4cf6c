"""The PyMC declaration of a regression. It defines the posterior that the kernels sample."""
