"""From the user's table or arrays to a numeric design, for fitting and for new rows."""

from ssvs_pymc.design.design import Design, from_arrays, from_formula

__all__ = ["Design", "from_arrays", "from_formula"]
