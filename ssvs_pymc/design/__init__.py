"""From the user's table or arrays to a numeric design, for fitting and for new rows."""

from ssvs_pymc.design.design import Design, from_arrays, from_formula
from ssvs_pymc.design.rows import Rows

__all__ = ["Design", "Rows", "from_arrays", "from_formula"]
