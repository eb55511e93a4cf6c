"""Variable selection as one line of a user's own PyMC model."""

from ssvs_pymc.in_pymc.own_models.declaration import spike_slab

__all__ = ["spike_slab"]
