"""The records of a saved file, and their fields. These lists are the format, not the live classes.

Changing one needs a new format number, a migration, and a new file in tests/saved/.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from ssvs_pymc.data.rows import Rows
from ssvs_pymc.data.scatter import Scatter
from ssvs_pymc.data.terms import Terms
from ssvs_pymc.design.design import Design
from ssvs_pymc.design.formula.blocks import Block
from ssvs_pymc.design.formula.encoder import FormulaEncoder
from ssvs_pymc.design.formula.expression import Expression
from ssvs_pymc.design.formula.interpreter import Memory
from ssvs_pymc.design.formula.variable import Variable
from ssvs_pymc.design.matrix import MatrixEncoder
from ssvs_pymc.design.outcome import Outcome
from ssvs_pymc.priors.models import Bernoulli, BetaBinomial
from ssvs_pymc.priors.scales import Scales
from ssvs_pymc.priors.zellner import ZellnerSlab
from ssvs_pymc.samplers.exact.solution import Exact

# By the name that a file gives it: the class that a record is read into, and its fields.
RECORDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "Design": (Design, ("terms", "constant", "formula", "outcome", "encoder")),
    "Terms": (Terms, ("names", "columns", "term_of_column", "parents")),
    "Outcome": (Outcome, ("name", "kind", "labels", "sources")),
    "FormulaEncoder": (FormulaEncoder, ("response", "plain", "variables", "blocks", "order")),
    "MatrixEncoder": (MatrixEncoder, ("names", "named", "kept")),
    "Variable": (Variable, ("expression", "names", "levels", "contrasts")),
    "Block": (Block, ("name", "parts", "every_level", "picks", "start", "cells")),
    "Expression": (Expression, ("name", "columns", "code", "memory", "by_row")),
    "Memory": (Memory, ("constants", "states", "foreign")),
    "Rows": (Rows, ("X", "y", "weights", "offset")),  # and the likelihood's own columns
    "Scatter": (Scatter, ("count", "total_weight", "log_weights", "mean", "factor")),
    "Scales": (Scales, ("spike", "slab", "nu", "lam", "mixed", "mixing", "correlation")),
    "ZellnerSlab": (ZellnerSlab, ("t", "stretch", "hyperprior")),
    "Bernoulli": (Bernoulli, ("p", "expected_size", "max_size")),
    "BetaBinomial": (BetaBinomial, ("a", "b", "expected_size", "max_size", "max_rate")),
    "Exact": (Exact, ("pip", "sizes", "log_marginal", "top")),
}
_PATHS = {"kind": "likelihood.response_kind", "labels": "likelihood.labels"}  # of an Outcome
SPACE_MASKS = ("counted", "always", "forced_in", "forced_out")
_NAMES = {kind: name for name, (kind, _) in RECORDS.items()}


def record_name(record: object) -> str:
    if type(record) not in _NAMES:
        raise TypeError(f"A {type(record).__name__} can't be saved.")
    return _NAMES[type(record)]


def saved_values(record: object) -> dict[str, Any]:
    fields = RECORDS[record_name(record)][1]
    return {field: attrgetter(_PATHS.get(field, field))(record) for field in fields}


def revived(name: str, values: Mapping[str, Any], /, **unsaved: Any) -> Any:
    """The named record, from those of its fields that the file holds."""
    kind, fields = RECORDS[name]
    return kind(**{field: values[field] for field in fields if field in values} | unsaved)
